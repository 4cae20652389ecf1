"""Routed experts: the whole layer, and one launch of the Triton kernel that does each product."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import linear

from .case import Call, Case, Inputs, into
from .rowwise import silu_and_mul

TRITON_NAMES = {
    "block_m": "BLOCK_SIZE_M",
    "block_n": "BLOCK_SIZE_N",
    "block_k": "BLOCK_SIZE_K",
    "group_m": "GROUP_SIZE_M",
    "warps": "num_warps",
    "stages": "num_stages",
}


def routing(case: Case, top_k: int, experts: int) -> Inputs:
    """Round-robin, so that the experts read are known and the same on every run."""
    case.require_fp8_hardware()
    turns = torch.arange(case["m"] * top_k, device=case.device).view(-1, top_k)
    gates = torch.rand(turns.shape, device=case.device).softmax(-1)
    return {"ids": (turns % experts).int(), "gates": gates}


def routed(case: Case) -> Inputs:
    return routing(case, case["top_k"], case.request["routed_experts"])


def layer_inputs(case: Case) -> Inputs:
    experts, hidden, width = case["experts"], case["hidden"], case["width"]
    return routed(case) | {
        "x": case.random(case["m"], hidden, dtype=case.out_dtype),
        "w13": case.weight(experts, 2 * width, hidden),
        "w2": case.weight(experts, hidden, width),
    }


def w13_inputs(case: Case) -> Inputs:
    w = case.weight(case["experts"], 2 * case["width"], case["hidden"])
    return routed(case) | {"x": case.random(case["m"], case["hidden"]), "w": w}


def w2_inputs(case: Case) -> Inputs:
    w = case.weight(case["experts"], case["hidden"], case["width"])
    return routed(case) | {"x": case.random(case["m"] * case["top_k"], case["width"]), "w": w}


def one_expert_inputs(case: Case) -> Inputs:
    w = case.weight(1, case["n"], case["k"])
    return routing(case, 1, 1) | {"x": case.random(case["m"], case["k"]), "w": w}


def product(case: Case, ids: Tensor, w: Tensor, rows_each: int) -> Callable[[Tensor], Tensor]:
    """Multiplies each row of x by `rows_each` experts' matrices, giving [m, top_k, n]."""
    slots = {int(e): (ids.flatten() == e).nonzero()[:, 0] for e in ids.unique()}
    scale = float(case.scale(w)[0])

    def multiply(x: Tensor) -> Tensor:
        x = x.to(case.out_dtype)
        out = x.new_empty(ids.numel(), w.shape[1])
        for expert, own in slots.items():
            matrix = w[expert].to(case.out_dtype) * scale if case.fp8 else w[expert]
            out[own] = linear(x[own // rows_each], matrix)
        return out.unflatten(0, ids.shape)

    return multiply


def gated(t: Inputs, out: Tensor) -> Tensor:
    return out * t["gates"][..., None].to(out.dtype)


def plain_layer(case: Case, t: Inputs) -> Call:
    up = product(case, t["ids"], t["w13"], case["top_k"])
    down = product(case, t["ids"], t["w2"], 1)
    return Call(lambda: gated(t, down(silu_and_mul(up(t["x"])).flatten(0, 1))).sum(1))


def vllm_layer(case: Case, t: Inputs) -> Call:
    from vllm.model_executor.layers.fused_moe.config import fp8_w8a8_moe_quant_config
    from vllm.model_executor.layers.fused_moe.fused_moe import fused_experts

    scales = (case.scale(t["w13"]), case.scale(t["w2"]))
    quantised = fp8_w8a8_moe_quant_config(*scales) if case.fp8 else None
    return Call(
        lambda: fused_experts(
            t["x"], t["w13"], t["w2"], t["gates"], t["ids"], quant_config=quantised
        )
    )


def plain_up(case: Case, t: Inputs) -> Call:
    multiply = product(case, t["ids"], t["w"], t["ids"].shape[1])
    return Call(lambda: multiply(t["x"]))


def plain_down(case: Case, t: Inputs) -> Call:
    multiply = product(case, t["ids"], t["w"], 1)
    return Call(lambda: gated(t, multiply(t["x"])))


def triton_up(case: Case, t: Inputs) -> Call:
    return launch(case, t, rows_each=t["ids"].shape[1], with_gates=False)


def triton_down(case: Case, t: Inputs) -> Call:
    return launch(case, t, rows_each=1, with_gates=True)


def launch(case: Case, t: Inputs, rows_each: int, with_gates: bool) -> Call:
    """Tokens are sorted by expert beforehand, so that the call is one kernel."""
    import triton.language as tl
    from vllm.model_executor.layers.fused_moe.fused_moe import invoke_fused_moe_triton_kernel
    from vllm.model_executor.layers.fused_moe.moe_align_block_size import moe_align_block_size

    config = {TRITON_NAMES[name]: value for name, value in case.request["tuning"].items()}
    experts, n, _ = t["w"].shape
    blocks = moe_align_block_size(t["ids"], config["BLOCK_SIZE_M"], experts)
    scales = (torch.ones(1, device=case.device), case.scale(t["w"])) if case.fp8 else (None, None)
    compute_type = getattr(tl, str(case.out_dtype).removeprefix("torch."))
    return into(
        torch.zeros(*t["ids"].shape, n, dtype=case.out_dtype, device=case.device),
        lambda out: invoke_fused_moe_triton_kernel(
            t["x"],
            t["w"],
            out,
            *scales,
            t["gates"],
            *blocks,
            mul_routed_weight=with_gates,
            top_k=rows_each,
            config=config,
            compute_type=compute_type,
            use_fp8_w8a8=case.fp8,
            use_int8_w8a8=False,
            use_int8_w8a16=False,
            use_int4_w4a16=False,
            per_channel_quant=False,
        ),
    )
