"""The Python API, for loops other than vLLM's."""

import functools
import numbers
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from stepline import process, settings
from stepline.captures import LOCAL_LEASE_MS
from stepline.frames import MAX_COUNT, MAX_KV_TOKENS, UNKNOWN, Counts
from stepline.identity import Identity, agreed_engine, random_engine
from stepline.messages import describe, warn_once
from stepline.recorder import Recorder, Stats
from stepline.settings import Settings
from stepline.step_queue import Step

if TYPE_CHECKING:
    from stepline.profiling.stage import Stage

_PROFILED = settings.is_profiled()

_recorder: Recorder | None = None
_failed = False
_in_step = threading.Lock()
_starting = threading.RLock()


def step(
    *positional: object,
    prefill_tokens: int | None = None,
    decode_tokens: int | None = None,
    requests: int | None = None,
    kv_tokens: int | None = None,
    **others: object,
) -> AbstractContextManager[None]:
    """Records the `with` block as one step.

    An omitted count is unknown, but if only one kind of tokens is given, the other is 0. A block
    that begins inside another, on any thread, is part of that one.
    """
    if positional or others:
        warn_once(
            "step() ignores all but prefill_tokens=, decode_tokens=, requests= and kv_tokens="
        )
    prefill = decode = batch = kv = UNKNOWN
    if prefill_tokens is not None:
        prefill = _count("prefill_tokens", prefill_tokens, MAX_COUNT)
        if decode_tokens is None and prefill != UNKNOWN:
            decode = 0
    if decode_tokens is not None:
        decode = _count("decode_tokens", decode_tokens, MAX_COUNT)
        if prefill_tokens is None and decode != UNKNOWN:
            prefill = 0
    if requests is not None:
        batch = _count("requests", requests, MAX_COUNT)
    if kv_tokens is not None:
        kv = _count("kv_tokens", kv_tokens, MAX_KV_TOKENS)
    counts = (kv, prefill, decode, batch, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN)
    return _staged(counts) if _PROFILED else _Block(counts)


def repeats() -> Iterator[int]:
    """For a loop round the workload, which `stepline profile` repeats. Otherwise it runs once."""
    return _stage().repeats() if _PROFILED else iter((0,))


def output(tokens: object) -> None:
    """Gives `stepline profile` this repeat's result, as lists or a tensor, to compare by digest."""
    if _PROFILED:
        _stage().output(tokens)


def recorded(counts: Counts) -> AbstractContextManager[None]:
    """A step for the link, even under `stepline profile`."""
    return _Block(counts)


def capture(steps: int, *, lease_ms: int = LOCAL_LEASE_MS) -> bool:
    """Starts the collector at the next step, and captures the `steps` after that one.

    Tells whether the order was placed. Its outcome is `stats()["capture"]`.
    """
    steps, lease_ms = _count("steps", steps, MAX_COUNT), _count("lease_ms", lease_ms, MAX_COUNT)
    if steps < 1 or lease_ms < 1:
        return False
    recorder = _open_recorder() or _own_recorder()
    return recorder is not None and recorder.capture(steps, lease_ms)


def stats() -> Stats:
    """The counts of the current recording, or of the last one."""
    if process.recorders:
        return process.recorders[-1].stats()
    return Stats(
        steps=0,
        sent=0,
        queued=0,
        dropped=0,
        work=0,
        work_dropped=0,
        cupti_dropped=0,
        collector="absent",
        message="nothing has been recorded",
        attached=False,
        captures=0,
        capture=None,
    )


def close() -> None:
    """Sends what is left, waiting a second at most. A later step begins a new recording."""
    process.close_all()


def _stage() -> "Stage":
    # Imported late: it imports this module, and a server never needs it.
    from stepline.profiling.stage import current

    return current()


@contextmanager
def _staged(counts: Counts) -> Iterator[None]:
    with _stage().step(counts):
        yield


class _Block:
    __slots__ = ("_counts", "_entries")

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._entries: list[tuple[Recorder, Step, threading.Lock] | None] = []

    def __enter__(self) -> None:
        entry, lock = None, _in_step
        if lock.acquire(False):
            try:
                recorder = _recorder
                if recorder is None or recorder.closed:
                    recorder = _own_recorder()
                if recorder is not None:
                    entry = (recorder, recorder.begin(0, self._counts), lock)
            except Exception as error:
                _fail(error)
            finally:
                if entry is None:
                    lock.release()
        self._entries.append(entry)

    def __exit__(self, *exception: object) -> None:
        entry = self._entries.pop() if self._entries else None
        if entry is not None:
            recorder, current, lock = entry
            try:
                if current.number == 0:
                    recorder.gpu.find()  # For HELLO, if this step was the first to use CUDA.
                recorder.end(current)
            except Exception as error:
                _fail(error)
            finally:
                lock.release()


def _count(name: str, value: object, most: int) -> int:
    if type(value) is int and 0 <= value <= most:
        return value
    # Not int(value) or __index__ on just anything: for a CUDA tensor, they wait for the GPU.
    if isinstance(value, numbers.Integral) and 0 <= int(value) <= most:
        return int(value)
    warn_once(f"{name} is ignored: it is not a whole number from 0 to {most}")
    return UNKNOWN


def _open_recorder() -> Recorder | None:
    return next((one for one in reversed(process.recorders) if not one.closed), None)


def _own_recorder() -> Recorder | None:
    """None where vLLM's steps are being recorded: a rank has one series of steps."""
    global _recorder
    if _failed or process.exiting or settings.is_disabled():
        return None
    with _starting:
        if _open_recorder() is None:
            try:
                chosen = settings.from_environment()
                _recorder = process.start(chosen, functools.partial(_identify, chosen))
            except Exception as error:
                _fail(error)
        return None if _recorder is None or _recorder.closed else _recorder


def _identify(chosen: Settings, has_ended_a_step: bool) -> Identity | None:
    if not has_ended_a_step:
        return None  # The first step may yet choose a device.
    name = chosen.name or os.path.basename(sys.argv[0] if sys.argv else "") or "python"
    torch_version = getattr(sys.modules.get("torch"), "__version__", None)
    details = {"torch": str(torch_version)} if torch_version else {}
    alone = Identity(random_engine(), name, details=details)
    if process.inherited:
        return alone  # The rank in the environment is the parent's.
    rank, world_size = _launcher_rank()
    engine = chosen.engine
    if engine is None and world_size > 1 and "TORCHELASTIC_RUN_ID" in os.environ:
        engine = agreed_engine("loop")
    return alone if engine is None else Identity(engine, name, rank, world_size, details)


def _launcher_rank() -> tuple[int, int]:
    try:
        rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    except ValueError:
        rank = world_size = 0
    if 0 <= rank < world_size <= MAX_COUNT:
        return rank, world_size
    warn_once("RANK and WORLD_SIZE are ignored: they do not name a rank")
    return 0, 1


def _fail(error: Exception) -> None:
    global _failed
    _failed = True
    warn_once(f"recording has stopped ({describe(error)})")
    if _recorder is not None:
        _recorder.stop()


def _in_child() -> None:
    global _recorder, _in_step, _starting
    _recorder, _in_step, _starting = None, threading.Lock(), threading.RLock()


os.register_at_fork(after_in_child=_in_child)
