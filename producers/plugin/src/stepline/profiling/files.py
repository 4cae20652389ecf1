"""JSON files that are whole whenever the process is killed."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from stepline.profiling import StageError

_END = b"\n]\n"


def replace(path: Path, content: object) -> None:
    partial = path.with_name(f".{path.name}.part")
    partial.write_text(json.dumps(content, default=str) + "\n")
    partial.replace(path)


class GrowingArray:
    """Each addition overwrites the closing bracket in one write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = 1
        try:
            with path.open("xb") as file:
                file.write(b"[" + _END)
        except FileExistsError:
            raise StageError(
                "a second process marks steps; each needs a RANK of its own, as torchrun gives"
            ) from None

    def add(self, items: Sequence[object]) -> None:
        if not items:
            return
        text = ",\n".join(map(json.dumps, items)).encode()
        text = (b"\n" if self._end == 1 else b",\n") + text
        with self._path.open("r+b") as file:
            file.seek(self._end, os.SEEK_SET)
            file.write(text + _END)
        self._end += len(text)
