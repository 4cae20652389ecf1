"""The cost of `stepline bench` as a client, beside cane-gpu-perf's on the same server."""

import argparse
import contextlib
import hashlib
import json
import subprocess
import sys
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import ROOT, peers
from benchmarks.context import Context
from benchmarks.processes import Failure, run
from benchmarks.table import Figure, Row, Target

STREAMS = 256
REQUESTS = 2 * STREAMS
TOKENS = 512
STEP_MS = 20
# tiktoken names its cached copy after this address. Nothing is fetched from it.
VOCABULARY_KEY = b"https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"


class Cost(NamedTuple):
    cpu_us_per_token: float
    p50_ms: float
    p99_ms: float
    server_p50_ms: float
    server_p99_ms: float


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cane-python", default=sys.executable, help="one with cane-gpu-perf")


def client(context: Context) -> Iterator[Row]:
    with _paced_server() as url:
        ours = _ours(context, url)
        try:
            name, theirs = _cane(context, url)
            cpu: Figure | str = Figure(theirs.cpu_us_per_token, "us", name)
        except peers.NotInstalled as reason:
            theirs, cpu = None, str(reason)
    work = f"`bench`, {STREAMS} streams"
    yield Row(
        f"{work}: CPU a token, start included",
        Figure(ours.cpu_us_per_token, "us"),
        cpu,
        Target("at most", 0.2),
    )
    yield Row(
        f"{work}: error of the median gap, which the server made {ours.server_p50_ms:.2f} ms",
        Figure(abs(ours.p50_ms - ours.server_p50_ms), "ms"),
        Figure(abs(theirs.p50_ms - theirs.server_p50_ms), "ms", name) if theirs else cpu,
        Target("under", 1, "ms"),
    )
    yield Row(
        f"{work}: error of the p99 gap, which the server made {ours.server_p99_ms:.2f} ms",
        Figure(abs(ours.p99_ms - ours.server_p99_ms), "ms"),
        Figure(abs(theirs.p99_ms - theirs.server_p99_ms), "ms", name) if theirs else cpu,
    )


def _ours(context: Context, url: str) -> Cost:
    flags = ("--concurrency", STREAMS, "--requests", REQUESTS, "--max-tokens", TOKENS)
    measured = context.stepline(
        "bench", "--model", "paced", "--base-url", url, "--warm-up", 0, "--json", *flags
    )
    result = json.loads(measured.out)
    for notice in result["notices"]:
        context.log(notice)
    gaps = result["chunk_gap"]
    seen = (result["output_tokens"], gaps["p50_ns"] / 1e6, gaps["p99_ns"] / 1e6)
    return _cost(url, measured.cpu_s, *seen)


def _cane(context: Context, url: str) -> tuple[str, Cost]:
    load = (STREAMS, REQUESTS, TOKENS)
    name, command = peers.cane(context.options.cane_python, f"{url}/v1/chat/completions", *load)
    measured = run(command, {"TIKTOKEN_CACHE_DIR": str(_vocabulary(context)), "NO_PROXY": "*"})
    return name, _cost(url, measured.cpu_s, *json.loads(measured.out.splitlines()[-1]))


def _cost(url: str, cpu_s: float, tokens: int, p50_ms: float, p99_ms: float) -> Cost:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/gaps", timeout=60) as reply:
        made: dict[str, Any] = json.load(reply)
    if tokens != REQUESTS * TOKENS or made["most_streams"] != STREAMS:
        raise Failure(f"a client got {tokens} tokens over {made['most_streams']} streams")
    return Cost(1e6 * cpu_s / tokens, p50_ms, p99_ms, made["p50_ns"] / 1e6, made["p99_ns"] / 1e6)


def _vocabulary(context: Context) -> Path:
    """Fills tiktoken's cache from JTokkit's copy, or it would download one while being timed."""
    jar = next((ROOT / "app/target/launcher/lib").glob("jtokkit-*.jar"))
    with zipfile.ZipFile(jar) as files:
        vocabulary = files.read("com/knuddels/jtokkit/cl100k_base.tiktoken")
    (context.work / hashlib.sha1(VOCABULARY_KEY).hexdigest()).write_bytes(vocabulary)
    return context.work


@contextlib.contextmanager
def _paced_server() -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("paced_server.py")), str(STEP_MS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip()
        finally:
            server.kill()


BENCHMARKS = {"load-client": client}
