"""One process's part in a stage: it times steps, counts repeats and writes the stage's files."""

import atexit
import contextlib
import functools
import gc
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from time import monotonic_ns, time_ns
from typing import Any

from stepline import settings
from stepline.frames import UNKNOWN, Counts
from stepline.profiling import PROTOCOL, StageError, files, garbage, instruments, orders
from stepline.profiling.device import Device
from stepline.profiling.instruments import Record

UNKNOWN_COUNTS: Counts = (UNKNOWN,) * 8


@functools.cache
def current() -> "Stage":
    stage = Stage(orders.read(os.environ[settings.STAGE_VARIABLE]))
    atexit.register(stage.finish)
    return stage


class Stage:
    def __init__(self, ordered: orders.Orders) -> None:
        self.orders = ordered
        # More fields for metrics.json.
        self.metrics: dict[str, Any] = {"requests": [], "metrics": []}
        self.steps = 0
        self._rank = int(os.environ.get("RANK", 0))
        self._pid = os.getpid()
        self._device = Device()
        world_size = int(os.environ.get("WORLD_SIZE", 1))
        self._instrument = instruments.chosen_by(ordered, self._device, world_size)
        suffix = f".rank{self._rank}" if self._rank else ""
        self._file = files.GrowingArray(ordered.folder / (ordered.steps_file + suffix))
        self._unwritten: list[Record] = []
        self._clock = _clock()
        self._pauses = garbage.Pauses()
        self._in_step = threading.Lock()
        self._marks_repeats = self._in_repeat = self._finished = False
        self._repeat = self._step_in_repeat = self._done = 0
        self._paused_by_last_step_ns: int | None = None
        self._repeat_pauses: list[dict[str, int]] = []
        self._digests: dict[int, Any] = {}

    def repeats(self) -> Iterator[int]:
        """Steps after the loop are not part of the experiment."""
        if self._marks_repeats or self.steps:
            raise StageError("stepline.repeats() must be used once, and before the first step")
        self._marks_repeats = True
        for repeat in range(self.orders.repeats):
            paused_ns, collect_ns = self._pauses.total_ns, 0
            if repeat and self.orders.gc_between_repeats:
                start_ns = monotonic_ns()
                gc.collect()
                collect_ns = monotonic_ns() - start_ns
            self._repeat, self._step_in_repeat = repeat, 0
            self._paused_by_last_step_ns, self._in_repeat = None, True
            yield repeat
            self._in_repeat = False
            self._repeat_pauses.append(
                {
                    "repeat": repeat,
                    "gc_collect_before_ns": collect_ns,
                    "total_gc_pause_ns": self._pauses.total_ns - paused_ns,
                }
            )
            self._write(self.orders.trace_repeat is None)
        self._end_capture()

    def output(self, tokens: object) -> None:
        plain = tokens.tolist() if hasattr(tokens, "tolist") else tokens
        digest = self._digests.setdefault(self._repeat, hashlib.sha256())
        digest.update(json.dumps(plain).encode() + b"\n")

    @contextlib.contextmanager
    def step(self, counts: Counts = UNKNOWN_COUNTS) -> Iterator[Record | None]:
        """Gives None inside another step, and outside the repeats."""
        outside = self._marks_repeats and not self._in_repeat
        if outside or os.getpid() != self._pid or not self._in_step.acquire(False):
            yield None
            return
        try:
            record = self._begin(counts)
            try:
                yield record
                end_ns, wall_end_ns = monotonic_ns(), time_ns()
                # The search for a driver that is not loaded is slow, and no part of the step.
                if sync_ns := self._synchronize():
                    end_ns, wall_end_ns = monotonic_ns(), time_ns()
                record["post_step_sync_ns"] = sync_ns
                record["monotonic_end_ns"], record["wall_end_ns"] = end_ns, wall_end_ns
            finally:
                self._instrument.after(record)
            self._end(record)
        finally:
            self._in_step.release()

    def describe(self, record: Record, counts: Counts) -> None:
        """For an engine that chooses its batch inside the step."""
        record.update(_shape(counts))
        self._instrument.describe(record, counts)

    def finish(self) -> None:
        if self._finished or os.getpid() != self._pid:
            return
        self._finished = True
        self._write(False)
        self._end_capture()
        self._pauses.close()
        if self._rank == 0:
            collections = {
                "between_repeats": self.orders.gc_between_repeats,
                "repeats": self._repeat_pauses,
                "events": self._pauses.events,
            }
            digests = {repeat: digest.hexdigest() for repeat, digest in self._digests.items()}
            fields = {"format_version": PROTOCOL, "clock": self._clock, "gc": collections}
            fields |= {"marks_repeats": self._marks_repeats, "output_digests": digests}
            fields |= self._device.describe() | self.metrics
            files.replace(self.orders.folder / "metrics.json", fields)

    def _begin(self, counts: Counts) -> Record:
        record: Record = {
            "step": self.steps,
            "repeat": self._repeat,
            "step_in_repeat": self._step_in_repeat,
            "rank": self._rank,
            "pid": self._pid,
            "warmup": self._repeat == 0,
            "traced": False,
            "nvtx_range": f"vllm_step_{self.steps}",
            "first_kernel_id": None,
            "end_kernel_id": None,
            **_shape(counts),
            "pre_step_sync_ns": self._synchronize(),
            "gc_before": garbage.counters(),
        }
        self._instrument.before(record, counts)
        if counts != UNKNOWN_COUNTS:
            self._instrument.describe(record, counts)
        paused_ns, earlier_ns = self._pauses.total_ns, self._paused_by_last_step_ns
        record["gc_pause_ns_in_gap_before"] = None if earlier_ns is None else paused_ns - earlier_ns
        self._paused_by_last_step_ns = paused_ns
        record["wall_start_ns"], record["monotonic_start_ns"] = time_ns(), monotonic_ns()
        return record

    def _end(self, record: Record) -> None:
        paused_ns = self._pauses.total_ns
        record["gc_pause_ns_in_step"] = paused_ns - (self._paused_by_last_step_ns or 0)
        record["gc_after"] = garbage.counters()
        self._paused_by_last_step_ns = paused_ns
        self._unwritten.append(record)
        self.steps += 1
        self._step_in_repeat += 1
        if not self._marks_repeats and self.steps == 1:
            # Its first step is then the warm-up, and all the others are one repeat.
            self._repeat, self._step_in_repeat = 1, 0
        # Between timed steps nothing is written, but for the first, which is warm-up.
        if self.orders.trace_repeat is not None or self.steps == 1:
            self._write(record["traced"])

    def _synchronize(self) -> int:
        if not self.orders.step_sync:
            return 0
        start_ns = monotonic_ns()
        return monotonic_ns() - start_ns if self._device.synchronize() else 0

    def _end_capture(self) -> None:
        instrument, self._instrument = self._instrument, instruments.Instrument()
        self._device.synchronize()
        self.metrics |= instrument.finish()

    def _write(self, is_progress: bool) -> None:
        self._file.add(self._unwritten)
        self._unwritten.clear()
        self._done += is_progress
        if self._rank == 0:
            progress = {"done": self._done, **self._device.describe()}
            files.replace(self.orders.folder / "progress.json", progress)


def _shape(counts: Counts) -> Record:
    kv, prefill, decode, requests = (None if count == UNKNOWN else count for count in counts[:4])
    kind, total = "unknown", None
    if prefill is not None and decode is not None:
        kind = ("mixed" if decode else "prefill") if prefill else ("decode" if decode else "empty")
        total = prefill + decode
    return {
        "kind": kind,
        "num_scheduled_tokens": total,
        "num_reqs": requests,
        "prefill_tokens": prefill,
        "decode_tokens": decode,
        "kv_tokens": kv,
    }


def _clock() -> Record:
    before_ns, wall_ns, after_ns = monotonic_ns(), time_ns(), monotonic_ns()
    return {
        "step_clock": "monotonic",
        "how": "one reading of the wall clock, against the middle of two monotonic ones",
        "wall_minus_monotonic_ns": wall_ns - (before_ns + after_ns) // 2,
        "sample_bracket_ns": after_ns - before_ns,
    }
