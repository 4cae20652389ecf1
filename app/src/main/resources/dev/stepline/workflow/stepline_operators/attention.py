"""Causal attention: over packed prompts, and for one query a request over a paged cache."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from .case import Call, Case, Inputs, require

PAGE_TOKENS = 16
# FlashAttention 2 takes no smaller page.
FLASH_PAGE_TOKENS = 256
MLA_PAGE_TOKENS = 64
WORKSPACE_BYTES = 512 << 20


def lengths(case: Case) -> list[int]:
    return list(case.request["lengths"])


def starts(case: Case, counts: list[int]) -> Tensor:
    return case.ints([0, *accumulate(counts)])


def window(case: Case) -> tuple[int, int]:
    """The keys that a query sees before and after its own; -1 for all."""
    return (case["window"] - 1, 0) if case["window"] else (-1, -1)


def workspace(case: Case) -> Tensor:
    return torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device=case.device)


def vllm_flash(case: Case) -> tuple[Callable[..., Tensor], int]:
    """The FlashAttention that vLLM ships, in the version that it picks for this GPU."""
    from vllm.v1.attention.backends.fa_utils import get_flash_attn_version
    from vllm.vllm_flash_attn import flash_attn_varlen_func

    version = get_flash_attn_version(head_size=case["head_dim"], head_size_v=case["v_dim"])
    require(version is not None, "vLLM has no FlashAttention for this device")
    fixed = {"causal": True, "window_size": list(window(case)), "fa_version": version}
    return partial(flash_attn_varlen_func, max_seqlen_k=max(lengths(case)), **fixed), version


def prefill_inputs(case: Case) -> Inputs:
    tokens = sum(lengths(case))
    return {
        "q": case.random(tokens, case["q_heads"], case["head_dim"]),
        "k": case.random(tokens, case["kv_heads"], case["head_dim"]),
        "v": case.random(tokens, case["kv_heads"], case["v_dim"]),
    }


def plain_prefill(case: Case, t: Inputs) -> Call:
    """Requests of one length make one call; else each makes its own."""
    even = len(set(lengths(case))) == 1
    groups = [(case["batch"], case["length"])] if even else [(1, n) for n in lengths(case)]
    calls = []
    parts = (t[name].split([batch * n for batch, n in groups]) for name in "qkv")
    for (batch, n), *qkv in zip(groups, *parts, strict=True):
        mask = None
        if 0 < case["window"] < n:
            ones = torch.ones(n, n, dtype=torch.bool, device=case.device)
            mask = ones.tril().triu(1 - case["window"])
        if case["v_dim"] != case["head_dim"]:
            # No fused kernel of a CPU takes these, so the scores are held whole.
            case.require_memory(12 * batch * case["q_heads"] * n * n)
        heads_first = (x.unflatten(0, (batch, n)).transpose(1, 2) for x in qkv)
        options = {"attn_mask": mask, "is_causal": mask is None, "enable_gqa": True}
        calls.append(partial(scaled_dot_product_attention, *heads_first, **options))

    def run() -> Tensor:
        outs = [call().transpose(1, 2).flatten(0, 1) for call in calls]
        return outs[0] if even else torch.cat(outs)

    return Call(run)


def packed(case: Case, t: Inputs, attend: Callable[..., Tensor], pad_values: bool) -> Call:
    """FlashAttention 2 wants values as wide as keys, so servers pad those of latent attention."""
    v = pad(t["v"], (0, case["head_dim"] - case["v_dim"])) if pad_values else t["v"]
    bounds = starts(case, lengths(case))
    sizes = {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds, "max_seqlen_q": max(lengths(case))}
    return Call(lambda: attend(t["q"], t["k"], v, **sizes)[..., : case["v_dim"]])


def vllm_prefill(case: Case, t: Inputs) -> Call:
    attend, version = vllm_flash(case)
    return packed(case, t, attend, pad_values=version == 2)


def flash_prefill(case: Case, t: Inputs) -> Call:
    from flash_attn import flash_attn_varlen_func

    fixed = {"causal": True, "window_size": window(case), "max_seqlen_k": max(lengths(case))}
    return packed(case, t, partial(flash_attn_varlen_func, **fixed), pad_values=True)


def flashinfer_prefill(case: Case, t: Inputs) -> Call:
    from flashinfer import BatchPrefillWithRaggedKVCacheWrapper

    wrapper = BatchPrefillWithRaggedKVCacheWrapper(workspace(case), "NHD")
    bounds = starts(case, lengths(case))
    wrapper.plan(
        bounds,
        bounds,
        case["q_heads"],
        case["kv_heads"],
        case["head_dim"],
        head_dim_vo=case["v_dim"],
        causal=True,
        window_left=window(case)[0],
        q_data_type=case.dtype,
    )
    return Call(lambda: wrapper.run(t["q"], t["k"], t["v"]))


class Pages:
    """Lays each request's tokens out in pages, scattered as in a server that has run a while."""

    def __init__(self, case: Case, size: int) -> None:
        self.case, self.size = case, size
        self.counts = [-(-n // size) for n in lengths(case)]
        self.order = torch.randperm(sum(self.counts), device=case.device).int()
        rows = self.order.split(self.counts)
        self.table = torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True)

    def store(self, tokens: Tensor) -> Tensor:
        """From all requests' tokens, packed, to [pages, size, ...]."""
        cache = tokens.new_zeros(len(self.order), self.size, *tokens.shape[1:])
        for row, own in zip(self.table.long(), tokens.split(lengths(self.case)), strict=True):
            at = torch.arange(len(own), device=tokens.device)
            cache[row[at // self.size], at % self.size] = own
        return cache

    def visible(self, window_tokens: int) -> Tensor:
        """A mask over what `cache[table]` holds, for each request's last token."""
        at = torch.arange(self.table.shape[1] * self.size, device=self.case.device)
        ends = self.case.ints(lengths(self.case))[:, None]
        first = ends - window_tokens if window_tokens else 0
        return ((at < ends) & (at >= first))[:, None, None]


def decode_inputs(case: Case) -> Inputs:
    tokens = sum(lengths(case))
    require(case["v_dim"] == case["head_dim"], "a paged cache has values as wide as its keys")
    return {
        "q": case.random(case["batch"], case["q_heads"], case["head_dim"]),
        "k": case.random(tokens, case["kv_heads"], case["head_dim"]),
        "v": case.random(tokens, case["kv_heads"], case["head_dim"]),
    }


def plain_decode(case: Case, t: Inputs) -> Call:
    pages = Pages(case, PAGE_TOKENS)
    caches, mask = (pages.store(t["k"]), pages.store(t["v"])), pages.visible(case["window"])
    # The heads that share a key are posed as several queries of one head.
    q = t["q"].unflatten(1, (case["kv_heads"], -1))

    def run() -> Tensor:
        k, v = (cache[pages.table].flatten(1, 2).transpose(1, 2) for cache in caches)
        return scaled_dot_product_attention(q, k, v, mask).flatten(1, 2)

    return Call(run)


def vllm_decode(case: Case, t: Inputs) -> Call:
    attend, _ = vllm_flash(case)
    pages = Pages(case, PAGE_TOKENS)
    k, v = pages.store(t["k"]), pages.store(t["v"])
    sizes: dict[str, Any] = {
        "max_seqlen_q": 1,
        "cu_seqlens_q": starts(case, [1] * case["batch"]),
        "seqused_k": case.ints(lengths(case)),
    }
    return Call(lambda: attend(t["q"], k, v, block_table=pages.table, **sizes))


def flash_decode(case: Case, t: Inputs) -> Call:
    from flash_attn import flash_attn_with_kvcache

    pages = Pages(case, FLASH_PAGE_TOKENS)
    attend = partial(
        flash_attn_with_kvcache,
        t["q"][:, None],
        pages.store(t["k"]),
        pages.store(t["v"]),
        cache_seqlens=case.ints(lengths(case)),
        block_table=pages.table,
        causal=True,
        window_size=window(case),
    )
    return Call(lambda: attend()[:, 0])


def flashinfer_decode(case: Case, t: Inputs) -> Call:
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    pages = Pages(case, PAGE_TOKENS)
    cache = (pages.store(t["k"]), pages.store(t["v"]))
    wrapper = BatchDecodeWithPagedKVCacheWrapper(workspace(case), "NHD", use_tensor_cores=True)
    wrapper.plan(
        starts(case, pages.counts),
        pages.order,
        case.ints([(n - 1) % PAGE_TOKENS + 1 for n in lengths(case)]),
        case["q_heads"],
        case["kv_heads"],
        case["head_dim"],
        PAGE_TOKENS,
        window_left=window(case)[0],
        q_data_type=case.dtype,
        kv_data_type=case.dtype,
    )
    return Call(lambda: wrapper.run(t["q"], cache))


def mla_inputs(case: Case) -> Inputs:
    """A token's latent vector, then its rotated part. The first is also its value."""
    width = case["latent"] + case["rope_dim"]
    return {
        "q": case.random(case["batch"], case["q_heads"], width),
        "kv": case.random(sum(lengths(case)), width),
    }


def plain_mla(case: Case, t: Inputs) -> Call:
    pages = Pages(case, MLA_PAGE_TOKENS)
    cache, mask = pages.store(t["kv"]), pages.visible(0)

    def run() -> Tensor:
        kv = cache[pages.table].flatten(1, 2)[:, None]
        values = kv[..., : case["latent"]]
        return scaled_dot_product_attention(t["q"][:, None], kv, values, mask)[:, 0]

    return Call(run)


def flashinfer_mla(case: Case, t: Inputs) -> Call:
    from flashinfer.mla import BatchMLAPagedAttentionWrapper, MLAPlanMetadata

    pages = Pages(case, MLA_PAGE_TOKENS)
    cache = pages.store(t["kv"])
    wrapper = BatchMLAPagedAttentionWrapper(workspace(case))
    wrapper.plan(
        metadata=MLAPlanMetadata.csr(
            starts(case, [1] * case["batch"]),
            starts(case, pages.counts),
            pages.order,
            case.ints(lengths(case)),
        ),
        num_heads=case["q_heads"],
        head_dim_ckv=case["latent"],
        head_dim_kpe=case["rope_dim"],
        page_size=MLA_PAGE_TOKENS,
        causal=False,
        sm_scale=t["q"].shape[-1] ** -0.5,
        q_data_type=case.dtype,
        kv_data_type=case.dtype,
    )
    return Call(lambda: wrapper.run(query=t["q"], kv_cache=cache))
