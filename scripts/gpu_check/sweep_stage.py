"""A short operator sweep: each PyTorch version on the GPU, against the same on the CPU.

It drives the harness itself, since this host may have no Java.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from gpu_check import ROOT, Json
from gpu_check.device import Device
from gpu_check.sweep_trace import iteration_kernels_us

_HARNESS = ROOT / "app/src/main/resources/dev/stepline/workflow"
_PRODUCT = {"m": 16, "n": 2048, "k": 2048}
_ROWS = {"m": 128, "hidden": 4096}
_HEADS = {"q_heads": 8, "kv_heads": 2, "head_dim": 128}
_BATCH = {"batch": 2, "length": 128}
_ATTENTION = {**_HEADS, "v_dim": 128, "window": 0, **_BATCH}
_EXPERTS = {"m": 16, "hidden": 512, "width": 256, "experts": 8, "top_k": 2}
_CASES = [
    ("gemm", "bf16", _PRODUCT),
    ("gemm", "fp16", _PRODUCT),
    ("gemm", "fp8", _PRODUCT),
    ("sharded_gemm", "bf16", {**_PRODUCT, "gpus": 2}),
    ("lm_head", "bf16", {"m": 4, "n": 32000, "k": 512}),
    ("rms_norm", "bf16", _ROWS),
    ("fused_add_rms_norm", "bf16", _ROWS),
    ("rope", "bf16", {"m": 128, **_HEADS}),
    ("silu_and_mul", "bf16", {"m": 128, "width": 4096}),
    ("sampling", "bf16", {"m": 16, "vocab": 32000}),
    ("prefill_attention", "bf16", _ATTENTION),
    ("decode_attention", "bf16", _ATTENTION),
    ("mla_decode", "bf16", {"q_heads": 16, "latent": 512, "rope_dim": 64, **_BATCH}),
    ("moe", "bf16", _EXPERTS),
    ("moe_w13", "bf16", _EXPERTS),
    ("moe_w2", "bf16", _EXPERTS),
    ("moe_gemm", "bf16", _PRODUCT),
]


def _request(operator: str, dtype: str, shape: dict[str, int], folder: Path) -> Json:
    name = f"{operator}-torch-{dtype}"
    return {
        **{"id": name, "operator": operator, "backend": "torch", "dtype": dtype, "shape": shape},
        **{"uneven": False, "tuning": {}, "bytes": None, "routed_experts": shape.get("experts")},
        **{"iterations": 5, "warm_up": 1, "flush_cache": True},
        "lengths": [_BATCH["length"]] * _BATCH["batch"],
        "trace": str(folder / f"{name}.trace.json"),
    }


def sweep(device: Device, mode: str) -> Json:
    sys.path.insert(0, str(_HARNESS))
    from stepline_operators import checking, runner, sampling, table
    from stepline_operators.case import Case

    folder = Path(os.environ["GPU_CHECK_TRACES"])
    folder.mkdir(parents=True, exist_ok=True)
    cpu = runner.open_device("cpu")
    harness = runner.Runner(
        cpu if os.environ.get("GPU_CHECK_REHEARSAL") else runner.open_device("cuda")
    )

    def agrees(request: Json) -> bool:
        entry, on_cpu = table.ENTRIES[request["operator"], "torch"], Case(request, cpu)
        got = entry(Case(request, harness.device), harness.inputs).run()
        got = tuple(each.cpu() for each in got) if isinstance(got, tuple) else got.cpu()
        inputs = {name: tensor.cpu() for name, tensor in harness.inputs.items()}
        if request["operator"] == "sampling":
            return sampling.share_outside(on_cpu, inputs, got) == 0
        return checking.worst_row(got, entry(on_cpu, inputs).run()) <= checking.tolerance(on_cpu)

    def measure(request: Json) -> Json:
        outcome = harness.run(request)
        found = {"id": request["id"], "status": outcome["status"], "reason": outcome["reason"]}
        if outcome["status"] == "measured":
            found["agrees"] = agrees(request)
            found["kernels_us"] = iteration_kernels_us(Path(request["trace"]))
        return found

    cases = [measure(_request(*case, folder)) for case in _CASES]
    with tempfile.TemporaryDirectory() as aside:
        warm = measure(_request(*_CASES[0], Path(aside)) | {"flush_cache": False})
    medians = [statistics.median(each.get("kernels_us", [0])) for each in (cases[0], warm)]
    return {"cases": cases, "cold_us": medians[0], "warm_us": medians[1]}
