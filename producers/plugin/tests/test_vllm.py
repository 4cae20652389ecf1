import dataclasses
import os
import sys
import threading
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import fake_gpu
import fake_vllm
import support
from fake_vllm import SAMPLED, Worker, batch, config, new
from link_reader import CAPTURED, DUMMY, IDLE, IDS_CUT, PROFILED, TORCH, TRANSITION, UNFINISHED
from support import eventually

# isort: split
import stepline
from stepline.vllm_plugin import register

ENGINE_CORE = """
class EngineCore:
    def step(self, worker, output):
        worker.execute_model(output)
"""


class Vllm:
    def setUp(self):
        super().setUp()
        self.modules = fake_vllm.modules()
        self.use(mock.patch.dict(sys.modules, self.modules))
        self.wrapper_class = self.modules["vllm.v1.worker.worker_base"].WorkerWrapperBase

    def start(self, worker=None):
        register()
        self.worker = worker or Worker()
        self.assertEqual(self.wrapper_class(self.worker).init_device(), "ready")
        self.assertEqual(self.worker.compile_or_warm_up_model(), "warm")

    def serve(self, *outputs):
        for output in outputs:
            self.assertIsNone(self.worker.execute_model(output))
            if output.total_num_scheduled_tokens:
                self.assertIs(self.worker.sample_tokens(None), SAMPLED)

    def decode(self, count):
        self.serve(*[batch(a=(5, 1, 1))] * count)


class ShapeTest(Vllm, support.Case):
    def recorded(self, *fields):
        return [tuple(getattr(step, name) for name in fields) for step in self.finish().steps]

    def test_a_request_from_chunked_prefill_to_its_end(self):
        self.start()
        self.serve(
            batch(new("a", prompt=25, tokens=8, computed=16)),
            batch(a=(24, 1, 0)),
            batch(new("b", prompt=3), a=(25, 1, 1)),
            batch(finished=["a", "never scheduled"], b=(3, 3, 1), drafts={"b": [-1, -1]}),
            batch(finished=["b"]),
        )
        counts = "prefill_tokens decode_tokens requests kv_tokens new_requests draft_tokens"
        self.assertEqual(
            self.recorded("flags", *counts.split(), "joined", "left"),
            [
                (IDLE, 8, 0, 1, 24, 1, 0, ["a"], []),
                (UNFINISHED, 1, 0, 1, 25, 0, 0, [], []),
                (UNFINISHED, 3, 1, 2, 29, 1, 0, ["b"], []),
                (UNFINISHED, 0, 3, 1, 6, 0, 2, [], ["a"]),
                (IDLE, 0, 0, 0, 0, 0, 0, [], ["b"]),
            ],
        )
        self.assertNotIn((31337).to_bytes(4, "little"), self.file.read_bytes())
        self.assert_logged()

    def check_resumption(self, resumption):
        self.start()
        self.serve(batch(new("a", 4)), batch(preempted=["a"]), resumption)
        self.serve(batch(a=(6, 1, 3)), batch(a=(7, 1, 4)))
        fields = "flags prefill_tokens decode_tokens new_requests preemptions joined left"
        self.assertEqual(
            self.recorded(*fields.split())[1:],
            [
                (UNFINISHED, 0, 0, 0, 1, [], ["a"]),
                (UNFINISHED, 6, 0, 0, 0, ["a"], []),
                (UNFINISHED, 1, 0, 0, 0, [], []),
                (UNFINISHED, 0, 1, 0, 0, [], []),
            ],
        )

    def test_recomputation_is_prefill_on_the_first_runner(self):
        self.check_resumption(batch(a=(0, 6, 3), resumed=["a"]))

    def test_recomputation_is_prefill_on_the_second_runner(self):
        self.check_resumption(batch(new("a", prompt=4, outputs=3, tokens=6)))

    def test_recomputation_after_a_failed_kv_transfer_is_prefill(self):
        self.start()
        self.serve(batch(new("a", 40, computed=39), new("b", 1)), batch(a=(8, 32, 0), b=(1, 1, 1)))
        self.assertEqual(self.recorded("prefill_tokens", "decode_tokens"), [(2, 0), (32, 1)])

    def test_a_request_aborted_while_preempted_leaves_once(self):
        self.start()
        self.serve(batch(new("a", 4)), batch(preempted=["a"]), batch(finished=["a"]))
        self.assertEqual(self.recorded("flags", "left")[1:], [(UNFINISHED, ["a"]), (IDLE, [])])

    def test_a_streaming_session_joins_once_and_its_wait_is_idle_time(self):
        self.start()
        self.serve(batch(new("a", 4)), batch(new("a", 9, computed=4)))
        self.assertEqual(self.recorded("flags", "prefill_tokens", "joined")[1], (IDLE, 5, []))

    def test_a_dummy_batch_is_one_step(self):
        self.start()
        self.worker.execute_dummy_batch()
        self.serve(batch(new("a", 4)))
        found = self.recorded("step", "flags", "requests")
        self.assertEqual(found, [(0, DUMMY | IDLE, 0), (1, IDLE, 1)])

    def test_long_lists_are_cut_between_ids_and_odd_ids_stay_whole(self):
        self.start()
        ids = [f"é{number:097}" for number in range(200)]
        self.serve(batch(*(new(one, 1) for one in ids)), batch(new("a\0b\ud800", 1)))
        self.assertEqual(
            self.recorded("flags", "requests", "joined"),
            [(IDLE | IDS_CUT, 200, ids[:163]), (UNFINISHED, 1, ["a?b?"])],
        )

    def test_waiting_requests_are_unknown_in_a_worker_process(self):
        self.start()
        self.decode(1)
        self.assertEqual(self.recorded("waiting_requests"), [(-1,)])

    def test_waiting_requests_come_from_the_calling_engine(self):
        scope = {"__name__": "vllm.v1.engine.core"}
        exec(ENGINE_CORE, scope)
        core = scope["EngineCore"]()
        core.scheduler = mock.Mock(**{"get_request_counts.side_effect": [(1, 7), (1, 8)]})
        self.start()
        core.step(self.worker, batch())
        core.step(self.worker, batch())
        self.assertEqual(self.recorded("waiting_requests"), [(7,), (8,)])


