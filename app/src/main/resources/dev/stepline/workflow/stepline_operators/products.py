"""Matrix products: x [m, k] by the transpose of w [n, k], as a linear layer stores it."""

import torch
from torch import Tensor
from torch.cuda import nccl
from torch.nn.functional import linear

from .case import Call, Case, Inputs, require


def inputs(case: Case) -> Inputs:
    case.require_fp8_hardware()
    w = case.weight(case["n"], case["k"])
    x = case.random(case["m"], case["k"])
    return {"x": x, "w": w, "x_scale": torch.ones(1, device=case.device), "w_scale": case.scale(w)}


def plain(case: Case, t: Inputs) -> Call:
    if not case.fp8:
        return Call(lambda: linear(t["x"], t["w"]))
    if case.device.type == "cpu":
        return Call(
            lambda: (linear(t["x"].float(), t["w"].float()) * t["w_scale"]).to(case.out_dtype)
        )
    require(case["n"] % 16 == case["k"] % 16 == 0, "FP8 needs n and k to be multiples of 16")
    return Call(
        lambda: torch._scaled_mm(
            t["x"], t["w"].t(), t["x_scale"], t["w_scale"], out_dtype=case.out_dtype
        )
    )


def vllm(case: Case, t: Inputs) -> Call:
    if case.fp8:
        from vllm._custom_ops import cutlass_scaled_mm

        return Call(
            lambda: cutlass_scaled_mm(
                t["x"], t["w"].t(), t["x_scale"], t["w_scale"], case.out_dtype
            )
        )
    from vllm.model_executor.layers.utils import dispatch_unquantized_gemm

    gemm = dispatch_unquantized_gemm()
    layer = torch.nn.Module()
    return Call(lambda: gemm(layer, t["x"], t["w"], None))


def plain_sharded(case: Case, t: Inputs) -> Call:
    devices = case.devices()
    require(case["k"] % len(devices) == 0, f"k does not divide into {len(devices)} shards")
    xs, ws = t["x"].chunk(len(devices), 1), t["w"].chunk(len(devices), 1)
    shards = [
        (x.contiguous().to(device), w.contiguous().to(device))
        for x, w, device in zip(xs, ws, devices, strict=True)
    ]

    def run() -> Tensor:
        parts = [linear(x, w) for x, w in shards]
        if case.device.type == "cpu":
            return torch.stack(parts).sum(0)
        nccl.all_reduce(parts)
        return parts[0]

    return Call(run)
