"""`stepline steps` on large and small files, beside other programs that read them."""

import argparse
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.context import Context, Repeated
from benchmarks.processes import Failure, Measured, median, run
from benchmarks.table import Figure, Row, Target

TRACE_MEGABYTES = 500
EXPORT_KERNELS = 1_000_000
ROUNDS = 3
START_ROUNDS = 9
FASTER = Target("under", 1)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--hta-python", default="python3", help="a Python that has HolisticTraceAnalysis")
    add("--nsys", default="nsys", help="the program of Nsight Systems")
    add("--nsys-ai-python", default="python3", help="a Python that has nsys-ai")


def torch(context: Context) -> Iterator[Row]:
    trace = context.torch_trace(TRACE_MEGABYTES)
    work = f"`steps` on a {trace.path.stat().st_size / 1e6:,.0f} MB trace"
    ours, scan = _in_turns(
        ROUNDS,
        lambda: _steps(context, trace),
        lambda: context.java(
            "dev.stepline.benchmark.JacksonScan", trace.path, flags=["-XX:+UseSerialGC"]
        ),
    )
    yield Row(work, _wall(ours), _wall(scan, "Jackson token scan"), Target("at most", 1.5))
    yield Row(f"{work}, CPU time", _cpu(ours), _cpu(scan, "Jackson token scan"))
    time: Figure | str
    memory: Figure | str
    try:
        name, command = peers.hta(context.options.hta_python, trace.path)
        theirs = run(command, folder=context.work)
        time, memory = _wall(theirs, name), _memory(theirs, name)
    except peers.NotInstalled as advice:
        time = memory = str(advice)
    yield Row(work, _wall(ours), time, Target("at most", 0.1))
    yield Row(f"{work}, peak memory", _memory(ours), memory, Target("at most", 0.2))


def nsys(context: Context) -> Iterator[Row]:
    export = context.nsys_export(EXPORT_KERNELS)
    work = f"`steps` on an Nsight export of {export.kernels:,} kernels"
    (ours,) = _in_turns(ROUNDS, lambda: _steps(context, export))
    options = context.options
    for peer, program in (
        (peers.nsys, options.nsys),
        (peers.nsys_ai, options.nsys_ai_python),
        (peers.nsys_ai_without_cache, options.nsys_ai_python),
    ):
        copy = context.work / "peer" / export.path.name
        try:
            name, command = peer(program, copy)
        except peers.NotInstalled as advice:
            yield Row(work, _wall(ours), str(advice), FASTER)
            continue
        theirs = median([_on_new_copy(command, export.path, copy) for _ in range(ROUNDS)])
        yield Row(work, _wall(ours), _wall(theirs, name), FASTER)


def start(context: Context) -> Iterator[Row]:
    trace = context.given("trace")
    ours, usage = _in_turns(
        START_ROUNDS,
        lambda: context.stepline("steps", trace),
        lambda: context.stepline("steps", "--help"),
    )
    work = f"`steps` on the {trace.stat().st_size / 1e6:.1f} MB trace as given, from the shell"
    yield Row(work, _wall(ours), _wall(usage, "`steps --help`"), Target("under", 1, "s"))


BENCHMARKS = {"torch": torch, "nsys": nsys, "start": start}


def _steps(context: Context, file: Repeated) -> Measured:
    measured = context.stepline("steps", "--json", file.path)
    counted = json.loads(measured.out)["kernels"]
    if counted != file.kernels:
        raise Failure(f"steps counted {counted:,} of {file.kernels:,} kernels")
    return measured


def _on_new_copy(command: list[str], export: Path, copy: Path) -> Measured:
    """nsys-ai leaves indexes in the file, or a cache beside it."""
    copy.parent.mkdir()
    try:
        shutil.copyfile(export, copy)
        measured = run(command, folder=copy.parent)
    finally:
        shutil.rmtree(copy.parent)
    if "Total" not in measured.out:
        raise Failure(f"{command[0]} printed no kernel summary: {measured.out[:500]}")
    return measured


def _in_turns(rounds: int, *commands: Callable[[], Measured]) -> list[Measured]:
    """The median of each. Taking turns, they meet the same noise."""
    results = [[command() for command in commands] for _ in range(rounds)]
    return [median(runs) for runs in zip(*results, strict=True)]


def _wall(measured: Measured, of: str = "") -> Figure:
    return Figure(measured.wall_s, "s", of)


def _cpu(measured: Measured, of: str = "") -> Figure:
    return Figure(measured.cpu_s, "s", of)


def _memory(measured: Measured, of: str = "") -> Figure:
    return Figure(measured.peak_rss_mb, "MB", of)
