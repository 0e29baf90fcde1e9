"""95% intervals: how far a figure might move on another sample of as many rows.

The rows of one *subject*, such as a customer, are not independent. `subject` numbers each row's from 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

Z_95 = float(ndtri(0.975))
LEAST_ROWS = 10  # Fewer rows say too little of their own spread.

_RESAMPLED_ROWS = 5_000_000  # This bounds the time of a bootstrap, over all its resamples.
_FEWEST_RESAMPLES = 200  # Five resamples then lie beyond each end of an interval.
_MOST_RESAMPLES = 1000
_JACKKNIFE_GROUPS = 30  # Student's t is then within 5% of the normal.
# The bootstrap sees only part of the bias of a largest gap. With four times that part, the interval of KS covered
# 95 to 97% in simulations of 50 to 600 events, and that of a calibrated model's ECE reached 0 in 96 to 98%.
_BIAS_FACTOR = 4

Figures = Callable[[np.ndarray], list[float]]  # It is given how often each row counts.


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what the rows cannot define."""

    value: float
    low: float = math.nan
    high: float = math.nan


def resample(figures: Figures, rows: int, size: int | None = None) -> np.ndarray:
    """The figures of bootstrap resamples: (resamples, figures).

    The draws depend on the number of rows alone, so the results of two models on the same rows are paired. With a
    `size`, there are few resamples, of at most that many rows, and their spread is scaled to that of all the rows.
    """
    if rows < LEAST_ROWS:
        count = 1
    elif size is not None:
        count = _FEWEST_RESAMPLES
    else:
        count = int(np.clip(_RESAMPLED_ROWS // rows, _FEWEST_RESAMPLES, _MOST_RESAMPLES))
    size = min(size or rows, rows)
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(rows, size=size), minlength=rows).astype(float) for _ in range(count))
    found = np.array([figures(counts) for counts in draws], dtype=float)
    if size == rows:
        return found
    centre = np.array(figures(np.ones(rows)))
    return centre + (found - centre) * math.sqrt(size / rows)


def from_resamples(value: float, resampled: np.ndarray) -> Estimate:
    """Efron's bias-corrected percentiles."""
    known = _defined(value, resampled)
    if known is None:
        return Estimate(value)
    below = (np.mean(known < value) + np.mean(known <= value)) / 2
    # Within three standard errors of a half, a correction would only follow the draws' own luck.
    is_biased = abs(below - 0.5) > 1.5 / math.sqrt(len(known))
    bias = np.clip(ndtri(below), -1, 1) if is_biased else 0.0
    low, high = np.quantile(known, ndtr(2 * bias + np.array([-Z_95, Z_95])))
    return Estimate(value, min(low, value), max(high, value))


def from_resampled_gaps(value: float, resampled: np.ndarray) -> Estimate:
    """For the largest gap between two rates, or a mean of absolute gaps, such as KS and ECE.

    Chance raises such a figure far more than it lowers it, so the interval reaches further down, and may reach 0.
    """
    known = _defined(value, resampled)
    if known is None:
        return Estimate(value)
    bias = max(known.mean() - value, 0.0)
    reach = Z_95 * known.std()
    return Estimate(value, max(value - _BIAS_FACTOR * bias - reach, 0.0), min(value + reach, 1.0))


def jackknife(figures: Figures, rows: int) -> list[Estimate]:
    """Each figure with the interval of the delete-a-group jackknife. It is quick, and suits smooth figures."""
    values = figures(np.ones(rows))
    if rows < LEAST_ROWS:
        return [Estimate(value) for value in values]
    count = min(rows, _JACKKNIFE_GROUPS)
    group = np.random.default_rng(0).permutation(rows) % count
    without = np.array([figures((group != number).astype(float)) for number in range(count)])
    with np.errstate(invalid="ignore"):
        spreads = np.hypot.reduce(without - without.mean(0))  # A sum of squares could overflow.
    reaches = stdtrit(count - 1, 0.975) * spreads * math.sqrt((count - 1) / count)
    return [Estimate(value, value - reach, value + reach) for value, reach in zip(values, reaches, strict=True)]


def subject_totals(figures: np.ndarray, subject: np.ndarray | None) -> np.ndarray:
    return figures if subject is None else np.bincount(subject, figures)


def effective_rows(weight: np.ndarray) -> float:
    """Kish's: the number of rows of equal weight whose mean would be as precise."""
    return float(weight.sum() ** 2 / (weight @ weight))


def share(hits: np.ndarray, weight: np.ndarray | None = None, subject: np.ndarray | None = None) -> Estimate:
    """The share of ones, with Wilson's interval, which holds for few rows and for a share of 0."""
    weight = np.ones(len(hits)) if weight is None else weight
    if not weight.any():
        return Estimate(math.nan)
    value = float(np.average(hits, weights=weight))
    rows = effective_rows(weight)
    if subject is not None:
        # Subjects whose rows all agree count as one row each. Otherwise their spread says how many they count as.
        errors = subject_totals((hits - value) * weight, subject) / weight.sum()
        subjects = effective_rows(subject_totals(weight, subject))
        rows = np.clip(value * (1 - value) / (errors @ errors), subjects, rows) if errors.any() else subjects
    pull = Z_95**2 / rows
    middle = value + pull / 2
    reach = math.sqrt(pull * (value * (1 - value) + pull / 4))
    return Estimate(value, max(0.0, (middle - reach) / (1 + pull)), min(1.0, (middle + reach) / (1 + pull)))


def ratio(above: Estimate, below: Estimate) -> Estimate:
    """Of two independent shares. On a log scale their errors add in squares (Zou and Donner, 2008)."""
    if not below.value > 0:
        return Estimate(math.nan)
    if above.value == 0:
        return Estimate(0.0, 0.0, above.high / below.low)
    value = above.value / below.value
    down = math.hypot(math.log(above.value / above.low), math.log(below.high / below.value))
    up = math.hypot(math.log(above.high / above.value), math.log(below.value / below.low))
    return Estimate(value, value * math.exp(-down), value * math.exp(up))


def mean_of(cells: np.ndarray, weight: np.ndarray | None = None, subject: np.ndarray | None = None) -> Estimate:
    """The mean, with the normal interval."""
    weight = np.ones(len(cells)) if weight is None else weight
    value = float(np.average(cells, weights=weight))
    count = len(cells) if subject is None else len(np.unique(subject))
    if count < LEAST_ROWS:
        return Estimate(value)
    errors = subject_totals((cells - value) * weight, subject) / weight.sum()
    reach = Z_95 * math.sqrt(errors @ errors * count / (count - 1))
    return Estimate(value, value - reach, value + reach)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The mean of one group less that of another, independent one."""
    gap = first.value - second.value
    reach = math.hypot(first.high - first.value, second.high - second.value)
    return Estimate(gap, gap - reach, gap + reach)


def _defined(value: float, resampled: np.ndarray) -> np.ndarray | None:
    """The resamples that define the figure, or None if more than one in ten does not."""
    known = resampled[np.isfinite(resampled)]
    return known if math.isfinite(value) and len(known) >= max(0.9 * len(resampled), 2) else None
