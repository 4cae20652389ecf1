"""What every benchmark is given: inputs, a folder, and ways to run Stepline's code."""

import argparse
import functools
import multiprocessing
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT, repeat_nsys, repeat_torch
from benchmarks.processes import Argument, Failure, Measured, run


class NotGiven(Failure):
    """The command line does not name an input that a benchmark needs."""


class Repeated(NamedTuple):
    path: Path
    kernels: int


class Context:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self._repeated: dict[str, Repeated] = {}

    def log(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def given(self, option: str) -> Path:
        path: Path | None = getattr(self.options, option)
        if path is None:
            raise NotGiven(f"needs `--{option}`")
        return path.resolve()

    def torch_trace(self, megabytes: float, gpu_only: bool = False) -> Repeated:
        """With gpu_only it has no operators or Python frames, and so more kernels."""
        name = f"torch-{megabytes:g}{'-gpu' * gpu_only}.json"
        return self._repeat(name, "trace", repeat_torch.repeat, megabytes, gpu_only)

    def nsys_export(self, kernels: int) -> Repeated:
        return self._repeat(f"nsys-{kernels}.sqlite", "export", repeat_nsys.repeat, kernels)

    def stepline(self, *arguments: Argument, java_options: str = "") -> Measured:
        """Runs the launcher as a user does."""
        return run([self._launcher, *arguments], {"STEPLINE_JAVA_OPTS": java_options})

    def java(self, main_class: str, *arguments: Argument, flags: Sequence[str] = ()) -> Measured:
        """Runs a class of app's tests."""
        java = Path(os.environ["JAVA_HOME"], "bin/java") if os.getenv("JAVA_HOME") else "java"
        root = f"-Dstepline.root={ROOT}"
        return run([java, *flags, root, "-cp", self._test_classpath, main_class, *arguments])

    @functools.cached_property
    def _launcher(self) -> Path:
        """Built before anything is timed."""
        for command in ("run", "steps", "bench"):
            run([ROOT / "stepline", command, "--help"])
        return ROOT / "stepline"

    @functools.cached_property
    def _test_classpath(self) -> str:
        self.log("Compiling the tests")
        # Each module writes the file, and app is the last.
        listed = self.work / "classpath.txt"
        goals = ("test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={listed}")
        run(["mvn", "-B", "-q", "-DskipChecks", *goals])
        own = (ROOT / "app/target" / folder for folder in ("test-classes", "classes"))
        return os.pathsep.join([*map(str, own), listed.read_text().strip()])

    def _repeat(self, name: str, option: str, repeat: Callable[..., int], *size: float) -> Repeated:
        if name not in self._repeated:
            source, target = self.given(option), self.work / name
            self.log(f"Repeating {source.name} as {name}")
            # In a process of its own: Linux counts this one's memory in its children's peaks.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
                job = apart.submit(repeat, source, target, *size, self.options.seed)
                try:
                    self._repeated[name] = Repeated(target, job.result())
                except (OSError, EOFError, ValueError, sqlite3.Error) as error:
                    raise Failure(f"{source}: cannot be repeated: {error}") from error
        return self._repeated[name]
