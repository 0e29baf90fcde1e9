"""An axis for a skewed column, on which a few far cells do not squeeze all the others into a line."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

_SQUEEZED = 0.05  # of the axis, for the middle half of the rows; a bell curve gets about 0.15
_ROOMY = 0.1
_TICKS = 6


@dataclass(frozen=True)
class _Stretch:
    """Even within about `width` of `centre`, and logarithmic beyond it on both sides."""

    centre: float
    width: float

    def forward(self, cells: np.ndarray | float) -> np.ndarray:
        return np.arcsinh((np.asarray(cells, dtype=float) - self.centre) / self.width)

    def inverse(self, places: np.ndarray) -> np.ndarray:
        return self.centre + self.width * np.sinh(places)


def show_the_bulk(ax: Axes, cells: np.ndarray) -> None:
    """Give the x axis a scale that spreads the middle rows of a skewed column, and leave it alone for any other.

    The axis stays in the column's units, with ticks only within the range of `cells`. Cells that are not finite are
    ignored. Margins are best measured through `ax.xaxis.get_transform()`, which is right for either scale.
    """
    known = cells[np.abs(cells) < 1e100]  # a greater one is a placeholder, and would overflow
    if (stretch := _stretch_for(known)) is None:
        return
    ax.set_xscale("function", functions=(stretch.forward, stretch.inverse))
    ax.xaxis.set_major_locator(FixedLocator(_ticks(stretch, known)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: _tick_text(tick)))
    ax.xaxis.set_minor_locator(NullLocator())


def _stretch_for(cells: np.ndarray) -> _Stretch | None:
    if len(np.unique(cells)) < 5:
        return None
    lower, median, upper = np.percentile(cells, [25, 50, 75], method="nearest")
    if lower == upper:  # most rows hold one cell, often 0, and the bulk reaches from there over most of the others
        others = np.percentile(cells[cells != median], [25, 75], method="nearest")
        lower = min(median, others[0])
        upper = max(median, others[1])
    marks = np.array([cells.min(), lower, upper, cells.max()])
    if _middle_share(marks) >= _SQUEEZED:
        return None
    least = np.ptp(marks) * 1e-30
    about_zero = _Stretch(0.0, max(np.percentile(np.abs(cells[cells != 0]), 25), least))
    about_median = _Stretch(median, max((upper - lower) / 2, least))
    return about_zero if _middle_share(about_zero.forward(marks)) >= _ROOMY else about_median


def _middle_share(marks: np.ndarray) -> float:
    return float((marks[2] - marks[1]) / (marks[3] - marks[0] or 1))


def _ticks(stretch: _Stretch, cells: np.ndarray) -> list[float]:
    """Round numbers, about evenly spaced. Each is sought a fair step past the last, so that no two labels touch."""
    place, last = stretch.forward(np.array([cells.min(), cells.max()]))
    step = (last - place) / _TICKS
    least = cells.min()
    ticks = []
    while place < last:
        ticks.append(_roundest(least, min(float(stretch.inverse(place + 0.6 * step)), cells.max())))
        place = max(stretch.forward(ticks[-1]), place) + 0.8 * step
        least = float(stretch.inverse(place))
    return ticks


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    first = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(first, first - 12, -1):
        for factor in (10, 5, 2):
            if (number := math.ceil(low / (unit := factor * 10.0**power)) * unit) <= high:
                return number
    return low


def _tick_text(tick: float) -> str:
    """The shorter of 20000 and 20k. Four digits stay as they are: the cell may be a year."""
    texts = [f"{tick:.12g}"]
    if abs(tick) >= 1e4:
        texts += [f"{tick / 1e3:.9g}k", f"{tick / 1e6:.9g}M", np.format_float_scientific(tick, 9, trim="-")]
    return min(texts, key=len).replace("-", "−")
