"""Measures Stepline on real traces repeated with jittered times, beside baselines of the same run.

It prints one Markdown table. Exit 1 means that a target was missed, 2 that a benchmark failed.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import files, instructions, load, pipeline
from benchmarks.context import Context, NotGiven
from benchmarks.processes import Failure
from benchmarks.table import Row, render

MODULES = (pipeline, files, instructions, load)
BENCHMARKS: dict[str, Callable[[Context], Iterable[Row]]] = {
    name: benchmark for module in MODULES for name, benchmark in module.BENCHMARKS.items()
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trace", type=Path, help="a torch.profiler trace, gzipped to about 1 MB")
    add("--export", type=Path, help="an Nsight Systems SQLite export with NVTX ranges")
    add("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS), help="default: all")
    add("--seed", type=int, default=1, help="of the jitter (default: 1)")
    for module in MODULES:
        module.add_options(parser)
    options = parser.parse_args()
    for path in (options.trace, options.export):
        if path is not None and not path.is_file():
            parser.error(f"{path}: no such file")
    return options


def main() -> int:
    options = parse_options()
    rows: list[Row] = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="stepline-benchmark-") as folder:
        context = Context(options, Path(folder))
        for name in options.only:
            context.log(f"Benchmark {name}")
            try:
                rows.extend(BENCHMARKS[name](context))
            except NotGiven as reason:
                rows.append(Row(name, str(reason), ""))
            except Failure as reason:
                context.log(f"{name}: {reason}")
                rows.append(Row(name, "failed", ""))
                failed = True
    print(render(rows))
    print(f"\n{os.cpu_count()} cores; load average over five minutes {os.getloadavg()[1]:.1f}.")
    return 2 if failed else int(any(row.verdict() == "no" for row in rows))
