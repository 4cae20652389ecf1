"""Times Python's garbage collections, which are a common cause of a slow step."""

import gc
from time import monotonic_ns


class Pauses:
    def __init__(self) -> None:
        self.total_ns = 0
        self.events: list[dict[str, int]] = []
        self._start_ns = 0
        gc.callbacks.append(self._on_collection)

    def close(self) -> None:
        gc.callbacks.remove(self._on_collection)

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        time_ns = monotonic_ns()
        if phase == "start":
            self._start_ns = time_ns
        elif self._start_ns:
            duration_ns = time_ns - self._start_ns
            self.total_ns += duration_ns
            self.events.append(
                {
                    "generation": info["generation"],
                    "start_ns": self._start_ns,
                    "end_ns": time_ns,
                    "duration_ns": duration_ns,
                }
            )


def counters() -> dict[str, list[int]]:
    return {
        "count": list(gc.get_count()),
        "collections": [generation["collections"] for generation in gc.get_stats()],
    }
