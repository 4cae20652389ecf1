"""The parts of scripts/gpu-check.

Stages measure, each in a process of its own. Checks judge those measurements, and need no GPU.
"""

from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COLLECTOR = ROOT / "producers" / "collector"
PLUGIN = ROOT / "producers" / "plugin" / "src"
MODES = ("eager", "graph")
# Of the stages of `stepline profile`.
REPEATS, STEPS_IN_REPEAT = 3, 24

Json = dict[str, Any]


class Failure(Exception):
    """Something did not work; the text says what."""


class Unavailable(Exception):
    """This host lacks something; the text says what."""
