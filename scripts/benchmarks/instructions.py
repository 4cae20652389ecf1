"""`stepline instructions` on a real tracer's kernel, repeated with shifted addresses."""

import argparse
import json
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.context import Context
from benchmarks.processes import Failure, Measured, median
from benchmarks.table import Figure, Row, Target

LINES = 40_000_000
ROUNDS = 3
ADDRESS = re.compile(r"0x[0-9a-f]{8,}")
INSTRUCTION = re.compile(r"(\d+ )*[0-9a-f]{4,} [0-9a-f]{8} ")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernel", type=Path, help="a plain .trace or .traceg file of Accel-Sim")


def instructions(context: Context) -> Iterator[Row]:
    small, _ = _repeated(context, LINES // 10)
    large, lines = _repeated(context, LINES)
    ours = _measured(context, large, lines)
    scan = median([context.java("dev.stepline.benchmark.LineScan", large) for _ in range(ROUNDS)])
    unit = "million a CPU-second"
    yield Row(
        f"`instructions` on {lines / 1e6:.0f} million lines",
        Figure(lines / 1e6 / ours.cpu_s, unit),
        Figure(lines / 1e6 / scan.cpu_s, unit, "only splitting them into fields"),
        Target("at least", 2, unit),
    )
    tenth = context.stepline("instructions", "--json", small)
    yield Row(
        f"`instructions` on {lines / 1e6:.0f} million lines, peak memory",
        Figure(ours.peak_rss_mb, "MB"),
        Figure(tenth.peak_rss_mb, "MB", "a tenth of them"),
        Target("at most", 1.2),
    )


def _measured(context: Context, file: Path, lines: int) -> Measured:
    result = median([context.stepline("instructions", "--json", file) for _ in range(ROUNDS)])
    # Fewer are right where a raw file lists each asynchronous copy twice.
    if not lines / 2 <= json.loads(result.out)["instructions"] <= lines:
        raise Failure(f"{file.name} has {lines} lines, and another count was printed")
    return result


def _repeated(context: Context, wanted_lines: int) -> tuple[Path, int]:
    """One kernel, so that nothing can be forgotten between the repeats."""
    source = context.given("kernel")
    text = source.read_text(errors="replace").splitlines(keepends=True)
    header = "".join(line for line in text if line.startswith("-"))
    body = "".join(line for line in text if not line.startswith("-"))
    lines = sum(INSTRUCTION.match(line) is not None for line in text)
    if lines == 0:
        raise Failure(f"{source}: it has no instruction lines")
    jitter = random.Random(context.options.seed)
    repeats = -(-wanted_lines // lines)
    target = context.work / f"kernel-{repeats}.trace"
    with target.open("w") as out:
        out.write(header)
        for _ in range(repeats):
            out.write(_shifted(body, 256 * jitter.randrange(1 << 20)))
    return target, repeats * lines


def _shifted(body: str, offset: int) -> str:
    return ADDRESS.sub(lambda address: hex(int(address[0], 16) + offset), body)


BENCHMARKS: dict[str, Callable[[Context], Iterator[Row]]] = {"instructions": instructions}
