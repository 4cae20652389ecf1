"""Names a vLLM worker's engine and rank."""

import sys

from stepline.foreign import VllmConfig, Worker
from stepline.identity import Identity, agreed_engine, printable, random_engine
from stepline.messages import warn_once
from stepline.settings import Settings
from stepline.vllm_plugin.model_fields import model_fields


def identify(worker: Worker, settings: Settings) -> Identity:
    config = worker.vllm_config
    parallel = config.parallel_config
    # Replicas of a dense model all have data_parallel_rank 0.
    dp_rank = getattr(parallel, "data_parallel_index", getattr(parallel, "data_parallel_rank", 0))
    world_size = parallel.world_size
    launched = getattr(parallel, "distributed_executor_backend", None) == "external_launcher"
    if launched:
        # Only here do the world's size and the worker's rank span the replicas.
        world_size //= parallel.data_parallel_size
    rank = worker.rank % world_size

    engine = settings.engine
    if engine is None:
        # Each `vllm serve` and each process of a launcher makes up an instance id of its own.
        nodes = getattr(parallel, "nnodes_within_dp", 1)
        if world_size > 1 and (launched or nodes > 1 or not getattr(config, "instance_id", None)):
            engine = agreed_engine(f"dp{dp_rank}")
            if engine is None:
                warn_once(
                    "the ranks have no shared engine id, and may appear as separate runs. "
                    "Set STEPLINE_ENGINE to the same value on all, and a new one at each start"
                )
        engine = engine or getattr(config, "instance_id", None) or random_engine()

    model = config.model_config
    served = getattr(model, "served_model_name", None) or model.model
    name = settings.name or str(served[0] if isinstance(served, list) else served)
    details = _details(config, dp_rank)
    return Identity(f"{engine}-dp{dp_rank}", name, rank, world_size, details, model_fields(config))


def _details(config: VllmConfig, dp_rank: int) -> dict[str, str]:
    compilation = getattr(config, "compilation_config", None)
    mode = getattr(compilation, "cudagraph_mode", None)
    scheduler = getattr(config, "scheduler_config", None)
    is_async = getattr(scheduler, "async_scheduling", None)
    found = {
        "vllm": getattr(sys.modules.get("vllm"), "__version__", None),
        "torch": getattr(sys.modules.get("torch"), "__version__", None),
        "dp_rank": dp_rank,
        "pp_rank": _rank_in("get_pp_group"),
        "tp_rank": _rank_in("get_tp_group"),
        "async_scheduling": None if is_async is None else str(bool(is_async)).lower(),
        "cudagraph_mode": getattr(mode, "name", mode),
    }
    details = {name: printable(value) for name, value in found.items() if value is not None}
    if sizes := getattr(compilation, "cudagraph_capture_sizes", None):
        details["cudagraph_sizes"] = ",".join(map(str, sorted(sizes)))
    return details


def _rank_in(group_getter: str) -> int | None:
    try:
        group = getattr(sys.modules["vllm.distributed.parallel_state"], group_getter)()
        return int(group.rank_in_group)
    except Exception:  # vLLM asserts that the group exists.
        return None
