"""How the groups of a protected column fare: their rates, the ratios between them, and their gaps in mean score."""

import math
from dataclasses import dataclass

import numpy as np

from viashap.evaluation.intervals import Estimate, difference, mean_of, ratio, share
from viashap.explanation.outputs import Output
from viashap.explanation.wording import MISSING

FOUR_FIFTHS = 0.8
FEWEST_COMPARED_ROWS = 30  # In a smaller group, one row moves the approval rate by more than three points.


@dataclass(frozen=True)
class Groups:
    """The groups of one protected column."""

    rows: dict[str, np.ndarray]  # from a group's name to the positions of its rows
    weight: np.ndarray  # of all rows
    subject: np.ndarray | None = None

    @property
    def small(self) -> list[str]:
        return [name for name, rows in self.rows.items() if len(rows) < FEWEST_COMPARED_ROWS and name != MISSING]

    @property
    def compared(self) -> list[str]:
        """Small groups, and rows whose group is not known, are shown but decide nothing."""
        return [name for name in self.rows if name != MISSING and name not in self.small]

    @property
    def largest(self) -> str:
        return max(self.compared or self.small or [MISSING], key=lambda name: self.weight[self.rows[name]].sum())

    def approval_rates(self, approved: np.ndarray, among: np.ndarray | None = None) -> dict[str, Estimate]:
        """`among` marks the rows that count, such as the good ones."""
        weight = self.weight if among is None else self.weight * among
        return {name: share(approved[rows], weight[rows], self._subjects(rows)) for name, rows in self.rows.items()}

    def means(self, cells: np.ndarray) -> dict[str, Estimate]:
        return {name: mean_of(cells[rows], self.weight[rows], self._subjects(rows)) for name, rows in self.rows.items()}

    def most_approved(self, rates: dict[str, Estimate]) -> str:
        return max(self.compared or [self.largest], key=lambda name: (rates[name].value, len(self.rows[name])))

    def _subjects(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.subject is None else self.subject[rows]


@dataclass(frozen=True)
class Impact:
    """One group's approval rate over another's."""

    group: str
    against: str
    ratio: Estimate


@dataclass(frozen=True)
class Gap:
    """A group's mean score less another's. Both have the same base, so `parts` add up to it."""

    whole: Estimate
    parts: np.ndarray  # the gap in each column's mean contribution


def impact_ratios(rates: dict[str, Estimate], against: str) -> dict[str, Estimate]:
    ratios = {name: ratio(rate, rates[against]) for name, rate in rates.items()}
    return ratios | {against: Estimate(ratios[against].value)}


def worst_impact(rates: dict[str, Estimate], groups: Groups) -> Impact | None:
    """The lowest ratio, or None if fewer than two groups can be compared.

    A middling group may have the lowest or the highest rate by luck. Its unclear ratio must not hide a clear one
    between two other groups, so a ratio that is clearly under four fifths comes first.
    """
    impacts = [
        Impact(group, against, ratio(rates[group], rates[against]))
        for group in groups.compared
        for against in groups.compared
        if group != against
    ]
    clear = [each for each in impacts if each.ratio.high < FOUR_FIFTHS]
    return min(clear or impacts, key=lambda each: np.nan_to_num(each.ratio.value, nan=math.inf), default=None)


def disparities(approved: np.ndarray, is_bad: np.ndarray | None, groups: Groups) -> dict[str, float]:
    """Between the groups that lie farthest apart. A rate that a group's rows cannot define is left out."""

    def extremes(among: np.ndarray | None) -> tuple[float, float]:
        rates = groups.approval_rates(approved, among)
        known = [rates[name].value for name in groups.compared if not math.isnan(rates[name].value)]
        return (min(known), max(known)) if len(known) > 1 else (math.nan, math.nan)

    low, high = extremes(None)
    found = {"Adverse impact ratio": low / high if high else math.nan, "Demographic parity difference": high - low}
    if is_bad is None:
        return found
    good, bad = np.ptp([extremes(~is_bad), extremes(is_bad)], axis=1)
    return found | {"Equal opportunity difference": good, "Equalised odds difference": np.fmax(good, bad)}


def score_gaps(output: Output, groups: Groups) -> dict[str, Gap]:
    """Of each group from the largest."""
    scores = groups.means(output.scores)
    values = {name: np.average(output.values[rows], 0, groups.weight[rows]) for name, rows in groups.rows.items()}
    usual = groups.largest
    return {
        name: Gap(difference(scores[name], scores[usual]), values[name] - values[usual])
        for name in groups.rows
        if name != usual
    }
