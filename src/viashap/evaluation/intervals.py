"""95% intervals: how far a figure might move on another sample of as many independent rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

_Z = float(ndtri(0.975))
_LEAST_ROWS = 10
_RESAMPLED_ROWS = 5_000_000  # over all the resamples, within the bounds below
_RESAMPLES = 200, 1000


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what the rows cannot define."""

    value: float
    low: float = math.nan
    high: float = math.nan


def resample(measure: Callable[[np.ndarray], list[float]], rows: int, size: int | None = None) -> np.ndarray:
    """(resamples, figures). `measure` is given how often each row was drawn.

    The draws depend on the number of rows alone, so the results of two models on the same rows are paired. With a
    `size`, there are few resamples, of at most that many rows, and their spread is scaled to that of all the rows.
    """
    generator = np.random.default_rng(0)
    count = 1 if rows < _LEAST_ROWS else int(np.clip(0 if size else _RESAMPLED_ROWS // rows, *_RESAMPLES))
    size = min(size or rows, rows)
    draws = (np.bincount(generator.integers(rows, size=size), minlength=rows).astype(float) for _ in range(count))
    found = np.array([measure(counts) for counts in draws], dtype=float)
    if size == rows:
        return found
    centre = np.array(measure(np.ones(rows)))
    return centre + (found - centre) * math.sqrt(size / rows)


def from_resamples(value: float, resampled: np.ndarray) -> Estimate:
    """Efron's bias-corrected percentiles. Plain ones would lie too high for a sum of gaps, such as ECE or KS."""
    known = resampled[np.isfinite(resampled)]
    if len(known) < max(0.9 * len(resampled), 2) or not math.isfinite(value):
        return Estimate(value)
    below = (np.mean(known < value) + np.mean(known <= value)) / 2
    is_biased = abs(below - 0.5) > 1.5 / math.sqrt(len(known))  # a correction for the draws' own luck only adds noise
    bias = np.clip(ndtri(below), -1, 1) if is_biased else 0.0
    low, high = np.quantile(known, ndtr(2 * bias + np.array([-_Z, _Z])))
    return Estimate(value, min(low, value), max(high, value))


def share(hits: np.ndarray) -> Estimate:
    """The share of ones, with Wilson's interval, which holds for few rows and for a share of 0."""
    if (rows := len(hits)) == 0:
        return Estimate(math.nan)
    value, pull = float(hits.mean()), _Z**2 / rows
    middle, reach = value + pull / 2, math.sqrt(pull * (value * (1 - value) + pull / 4))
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


def gap_of_means(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The mean of `first` less that of `second`, for two independent groups."""
    gap = float(first.mean() - second.mean())
    if min(len(first), len(second)) < _LEAST_ROWS:
        return Estimate(gap)
    reach = _Z * math.sqrt(sum(each.var(ddof=1) / len(each) for each in (first, second)))
    return Estimate(gap, gap - reach, gap + reach)
