"""What a benchmark gives, and the table of them all."""

import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple

_COMPARISONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


class Figure(NamedTuple):
    value: float
    unit: str
    of: str = ""

    def __str__(self) -> str:
        return f"{self.of}: " * bool(self.of) + f"{_number(self.value)} {self.unit}".strip()


class Target(NamedTuple):
    """A bound on ours over the baseline; with a unit, on our figure itself."""

    comparison: Literal["at most", "under", "at least"]
    bound: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.comparison} {self.bound:g} {self.unit}".strip()


class Row(NamedTuple):
    """Our figure and its baseline in one unit. Text in place of a figure says why there is none."""

    work: str
    ours: Figure | str
    baseline: Figure | str
    target: Target | None = None

    def ratio(self) -> float | None:
        if isinstance(self.ours, Figure) and isinstance(self.baseline, Figure):
            return self.ours.value / self.baseline.value
        return None

    def verdict(self) -> str:
        if isinstance(self.ours, str):
            return "not measured"
        if self.target is None:
            return ""
        value = self.ours.value if self.target.unit else self.ratio()
        if value is None:
            return "not measured"
        return "yes" if _COMPARISONS[self.target.comparison](value, self.target.bound) else "no"


def render(rows: Iterable[Row]) -> str:
    lines = ["| Work | Stepline | Baseline | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
    for row in rows:
        ratio = row.ratio()
        shown = "" if ratio is None else _number(ratio)
        cells = (row.work, row.ours, row.baseline, shown, row.target or "", row.verdict())
        lines.append("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
