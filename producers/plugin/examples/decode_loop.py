"""Greedy decoding with a KV cache, one Stepline step for each forward pass.

    STEPLINE_FILE=steps.link python decode_loop.py
    stepline steps steps.link

    stepline profile --command 'python decode_loop.py' --out runs/loop

Needs torch and transformers. Runs on the GPU if there is one.
"""

import argparse

import stepline
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def decode(model: torch.nn.Module, inputs: torch.Tensor, new_tokens: int) -> torch.Tensor:
    cache, kv_tokens, generated = None, 0, []
    with torch.inference_mode():
        for _ in range(new_tokens):
            tokens = inputs.numel()
            kv_tokens += tokens
            with stepline.step(
                prefill_tokens=tokens if cache is None else 0,
                decode_tokens=0 if cache is None else tokens,
                requests=len(inputs),
                kv_tokens=kv_tokens,
            ):
                output = model(input_ids=inputs, past_key_values=cache, use_cache=True)
                inputs = output.logits[:, -1:].argmax(dim=-1)
            cache = output.past_key_values
            generated.append(inputs)
    return torch.cat(generated, dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Decodes a batch, and records its steps.")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--prompt", default="The quickest way to find a slow step is")
    parser.add_argument("--requests", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=32, help="tokens to generate a request")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model: torch.nn.Module = AutoModelForCausalLM.from_pretrained(options.model)
    model.to(device).eval()
    prompt = torch.tensor([tokenizer.encode(options.prompt)] * options.requests, device=device)
    for _ in stepline.repeats():
        generated = decode(model, prompt, options.tokens)
        stepline.output(generated)
    print(options.prompt + str(tokenizer.decode(generated[0])))


if __name__ == "__main__":
    main()
