"""Records the steps of a serving loop for Stepline.

Nothing here raises into the loop, except in a stage of `stepline profile`.
"""

from stepline.loop import capture, close, output, repeats, stats, step
from stepline.recorder import Stats

__all__ = ["Stats", "capture", "close", "output", "repeats", "stats", "step"]
