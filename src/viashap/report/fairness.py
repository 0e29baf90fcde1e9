"""How the groups of a protected column fare: their rates, the ratios between them, and their gaps in mean score."""

import math
from dataclasses import dataclass

import numpy as np

from viashap.evaluation.intervals import Estimate, gap_of_means, ratio, share
from viashap.explanation.outputs import Output
from viashap.explanation.wording import MISSING

Groups = dict[str, np.ndarray]  # from a group's name to the positions of its rows


@dataclass(frozen=True)
class Gap:
    """A group's mean score less another's. Both have the same base, so `parts` add up to it."""

    whole: Estimate
    parts: np.ndarray  # the gap in each column's mean contribution


def compared(groups: Groups) -> list[str]:
    """Rows whose group is not known are shown, but are no group to measure by."""
    return [name for name in groups if name != MISSING] or list(groups)


def largest(groups: Groups) -> str:
    return max(compared(groups), key=lambda name: len(groups[name]))


def approval_rates(approved: np.ndarray, groups: Groups, among: np.ndarray | None = None) -> dict[str, Estimate]:
    """`among` marks the rows that count, such as the good ones."""
    return {name: share(approved[rows if among is None else rows[among[rows]]]) for name, rows in groups.items()}


def impact_ratios(rates: dict[str, Estimate], against: str) -> dict[str, Estimate]:
    ratios = {name: ratio(rate, rates[against]) for name, rate in rates.items()}
    return ratios | {against: Estimate(ratios[against].value)}


def most_approved(rates: dict[str, Estimate], groups: Groups) -> str:
    return max(compared(groups), key=lambda name: (rates[name].value, len(groups[name])))


def disparities(approved: np.ndarray, is_bad: np.ndarray | None, groups: Groups) -> dict[str, float]:
    """Between the groups that lie farthest apart. A rate that a group's rows cannot define is left out."""

    def extremes(among: np.ndarray | None) -> tuple[float, float]:
        rates = approval_rates(approved, groups, among)
        known = [rates[name].value for name in compared(groups) if not math.isnan(rates[name].value)]
        return (min(known), max(known)) if len(known) > 1 else (math.nan, math.nan)

    low, high = extremes(None)
    found = {"Adverse impact ratio": low / high if high else math.nan, "Demographic parity difference": high - low}
    if is_bad is None:
        return found
    good, bad = np.ptp([extremes(~is_bad), extremes(is_bad)], axis=1)
    return found | {"Equal opportunity difference": good, "Equalised odds difference": np.fmax(good, bad)}


def score_gaps(output: Output, groups: Groups) -> dict[str, Gap]:
    """Of each group from the largest."""
    scores, others = output.scores, groups[usual := largest(groups)]
    means = output.values[others].mean(0)
    return {
        name: Gap(gap_of_means(scores[rows], scores[others]), output.values[rows].mean(0) - means)
        for name, rows in groups.items()
        if name != usual
    }
