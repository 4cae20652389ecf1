"""Runs a command and measures it."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT

Argument = str | int | Path


class Failure(Exception):
    """A benchmark has no figure to give."""


class Measured(NamedTuple):
    """CPU time includes the command's children; the peak is that of the largest process."""

    wall_s: float
    cpu_s: float
    peak_rss_mb: float
    out: str


def run(
    command: Sequence[Argument], variables: Mapping[str, str] | None = None, folder: Path = ROOT
) -> Measured:
    words = [str(word) for word in command]
    environment = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true", **(variables or {})}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.monotonic()
        try:
            process = subprocess.Popen(
                words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        except OSError as error:
            raise Failure(f"{words[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        printed = out.read().decode(errors="replace")
        if process.returncode != 0:
            said = (err.read().decode(errors="replace").strip() or printed)[-2000:]
            shown = shlex.join(word[:200] for word in words)
            raise Failure(f"{shown} ended with {process.returncode}:\n{said}")
    return Measured(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, printed)


def median(runs: Sequence[Measured]) -> Measured:
    return Measured(
        statistics.median(one.wall_s for one in runs),
        statistics.median(one.cpu_s for one in runs),
        statistics.median(one.peak_rss_mb for one in runs),
        runs[-1].out,
    )
