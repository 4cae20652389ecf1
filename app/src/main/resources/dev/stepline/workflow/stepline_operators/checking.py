"""Compares a back end's result with that of the PyTorch version."""

from typing import TypeAlias

import torch
from torch import Tensor

from .case import Case

Output: TypeAlias = Tensor | tuple[Tensor, ...]

# BF16 rounds to 0.4% at each step. The FP8 MoE layer also rounds its activations twice, to 6%.
TOLERANCE = 0.03
FP8_LAYER_TOLERANCE = 0.15


def tolerance(case: Case) -> float:
    if case.request["operator"] == "sampling":
        return 0
    return FP8_LAYER_TOLERANCE if case.fp8 and case.request["operator"] == "moe" else TOLERANCE


def worst_row(got: Output, expected: Output) -> float:
    """The largest distance between two rows, as a share of the row's norm or of the usual one."""
    if isinstance(expected, tuple):
        return max(worst_row(*pair) for pair in zip(got, expected, strict=True))
    if not isinstance(got, Tensor) or got.shape != expected.shape:
        return float("inf")
    norms = expected.float().norm(dim=-1)
    errors = (got.float() - expected.float()).norm(dim=-1) / norms.clamp(min=norms.mean())
    return float(errors.nan_to_num(nan=torch.inf, posinf=torch.inf).max())
