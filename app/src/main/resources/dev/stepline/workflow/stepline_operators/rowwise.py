"""Operators that work on each token's row by itself: norms, RoPE and the activation."""

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from .case import Call, Case, Inputs, in_place, into, require

EPSILON = 1e-6
ROPE_BASE = 10_000.0


def norm_inputs(case: Case) -> Inputs:
    rows = (case["m"], case["hidden"])
    return {"x": case.random(*rows), "residual": case.random(*rows), "w": case.random(rows[1])}


def plain_norm(case: Case, t: Inputs) -> Call:
    return Call(lambda: rms_norm(t["x"], t["w"].shape, t["w"], EPSILON))


def vllm_norm(case: Case, t: Inputs) -> Call:
    from vllm import _custom_ops as ops

    return into(torch.empty_like(t["x"]), lambda out: ops.rms_norm(out, t["x"], t["w"], EPSILON))


def flashinfer_norm(case: Case, t: Inputs) -> Call:
    from flashinfer import rmsnorm

    return Call(lambda: rmsnorm(t["x"], t["w"], EPSILON))


def plain_add_norm(case: Case, t: Inputs) -> Call:
    def run() -> tuple[Tensor, Tensor]:
        total = t["x"] + t["residual"]
        return rms_norm(total, t["w"].shape, t["w"], EPSILON), total

    return Call(run)


def vllm_add_norm(case: Case, t: Inputs) -> Call:
    from vllm._custom_ops import fused_add_rms_norm

    return in_place(lambda x, r: fused_add_rms_norm(x, r, t["w"], EPSILON), t["x"], t["residual"])


def flashinfer_add_norm(case: Case, t: Inputs) -> Call:
    from flashinfer import fused_add_rmsnorm

    return in_place(lambda x, r: fused_add_rmsnorm(x, r, t["w"], EPSILON), t["x"], t["residual"])


def rope_inputs(case: Case) -> Inputs:
    """A row of the cache holds its position's cosines, then its sines."""
    m, size = case["m"], case["head_dim"]
    require(size % 2 == 0, "RoPE needs an even head_dim")
    positions = torch.arange(m, device=case.device)
    angles = positions[:, None] * ROPE_BASE ** (-torch.arange(0, size, 2).to(case.device) / size)
    return {
        "q": case.random(m, case["q_heads"] * size),
        "k": case.random(m, case["kv_heads"] * size),
        "positions": positions,
        "cache": torch.cat([angles.cos(), angles.sin()], -1),
    }


def plain_rope(case: Case, t: Inputs) -> Call:
    cache = t["cache"].to(case.dtype)

    def run() -> tuple[Tensor, ...]:
        cos, sin = cache[t["positions"]][:, None].chunk(2, -1)
        halves = (t[name].view(case["m"], -1, case["head_dim"]).chunk(2, -1) for name in "qk")
        return tuple(
            torch.cat([a * cos - b * sin, b * cos + a * sin], -1).flatten(1) for a, b in halves
        )

    return Call(run)


def vllm_rope(case: Case, t: Inputs) -> Call:
    from vllm._custom_ops import rotary_embedding

    cache, size = t["cache"].to(case.dtype), case["head_dim"]
    return in_place(
        lambda q, k: rotary_embedding(t["positions"], q, k, size, cache, True), t["q"], t["k"]
    )


def flashinfer_rope(case: Case, t: Inputs) -> Call:
    from flashinfer import apply_rope_with_cos_sin_cache_inplace as rotate

    size = case["head_dim"]
    return in_place(lambda q, k: rotate(t["positions"], q, k, size, t["cache"]), t["q"], t["k"])


def activation_inputs(case: Case) -> Inputs:
    return {"x": case.random(case["m"], 2 * case["width"])}


def silu_and_mul(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return silu(gate) * up


def plain_activation(case: Case, t: Inputs) -> Call:
    return Call(lambda: silu_and_mul(t["x"]))


def vllm_activation(case: Case, t: Inputs) -> Call:
    import vllm._custom_ops  # noqa: F401  (registers torch.ops._C)

    out = t["x"].new_empty(case["m"], case["width"])
    return into(out, lambda out: torch.ops._C.silu_and_mul(out, t["x"]))


def flashinfer_activation(case: Case, t: Inputs) -> Call:
    import flashinfer

    return Call(lambda: flashinfer.silu_and_mul(t["x"]))
