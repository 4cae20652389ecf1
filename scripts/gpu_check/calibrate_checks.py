"""Judges `stepline operators calibrate` against PyTorch and against the data sheet."""

from gpu_check import Json
from gpu_check.outcome import Outcome

TOLERANCE = 0.15
LEAST_SHARE = 0.4
# A GPU can boost a little past the clock that its data sheet assumes.
MOST_SHARE = 1.1


def as_torch(stage: Json) -> Outcome:
    ratios = _ratios(stage["stepline"], stage["torch"])
    if absent := [name for name in stage["torch"] if name not in ratios]:
        return Outcome(stage["stepline"]["not_measured"][absent[0]], False)
    return Outcome(_text(ratios), all(abs(ratio - 1) <= TOLERANCE for ratio in ratios.values()))


def under_data_sheet(stage: Json) -> Outcome:
    shares = _ratios(stage["stepline"], stage["stepline"]["data_sheet"])
    if not shares:
        return Outcome(f"{stage['stepline']['gpu']} has no listed peaks", None)
    return Outcome(
        _text(shares), all(LEAST_SHARE <= each <= MOST_SHARE for each in shares.values())
    )


def _ratios(measured: Json, others: Json) -> dict[str, float]:
    return {
        name: measured[name]["median"] / other
        for name, other in others.items()
        if other and measured[name]
    }


def _text(ratios: dict[str, float]) -> str:
    return ", ".join(f"{' '.join(name.split('_')[:2])} {each:.0%}" for name, each in ratios.items())
