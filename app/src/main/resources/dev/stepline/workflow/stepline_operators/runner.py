"""Takes one case from its inputs to its outcome. Whatever goes wrong becomes a reason."""

import gc
import importlib
import math
import platform
import re
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import checking, sampling, table, timing
from .case import Case, Inputs, UnsupportedError, require

# Beside its tensors, a case holds copies, a second result and that result in 32 bits.
WORKING_COPIES = 4
# What a case needs to run, and its trace does not say.
UNLABELLED = {"trace", "model_folder", "lengths", "routed_experts"}


def open_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    index = torch.device(name).index or 0
    if index >= torch.cuda.device_count():
        raise UnsupportedError(f"PyTorch {torch.__version__} sees no GPU {index}; try --device cpu")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: *(.+)", cpuinfo.read_text())
    return named[1] if named else platform.machine()


def status_of(error: BaseException) -> str:
    if isinstance(error, ImportError):
        return "missing_library"
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or re.search(
        "out of memory|can't allocate memory", str(error)
    ):
        return "out_of_memory"
    # Triton raises OutOfResources for blocks that do not fit in shared memory.
    refused = isinstance(error, UnsupportedError | NotImplementedError)
    return "unsupported" if refused or type(error).__name__ == "OutOfResources" else "failed"


class Runner:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.name = device_name(device)
        self.missing: dict[str, str] = {}
        # The back ends and tunings of one shape follow each other, and share these.
        self.problem: object = None
        self.inputs: Inputs = {}
        self.expected: checking.Output | None = None

    def library(self, name: str) -> ModuleType:
        """An import can take seconds to fail, so it is tried once."""
        if name not in self.missing:
            try:
                return importlib.import_module(name)
            except Exception as error:
                self.missing[name] = str(error)
        raise ImportError(self.missing[name])

    def machine(self, libraries: list[str]) -> dict[str, Any]:
        modules = {name: self.library(name) for name in ["torch", *libraries]}
        versions = {name: str(getattr(m, "__version__", "unknown")) for name, m in modules.items()}
        if self.device.type == "cuda":
            versions["cuda"] = str(torch.version.cuda)
        return {"device": self.device.type, "name": self.name, "versions": versions}

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        outcome = {"machine": self.machine([])}
        try:
            with torch.no_grad():
                return outcome | self.attempt(Case(request, self.device), outcome)
        except (Exception, SystemExit) as error:
            status = status_of(error)
            reason = next(iter(str(error).strip().splitlines()), "")[:300]
            if status == "failed" or not reason:
                traceback.print_exc()
                reason = f"{type(error).__name__}: {reason}"
        if status in ("out_of_memory", "failed"):
            self.forget()
        return outcome | {"status": status, "reason": reason, "spent": self.is_spent()}

    def attempt(self, case: Case, outcome: dict[str, Any]) -> dict[str, Any]:
        operator, backend = case.request["operator"], case.request["backend"]
        outcome["machine"] = self.machine(table.LIBRARIES[backend])
        require(not case.fp8 or operator in table.WITH_FP8, f"{operator} has no FP8 version")
        wide = case.dtype == torch.float32
        require(not wide or backend not in ("flashinfer", "flash_attn"), f"{backend} has no FP32")
        self.pose(case)
        call = table.ENTRIES[operator, backend](case, self.inputs)
        # The first call also compiles, so it is made even with no warm-up.
        call.reset()
        got = call.run()
        timing.synchronize(case)
        error, doubt = None, None
        if backend != "torch" and operator not in table.WHOLE_MODEL:
            error, doubt = self.check(case, got)
        if error is not None and error > checking.tolerance(case):
            if math.isinf(error):
                return {"status": "wrong", "reason": "its result has another shape, or NaNs"}
            reason = f"its result is {error:.1%} off that of the PyTorch version"
            return {"status": "wrong", "reason": reason, "error": error}
        del got
        label = {name: value for name, value in case.request.items() if name not in UNLABELLED}
        walls_ns = timing.measure(case, call, label | outcome)
        return {"status": "measured", "reason": doubt, "error": error, "wall_ns": walls_ns}

    def pose(self, case: Case) -> None:
        problem = [case.request[name] for name in ("operator", "dtype", "shape", "uneven")]
        if problem != self.problem:
            self.problem, self.inputs, self.expected = None, {}, None
            case.require_memory(WORKING_COPIES * (case.request["bytes"] or 0))
            torch.manual_seed(0)
            self.inputs = table.INPUTS[case.request["operator"]](case)
            self.problem = problem

    def check(self, case: Case, got: checking.Output) -> tuple[float | None, str | None]:
        """The error; or why there is none, where the PyTorch version cannot run this case."""
        operator = case.request["operator"]
        try:
            if operator == "sampling":
                return sampling.share_outside(case, self.inputs, got), None
            if self.expected is None:
                self.expected = table.ENTRIES[operator, "torch"](case, self.inputs).run()
            return checking.worst_row(got, self.expected), None
        except (UnsupportedError, MemoryError, torch.OutOfMemoryError) as error:
            return None, f"not checked: the PyTorch version is {status_of(error).replace('_', ' ')}"

    def forget(self) -> None:
        self.problem, self.inputs, self.expected = None, {}, None
        gc.collect()

    def is_spent(self) -> bool:
        """After a fault in a kernel, every later CUDA call of the process fails too."""
        try:
            if self.device.type == "cuda":
                torch.cuda.synchronize()
        except RuntimeError:
            return True
        return False
