"""Figures and their intervals as text."""

import math
from dataclasses import dataclass

from viashap.evaluation.forecasts.base import SHARE
from viashap.evaluation.intervals import Estimate
from viashap.explanation.wording import number_text

UNDEFINED = "–"


@dataclass(frozen=True)
class Ranged:
    """A figure, and its interval if it has one."""

    value: str
    interval: str = ""

    @classmethod
    def of(cls, estimate: Estimate, scale: float = SHARE, signed: bool = False) -> "Ranged":
        value, low, high = (figure_text(each, scale, signed) for each in (estimate.value, estimate.low, estimate.high))
        return cls(value, f"{low} to {high}" if estimate.low < estimate.high else "")

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


Row = dict[str, str | Ranged]  # from heading to cell


def figure_text(number: float, scale: float = SHARE, signed: bool = False) -> str:
    return UNDEFINED if math.isnan(number) else number_text(number, scale, signed)


def percent_text(share: float) -> str:
    """With two digits that count, however small the share."""
    if math.isnan(share):
        return UNDEFINED
    if share == 0:
        return "0%"
    return f"{number_text(100 * share, min(1000 * share, 100))}%"
