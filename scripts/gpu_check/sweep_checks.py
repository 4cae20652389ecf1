"""Judges the short operator sweep."""

from gpu_check import Json
from gpu_check.outcome import Outcome

# They need a newer GPU, and a second one.
_MAY_BE_UNSUPPORTED = ("gemm-torch-fp8", "sharded_gemm-torch-bf16")


def results(sweep: Json) -> Outcome:
    ran = [
        case
        for case in sweep["cases"]
        if not (case["status"] == "unsupported" and case["id"] in _MAY_BE_UNSUPPORTED)
    ]
    faults = [
        f"{case['id']}: {case['reason'] or 'differs from the CPU'}"
        for case in ran
        if not case.get("agrees")
    ]
    text = f"{len(ran) - len(faults)} of {len(ran)} agree"
    return Outcome("; ".join([text, *faults[:3]]), bool(ran) and not faults)


def traces(sweep: Json) -> Outcome:
    timed = [case["kernels_us"] for case in sweep["cases"] if "kernels_us" in case]
    whole = sum(bool(times_us) and all(times_us) for times_us in timed)
    return Outcome(f"{whole} of {len(timed)} traces", 0 < whole == len(timed))


def flush(sweep: Json) -> Outcome:
    return Outcome(
        f"a GEMM takes {sweep['cold_us']:.1f} µs, and {sweep['warm_us']:.1f} µs warm", None
    )
