import sys
import unittest
from pathlib import Path
from unittest import mock

import stand_ins
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "main/resources/dev/stepline/workflow"))

from stepline_operators import attention, engines, sampling, table, timing
from stepline_operators.case import Call, Case
from stepline_operators.runner import Runner

CPU = torch.device("cpu")
LENGTHS = [1, 16, 17, 70]
SIZES = {
    **{"m": 5, "n": 48, "k": 32, "hidden": 64, "width": 24, "vocab": 300, "experts": 6},
    **{"top_k": 2, "q_heads": 4, "kv_heads": 2, "head_dim": 16, "v_dim": 16, "window": 0},
    **{"latent": 32, "rope_dim": 8, "batch": len(LENGTHS), "length": 26},
}
TUNING = {"block_m": 16, "block_n": 16, "block_k": 16, "group_m": 1, "warps": 4, "stages": 2}


def request(operator, backend, dtype="bf16", lengths=LENGTHS, **sizes):
    return {
        **{"id": "case", "operator": operator, "backend": backend, "dtype": dtype},
        **{"shape": SIZES | sizes, "uneven": True, "lengths": lengths, "routed_experts": 4},
        **{"tuning": TUNING, "bytes": None, "model_folder": "model", "trace": None},
        **{"iterations": 2, "warm_up": 1, "flush_cache": False},
    }


def run(*arguments, **sizes):
    return Runner(CPU).run(request(*arguments, **sizes))


class HarnessTest(unittest.TestCase):
    def setUp(self):
        torch.set_num_threads(1)
        for context in (mock.patch.object(attention, "WORKSPACE_BYTES", 1), stand_ins.installed()):
            self.modules = context.__enter__()
            self.addCleanup(context.__exit__, None, None, None)
        engines.loaded.clear()

    def assert_agrees(self, *arguments, **sizes):
        with self.subTest(arguments, **sizes):
            outcome = run(*arguments, **sizes)
            self.assertEqual((outcome["status"], outcome["reason"]), ("measured", None))
            self.assertLess(outcome["error"], 0.02)

    def test_each_entry_agrees_with_the_pytorch_version(self):
        for operator, backend in table.ENTRIES:
            if backend != "torch" and operator not in table.WHOLE_MODEL:
                for dtype in ["bf16", "fp8_fp16"] if operator in table.WITH_FP8 else ["bf16"]:
                    self.assert_agrees(operator, backend, dtype)

    def test_windows_even_lengths_and_narrow_values(self):
        for backend in ("vllm", "flashinfer", "flash_attn"):
            self.assert_agrees("decode_attention", backend, window=5)
            self.assert_agrees("prefill_attention", backend, window=5, v_dim=8)
            self.assert_agrees("prefill_attention", backend, lengths=[7, 7], batch=2, length=7)

    def test_shards_add_up_to_the_whole_product(self):
        case = Case(request("sharded_gemm", "torch", "fp32", gpus=4), CPU)
        inputs = table.INPUTS["sharded_gemm"](case)
        got = table.ENTRIES["sharded_gemm", "torch"](case, inputs).run()
        torch.testing.assert_close(got, inputs["x"] @ inputs["w"].t())
        self.assertEqual(run("sharded_gemm", "torch", gpus=5)["status"], "unsupported")

    def test_a_wrong_result_is_not_timed(self):
        def spoiled(spoil):
            return lambda x: spoil(stand_ins.gate(x))

        for spoil in (
            lambda out: out.index_fill(0, torch.tensor([777]), 0),
            lambda out: out * 1.05,
            lambda out: out * torch.nan,
            lambda out: out[:1],
        ):
            self.modules["flashinfer"].silu_and_mul = spoiled(spoil)
            outcome = run("silu_and_mul", "flashinfer", m=10_000)
            self.assertEqual(outcome["status"], "wrong")
            self.assertNotIn("wall_ns", outcome)

    def test_a_nan_in_the_second_result_is_wrong_too(self):
        def add_norm(x, residual, weight, eps):
            stand_ins.add_norm(x, residual, weight, eps)
            residual[0, 0] = torch.nan

        self.modules["flashinfer"].fused_add_rmsnorm = add_norm
        self.assertEqual(run("fused_add_rms_norm", "flashinfer")["status"], "wrong")

    def test_a_sampler_that_skips_top_p_is_wrong(self):
        self.modules["vllm.v1.sample.ops.topk_topp_sampler"].apply_top_k_top_p = (
            lambda logits, k, p: stand_ins.keep_top(logits, k, p + 1)
        )
        self.assertEqual(run("sampling", "vllm")["status"], "wrong")

    def test_a_sampler_may_keep_all_that_tie_with_the_kth_logit(self):
        # Of 50 tokens, the first has 92% of the weight. Of the 300 that tie, it has 65%.
        logits = torch.zeros(1, 300).index_fill(1, torch.tensor([0]), 5.07)
        case, drawn = Case(request("sampling", "vllm"), CPU), torch.tensor([7])
        self.assertEqual(sampling.share_outside(case, {"logits": logits}, drawn), 0)
        logits[0, 50:] = -0.01
        self.assertEqual(sampling.share_outside(case, {"logits": logits}, drawn), 1)

    def test_each_error_gets_its_status_and_first_line(self):
        for error, status, reason in (
            (ImportError("no libcuda.so.1"), "missing_library", "no libcuda.so.1"),
            (torch.OutOfMemoryError("Tried 9 GiB\nmore"), "out_of_memory", "Tried 9 GiB"),
            (type("OutOfResources", (Exception,), {})("smem"), "unsupported", "smem"),
            (AssertionError("head size"), "failed", "AssertionError: head size"),
            (SystemExit(2), "failed", "SystemExit: 2"),
        ):
            self.modules["flashinfer"].rmsnorm = mock.Mock(side_effect=error)
            with mock.patch("traceback.print_exc"):
                outcome = run("rms_norm", "flashinfer")
            self.assertEqual((outcome["status"], outcome["reason"]), (status, reason))

    def test_a_case_with_no_pytorch_version_to_check_it_says_so(self):
        too_large = {("rms_norm", "torch"): mock.Mock(side_effect=MemoryError())}
        with mock.patch.dict(table.ENTRIES, too_large):
            outcome = run("rms_norm", "vllm")
        self.assertEqual((outcome["status"], outcome["error"]), ("measured", None))
        self.assertIn("not checked", outcome["reason"])

    def test_inputs_are_put_back_and_then_the_cache_is_flushed_before_each_iteration(self):
        for flush, turn in ((True, ["reset", "flush", "run"]), (False, ["reset", "run"])):
            log = mock.Mock()
            case = Case(request("gemm", "torch") | {"flush_cache": flush}, CPU)
            with mock.patch("torch.ones", return_value=mock.Mock(sum=log.flush)):
                walls_ns = timing.measure(case, Call(log.run, log.reset), {})
            self.assertEqual([name for name, _, _ in log.mock_calls], turn * 3)
            self.assertEqual(len(walls_ns), 2)

    def test_a_server_is_loaded_once_and_decodes_only_after_a_prefill(self):
        for backend in ("vllm", "sglang"):
            stand_ins.engines.clear()
            self.assertEqual(run("batch_prefill", backend)["status"], "measured")
            self.assertEqual(run("batch_decode", backend)["status"], "measured")
            (engine,) = stand_ins.engines
            self.assertEqual(engine.steps, ["prefill"] * 5 + ["decode"] * 4)
        self.assertEqual(run("batch_decode", "sglang", length=999)["status"], "out_of_memory")
