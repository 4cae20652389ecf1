import json
import tempfile
import unittest
from pathlib import Path

import support  # noqa: F401

# isort: split
from gpu_check import sweep_trace


def event(category, at_us, length_us, correlation=0, name="stepline_iteration"):
    args = {"correlation": correlation}
    return {"cat": category, "name": name, "ts": at_us, "dur": length_us, "args": args}


class SweepTraceTest(unittest.TestCase):
    def test_a_kernel_belongs_to_the_iteration_that_launched_it(self):
        flush = [event("cuda_runtime", 90, 1, 1), event("kernel", 101, 7, 1)]
        own = [event("cuda_driver", 110, 1, 2), event("kernel", 99, 3, 2)]
        ranges = [event("user_annotation", at_us, 50) for at_us in (100, 200)]
        events = [*flush, *own, *ranges, event("gpu_user_annotation", 100, 50)]
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace.json")
            trace.write_text(json.dumps({"traceEvents": events}))
            self.assertEqual(sweep_trace.iteration_kernels_us(trace), [3, 0])
