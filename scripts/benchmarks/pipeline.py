"""The topology on a real broker: its rate, its bytes, and how its cost grows with the work."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from benchmarks.context import Context
from benchmarks.table import Figure, Row, Target

# Runs, ranks and simulated seconds. Each of the others is ten times the base in one of them.
BASE = (6, 2, 60)
LARGER = {"runs": (60, 2, 60), "ranks": (6, 20, 60), "steps": (6, 2, 600)}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kernel-events",
        type=int,
        default=40_000_000,
        help="for the topology's rate; with few, the time is the JVM's compiler's",
    )


def measure(context: Context, main: str, *arguments: str) -> list[dict[str, Any]]:
    """Runs one of the measuring classes, which print a JSON object a line."""
    ran = context.java(f"dev.stepline.benchmark.{main}", *arguments, flags=["-Xmx2g"])
    return [json.loads(line) for line in ran.out.splitlines() if line.startswith("{")]


def topology(context: Context) -> Iterator[Row]:
    trace, kernels = context.given("trace"), context.options.kernel_events
    workloads = (f"{kernels},{corrected},{trace}" for corrected in ("true", "false"))
    corrected, traced = measure(context, "PipelineBenchmark", "traced", *workloads)
    share = corrected["corrected_kernels"] / corrected["kernels"]
    for work, figures in (("every step traced", traced), (f"{share:.0%} corrected", corrected)):
        millions = figures["kernels"] / 1e6
        yield Row(
            f"Kernel events through the topology, {work}",
            Figure(millions / figures["topology_cpu_s"], "million a CPU-second"),
            Figure(millions / figures["decode_cpu_s"], "million", "only decoding"),
            Target("at least", 1 / 8),
        )
    size = {topic: total / traced["kernels"] for topic, total in traced["bytes"].items()}
    yield Row(
        "Bytes in `stepline.kernels` per kernel event",
        Figure(size["stepline.kernels"], "bytes"),
        Figure(sum(size.values()), "bytes", "with results and the changelog"),
        Target("at most", 8, "bytes"),
    )


def scaling(context: Context) -> Iterator[Row]:
    # The first warms the JVM up. The base runs before each other one, and its least time counts.
    fleets = [LARGER["runs"], *(fleet for larger in LARGER.values() for fleet in (BASE, larger))]
    words = (",".join(map(str, fleet)) for fleet in fleets)
    measured = measure(context, "PipelineBenchmark", "fleet", *words)[1:]
    base = min(measured[::2], key=lambda figures: figures["topology_cpu_s"])
    for what, figures in zip(LARGER, measured[1::2], strict=True):
        yield Row(
            f"10 times the {what}: {figures['steps']:,} steps",
            Figure(figures["topology_cpu_s"], "CPU-seconds"),
            Figure(base["topology_cpu_s"], "CPU-seconds", f"{base['steps']:,} steps"),
            Target("at most", 12),
        )


BENCHMARKS = {"topology": topology, "scaling": scaling}
