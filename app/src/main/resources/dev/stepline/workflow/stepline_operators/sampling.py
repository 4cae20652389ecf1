"""From logits to one token a request: temperature, softmax, top-k, top-p and a draw."""

import torch
from torch import Tensor

from .case import Call, Case, Inputs

TEMPERATURE = 0.8
TOP_K = 50
TOP_P = 0.9
# Libraries round the running sum differently, and so may keep one token more.
TOP_P_SLACK = 0.01


def inputs(case: Case) -> Inputs:
    return {"logits": case.random(case["m"], case["vocab"], std=3.0)}


def top_k(case: Case) -> int:
    return min(TOP_K, case["vocab"])


def nucleus(case: Case, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The top k tokens' weights, 0 outside the top p of them, and the tokens."""
    weights, tokens = (logits.float() / TEMPERATURE).softmax(-1).topk(top_k(case))
    weights = weights / weights.sum(-1, keepdim=True)
    return weights * (weights.cumsum(-1) - weights < TOP_P), tokens


def plain(case: Case, t: Inputs) -> Call:
    def run() -> Tensor:
        weights, tokens = nucleus(case, t["logits"])
        return tokens.gather(1, torch.multinomial(weights, 1))

    return Call(run)


def share_outside(case: Case, t: Inputs, drawn: Tensor) -> float:
    """Draws are random, so the check is that each could have been drawn.

    Logits of 16 bits often tie. A library may keep all that tie with the k-th, and their weight
    lets top-p reach further.
    """
    logits = t["logits"].float()
    own = logits.gather(1, drawn.long().view(-1, 1))
    kth = logits.topk(top_k(case)).values[:, -1:]
    weights = (logits / TEMPERATURE).masked_fill(logits < kth, -torch.inf).softmax(-1)
    ahead = (weights * (logits > own)).sum(-1, keepdim=True)
    return float(((own < kth) | (ahead >= TOP_P + TOP_P_SLACK)).float().mean())


def vllm(case: Case, t: Inputs) -> Call:
    """vLLM's own kernels, which it uses whenever a request has a seed or FlashInfer is off."""
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p
    from vllm.v1.worker.gpu.sample.gumbel import apply_temperature, gumbel_sample

    m = case["m"]
    requests, k = case.ints(list(range(m))), case.ints([top_k(case)] * m)
    seeds, positions = requests.long(), requests.long()
    temperature = torch.full((m,), TEMPERATURE, device=case.device)
    p = torch.full((m,), TOP_P, device=case.device)

    def run() -> Tensor:
        logits = t["logits"].to(torch.float32, copy=True)
        apply_temperature(logits, requests, temperature)
        return gumbel_sample(
            apply_top_k_top_p(logits, k, p),
            requests,
            temperature,
            seeds,
            positions,
            apply_temperature=False,
            is_drafting=False,
        )

    return Call(run)


def flashinfer(case: Case, t: Inputs) -> Call:
    from flashinfer.sampling import softmax, top_k_top_p_sampling_from_probs

    return Call(
        lambda: top_k_top_p_sampling_from_probs(
            softmax(t["logits"].float(), TEMPERATURE), top_k(case), TOP_P
        )
    )
