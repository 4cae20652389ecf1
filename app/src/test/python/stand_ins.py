"""Stand-ins for the GPU libraries: each function's documented meaning, in slow loops on a CPU.

They show that the harness lays out its arguments as meant. They say nothing of the real kernels.
"""

import sys
from contextlib import contextmanager
from itertools import pairwise
from types import ModuleType, SimpleNamespace

import torch


def normed(x, weight, eps):
    wide = x.float()
    return (wide / (wide.square().mean(-1, keepdim=True) + eps).sqrt() * weight).to(x.dtype)


def add_norm(x, residual, weight, eps):
    residual += x
    x.copy_(normed(residual, weight, eps))


def rotate(positions, query, key, head_size, cache, is_neox=True):
    assert is_neox
    half = head_size // 2
    turns = torch.complex(cache[positions, :half].float(), cache[positions, half:].float())
    for x in (query, key):
        heads = x.view(len(x), -1, head_size)
        turned = torch.complex(heads[..., :half].float(), heads[..., half:].float())
        turned *= turns[:, None]
        heads.copy_(torch.cat([turned.real, turned.imag], -1))


def gate(x):
    a, b = x.float()[..., : x.shape[-1] // 2], x.float()[..., x.shape[-1] // 2 :]
    return (a / (1 + (-a).exp()) * b).to(x.dtype)


def keep_top(logits, k, p):
    kept = torch.full_like(logits, -torch.inf)
    for row, (own, most, share) in enumerate(zip(logits, k, p, strict=True)):
        best = own.argsort(descending=True)[:most]
        total = 0.0
        for token, chance in zip(best, own[best].softmax(0), strict=True):
            if total < share:
                kept[row, token] = own[token]
            total += chance
    return kept


def least_likely(logits):
    """The draw that is hardest on the check."""
    return logits.nan_to_num(neginf=torch.inf).argmin(-1)


def attend(q, k, v, left, scale=None):
    """One request. Its last query is its last key."""
    out = torch.zeros(len(q), q.shape[1], v.shape[2])
    for at in range(len(q)):
        end = len(k) - len(q) + at + 1
        seen = slice(0 if left < 0 else max(0, end - 1 - left), end)
        for head in range(q.shape[1]):
            shared = head // (q.shape[1] // k.shape[1])
            scores = k[seen, shared].float() @ q[at, head].float() * (scale or q.shape[2] ** -0.5)
            out[at, head] = scores.softmax(0) @ v[seen, shared].float()
    return out.to(q.dtype)


def spans(bounds):
    assert bounds.dtype == torch.int32
    return [slice(*pair) for pair in pairwise(bounds.tolist())]


def paged(q, k, v, tables, lengths, left, scale=None):
    return torch.cat(
        [
            attend(own[None], k[pages].flatten(0, 1)[:n], v[pages].flatten(0, 1)[:n], left, scale)
            for own, pages, n in zip(q, tables, lengths, strict=True)
        ]
    )


def varlen(q, k, v, *, cu_seqlens_q, max_seqlen_q, max_seqlen_k, causal, window_size, **more):
    assert causal and v.shape[-1] == k.shape[-1]
    assert max_seqlen_q == cu_seqlens_q.diff().max()
    if "block_table" in more:
        assert max_seqlen_k == more["seqused_k"].max()
        return paged(q, k, v, more["block_table"], more["seqused_k"], window_size[0])
    pairs = zip(spans(cu_seqlens_q), spans(more["cu_seqlens_k"]), strict=True)
    return torch.cat([attend(q[a], k[b], v[b], window_size[0]) for a, b in pairs])


def with_kvcache(q, k, v, *, cache_seqlens, block_table, causal, window_size):
    assert k.shape[1] % 256 == 0
    return paged(q[:, 0], k, v, block_table, cache_seqlens, window_size[0])[:, None]


class Wrapper:
    def __init__(self, workspace, *layout, **options):
        assert layout in ((), ("NHD",))

    def plan(self, *sizes, **options):
        self.sizes, self.options = sizes, options


class Ragged(Wrapper):
    def run(self, q, k, v):
        assert self.options["causal"] and self.options["head_dim_vo"] == v.shape[2]
        assert self.sizes[2:] == (q.shape[1], *k.shape[1:])
        pairs = zip(spans(self.sizes[0]), spans(self.sizes[1]), strict=True)
        return torch.cat([attend(q[a], k[b], v[b], self.options["window_left"]) for a, b in pairs])


class Decode(Wrapper):
    def run(self, q, cache):
        bounds, pages, last, heads, kv_heads, size, page = self.sizes
        assert (heads, page, kv_heads, size) == (q.shape[1], *cache[0].shape[1:])
        tables = [pages[span] for span in spans(bounds)]
        return paged(
            q, *cache, tables, (bounds.diff() - 1) * page + last, self.options["window_left"]
        )


class Latent(Wrapper):
    def run(self, *, query, kv_cache):
        _, bounds, pages, lengths = self.options["metadata"]
        assert kv_cache.shape[1] == self.options["page_size"]
        keys = kv_cache[:, :, None]
        values = keys[..., : self.options["head_dim_ckv"]]
        tables = [pages[span] for span in spans(bounds)]
        return paged(query, keys, values, tables, lengths, -1, self.options["sm_scale"])


def experts(x, w13, w2, gates, ids, quant_config):
    scales = quant_config or torch.ones(2, len(w2))
    out = torch.zeros(x.shape)
    for token, own in enumerate(ids):
        for share, e in zip(gates[token], own, strict=True):
            inner = gate(w13[e].float() @ x[token].float() * scales[0][e])
            out[token] += share * scales[1][e] * (w2[e].float() @ inner)
    return out.to(x.dtype)


def moe_kernel(a, b, c, a_scale, b_scale, gates, slots, owners, count, **options):
    assert len(options["config"]) == 6 and options["compute_type"] == c.dtype
    for slot, expert in zip(slots, owners, strict=True):
        row = b[expert].float() @ a[slot // options["top_k"]].float()
        row *= a_scale * b_scale[expert] if options["use_fp8_w8a8"] else 1
        row *= gates.flatten()[slot] if options["mul_routed_weight"] else 1
        c.flatten(0, 1)[slot] = row


class Engine:
    """Keeps a list of what it was asked, and gives each request one token a step."""

    model_config = SimpleNamespace(get_vocab_size=lambda: 100)

    def __init__(self, arguments):
        self.arguments, self.requests, self.steps = arguments, {}, []
        engines.append(self)

    def add_request(self, name, prompt, sampling):
        self.requests[name] = 0
        self.most_tokens = sampling["max_tokens"]

    def abort_request(self, names):
        for name in names:
            del self.requests[name]

    def step(self):
        self.steps.append("decode" if any(self.requests.values()) else "prefill")
        self.requests = {n: t + 1 for n, t in self.requests.items() if t < self.most_tokens}
        return list(self.requests)


class SglangRunner:
    def __init__(self):
        self.steps = []
        engines.append(self)

    def max_batch_size(self, length, new_tokens):
        return 1000 // (length + new_tokens)

    def clear(self):
        pass

    def extend(self, requests):
        self.steps.append("prefill")
        return "tokens", "logits", "batch"

    def decode(self, tokens, batch):
        assert (tokens, batch) == ("tokens", "batch")
        self.steps.append("decode")
        return "tokens", "logits"


engines = []
sglang_arguments = SimpleNamespace(
    add_cli_args=lambda parser: None, from_cli_args=lambda parsed: parsed
)


def add_sglang_flags(parser):
    for flag in ("model-path", "load-format", "dtype", "batch-size", "quantization"):
        parser.add_argument("--" + flag)


def sglang_main(server, bench):
    sys.modules["sglang.benchmark.model_batch"].latency_test(server, None, bench, 0, 0)


MOE = "vllm.model_executor.layers.fused_moe."
MODULES = {
    "vllm": {
        "EngineArgs": dict,
        "SamplingParams": dict,
        "LLMEngine": SimpleNamespace(from_engine_args=Engine),
    },
    "vllm._custom_ops": {
        "rms_norm": lambda out, x, w, eps: out.copy_(normed(x, w, eps)),
        "fused_add_rms_norm": add_norm,
        "rotary_embedding": rotate,
        "cutlass_scaled_mm": lambda a, b, sa, sb, out: (a.float() @ b.float() * sa * sb).to(out),
    },
    "vllm.model_executor.layers.utils": {
        "dispatch_unquantized_gemm": lambda: lambda layer, x, w, bias: x @ w.t()
    },
    "vllm.v1.sample.ops.topk_topp_sampler": {"apply_top_k_top_p": keep_top},
    "vllm.v1.worker.gpu.sample.gumbel": {
        "apply_temperature": lambda logits, rows, heat: logits.div_(heat[rows, None]),
        "gumbel_sample": lambda logits, *state, **options: least_likely(logits),
    },
    "vllm.v1.attention.backends.fa_utils": {"get_flash_attn_version": lambda **sizes: 2},
    "vllm.vllm_flash_attn": {"flash_attn_varlen_func": varlen},
    MOE + "config": {"fp8_w8a8_moe_quant_config": lambda *scales: scales},
    MOE + "fused_moe": {"fused_experts": experts, "invoke_fused_moe_triton_kernel": moe_kernel},
    MOE + "moe_align_block_size": {
        "moe_align_block_size": lambda ids, block, count: (range(ids.numel()), ids.flatten(), None)
    },
    "triton.language": {"bfloat16": torch.bfloat16, "float16": torch.float16},
    "flash_attn": {"flash_attn_varlen_func": varlen, "flash_attn_with_kvcache": with_kvcache},
    "flashinfer": {
        "rmsnorm": normed,
        "fused_add_rmsnorm": add_norm,
        "apply_rope_with_cos_sin_cache_inplace": rotate,
        "silu_and_mul": gate,
        "BatchPrefillWithRaggedKVCacheWrapper": Ragged,
        "BatchDecodeWithPagedKVCacheWrapper": Decode,
    },
    "flashinfer.mla": {
        "BatchMLAPagedAttentionWrapper": Latent,
        "MLAPlanMetadata": SimpleNamespace(csr=lambda *parts: parts),
    },
    "flashinfer.sampling": {
        "softmax": lambda logits, heat: (logits / heat).softmax(-1),
        "top_k_top_p_sampling_from_probs": lambda probs, k, p: least_likely(
            keep_top(probs.log(), [k] * len(probs), [p] * len(probs))
        ),
    },
    "sglang.srt.server_args": {
        "ServerArgs": SimpleNamespace(add_cli_args=add_sglang_flags, from_cli_args=vars)
    },
    "sglang.benchmark.model_batch": {
        "ModelBatchArgs": sglang_arguments,
        "main": sglang_main,
        "_load_rank_model": lambda *arguments: (SglangRunner(), None, None),
        "prepare_synthetic_inputs_for_latency_test": lambda batch, length, output_len: [],
    },
}


def gate_into(out, x):
    out.copy_(gate(x))


kernels = torch.library.Library("_C", "FRAGMENT")
kernels.define("silu_and_mul(Tensor(a!) out, Tensor x) -> ()")
kernels.impl("silu_and_mul", gate_into, "CPU")


@contextmanager
def installed():
    made = {}
    for path, members in MODULES.items():
        parts = path.split(".")
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            module = made.setdefault(name, ModuleType(name))
            if depth > 1:
                setattr(made[name.rpartition(".")[0]], parts[depth - 1], module)
        vars(module).update(members)
    real = {name: sys.modules[name] for name in made if name in sys.modules}
    sys.modules.update(made)
    try:
        yield made
    finally:
        for name in made:
            del sys.modules[name]
        sys.modules.update(real)
