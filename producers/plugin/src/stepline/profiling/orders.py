"""What `stepline profile` asks of this process."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepline.profiling import PROTOCOL, StageError


@dataclass(frozen=True)
class Orders:
    folder: Path
    # none, nsys, collector, tracer or spinlock.
    instrument: str
    steps_file: str
    repeats: int
    step_sync: bool
    gc_between_repeats: bool
    layerwise_nvtx: bool = False
    # For the collector, which must be started a step ahead: the first global step, and how many.
    capture: tuple[int, int] | None = None
    trace_repeat: int | None = None
    # Within that repeat. None is all of them.
    trace_steps: list[int] | None = None
    vllm: dict[str, Any] | None = None


def read(path: str) -> Orders:
    fields = json.loads(Path(path).read_text(encoding="utf-8"))
    if fields.pop("format_version", None) != PROTOCOL:
        raise StageError("the plugin is of another version than stepline; install it again")
    return Orders(folder=Path(path).parent, **fields)
