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


def nucleus(case: Case, logits: Tensor, top_p: float) -> tuple[Tensor, Tensor]:
    """The top k tokens' weights, 0 outside the top p of them, and the tokens."""
    weights, tokens = (logits.float() / TEMPERATURE).softmax(-1).topk(top_k(case))
    weights = weights / weights.sum(-1, keepdim=True)
    return weights * (weights.cumsum(-1) - weights < top_p), tokens


def plain(case: Case, t: Inputs) -> Call:
    def run() -> Tensor:
        weights, tokens = nucleus(case, t["logits"], TOP_P)
        return tokens.gather(1, torch.multinomial(weights, 1))

    return Call(run)


def share_outside(case: Case, t: Inputs, drawn: Tensor) -> float:
    """Draws are random, so the check is that each could have been drawn. Ties count as one."""
    logits = t["logits"].float()
    weights, tokens = nucleus(case, logits, TOP_P + TOP_P_SLACK)
    least = logits.gather(1, tokens).masked_fill(weights == 0, torch.inf).amin(-1, keepdim=True)
    return float((logits.gather(1, drawn.long().view(-1, 1)) < least).float().mean())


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