class LifeTest(Vllm, support.Case):
    def test_registering_twice_hooks_once_and_starts_nothing(self):
        register()
        self.assertNotIn("stepline", [thread.name for thread in threading.enumerate()])
        self.start()
        self.decode(1)
        self.worker.compile_or_warm_up_model()
        with stepline.step():
            self.decode(1)
        self.assertEqual(self.worker.shutdown(), "down")
        (session,) = self.sessions()
        self.assertEqual(
            ([s.requests for s in session.steps], session.progress[-1]["last"]), ([1, 1], True)
        )

    def test_the_engines_errors_pass_through(self):
        self.start()
        error = MemoryError()
        for call in ("on_forward", "on_sample"):
            with mock.patch.object(self.worker, call, side_effect=error):
                with self.assertRaises(MemoryError) as caught:
                    self.decode(1)
                self.assertIs(caught.exception, error)
        self.decode(1)
        self.assertEqual(len(self.finish().steps), 3)
        self.assert_logged()

    def assert_left_alone(self, reason):
        self.start()
        self.decode(2)
        self.assertFalse(self.file.exists())
        self.assert_logged(reason)

    def test_a_vllm_with_other_fields_is_left_alone(self):
        other = dataclasses.make_dataclass("SchedulerOutput", ["seq_groups"])
        self.modules["vllm.v1.core.sched.output"].SchedulerOutput = other
        register()
        self.assert_left_alone("SchedulerOutput lacks")

    def test_a_vllm_with_other_modules_is_left_alone(self):
        sys.modules["vllm.v1.worker.worker_base"] = None
        self.assert_left_alone("vllm.v1.worker.worker_base")

    def test_the_old_ray_executor_is_left_alone(self):
        self.wrapper_class.execute_model_ray = None
        self.assert_left_alone("Ray")

    def test_a_vllm_with_another_config_is_left_alone(self):
        self.use(mock.patch("fake_vllm.config", SimpleNamespace))
        self.assert_left_alone("parallel_config")

    def test_an_output_that_cannot_be_read_ends_the_recording_only(self):
        self.start()
        self.decode(1)
        self.worker.on_forward = lambda: "result"
        self.assertEqual([self.worker.execute_model(object()) for _ in range(3)], ["result"] * 3)
        self.assertEqual(len(self.finish().steps), 1)
        self.assert_logged("recording stops")

    def test_disabled_it_patches_nothing(self):
        os.environ["STEPLINE_DISABLE"] = "1"
        self.start()
        self.assertNotIn("execute_model", vars(self.worker))


