"""Runs the stages in order, each within its own limit and all within one."""

import gzip
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gpu_check import (
    COLLECTOR,
    MODES,
    PLUGIN,
    REPEATS,
    ROOT,
    STEPS_IN_REPEAT,
    Failure,
    Json,
    Unavailable,
    java,
    processes,
)

# It leaves time to kill a stuck stage and to write the results within 8 minutes.
TOTAL_LIMIT_S = 460
_PASSED_ON = ("STEPLINE_DETACH", "STEPLINE_CUPTI", "STEPLINE_COLLECTOR_BYTES")

# The command that runs `stepline`, or why there is none.
Stepline = list[str] | Unavailable


def recording_name(mode: str) -> str:
    return f"{mode}.link.gz"


class Stages:
    """`measured` has each stage's figures by name, or why it `failed` or was `not_run`."""

    def __init__(self, work: Path, out: Path, rehearsal: bool) -> None:
        self.measured: dict[str, Json] = {}
        self._work, self._out, self._rehearsal = work, out, rehearsal
        self._log = work / "log.txt"
        self._deadline_s = time.monotonic() + TOTAL_LIMIT_S

    def run_all(self, stepline: Stepline, spare_headers: Path | None) -> None:
        """Raises Unavailable if nothing can be measured here."""
        if self._rehearsal:  # Its device needs the fake.
            self._run("build", 90, lambda limit_s: self._build(spare_headers, limit_s))
        self._worker("probe", 60, "probe", injected=False)
        if why := self.measured["probe"].get("failed") or self.measured["probe"].get("not_run"):
            raise Unavailable(self.measured.get("build", {}).get("failed") or why)
        self._out.mkdir(parents=True, exist_ok=True)
        self._log = Path(shutil.copyfile(self._log, self._out / "log.txt"))
        if not self._rehearsal:
            self._run("build", 90, lambda limit_s: self._build(spare_headers, limit_s))
        if "failed" in self.measured["build"]:
            return
        for mode in MODES:
            self._worker(f"reference-{mode}", 45, "reference", mode, injected=False)
            self._worker(f"captures-{mode}", 75, "captures", mode)
            self._keep_recording(mode)
            self._profile(mode)
        self.analyse(stepline, self._out)
        for mode in MODES:
            self._worker(f"overhead-{mode}", 75, "overhead", mode)
        self._worker("profiler-first", 45, "profiler-first")
        self._worker("profiler-second", 45, "profiler-second")
        self._nvml(stepline)
        self._calibrate(stepline)
        traces = {"GPU_CHECK_TRACES": str(self._out.resolve() / "operators")}
        self._worker("sweep", 45, "sweep", injected=False, variables=traces)
        self._worker("soak", 240, "soak")

    def analyse(self, stepline: Stepline, recordings: Path) -> None:
        for mode in MODES:
            recording = recordings / recording_name(mode)

            def read(limit_s: float, recording: Path = recording) -> Json:
                if isinstance(stepline, Unavailable):
                    raise Unavailable(f"{stepline}; finish it elsewhere with --analyse")
                return java.captured_steps(stepline, recording, limit_s)

            self._run(f"steps-{mode}", java.LIMIT_S, read)

    def _run(self, name: str, limit_s: float, measure: Callable[[float], Json]) -> None:
        begin_s = time.monotonic()
        limit_s = min(limit_s, self._deadline_s - begin_s)
        print(f"{name}...", end=" ", file=sys.stderr, flush=True)
        try:
            if limit_s < 1:
                raise Failure("the stages before it used up the time")
            measured = measure(limit_s)
        except Failure as failure:
            measured = {"failed": str(failure)}
        except Unavailable as reason:
            measured = {"not_run": str(reason)}
        took_s = round(time.monotonic() - begin_s, 1)
        self.measured[name] = {**measured, "took_s": took_s}
        print(f"{took_s} s", file=sys.stderr)

    def _build(self, spare_headers: Path | None, limit_s: float) -> Json:
        make = ["make", "-C", str(COLLECTOR), "-j8", f"BUILD={self._work}/build"]
        try:
            # The host's own come first: they match its CUPTI.
            finder = [sys.executable, str(COLLECTOR / "find_headers.py")]
            headers = processes.run(finder, limit_s, log=self._log).strip()
        except Failure:
            if spare_headers is None:
                raise Failure("no CUDA headers here; set CUDA_HOME, or use --bundle") from None
            headers = str(spare_headers)
        target = "fake" if self._rehearsal else "all"
        processes.run([*make, f"CUDA_INCLUDE={headers}", target], limit_s, log=self._log)
        return {"headers": headers}

    def _worker(
        self,
        name: str,
        limit_s: float,
        stage: str,
        mode: str = "graph",
        injected: bool = True,
        stepline: list[str] | None = None,
        variables: dict[str, str] | None = None,
    ) -> None:
        def measure(limit_s: float) -> Json:
            result = self._work / f"{name}.json"
            environment = self._environment(name, injected) | (variables or {})
            environment["GPU_CHECK_DEADLINE_S"] = str(time.monotonic() + limit_s)
            environment["GPU_CHECK_STEPLINE"] = json.dumps(stepline)
            command = [sys.executable, "-m", "gpu_check.worker", stage, mode, str(result)]
            processes.run(command, limit_s, environment, self._log)
            return dict(json.loads(result.read_text()))

        self._run(name, limit_s, measure)

    def _profile(self, mode: str) -> None:
        """Gives the orders that `stepline profile` would, since this host may have no Java."""
        for stage, instrument in (("baseline", "none"), ("profiled", "collector")):
            folder = self._out.resolve() / f"profile-{mode}" / stage
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            captures = instrument == "collector"
            orders = {
                "format_version": 1,
                "instrument": instrument,
                "steps_file": "steps.json",
                "repeats": REPEATS,
                "step_sync": True,
                "gc_between_repeats": True,
                "capture": [STEPS_IN_REPEAT, (REPEATS - 1) * STEPS_IN_REPEAT] if captures else None,
            }
            (folder / "orders.json").write_text(json.dumps(orders))
            variables = {
                "STEPLINE_STAGE": str(folder / "orders.json"),
                "STEPLINE_FILE": str(folder / "capture.link"),
            }
            self._worker(f"{stage}-{mode}", 45, "profile", mode, captures, variables=variables)

    def _environment(self, name: str, injected: bool) -> dict[str, str]:
        environment = {
            key: value
            for key, value in os.environ.items()
            if key in _PASSED_ON or not key.startswith(("STEPLINE_", "CUDA_INJECTION"))
        }
        paths = [str(PLUGIN), str(ROOT / "scripts"), os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        environment["STEPLINE_FILE"] = str(self._work / f"{name}.link")
        if injected:
            environment["CUDA_INJECTION64_PATH"] = f"{self._work}/build/libstepline_collector.so"
        if self._rehearsal:
            environment["GPU_CHECK_REHEARSAL"] = "1"
            environment["STEPLINE_NAME"] = "SIMULATED"
            environment["STEPLINE_CUPTI"] = f"{self._work}/build/fake/libcupti.so"
        return environment

    def _keep_recording(self, mode: str) -> None:
        plain, kept = self._work / f"captures-{mode}.link", self._out / recording_name(mode)
        kept.unlink(missing_ok=True)
        if plain.exists():
            kept.write_bytes(gzip.compress(plain.read_bytes(), compresslevel=4))

    def _calibrate(self, stepline: Stepline) -> None:
        if self._rehearsal:
            self.measured["calibrate"] = {"not_run": "needs a GPU"}
        elif isinstance(stepline, Unavailable):
            self.measured["calibrate"] = {"not_run": f"{stepline}; use --bundle"}
        else:
            self._worker("calibrate", 60, "calibrate", injected=False, stepline=stepline)

    def _nvml(self, stepline: Stepline) -> None:
        if isinstance(stepline, Unavailable):
            self.measured["nvml"] = {"not_run": f"{stepline}; use --bundle"}
        elif shutil.which("nvidia-smi") is None:
            self.measured["nvml"] = {"not_run": "no nvidia-smi here"}
        else:
            self._worker("nvml", 45, "nvml", injected=False, stepline=stepline)
