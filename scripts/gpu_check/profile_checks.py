"""Judges the two timed stages of `stepline profile`."""

from gpu_check import Json, capture_checks
from gpu_check.outcome import Outcome


def baseline_walls(baseline: Json) -> Outcome:
    """The truth is the loop's own timing of the same work, before it marked any step."""
    error = baseline["wall_ns"] / baseline["unprofiled_ns"] - 1
    return Outcome(f"{error:+.1%} of the loop's own", abs(error) <= capture_checks.WALL_TOLERANCE)


def captured_steps(baseline: Json, profiled: Json, reference: Json) -> Outcome:
    wanted = [step["step"] for step in baseline["marked"] if not step["warmup"]]
    timed = [step["step"] for step in profiled["captured"] if not step["untimed"]]
    same = baseline["marked"] == profiled["marked"]
    kernels = capture_checks.counts(profiled, reference)
    return Outcome(
        f"{'the same' if same else 'other'} steps; {len(timed)} of {len(wanted)} timed; "
        + kernels.measured,
        same and timed == wanted and kernels.passed,
    )
