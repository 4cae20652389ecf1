"""Runs a workload on a vLLM engine in this process: python -m stepline.profiling.vllm_driver."""

import dataclasses
import importlib
import os
import re
from collections import defaultdict
from collections.abc import Callable
from time import monotonic_ns
from types import SimpleNamespace
from typing import Any, TypeAlias

from stepline.foreign import SchedulerOutput
from stepline.frames import UNKNOWN
from stepline.profiling import StageError
from stepline.profiling.instruments import Record
from stepline.profiling.stage import Stage, current
from stepline.vllm_plugin.batches import Batches

Llm: TypeAlias = Any
RequestOutput: TypeAlias = Any

_NOTHING_SCHEDULED = (0, 0, 0, 0, 0, 0, UNKNOWN, 0)
# The engine adds this to the id that the caller knows a request by.
_RANDOM_SUFFIX = re.compile(r"-[0-9a-f]{8}$")


class Engine:
    """Makes each call of the engine's `step` a step, from scheduling to detokenizing."""

    def __init__(self, llm: Llm, stage: Stage) -> None:
        self._stage = stage
        self._batches = Batches()
        self._record: Record | None = None
        self._scheduled: SchedulerOutput = None
        self._steps: dict[str, list[int]] = defaultdict(list)
        self._arrivals: list[tuple[int, list[Any]]] = []
        engine = llm.llm_engine
        try:
            scheduler = engine.engine_core.engine_core.scheduler
        except AttributeError:
            raise StageError("this vLLM does not run its scheduler in the same process") from None
        processor = engine.output_processor
        self._step, engine.step = engine.step, self._on_step
        self._schedule, scheduler.schedule = scheduler.schedule, self._on_schedule
        self._process, processor.process_outputs = processor.process_outputs, self._on_outputs

    def requests(self, repeat: int, outputs: list[RequestOutput], return_ns: int) -> list[Record]:
        """The rows of the requests that have run since the last call."""
        token_times_ns: dict[str, list[int]] = defaultdict(list)
        for time_ns, arrived in self._arrivals:
            for one in arrived:
                token_times_ns[_public_id(one.request_id)] += [time_ns] * len(one.new_token_ids)
        rows = []
        for output in outputs:
            steps = self._steps.get(output.request_id)
            row = {
                "repeat": repeat,
                "request_id": output.request_id,
                "generate_return_monotonic_ns": return_ns,
                "first_step": steps[0] if steps else None,
                "last_step": steps[-1] if steps else None,
                "token_monotonic_ns": token_times_ns.get(output.request_id),
            }
            rows.append(row | _latencies(output.metrics))
        self._steps.clear()
        self._arrivals.clear()
        return rows

    def _on_step(self) -> object:
        with self._stage.step() as record:
            self._record, self._scheduled = record, None
            outputs = self._step()
            # With asynchronous scheduling, a last call only collects results.
            if record is not None and self._scheduled is None:
                self._stage.describe(record, _NOTHING_SCHEDULED)
        return outputs

    def _on_schedule(self, *args: object, **kwargs: object) -> object:
        output = self._scheduled = self._schedule(*args, **kwargs)
        counts = self._batches.read(output, UNKNOWN)[1]
        if (record := self._record) is not None:
            self._stage.describe(record, counts)
            record.update(_members(output))
            for request_id in record["tokens_per_req"]:
                self._steps[request_id].append(record["step"])
        return output

    def _on_outputs(self, arrived: list[Any], *args: object, **kwargs: object) -> object:
        self._arrivals.append((monotonic_ns(), arrived))
        return self._process(arrived, *args, **kwargs)


def _public_id(request_id: str) -> str:
    return _RANDOM_SUFFIX.sub("", request_id)


def _members(output: SchedulerOutput) -> Record:
    new, scheduled = output.scheduled_new_reqs, output.num_scheduled_tokens
    prefills = len(new) + output.scheduled_cached_reqs.num_output_tokens.count(0)
    return {
        "num_prefill_reqs": prefills,
        "num_decode_reqs": len(scheduled) - prefills,
        "tokens_per_req": {_public_id(one): tokens for one, tokens in scheduled.items()},
        "new_req_num_computed_tokens": {
            _public_id(one.req_id): one.num_computed_tokens for one in new
        },
    }


def _latencies(stats: Any) -> Record:  # noqa: ANN401
    if stats is None:
        return {"metrics": None}
    decode_s, gaps = stats.last_token_ts - stats.first_token_ts, stats.num_generation_tokens - 1
    return {
        "metrics": dataclasses.asdict(stats),
        "queue_s": stats.scheduled_ts - stats.queued_ts,
        "ttft_s": stats.first_token_ts - stats.scheduled_ts,
        "queued_ttft_s": stats.first_token_ts - stats.queued_ts,
        "decode_s": decode_s,
        "mean_itl_s": decode_s / gaps if gaps > 0 else None,
    }


def _model_config(llm: Llm) -> Record:
    config = llm.llm_engine.vllm_config
    model, text = config.model_config, config.model_config.hf_text_config
    return {
        "architecture": next(iter(model.architectures), None),
        "num_layers": getattr(text, "num_hidden_layers", None),
        "hidden_size": model.get_hidden_size(),
        "num_heads": getattr(text, "num_attention_heads", None),
        "num_kv_heads": model.get_total_num_kv_heads(),
        "head_dim": model.get_head_size(),
        "dtype": str(model.dtype).removeprefix("torch."),
        "tensor_parallel_size": config.parallel_config.tensor_parallel_size,
        "quantization": model.quantization,
    }


def _import_driver(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    driver: Callable[..., Any] | None = getattr(importlib.import_module(module), function, None)
    if not callable(driver):
        raise StageError(f"the driver's module {module} has no function {function}")
    return driver


def main() -> None:
    stage = current()
    assert stage.orders.vllm is not None
    ordered = stage.orders.vllm
    sampling_kwargs = ordered["sampling_kwargs"]
    workload = SimpleNamespace(
        **ordered["workload"], sampling_params_kwargs=lambda: dict(sampling_kwargs)
    )
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    vllm = importlib.import_module("vllm")
    # Both can be wrong, which should not take the loading of a model to find.
    driver = _import_driver(workload.driver) if workload.driver else None
    sampling = vllm.SamplingParams(**sampling_kwargs)
    llm = vllm.LLM(**ordered["llm_kwargs"])
    stage.metrics |= {"vllm_version": vllm.__version__, "model_config": _model_config(llm)}
    engine = Engine(llm, stage)
    for repeat in stage.repeats():
        if driver is not None:
            outputs = driver(llm, repeat, workload) or []
        else:
            outputs = llm.generate(workload.prompts, sampling, use_tqdm=False)
        stage.metrics["requests"] += engine.requests(repeat, outputs, monotonic_ns())
        for output in outputs:
            stage.output([list(completion.token_ids) for completion in output.outputs])
    stage.metrics["metrics"] = [dataclasses.asdict(metric) for metric in llm.get_metrics()]
    stage.finish()


if __name__ == "__main__":
    main()
