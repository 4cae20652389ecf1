import unittest

import support  # noqa: F401
from measurements import COPY, GEMM, MIB, MS, SMI, healthy, turns

# isort: split
from gpu_check import table

CAPTURES, REFERENCE, OVERHEAD = "captures-graph", "reference-graph", "overhead-graph"
FIRST, SECOND = "profiler-first", "profiler-second"
STEP = (CAPTURES, "captured", 3)
GPU = ("nvml", "doctor", 0)
JAVA_STEPS = healthy()["steps-graph"]["captured"]

# A check, a place in the measurements, and a value there that must make the check fail.
FAULTS = [
    ("collector builds", ("build", "failed"), "exit 2"),
    ("graph: kernel counts", (*STEP, "kernels"), 2),
    ("graph: kernel counts", (CAPTURES, "names"), {"gemm": 20, "_Z4norm": 10}),
    ("graph: kernel counts", (CAPTURES, "captured"), []),
    ("graph: kernel counts", (REFERENCE, "names"), {}),
    ("graph: kernel durations", (REFERENCE, "kernel_ns"), 7.5 * MS),
    ("graph: kernel durations", (REFERENCE, "kernel_ns"), 8.5 * MS),
    ("graph: kernel durations", (REFERENCE, "kernel_ns"), 0),
    ("graph: kernels inside their steps", (*STEP, "outside_step_ns"), 101_000),
    ("graph: kernels inside their steps", (*STEP, "untimed"), 1),
    ("graph: kernels inside their steps", (CAPTURES, "captured"), []),
    ("graph: CUDA event walls", (CAPTURES, "steps_with_events"), 99),
    ("graph: CUDA event walls", (CAPTURES, "event_share"), 0.97),
    ("graph: CUDA event walls", (*STEP, "outside_events_ns"), 101_000),
    ("graph: attach and detach", (CAPTURES, "detached"), 1),
    ("graph: attach and detach", (*STEP, "kernels"), 0),
    ("graph: attach and detach", (CAPTURES, "stats", "cupti_dropped"), 1),
    ("graph: memory over captures", (CAPTURES, "gpu_bytes", 3), 600 * MIB),
    ("graph: stepline steps", (*STEP, "kernel_ns"), 4 * MS + 1),
    ("graph: stepline steps", ("steps-graph", "captured"), JAVA_STEPS[1:]),
    ("graph: corrected walls", (CAPTURES, "unprofiled_ns"), 4.9 * MS),
    ("graph: corrected walls", (CAPTURES, "unprofiled_ns"), 5.2 * MS),
    ("graph: corrected walls", ("steps-graph", "captured"), []),
    (
        "graph: corrected walls",
        ("steps-graph", "captured"),
        JAVA_STEPS[:8] + [step | {"mode": "none"} for step in JAVA_STEPS[8:]],
    ),
    ("graph: profile: baseline walls", ("baseline-graph", "wall_ns"), 5.2 * MS),
    ("graph: profile: baseline walls", ("baseline-graph", "wall_ns"), 0.1 * MS),
    ("graph: profile: capture", ("profiled-graph", "marked", 4, "kv_tokens"), 65),
    ("graph: profile: capture", ("profiled-graph", "captured", 0, "step"), -1),
    ("graph: profile: capture", ("profiled-graph", "captured", 9, "untimed"), 1),
    ("graph: profile: capture", ("profiled-graph", "captured", 9, "kernels"), 2),
    ("graph: overhead idle", (OVERHEAD, "idle"), turns(5.26)),
    ("graph: overhead capturing", (OVERHEAD, "failed"), "crashed"),
    ("graph: overhead after", (OVERHEAD, "after"), turns(5.8)),
    ("graph: overhead overall", (OVERHEAD, "after"), turns(5.8)),
    ("graph: overhead overall", (OVERHEAD, "captures", 2, "total_ns"), 4000 * MS),
    ("yields to torch.profiler", (FIRST, "during", "capture"), "done"),
    ("yields to torch.profiler", (FIRST, "during", "collector"), "failed"),
    ("yields to torch.profiler", (FIRST, "during", "message"), None),
    ("yields to torch.profiler", (FIRST, "profiler_kernels"), 9),
    ("captures around torch.profiler", (FIRST, "captured", 9, "untimed"), 3),
    ("torch.profiler in a capture", (SECOND, "captured", 9, "kernels"), 0),
    ("torch.profiler in a capture", (SECOND, "stats", "captures"), 0),
    ("calibrate: as PyTorch", ("calibrate", "stepline", COPY), {"median": 1.45e12}),
    ("calibrate: as PyTorch", ("calibrate", "stepline", GEMM), None),
    ("calibrate: data sheet", ("calibrate", "stepline", GEMM), {"median": 1.4e15}),
    ("calibrate: data sheet", ("calibrate", "stepline", COPY), {"median": 1e12}),
    ("NVML", ("nvml", "doctor"), []),
    ("NVML", (*GPU, "uuid"), "GPU-b"),
    ("NVML", (*GPU, "name"), "NVIDIA A100"),
    ("NVML", (*GPU, "power_milliwatts"), 410),
    ("NVML", (*GPU, "memory_used_bytes"), 79_000 * MIB),
    ("NVML", (*GPU, "temperature_celsius"), None),
    ("NVML", ("nvml", "smi"), [SMI.replace(" 99,", " [N/A],")] * 2),
    ("operators: results", ("sweep", "cases", 0, "status"), "failed"),
    ("operators: results", ("sweep", "cases", 0, "id"), "moe-torch-bf16"),
    ("operators: results", ("sweep", "cases", 1, "agrees"), False),
    ("operators: traces", ("sweep", "cases", 1, "kernels_us"), [4.0, 0]),
    ("operators: traces", ("sweep", "cases", 1, "kernels_us"), []),
    ("operators: L2 flush", ("sweep", "failed"), "crashed"),
    ("soak: kernels", ("soak", "kernels"), 30_999_999),
    ("soak: kernels", ("soak", "untimed"), 1),
    ("soak: kernels", ("soak", "dropped"), 1),
    ("soak: kernels", ("soak",), healthy()["soak"] | {"launched": 9, "kernels": 9}),
    ("soak: memory", ("soak", "host_bytes", 3), 1100 * MIB),
    ("soak: memory", ("soak", "gpu_bytes", 3), 1524 * MIB),
    ("soak: memory", ("soak", "host_bytes"), [1, 1, 1]),
]


