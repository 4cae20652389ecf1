import tempfile
import unittest
from pathlib import Path
from unittest import mock

import support  # noqa: F401

# isort: split
from stepline.profiling import device, orders, stage

WORK_NS = 5_000
SEARCH_NS = 300
GPU_TAIL_NS = 40_000


class StageWallTest(unittest.TestCase):
    """On a clock that only the step's work, the search for the driver and the GPU move."""

    def setUp(self):
        self.now_ns = 0
        self.driver_is_loaded = False
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        for patch in (
            mock.patch.object(stage, "monotonic_ns", lambda: self.now_ns),
            mock.patch.object(device, "torch_cuda", lambda: None),
            mock.patch.object(device.ctypes, "CDLL", self.find_driver),
        ):
            patch.start()
            self.addCleanup(patch.stop)
        ordered = orders.Orders(Path(folder.name), "none", "steps.json", 2, True, False)
        self.stage = stage.Stage(ordered)
        self.addCleanup(self.stage.finish)

    def find_driver(self, name, mode):
        if not self.driver_is_loaded:
            self.now_ns += SEARCH_NS
            raise OSError(name)
        return mock.Mock(cuCtxSynchronize=self.wait_for_gpu)

    def wait_for_gpu(self):
        self.now_ns += GPU_TAIL_NS
        return 0

    def wall_and_wait_ns(self, uses_cuda):
        with self.stage.step() as record:
            self.now_ns += WORK_NS
            self.driver_is_loaded = uses_cuda
        wall_ns = record["monotonic_end_ns"] - record["monotonic_start_ns"]
        return wall_ns, record["post_step_sync_ns"]

    def test_the_search_for_a_driver_is_not_in_the_wall(self):
        self.assertEqual(self.wall_and_wait_ns(False), (WORK_NS, 0))

    def test_the_step_that_first_uses_cuda_waits_for_it(self):
        self.wall_and_wait_ns(False)
        self.assertEqual(self.wall_and_wait_ns(True), (WORK_NS + GPU_TAIL_NS, GPU_TAIL_NS))
