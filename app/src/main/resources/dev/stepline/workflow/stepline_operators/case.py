"""A case as Java sends it, and what the operators share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

Inputs = dict[str, Tensor]

# Each type's name, with that of its inputs and that of its outputs.
TYPES = {
    "bf16": (torch.bfloat16, torch.bfloat16),
    "fp16": (torch.float16, torch.float16),
    "fp32": (torch.float32, torch.float32),
    "fp8": (torch.float8_e4m3fn, torch.bfloat16),
    "fp8_fp16": (torch.float8_e4m3fn, torch.float16),
}


class UnsupportedError(Exception):
    """This back end cannot run this type or shape on this device."""


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


@dataclass(frozen=True)
class Call:
    """`run` is timed. `reset` is not: it puts back what `run` changes in place."""

    run: Callable[[], Any]
    reset: Callable[[], object] = lambda: None


class Case:
    def __init__(self, request: dict[str, Any], device: torch.device) -> None:
        self.request = request
        self.device = device
        self.dtype, self.out_dtype = TYPES[request["dtype"]]
        self.fp8 = self.dtype == torch.float8_e4m3fn

    def __getitem__(self, size: str) -> int:
        return int(self.request["shape"][size])

    def devices(self) -> list[torch.device]:
        """Those of a sharded case. One CPU runs all the shards."""
        count = self.request["shape"].get("gpus", 1)
        if self.device.type == "cpu":
            return [self.device] * count
        last = self.device.index + count
        found = torch.cuda.device_count()
        require(last <= found, f"it needs {count} GPUs from {self.device} on, and {found} are seen")
        return [torch.device("cuda", index) for index in range(self.device.index, last)]

    def require_memory(self, size_bytes: float) -> None:
        """Linux grants more than it has and then kills a process, so a CPU is asked first."""
        meminfo = Path("/proc/meminfo")
        if self.device.type == "cpu" and meminfo.exists():
            free = re.search(r"MemAvailable: *(\d+)", meminfo.read_text())
            if free and size_bytes > int(free[1]) * 1024:
                raise MemoryError(f"it needs about {size_bytes / 2**30:,.1f} GiB")

    def random(self, *shape: int, std: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
        self.require_memory(2 * torch.Size(shape).numel() * self.out_dtype.itemsize)
        values = torch.empty(shape, dtype=self.out_dtype, device=self.device).normal_(0, std)
        return values.to(dtype or self.dtype)

    def weight(self, *shape: int) -> Tensor:
        """Keeps outputs near 1. FP8 is too coarse for small values, and leaves that to `scale`."""
        return self.random(*shape, std=1.0 if self.fp8 else shape[-1] ** -0.5)

    def scale(self, weight: Tensor) -> Tensor:
        """One for each matrix of the weight."""
        value = weight.shape[-1] ** -0.5 if self.fp8 else 1.0
        return torch.full(weight.shape[:-2] or (1,), value, device=self.device)

    def ints(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int32, device=self.device)

    def require_fp8_hardware(self) -> None:
        if self.fp8 and self.device.type == "cuda":
            capability = torch.cuda.get_device_capability(self.device)
            require(capability >= (8, 9), "FP8 needs compute capability 8.9 or later")


def in_place(kernel: Callable[..., object], *originals: Tensor) -> Call:
    """For a kernel that overwrites its arguments, which are then its result."""
    copies = tuple(each.clone() for each in originals)

    def run() -> tuple[Tensor, ...]:
        kernel(*copies)
        return copies

    return Call(run, lambda: [to.copy_(of) for to, of in zip(copies, originals, strict=True)])


def into(out: Tensor, kernel: Callable[[Tensor], object]) -> Call:
    """For a kernel that fills a tensor that it is given."""

    def run() -> Tensor:
        kernel(out)
        return out

    return Call(run)
