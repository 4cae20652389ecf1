"""Other programs that do the same work. Each gives its name and version, and its command."""

import os
import re
import shutil
from pathlib import Path

from benchmarks.processes import Failure, run

Peer = tuple[str, list[str]]

HTA_BREAKDOWN = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=".")
print(analysis.get_temporal_breakdown(visualize=False).to_string())
"""
NSYS_AI_MAIN = "import sys; from nsys_ai.__main__ import main; sys.exit(main())"
# Without it nsys-ai would try to download it while being timed, and then take a slower way.
LOAD_SQLITE_EXTENSION = """
import duckdb
duckdb.connect(config={"autoinstall_known_extensions": False}).execute("LOAD sqlite_scanner")
"""
# Its command prints inter-token times only with --deep, so this calls what that command does.
CANE_BENCH = """
import asyncio, json, sys
from cane_gpu_perf.bench.runner import BenchmarkRunner
from cane_gpu_perf.config import BenchmarkConfig
streams, requests, tokens = map(int, sys.argv[2:])
config = BenchmarkConfig(model="paced", backend="vllm", base_url=sys.argv[1],
                         concurrency=streams, num_requests=requests, max_tokens=tokens)
result = asyncio.run(BenchmarkRunner().run(config))
counted = sum(request["output_tokens"] for request in result.individual_results)
print(json.dumps([counted, result.decode_latency_p50_ms, result.decode_latency_p99_ms]))
"""


class NotInstalled(Exception):
    """Its message says how to install the peer."""


def hta(python: str, trace: Path) -> Peer:
    advice = "not installed: `pip install HolisticTraceAnalysis 'pandas<3'`, and `--hta-python`"
    program = _program(python, advice)
    version = _version(program, "HolisticTraceAnalysis", advice)
    return f"HolisticTraceAnalysis {version}", [program, "-c", HTA_BREAKDOWN, str(trace)]


def nsys(name: str, export: Path) -> Peer:
    advice = "not installed: `nsys` comes with conda-forge's `nsight-compute`; see `--nsys`"
    program = _program(name, advice)
    version = "".join(re.findall(r"\d+\.\d+\.\d+", run([program, "--version"]).out)[:1])
    return f"`nsys stats` {version}", [program, "stats", "-r", "cuda_gpu_kern_sum", str(export)]


def nsys_ai(python: str, export: Path) -> Peer:
    advice = (
        "not installed: `pip install nsys-ai`, DuckDB's `INSTALL sqlite`, and `--nsys-ai-python`"
    )
    program = _program(python, advice)
    version = _version(program, "nsys-ai", advice)
    _ask(program, LOAD_SQLITE_EXTENSION, advice)
    summary = ["skill", "run", "top_kernels", str(export)]
    return f"nsys-ai {version}", [program, "-c", NSYS_AI_MAIN, *summary]


def nsys_ai_without_cache(python: str, export: Path) -> Peer:
    """Its quickest way to one summary."""
    name, command = nsys_ai(python, export)
    return f"{name} `--no-cache`", [*command, "--no-cache"]


def cane(python: str, endpoint: str, streams: int, requests: int, tokens: int) -> Peer:
    advice = "not installed: `pip install cane-gpu-perf`, and `--cane-python`"
    program = _program(python, advice)
    version = _version(program, "cane-gpu-perf", advice)
    load = map(str, (streams, requests, tokens))
    return f"cane-gpu-perf {version}", [program, "-c", CANE_BENCH, endpoint, *load]


def _program(name: str, advice: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise NotInstalled(advice)
    # Not resolved: a virtual environment's Python is a link.
    return os.path.abspath(found)


def _version(python: str, package: str, advice: str) -> str:
    return _ask(python, f"import importlib.metadata as m; print(m.version({package!r}))", advice)


def _ask(python: str, code: str, advice: str) -> str:
    try:
        return run([python, "-c", code]).out.strip()
    except Failure as error:
        raise NotInstalled(advice) from error
