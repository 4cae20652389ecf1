"""Runs one stage in this process: python -m gpu_check.worker STAGE MODE [RESULT]."""

import faulthandler
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from gpu_check import (
    Failure,
    Json,
    Unavailable,
    calibrate_stage,
    capture_stages,
    nvml_stage,
    overhead_stage,
    profile_stage,
    soak_stage,
    sweep_stage,
)
from gpu_check.device import Cuda, Device
from gpu_check.simulated_device import Simulated

STAGES: dict[str, Callable[[Device, str], Json]] = {
    "probe": lambda device, _: device.describe(),
    "reference": capture_stages.reference,
    "captures": capture_stages.captures,
    "profiler-first": capture_stages.profiler_first,
    "profiler-second": capture_stages.profiler_second,
    "profile": profile_stage.profile,
    "overhead": overhead_stage.overhead,
    "fresh": overhead_stage.fresh,
    "nvml": nvml_stage.nvml,
    "calibrate": calibrate_stage.calibrate,
    "sweep": sweep_stage.sweep,
    "soak": soak_stage.soak,
}


def main(stage: str, mode: str, result: str = os.devnull) -> None:
    faulthandler.enable()
    try:
        device = Simulated() if os.environ.get("GPU_CHECK_REHEARSAL") else Cuda()
        measured = STAGES[stage](device, mode)
    except Failure as failure:
        measured = {"failed": str(failure)}
    except Unavailable as reason:
        measured = {"not_run": str(reason)}
    Path(result).write_text(json.dumps(measured))


if __name__ == "__main__":
    main(*sys.argv[1:])
