"""Each operator's inputs, and one entry for each of its back ends."""

from collections.abc import Callable

from . import attention, engines, experts, products, rowwise, sampling
from .case import Call, Case, Inputs

INPUTS: dict[str, Callable[[Case], Inputs]] = {
    "gemm": products.inputs,
    "sharded_gemm": products.inputs,
    "lm_head": products.inputs,
    "rms_norm": rowwise.norm_inputs,
    "fused_add_rms_norm": rowwise.norm_inputs,
    "rope": rowwise.rope_inputs,
    "silu_and_mul": rowwise.activation_inputs,
    "sampling": sampling.inputs,
    "prefill_attention": attention.prefill_inputs,
    "decode_attention": attention.decode_inputs,
    "mla_decode": attention.mla_inputs,
    "moe": experts.layer_inputs,
    "moe_w13": experts.w13_inputs,
    "moe_w2": experts.w2_inputs,
    "moe_gemm": experts.one_expert_inputs,
    "batch_prefill": lambda case: {},
    "batch_decode": lambda case: {},
}

ENTRIES: dict[tuple[str, str], Callable[[Case, Inputs], Call]] = {
    ("gemm", "torch"): products.plain,
    ("gemm", "vllm"): products.vllm,
    ("sharded_gemm", "torch"): products.plain_sharded,
    ("lm_head", "torch"): products.plain,
    ("lm_head", "vllm"): products.vllm,
    ("rms_norm", "torch"): rowwise.plain_norm,
    ("rms_norm", "vllm"): rowwise.vllm_norm,
    ("rms_norm", "flashinfer"): rowwise.flashinfer_norm,
    ("fused_add_rms_norm", "torch"): rowwise.plain_add_norm,
    ("fused_add_rms_norm", "vllm"): rowwise.vllm_add_norm,
    ("fused_add_rms_norm", "flashinfer"): rowwise.flashinfer_add_norm,
    ("rope", "torch"): rowwise.plain_rope,
    ("rope", "vllm"): rowwise.vllm_rope,
    ("rope", "flashinfer"): rowwise.flashinfer_rope,
    ("silu_and_mul", "torch"): rowwise.plain_activation,
    ("silu_and_mul", "vllm"): rowwise.vllm_activation,
    ("silu_and_mul", "flashinfer"): rowwise.flashinfer_activation,
    ("sampling", "torch"): sampling.plain,
    ("sampling", "vllm"): sampling.vllm,
    ("sampling", "flashinfer"): sampling.flashinfer,
    ("prefill_attention", "torch"): attention.plain_prefill,
    ("prefill_attention", "vllm"): attention.vllm_prefill,
    ("prefill_attention", "flashinfer"): attention.flashinfer_prefill,
    ("prefill_attention", "flash_attn"): attention.flash_prefill,
    ("decode_attention", "torch"): attention.plain_decode,
    ("decode_attention", "vllm"): attention.vllm_decode,
    ("decode_attention", "flashinfer"): attention.flashinfer_decode,
    ("decode_attention", "flash_attn"): attention.flash_decode,
    ("mla_decode", "torch"): attention.plain_mla,
    ("mla_decode", "flashinfer"): attention.flashinfer_mla,
    ("moe", "torch"): experts.plain_layer,
    ("moe", "vllm"): experts.vllm_layer,
    ("moe_w13", "torch"): experts.plain_up,
    ("moe_w13", "triton"): experts.triton_up,
    ("moe_w2", "torch"): experts.plain_down,
    ("moe_w2", "triton"): experts.triton_down,
    ("moe_gemm", "torch"): experts.plain_up,
    ("moe_gemm", "triton"): experts.triton_up,
    ("batch_prefill", "torch"): engines.prefill(engines.Transformers),
    ("batch_prefill", "vllm"): engines.prefill(engines.Vllm),
    ("batch_prefill", "sglang"): engines.prefill(engines.Sglang),
    ("batch_decode", "torch"): engines.decode(engines.Transformers),
    ("batch_decode", "vllm"): engines.decode(engines.Vllm),
    ("batch_decode", "sglang"): engines.decode(engines.Sglang),
}

WHOLE_MODEL = {"batch_prefill", "batch_decode"}
WITH_FP8 = {"gemm", "lm_head", "moe", "moe_w13", "moe_w2", "moe_gemm"} | WHOLE_MODEL

# The modules that a back end imports.
LIBRARIES = {
    "torch": [],
    "vllm": ["vllm"],
    "flashinfer": ["flashinfer"],
    "flash_attn": ["flash_attn"],
    "triton": ["vllm", "triton"],
    "sglang": ["sglang"],
}
