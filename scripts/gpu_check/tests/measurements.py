"""Made-up measurements on which every check passes, for tests to spoil."""

MS = 1_000_000
MIB = 1 << 20
COPY, GEMM = "memory_copy_bytes_per_second", "gemm_fp16_flops_per_second"
SMI = "GPU-a, 0, 99, 2000, 81559, 400.50, 700.00, 55, 1980, 2619, NVIDIA H100, the large one\n"


def recorded():
    step = {"kernels": 3, "untimed": 0, "kernel_ns": 4 * MS}
    return {
        "steps": 100,
        "steps_with_events": 100,
        "event_share": 0.995,
        "captured": [
            {**step, "step": n, "outside_step_ns": 0, "outside_events_ns": 900} for n in range(10)
        ],
        "names": {"gemm": 20, "norm": 10},
        "stats": {
            "dropped": 0,
            "work_dropped": 0,
            "cupti_dropped": 0,
            "captures": 2,
            "capture": "done",
        },
    }


def memory():
    return {
        "host_bytes": [100 * MIB, 900 * MIB, 950 * MIB, 951 * MIB],
        "gpu_bytes": [500 * MIB] * 4,
    }


def turns(own_ms, fresh_ms=5.0):
    return [{"own_ns": own_ms * MS, "fresh_ns": fresh_ms * MS} for _ in range(4)]


def healthy():
    stages = {
        "build": {},
        "probe": {"device": "H100", "torch": "2", "cuda": "13"},
        "profiler-first": {
            **recorded(),
            "profiler_steps": 8,
            "profiler_kernels": 24,
            "during": {"capture": "refused", "collector": "busy", "message": "another profiler"},
        },
        "profiler-second": recorded(),
        "calibrate": {
            "stepline": {
                "gpu": "H100",
                COPY: {"median": 2.9e12},
                GEMM: {"median": 7.0e14},
                "not_measured": {GEMM: "cuBLASLt was not found"},
                "data_sheet": {COPY: 3.35e12, GEMM: 9.89e14, "launch_and_wait_ns": None},
            },
            "torch": {COPY: 3.0e12, GEMM: 6.7e14},
        },
        "nvml": {
            "smi": [SMI, SMI],
            "doctor": [
                {
                    "uuid": "GPU-a",
                    "index": 0,
                    "name": "NVIDIA H100, the large one",
                    "utilization_pct": 100,
                    "memory_used_bytes": 2480 * MIB,
                    "memory_total_bytes": 81559 * MIB,
                    "power_milliwatts": 410_000,
                    "power_limit_milliwatts": 700_000,
                    "temperature_celsius": 56,
                    "sm_clock_mhz": 1965,
                    "memory_clock_mhz": 2619,
                }
            ],
        },
        "sweep": {
            "cases": [
                {"id": "gemm-torch-fp8", "status": "unsupported", "reason": "too old"},
                {
                    "id": "rope-torch-bf16",
                    "status": "measured",
                    "reason": None,
                    "agrees": True,
                    "kernels_us": [4.0, 4.1],
                },
            ],
            "cold_us": 9.0,
            "warm_us": 6.0,
        },
        "soak": {
            "launched": 31_000_000,
            "kernels": 31_000_000,
            "untimed": 0,
            "dropped": 0,
            **memory(),
        },
    }
    for mode in ("eager", "graph"):
        stages[f"reference-{mode}"] = {
            "steps": 2,
            "names": {"gemm": 4, "norm": 2},
            "kernel_ns": 8.1 * MS,
        }
        stages[f"captures-{mode}"] = {
            **recorded(),
            **memory(),
            "unprofiled_ns": 5 * MS,
            "captures": 2,
            "ordered_steps": 10,
            "detached": 2,
        }
        walls = {"mode": "matched", "profiled_wall_ns": 6 * MS, "corrected_wall_ns": 5.05 * MS}
        stages[f"steps-{mode}"] = {"captured": [step | walls for step in recorded()["captured"]]}
        marked = [{"step": n, "warmup": n < 0, "kv_tokens": 64} for n in range(-2, 10)]
        stages[f"baseline-{mode}"] = {
            "marked": marked,
            "unprofiled_ns": 5 * MS,
            "wall_ns": 5.05 * MS,
        }
        stages[f"profiled-{mode}"] = {**recorded(), "marked": [dict(step) for step in marked]}
        # This process is 4% slower than the fresh one from the start.
        stages[f"overhead-{mode}"] = {
            "bare": turns(5.2),
            "idle": turns(5.21),
            "after": turns(5.226),
            "captures": [
                {"steps": 10, "total_ns": total_ms * MS, "captured_ns": 6.252 * MS}
                for total_ms in (952.1, 152.1, 152.1)
            ],
        }
    return stages
