"""A whole model with random weights, inside this process so that the profiler sees its kernels."""

import argparse
import os
from collections.abc import Callable
from itertools import count
from typing import Any, Protocol

import torch

from .case import Call, Case, Inputs, require


class Engine(Protocol):
    def clear(self) -> None:
        """Forgets the last batch, and readies a new one."""

    def prefill(self) -> None: ...

    def decode(self) -> None: ...


def new_tokens(case: Case) -> int:
    """One from the prefill, one from each step that is run, and one so that no request ends."""
    return int(case.request["warm_up"] + case.request["iterations"] + 3)


def type_name(case: Case) -> str:
    return str(case.out_dtype).removeprefix("torch.")


class Transformers:
    def __init__(self, case: Case) -> None:
        from transformers import AutoConfig, AutoModelForCausalLM

        require(not case.fp8, "the PyTorch version of a whole model has no FP8")
        config = AutoConfig.from_pretrained(case.request["model_folder"], trust_remote_code=False)
        config = config.get_text_config()

        def build(device: torch.device) -> torch.nn.Module:
            with device:
                return AutoModelForCausalLM.from_config(config, dtype=case.dtype).eval()

        case.require_memory(1.5 * sum(p.nbytes for p in build(torch.device("meta")).parameters()))
        self.model = build(case.device)
        size = (case["batch"], case["length"])
        self.prompts = torch.randint(config.vocab_size, size, device=case.device)
        self.clear()

    def clear(self) -> None:
        self.tokens, self.cache = self.prompts, None

    def decode(self) -> None:
        out = self.model(self.tokens, past_key_values=self.cache, use_cache=True, logits_to_keep=1)
        self.tokens, self.cache = out.logits.argmax(-1), out.past_key_values

    prefill = decode


class Vllm:
    def __init__(self, case: Case) -> None:
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        os.environ["VLLM_NO_USAGE_STATS"] = "1"
        from vllm import EngineArgs, LLMEngine, SamplingParams

        longest = case["length"] + new_tokens(case)
        arguments = EngineArgs(
            model=case.request["model_folder"],
            load_format="dummy",
            skip_tokenizer_init=True,
            dtype=type_name(case),
            quantization="fp8_per_tensor" if case.fp8 else None,
            max_model_len=longest,
            max_num_seqs=case["batch"],
            max_num_batched_tokens=case["batch"] * longest,
            enable_prefix_caching=False,
            # A step must do its own batch's work and no other's.
            async_scheduling=False,
            disable_log_stats=True,
        )
        self.engine = LLMEngine.from_engine_args(arguments)
        self.sampling = SamplingParams(
            temperature=0, max_tokens=new_tokens(case), ignore_eos=True, detokenize=False
        )
        size = (case["batch"], case["length"])
        self.prompts = torch.randint(self.engine.model_config.get_vocab_size(), size).tolist()
        self.names = map(str, count())
        self.running: list[str] = []

    def clear(self) -> None:
        self.engine.abort_request(self.running)
        self.running = [next(self.names) for _ in self.prompts]
        for name, prompt in zip(self.running, self.prompts, strict=True):
            self.engine.add_request(name, {"prompt_token_ids": prompt}, self.sampling)

    def decode(self) -> None:
        if len(self.engine.step()) != len(self.prompts):
            raise MemoryError("vLLM's KV cache does not hold the whole batch")

    prefill = decode


class Sglang:
    def __init__(self, case: Case) -> None:
        from sglang.benchmark import model_batch
        from sglang.srt.server_args import ServerArgs

        parser = argparse.ArgumentParser()
        ServerArgs.add_cli_args(parser)
        model_batch.ModelBatchArgs.add_cli_args(parser)
        flags = ["--model-path", case.request["model_folder"], "--load-format", "dummy"]
        flags += ["--dtype", type_name(case), "--batch-size", str(case["batch"])]
        parsed = parser.parse_args(flags + (["--quantization", "fp8"] if case.fp8 else []))

        def load(server: object, ports: object, _: object, gpu: int, rank: int) -> None:
            self.runner = model_batch._load_rank_model(server, ports, gpu, rank, False)[0]

        # SGLang's main does the setting up, then calls this in place of its own timing loop.
        model_batch.latency_test = load
        model_batch.main(
            ServerArgs.from_cli_args(parsed), model_batch.ModelBatchArgs.from_cli_args(parsed)
        )
        if self.runner.max_batch_size(case["length"], new_tokens(case)) < case["batch"]:
            raise MemoryError("SGLang's KV cache does not hold the whole batch")
        self.new_requests: Callable[[], Any] = lambda: (
            model_batch.prepare_synthetic_inputs_for_latency_test(
                case["batch"], case["length"], output_len=new_tokens(case)
            )
        )

    def clear(self) -> None:
        self.runner.clear()
        self.requests = self.new_requests()

    def prefill(self) -> None:
        self.tokens, _, self.batch = self.runner.extend(self.requests)

    def decode(self) -> None:
        self.tokens, _ = self.runner.decode(self.tokens, self.batch)


# The prefill and the decode of one size share a model.
loaded: dict[str, Engine] = {}


def engine_for(case: Case, load: Callable[[Case], Engine]) -> Engine:
    if load is not Transformers:
        require(case.device.index in (None, 0), "choose a server's GPU by CUDA_VISIBLE_DEVICES")
    key = repr([case.request[name] for name in ("backend", "dtype", "shape", "model_folder")])
    if key not in loaded:
        loaded.clear()
        loaded[key] = load(case)
    return loaded[key]


def prefill(load: Callable[[Case], Engine]) -> Callable[[Case, Inputs], Call]:
    def entry(case: Case, _: Inputs) -> Call:
        engine = engine_for(case, load)
        return Call(engine.prefill, engine.clear)

    return entry


def decode(load: Callable[[Case], Engine]) -> Callable[[Case, Inputs], Call]:
    def entry(case: Case, _: Inputs) -> Call:
        engine = engine_for(case, load)
        engine.clear()
        engine.prefill()
        return Call(engine.decode)

    return entry
