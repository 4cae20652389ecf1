"""Repeats a torch.profiler trace, in the layout that PyTorch wrote it in."""

import gzip
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.jitter import Timeline

EVENT_LIST = re.compile(r'"traceEvents"\s*:\s*\[')
SEPARATOR = re.compile(r"[\s,]*")
# What differs from copy to copy. Splitting by it gives text, key, value, text, and so on.
VARYING = re.compile(r'("(?:ts|dur|id|correlation|[Ee]xternal id)"\s*:\s*)(\d+(?:\.\d+)?)')
GPU_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
LAUNCH_CATEGORIES = ("cuda_runtime", "cuda_driver", "runtime", "user_annotation")


class Event(NamedTuple):
    pieces: list[str]
    start_ns: int
    end_ns: int


def repeat(source: Path, target: Path, megabytes: float, gpu_only: bool, seed: int) -> int:
    """Writes whole copies until the size is reached, and returns the number of kernels."""
    content = source.read_bytes()
    text = (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content).decode()
    opening = EVENT_LIST.search(text)
    if opening is None:
        raise ValueError("it has no traceEvents")
    once, events, kernels, end = [], [], 0, opening.end()
    for fields, written, end in _events(text, opening.end()):  # noqa: B007
        category = str(fields.get("cat")).lower()
        if fields.get("ph") == "M" or not fields.get("ts"):
            once.append(written)
        elif not gpu_only or category in GPU_CATEGORIES + LAUNCH_CATEGORIES:
            start_ns = int(Decimal(fields["ts"]) * 1000)
            end_ns = start_ns + int(Decimal(fields.get("dur", 0)) * 1000)
            events.append(Event(VARYING.split(written), start_ns, end_ns))
            kernels += category == "kernel"
    if kernels == 0:
        raise ValueError("it has no kernels")
    timeline = Timeline((ns for event in events for ns in (event.start_ns, event.end_ns)), seed)
    id_span = 1 + max(int(value) for event in events for value in _ids(event))
    copies = 0
    with target.open("w", encoding="utf-8") as trace:
        trace.write(text[: opening.end()])
        while copies == 0 or trace.tell() < megabytes * 1e6:
            moved_ns = timeline.next_copy()
            copy = (_copy(event, moved_ns, copies * id_span) for event in events)
            trace.write("," * bool(copies) + ",".join(copy))
            copies += 1
        trace.write("".join("," + written for written in once) + text[end:])
    return copies * kernels + sum('"cat": "kernel"' in written for written in once)


def _events(text: str, position: int) -> Iterator[tuple[dict[str, Any], str, int]]:
    """Each event, its text with the space before it, and where it ends."""
    decoder = json.JSONDecoder(parse_float=Decimal, strict=False)
    while (gap := SEPARATOR.match(text, position)) and not text.startswith("]", gap.end()):
        fields, position = decoder.raw_decode(text, gap.end())
        yield fields, gap.group().replace(",", "") + text[gap.end() : position], position


def _ids(event: Event) -> Iterator[str]:
    for key, value in zip(event.pieces[1::3], event.pieces[2::3], strict=True):
        if not key.startswith(('"ts"', '"dur"')):
            yield value


def _copy(event: Event, moved_ns: dict[int, int], id_shift: int) -> str:
    pieces = event.pieces.copy()
    start_ns = moved_ns[event.start_ns]
    for at in range(2, len(pieces), 3):
        if pieces[at - 1].startswith('"ts"'):
            pieces[at] = _microseconds(start_ns)
        elif pieces[at - 1].startswith('"dur"'):
            pieces[at] = _microseconds(moved_ns[event.end_ns] - start_ns)
        else:
            pieces[at] = str(int(pieces[at]) + id_shift)
    return "".join(pieces)


def _microseconds(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"
