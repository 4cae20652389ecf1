"""Reads the trace of one case of an operator sweep."""

import json
from pathlib import Path


def iteration_kernels_us(trace: Path) -> list[float]:
    """For each timed iteration, the time of the kernels that it launched."""
    events = json.loads(trace.read_text())["traceEvents"]
    launched_us = {
        event["args"]["correlation"]: event["ts"]
        for event in events
        if event.get("cat") in ("cuda_runtime", "cuda_driver")
    }
    kernels = [
        (launched_us.get(event["args"]["correlation"], -1), event["dur"])
        for event in events
        if event.get("cat") == "kernel"
    ]
    return [
        sum(us for at_us, us in kernels if 0 <= at_us - event["ts"] <= event["dur"])
        for event in events
        if (event.get("cat"), event.get("name")) == ("user_annotation", "stepline_iteration")
    ]
