"""Makes each copy of a trace differ a little in its times."""

import itertools
import random
from collections.abc import Iterable

JITTER = 0.05
PAUSE_NS = 1_000_000


class Timeline:
    """The instants of a trace. A copy stretches each gap between them, so their order is kept."""

    def __init__(self, instants_ns: Iterable[int], seed: int) -> None:
        self._instants_ns = sorted(set(instants_ns))
        self._gaps_ns = [b - a for a, b in itertools.pairwise(self._instants_ns)]
        self._random = random.Random(seed)
        self._next_ns = self._instants_ns[0]

    def next_copy(self) -> dict[int, int]:
        """Where each instant falls in a copy that follows the last one."""
        stretch = self._random.uniform
        gaps_ns = (round(gap * stretch(1 - JITTER, 1 + JITTER)) for gap in self._gaps_ns)
        moved_ns = list(itertools.accumulate(gaps_ns, initial=self._next_ns))
        self._next_ns = moved_ns[-1] + PAUSE_NS
        return dict(zip(self._instants_ns, moved_ns, strict=True))