class IdentityTest(Vllm, support.Case):
    def hello(self, rank=0, instance_id="1234", **parallel):
        worker = Worker(config(**parallel), rank)
        worker.vllm_config.instance_id = instance_id
        with mock.patch("stepline.identity._agreements", Counter()):
            self.start(worker)
        worker.shutdown()
        return self.sessions()[-1].hello

    def share_a_store(self):
        values = {}
        store = SimpleNamespace(
            compare_set=lambda key, _, one: values.setdefault(key, one.encode())
        )
        distributed = mock.Mock(**{"distributed_c10d._get_default_store.return_value": store})
        sys.modules["torch.distributed"] = distributed

    def test_hello(self):
        hello = self.hello(rank=3, world_size=4, data_parallel_index=2)
        self.assertEqual(
            [hello[name] for name in ("engine", "name", "rank", "world_size")],
            ["1234-dp2", "llama", 3, 4],
        )
        self.assertEqual(
            hello["details"],
            {
                "vllm": "0.0.1",
                "dp_rank": "2",
                "async_scheduling": "true",
                "cudagraph_mode": "FULL",
                "cudagraph_sizes": "1,2,4",
            },
        )

    def model_of(self, text_config):
        worker = Worker()
        worker.vllm_config.model_config.hf_text_config = text_config
        self.start(worker)
        worker.shutdown()
        return self.sessions()[-1].hello["model"]

    def test_hello_has_only_the_fields_that_tell_kinds_of_layers(self):
        fields = {"num_hidden_layers": 2, "layer_types": ["sliding_attention", "full_attention"]}
        text = SimpleNamespace(**fields, sliding_window=None, _name_or_path="/home/me/model")
        self.assertEqual(self.model_of(text), fields)

    def test_a_config_that_cannot_be_read_whole_gives_no_fields(self):
        class Computed:
            num_hidden_layers = 2

            @property
            def layer_types(self):
                raise RuntimeError("not now")

        self.assertIsNone(self.model_of(None))
        self.assertIsNone(self.model_of(Computed()))
        self.assertIsNone(self.model_of(SimpleNamespace(num_hidden_layers=2, layer_types=object())))

    def test_nodes_agree_though_their_instance_ids_differ(self):
        self.share_a_store()
        ranks = [self.hello(n, str(n), world_size=2, nnodes_within_dp=2) for n in range(2)]
        self.assertEqual(ranks[0]["engine"], ranks[1]["engine"])

    def test_a_launchers_ranks_fall_into_their_replicas(self):
        self.share_a_store()
        layout = {"distributed_executor_backend": "external_launcher", "data_parallel_size": 2}
        ranks = [
            self.hello(n, str(n), world_size=4, data_parallel_rank=n // 2, **layout)
            for n in range(4)
        ]
        self.assertEqual([(one["rank"], one["world_size"]) for one in ranks], [(0, 2), (1, 2)] * 2)
        engines = [one["engine"] for one in ranks]
        self.assertEqual([engines.index(one) for one in engines], [0, 0, 2, 2])

    def test_nodes_that_cannot_agree_ask_for_an_engine_id(self):
        self.hello(world_size=2, nnodes_within_dp=2)
        os.environ["STEPLINE_ENGINE"] = "given"
        self.assertEqual(self.hello(world_size=2, nnodes_within_dp=2)["engine"], "given-dp0")
        self.assert_logged("Set STEPLINE_ENGINE")


class GpuTest(Vllm, fake_gpu.GpuCase):
    def flags(self):
        return [step.flags & ~(IDLE | UNFINISHED) for step in self.finish().steps]

    def test_the_events_and_the_range_cover_the_sampler(self):
        self.start()
        open_ranges = []

        def sample():
            open_ranges.extend(self.cuda.open_ranges)
            self.cuda.stream.run(30_000_000)

        self.worker.on_sample = sample
        self.decode(1)
        (step,) = eventually(lambda: self.so_far().steps)
        self.assertGreater(step.gpu_end_ns - step.gpu_begin_ns, 29_000_000)
        self.assertEqual((open_ranges, self.cuda.open_ranges), ([0], set()))

    def test_steps_that_are_never_sampled_come_out(self):
        self.use(mock.patch("stepline.sender._WAIT_FOR_SAMPLING_NS", 200_000_000))
        self.start()
        for _ in range(3):
            self.worker.execute_model(batch(a=(5, 1, 1)))
        eventually(lambda: stepline.stats()["sent"] == 3)
        self.assertIs(self.worker.sample_tokens(None), SAMPLED)
        self.decode(1)
        steps = self.finish().steps
        self.assertEqual([step.gpu_end_ns > 0 for step in steps], [False, True, True, True])
        self.assertLessEqual(steps[0].host_end_ns, steps[1].begin_ns)
        self.assertEqual(self.cuda.open_ranges, set())

    def test_steps_under_vllms_profiler_and_at_its_edges(self):
        self.start()
        self.decode(1)
        self.cuda.stream.hold()
        self.decode(1)
        self.worker.profile()
        self.cuda.stream.release()
        self.decode(3)
        self.worker.profile(is_start=False)
        self.decode(2)
        edge, running = PROFILED | TRANSITION, PROFILED | TORCH
        self.assertEqual(self.flags(), [0, edge, running | edge, running, running, edge, 0])

    def test_a_delayed_and_limited_profiler_marks_just_its_steps(self):
        self.start()
        self.worker.profile(True, delay_iterations=2, max_iterations=2)
        self.decode(5)
        stepline.capture(1)
        self.decode(2)
        edge, running = PROFILED | TRANSITION, PROFILED | TORCH
        captured = PROFILED | CAPTURED
        self.assertEqual(self.flags(), [0, running | edge, running, edge, 0, edge, captured])

    def test_the_collector_is_released_first_and_refused_meanwhile(self):
        self.native.state_after_stop = 2
        self.start()
        stepline.capture(100)
        self.decode(2)
        states = []
        self.worker.on_profile = lambda: states.append(self.native.state)
        self.worker.profile()
        eventually(lambda: stepline.stats()["capture"] == "expired")
        stepline.capture(1)
        self.decode(2)
        stats = stepline.stats()
        self.assertEqual((states, stats["collector"], stats["capture"]), ([0], "busy", "refused"))
        self.worker.profile(False)
        self.assertEqual(stepline.stats()["collector"], "ready")

    def test_a_profiler_that_fails_to_start_changes_nothing(self):
        self.start()
        self.worker.on_profile = mock.Mock(side_effect=RuntimeError("not enabled"))
        self.assertRaisesRegex(RuntimeError, "not enabled", self.worker.profile)
        self.decode(1)
        self.assertEqual((stepline.stats()["collector"], self.flags()), ("ready", [0]))
