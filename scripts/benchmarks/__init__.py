"""The parts of scripts/benchmark."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
