"""The baseline and capture stages of `stepline profile`, as its plugin runs them."""

import json
import statistics
from importlib import import_module
from pathlib import Path

from gpu_check import STEPS_IN_REPEAT, Json, recording
from gpu_check.device import Device
from gpu_check.loop import Loop, stepline

_UNMARKED_STEPS = 100
_STEP_FIELDS = ("step", "repeat", "step_in_repeat", "warmup", "kind", "num_reqs", "kv_tokens")


def profile(device: Device, mode: str) -> Json:
    """STEPLINE_STAGE names the orders, which say which of the two this is."""
    stage = import_module("stepline.profiling.stage").current()
    loop = Loop(device, mode)
    unmarked_ns = statistics.median(loop.steps(_UNMARKED_STEPS))
    loop.uses_plugin = True
    for _ in stepline.repeats():
        loop.steps(STEPS_IN_REPEAT)
    stage.finish()
    folder: Path = stage.orders.folder
    steps = json.loads((folder / "steps.json").read_text())
    walls_ns = [s["monotonic_end_ns"] - s["monotonic_start_ns"] for s in steps if not s["warmup"]]
    measured = {
        "marked": [{name: step[name] for name in _STEP_FIELDS} for step in steps],
        "unprofiled_ns": unmarked_ns,
        "wall_ns": statistics.median(walls_ns),
    }
    if stage.orders.capture is None:
        return measured
    recorded = recording.summarise((folder / "capture.link").read_bytes())
    return {**measured, "stats": stepline.stats(), **recorded}
