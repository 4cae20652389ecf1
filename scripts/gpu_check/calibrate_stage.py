"""Runs `stepline operators calibrate`, then times a copy and a product with PyTorch."""

import json
import os
import statistics
from collections.abc import Callable
from pathlib import Path

from gpu_check import Failure, Json, processes
from gpu_check.device import Device
from gpu_check.model import torch

_LIMIT_S = 40
# The sizes that calibrate uses.
_COPY_BYTES = 1 << 30
_GEMM_SIZE = 8192


def calibrate(device: Device, mode: str) -> Json:
    command = [*json.loads(os.environ["GPU_CHECK_STEPLINE"]), "operators", "calibrate", "--json"]
    if library := _loaded_cublas():
        command.append(f"--cublas={library}")
    printed = processes.run(command, _LIMIT_S)
    try:
        measured = json.loads(printed)
    except ValueError:
        raise Failure(f"stepline printed no JSON: {printed[:80]!r}") from None
    return {"stepline": measured, "torch": _torch_rates()}


def _loaded_cublas() -> str | None:
    """PyTorch's own, which is not where the loader looks."""
    paths = (
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    )
    return next((path for path in paths if "/libcublasLt" in path), None)


def _torch_rates() -> Json:
    source, target = torch.ones(2, _COPY_BYTES // 4, device="cuda")
    inputs, weights = torch.randn(2, _GEMM_SIZE, _GEMM_SIZE, device="cuda", dtype=torch.float16)
    return {
        "memory_copy_bytes_per_second": 2 * _COPY_BYTES / _seconds(lambda: target.copy_(source)),
        "gemm_fp16_flops_per_second": 2 * _GEMM_SIZE**3 / _seconds(lambda: inputs @ weights.T),
    }


def _seconds(work: Callable[[], object], repeats: int = 5, samples: int = 25) -> float:
    times_ms = []
    for _ in range(samples):
        begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        begin.record()
        for _ in range(repeats):
            work()
        end.record()
        end.synchronize()
        times_ms.append(begin.elapsed_time(end) / repeats)
    return float(statistics.median(times_ms)) / 1000
