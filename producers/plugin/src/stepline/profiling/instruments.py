"""What each stage does round a step. All but `describe` is outside the step's timed part."""

import ctypes
import importlib
import os
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from stepline import loop, process
from stepline.frames import MAX_COUNT, Counts
from stepline.profiling import StageError, modules
from stepline.profiling.device import Device, torch_cuda
from stepline.profiling.orders import Orders

Record = dict[str, Any]

_CAPTURE_END_WAIT_S = 60


class Instrument:
    """The baseline's: nothing."""

    def before(self, record: Record, counts: Counts) -> None:
        pass

    def describe(self, record: Record, counts: Counts) -> None:
        """The step's batch has become known."""

    def after(self, record: Record) -> None:
        pass

    def finish(self) -> Record:
        """Returns fields for metrics.json."""
        return {}


class Nsys(Instrument):
    """Starts Nsight Systems after the warm-up, and marks steps for it."""

    def __init__(self, device: Device, alone: bool, layerwise: bool) -> None:
        self._device, self._alone, self._layerwise = device, alone, layerwise
        self._ranges: tuple[Callable[[str], object], Callable[[], object]] | None = None
        self._depth = 0

    def before(self, record: Record, counts: Counts) -> None:
        if self._ranges is None and not record["warmup"]:
            self._ranges = _nvtx()
            if self._layerwise:
                modules.mark(*self._ranges)
            self._device.start_profiler()
        self._push(record["nvtx_range"])

    def describe(self, record: Record, counts: Counts) -> None:
        self._push(f"{record['kind']}_{record['step']}")

    def after(self, record: Record) -> None:
        while self._ranges is not None and self._depth:
            self._ranges[1]()
            self._depth -= 1

    def finish(self) -> Record:
        # One rank's call would end the capture of those that are still at work.
        if self._ranges is not None and self._alone:
            self._device.stop_profiler()
        return {}

    def _push(self, text: str) -> None:
        if self._ranges is not None:
            self._ranges[0](text)
            self._depth += 1


def _nvtx() -> tuple[Callable[[str], object], Callable[[], object]]:
    if (cuda := torch_cuda()) is not None:
        return cuda.nvtx.range_push, cuda.nvtx.range_pop
    try:
        nvtx = importlib.import_module("nvtx")
    except ImportError:
        raise StageError("steps need PyTorch on a GPU, or the nvtx package, for nsys") from None
    return nvtx.push_range, nvtx.pop_range


class Collector(Instrument):
    """Records steps as the plugin always does, and has those after the warm-up captured."""

    def __init__(self, first_step: int, steps: int) -> None:
        self._first_step, self._steps = first_step, steps
        self._block: AbstractContextManager[None] = nullcontext()

    def before(self, record: Record, counts: Counts) -> None:
        if record["step"] == self._first_step - 1:
            loop.capture(self._steps, lease_ms=MAX_COUNT)
        elif record["step"] == self._first_step and (stats := loop.stats())["capture"] != "running":
            raise StageError(f"the collector did not start: {stats['message']}")
        self._block = loop.recorded(counts)
        self._block.__enter__()

    def describe(self, record: Record, counts: Counts) -> None:
        if process.recorders and (step := process.recorders[-1].last_step) is not None:
            step.counts = counts

    def after(self, record: Record) -> None:
        self._block.__exit__(None, None, None)

    def finish(self) -> Record:
        if loop.stats()["steps"] >= self._first_step + self._steps:
            # Closing waits for only a second, and would lose what has not been written by then.
            deadline_s = time.monotonic() + _CAPTURE_END_WAIT_S
            while loop.stats()["capture"] == "running" and time.monotonic() < deadline_s:
                time.sleep(0.01)
        loop.close()
        return {"capture": loop.stats()}


class Switch(Instrument):
    """Turns an NVBit tool on for the chosen steps."""

    def __init__(self, orders: Orders) -> None:
        self._repeat = orders.trace_repeat
        self._steps = None if orders.trace_steps is None else set(orders.trace_steps)
        self._tool: ctypes.CDLL | None = None

    def before(self, record: Record, counts: Counts) -> None:
        chosen = self._steps is None or record["step_in_repeat"] in self._steps
        if chosen and record["repeat"] == self._repeat:
            self._library().enable_nvbit_instrumentation()
            record["traced"] = True

    def after(self, record: Record) -> None:
        if record["traced"]:
            self._library().disable_nvbit_instrumentation()

    def _library(self) -> ctypes.CDLL:
        if self._tool is None:
            path = os.environ.get("CUDA_INJECTION64_PATH", "")
            try:
                self._tool = ctypes.CDLL(path, mode=os.RTLD_NOLOAD | os.RTLD_NOW)
            except OSError:
                raise StageError(
                    f"CUDA has not loaded {path}; check it with ldd, and that a GPU is in use"
                ) from None
        return self._tool


class Tracer(Switch):
    """Also notes which of the tracer's kernel ids fall in each step."""

    def __init__(self, orders: Orders) -> None:
        super().__init__(orders)
        self._folder = orders.folder / "traces"
        self._read_bytes: dict[Path, int] = {}
        self._next_id = 1

    def before(self, record: Record, counts: Counts) -> None:
        record["first_kernel_id"] = self._next_kernel_id()
        super().before(record, counts)

    def after(self, record: Record) -> None:
        super().after(record)
        record["end_kernel_id"] = self._next_kernel_id()

    def _next_kernel_id(self) -> int:
        """The tracer names every launch in its statistics, traced or not, before the call ends."""
        for path in self._folder.glob("stats*"):
            with path.open("rb") as file:
                file.seek(self._read_bytes.get(path, 0))
                ids = re.findall(rb"kernel-(\d+)[-.]", file.read())
                self._read_bytes[path] = file.tell()
            self._next_id = max([self._next_id, *(int(one) + 1 for one in ids)])
        return self._next_id


def chosen_by(orders: Orders, device: Device, world_size: int) -> Instrument:
    if orders.instrument == "nsys":
        return Nsys(device, alone=world_size == 1, layerwise=orders.layerwise_nvtx)
    if orders.instrument == "collector" and orders.capture is not None:
        return Collector(*orders.capture)
    if orders.instrument == "tracer":
        return Tracer(orders)
    return Switch(orders) if orders.instrument == "spinlock" else Instrument()
