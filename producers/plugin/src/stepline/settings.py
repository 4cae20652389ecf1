"""The STEPLINE_* environment variables. A bad value is logged and ignored."""

import os
import re
from dataclasses import dataclass

from stepline.messages import warn_once

DEFAULT_SOCKET = "/tmp/stepline/agent.sock"
DEFAULT_BUFFER_BYTES = 16 << 20
# Set by `stepline profile`, to the path of a stage's orders.
STAGE_VARIABLE = "STEPLINE_STAGE"


@dataclass(frozen=True)
class Schedule:
    """Captures that need no agent. An `every_steps` of 0 means only once."""

    first_step: int
    steps: int
    every_steps: int = 0


@dataclass(frozen=True)
class Settings:
    socket_path: str = DEFAULT_SOCKET
    file_path: str | None = None
    name: str | None = None
    engine: str | None = None
    buffer_bytes: int = DEFAULT_BUFFER_BYTES
    schedule: Schedule | None = None


def is_disabled() -> bool:
    return os.environ.get("STEPLINE_DISABLE", "").lower() in ("1", "true", "yes")


def is_profiled() -> bool:
    return bool(os.environ.get(STAGE_VARIABLE))


def from_environment() -> Settings:
    file_path = os.environ.get("STEPLINE_FILE")
    return Settings(
        socket_path=os.environ.get("STEPLINE_SOCKET") or DEFAULT_SOCKET,
        # The file is opened later, perhaps after a change of directory.
        file_path=os.path.abspath(file_path) if file_path else None,
        name=os.environ.get("STEPLINE_NAME") or None,
        engine=os.environ.get("STEPLINE_ENGINE") or None,
        buffer_bytes=_buffer_bytes(os.environ.get("STEPLINE_BUFFER_BYTES", "")),
        schedule=_schedule(os.environ.get("STEPLINE_CAPTURE", "")),
    )


def _buffer_bytes(text: str) -> int:
    if re.fullmatch(r"[0-9]{1,18}", text) and int(text) >= 1024:
        return int(text)
    if text:
        warn_once(f"STEPLINE_BUFFER_BYTES is ignored: {text!r} is not a number of 1024 or more")
    return DEFAULT_BUFFER_BYTES


def _schedule(text: str) -> Schedule | None:
    if re.fullmatch(r"[0-9]{1,18}(:[0-9]{1,18}){1,2}", text):
        first_step, steps, *every = map(int, text.split(":"))
        if first_step >= 1 and steps >= 1 and all(period >= steps + 2 for period in every):
            return Schedule(first_step, steps, *every)
    if text:
        warn_once(
            f"STEPLINE_CAPTURE is ignored: {text!r} is not FIRST:STEPS[:EVERY], "
            "with FIRST and STEPS at least 1, and EVERY at least STEPS + 2"
        )
    return None
