"""Runs a call's iterations under the profiler, or bare for Nsight Compute."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile, record_function

from .case import Call, Case

ITERATION = "stepline_iteration"
TRACE_FIELD = "steplineCase"
CPU_FLUSH_BYTES = 16 << 20


def synchronize(case: Case) -> None:
    if case.device.type == "cuda":
        for device in case.devices():
            torch.cuda.synchronize(device)


def flush_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return CPU_FLUSH_BYTES
    return int(4 * torch.cuda.get_device_properties(device).L2_cache_size)


def preparation(case: Case, call: Call) -> Callable[[], None]:
    """The flush only reads, or the timed kernel would have its dirty lines to write back."""
    devices = set(case.devices()) if case.request["flush_cache"] else set()
    buffers = [torch.ones(flush_bytes(device) // 4, device=device) for device in devices]

    def prepare() -> None:
        call.reset()
        for buffer in buffers:
            buffer.sum()
        synchronize(case)

    return prepare


@contextmanager
def marker(case: Case) -> Iterator[None]:
    """Nsight Compute profiles only what is in here, and learns the case from the range's name."""
    if case.device.type == "cpu" or case.request["trace"]:
        yield
        return
    name = "stepline_case=" + case.request["id"]
    with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(name):
        yield


def iterate(case: Case, call: Call, prepare: Callable[[], None]) -> list[int]:
    walls_ns = []
    for _ in range(case.request["iterations"]):
        prepare()
        with record_function(ITERATION), marker(case):
            start_ns = time.perf_counter_ns()
            call.run()
            synchronize(case)
            walls_ns.append(time.perf_counter_ns() - start_ns)
    return walls_ns


def measure(case: Case, call: Call, label: dict[str, Any]) -> list[int]:
    """Returns each iteration's time on the host, and writes the trace whole or not at all."""
    on_gpu = case.device.type == "cuda"
    prepare = preparation(case, call)
    for _ in range(case.request["warm_up"]):
        prepare()
        call.run()
    trace = case.request["trace"]
    if trace is None:
        # Nsight Compute cannot share the GPU's counters with another profiler.
        return iterate(case, call, prepare)
    activities = [ProfilerActivity.CPU] + ([ProfilerActivity.CUDA] if on_gpu else [])
    with profile(activities=activities) as profiler:
        profiler.add_metadata_json(TRACE_FIELD, json.dumps(label))
        walls_ns = iterate(case, call, prepare)
    partial = Path(trace + ".partial")
    profiler.export_chrome_trace(str(partial))
    if on_gpu and not re.search(rb'"cat": *"kernel"', partial.read_bytes()):
        raise RuntimeError("the profiler saw no kernel; another may be using CUPTI")
    partial.replace(trace)
    return walls_ns
