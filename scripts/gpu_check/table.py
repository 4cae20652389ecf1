"""The list of checks, and their results as rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpu_check import (
    MODES,
    Json,
    calibrate_checks,
    capture_checks,
    nvml_checks,
    overhead_checks,
    profile_checks,
    soak_checks,
    sweep_checks,
)
from gpu_check.outcome import Outcome


class Check(NamedTuple):
    name: str
    target: str
    judge: Callable[..., Outcome]
    stages: tuple[str, ...]
    can_be_rehearsed: bool = True


class Row(NamedTuple):
    check: str
    measured: str
    target: str
    result: str


def checks() -> Iterator[Check]:
    capture, overhead = capture_checks, overhead_checks
    wall = f"within {capture.WALL_TOLERANCE:.0%}"
    clock = f"{capture.CLOCK_TOLERANCE_NS // 1000} µs"
    budget = f"under {overhead.BUDGET:.0%}"
    flat = f"at most +{soak_checks.GROWTH_BYTES >> 20} MiB"
    yield Check("collector builds", "no warning", lambda _: Outcome("built", True), ("build",))
    for mode in MODES:
        captures, costs = (f"captures-{mode}",), (f"overhead-{mode}",)
        both, steps = (*captures, f"reference-{mode}"), (f"steps-{mode}", *captures)
        staged = (f"baseline-{mode}", f"profiled-{mode}", f"reference-{mode}")
        duration = f"within {capture.DURATION_TOLERANCE:.0%}"
        rate = f"{budget}, one every {overhead.LONGEST_INTERVAL_S} s"
        for check in (
            Check("kernel counts", "as torch.profiler", capture.counts, both),
            Check("kernel durations", duration, capture.durations, both),
            Check("kernels inside their steps", f"within {clock}", capture.inside_steps, captures),
            Check("CUDA event walls", f"{wall}, {clock}", capture.event_walls, captures, False),
            Check("attach and detach", "every time", capture.attach_and_detach, both),
            Check("memory over captures", flat, soak_checks.memory, captures),
            Check("stepline steps", "as recorded", capture.java_counts, steps),
            Check("corrected walls", wall, capture.corrected_walls, steps),
            Check("profile: baseline walls", wall, profile_checks.baseline_walls, staged[:1]),
            Check("profile: capture", "every step, whole", profile_checks.captured_steps, staged),
            Check("overhead idle", budget, overhead.idle, costs),
            Check("overhead capturing", "none", overhead.capturing, costs),
            Check("overhead after", budget, overhead.after, costs),
            Check("overhead overall", rate, overhead.overall, costs),
        ):
            yield check._replace(name=f"{mode}: {check.name}")
    first, second = ("profiler-first", "reference-graph"), ("profiler-second", "reference-graph")
    yield Check("yields to torch.profiler", "refused; trace whole", capture.yields, first)
    yield Check("captures around torch.profiler", "no silent loss", capture.no_silent_loss, first)
    yield Check("torch.profiler in a capture", "no silent loss", capture.no_silent_loss, second)
    yield Check("NVML", "as nvidia-smi", nvml_checks.agreement, ("nvml",))
    calibrate, calibrated = calibrate_checks, ("calibrate",)
    near = f"within {calibrate.TOLERANCE:.0%}"
    shares = f"{calibrate.LEAST_SHARE:.0%} to {calibrate.MOST_SHARE:.0%}"
    yield Check("calibrate: as PyTorch", near, calibrate.as_torch, calibrated, False)
    yield Check("calibrate: data sheet", shares, calibrate.under_data_sheet, calibrated, False)
    yield Check("operators: results", "as on the CPU", sweep_checks.results, ("sweep",))
    yield Check("operators: traces", "no empty iteration", sweep_checks.traces, ("sweep",), False)
    yield Check("operators: L2 flush", "none", sweep_checks.flush, ("sweep",), False)
    least = f"over {soak_checks.LEAST_KERNELS:,}, all timed"
    yield Check("soak: kernels", least, soak_checks.records, ("soak",))
    yield Check("soak: memory", flat, soak_checks.memory, ("soak",))


def rows(measured: dict[str, Json], simulated: bool) -> list[Row]:
    found = []
    for check in checks():
        text, result = _judge(check, measured, simulated)
        if simulated and result != "not run":
            result = f"simulated {result}"
        found.append(Row(check.name, text, check.target, result))
    return found


def has_failure(found: list[Row]) -> bool:
    return any(row.result.endswith("FAIL") for row in found)


def render(found: list[Row]) -> str:
    # The widest column goes last, where a long reason disturbs nothing.
    lines = [("CHECK", "RESULT", "TARGET", "MEASURED")]
    lines += [(row.check, row.result, row.target, row.measured) for row in found]
    widths = [max(len(line[column]) for line in lines) for column in range(3)] + [0]
    return "\n".join("  ".join(map(str.ljust, line, widths)) for line in lines)


def _judge(check: Check, measured: dict[str, Json], simulated: bool) -> tuple[str, str]:
    stages = [
        measured.get(name, {"not_run": "the collector was not built"}) for name in check.stages
    ]
    for name, stage in zip(check.stages, stages, strict=True):
        if "failed" in stage:
            return f"{name}: {stage['failed']}", "FAIL"
    for stage in stages:
        if "not_run" in stage:
            return stage["not_run"], "not run"
    if simulated and not check.can_be_rehearsed:
        return "needs a GPU", "not run"
    outcome = check.judge(*stages)
    return outcome.measured, {True: "pass", False: "FAIL", None: "measured"}[outcome.passed]