def rows_with(place=(), value=None, simulated=False):
    measured = target = healthy()
    if place:
        for key in place[:-1]:
            target = target[key]
        target[place[-1]] = value
    return {row.check: row for row in table.rows(measured, simulated)}


class ChecksTest(unittest.TestCase):
    def test_healthy_measurements_pass(self):
        others = {name: row.result for name, row in rows_with().items() if row.result != "pass"}
        self.assertEqual(
            others,
            dict.fromkeys(
                ("eager: overhead capturing", "graph: overhead capturing", "operators: L2 flush"),
                "measured",
            ),
        )

    def test_each_fault_fails_its_check(self):
        for check, place, value in FAULTS:
            with self.subTest(check=check, place=place):
                rows = rows_with(place, value)
                self.assertEqual(rows[check].result, "FAIL")
                self.assertTrue(table.has_failure(list(rows.values())))

    def test_every_check_has_a_fault(self):
        self.assertEqual(
            {check for check, _, _ in FAULTS},
            {check.name.replace("eager:", "graph:") for check in table.checks()},
        )

    def test_overhead_figures(self):
        rows = rows_with()
        self.assertEqual(
            [
                rows[f"graph: overhead {name}"].measured
                for name in ("after", "capturing", "overall")
            ],
            [
                "+0.50% ± 0.00% (+4.52% unadjusted)",
                "+20.0% a step; 100 ms a capture, 900 ms the first",
                "0.53%; the budget allows a capture every 20.0 s",
            ],
        )

    def test_a_slowdown_of_both_processes_is_not_overhead(self):
        rows = rows_with((OVERHEAD, "after"), turns(10.4, fresh_ms=10))
        self.assertEqual(rows["graph: overhead after"].result, "pass")

    def test_a_spoilt_capture_that_says_so_passes(self):
        spoilt = healthy()[SECOND]
        spoilt["captured"][9]["kernels"] = 0
        spoilt["stats"]["cupti_dropped"] = 1
        self.assertEqual(rows_with((SECOND,), spoilt)["torch.profiler in a capture"].result, "pass")

    def test_a_capture_with_no_steps_passes_only_if_it_was_ended(self):
        for state, result in (("expired", "pass"), ("done", "FAIL")):
            empty = healthy()[SECOND] | {"captured": []}
            empty["stats"]["capture"] = state
            row = rows_with((SECOND,), empty)["torch.profiler in a capture"]
            self.assertEqual(row.result, result)

    def test_a_reading_that_neither_side_supports_agrees(self):
        nvml = healthy()["nvml"]
        nvml["smi"] = [SMI.replace(" 99,", " [N/A],")] * 2
        nvml["doctor"][0]["utilization_pct"] = None
        self.assertEqual(rows_with(("nvml",), nvml)["NVML"].result, "pass")

    def test_a_crash_fails_only_the_checks_that_need_its_stage(self):
        rows = rows_with(("soak",), {"failed": "crashed: Aborted"})
        failed = {name: row.measured for name, row in rows.items() if row.result == "FAIL"}
        self.assertEqual(
            failed, dict.fromkeys(("soak: kernels", "soak: memory"), "soak: crashed: Aborted")
        )

    def test_what_did_not_run_says_why_and_neither_passes_nor_fails(self):
        rows = rows_with(("nvml",), {"not_run": "no java here"})
        self.assertEqual((rows["NVML"].result, rows["NVML"].measured), ("not run", "no java here"))
        self.assertFalse(table.has_failure(list(rows.values())))

    def test_a_rehearsal_never_reads_as_a_pass(self):
        rows = rows_with(("soak", "untimed"), 1, simulated=True)
        self.assertEqual(
            {row.result for row in rows.values()},
            {"simulated pass", "simulated FAIL", "simulated measured", "not run"},
        )
        self.assertTrue(table.has_failure(list(rows.values())))
