"""Which neighbouring bins become one.

The `certainty` of a bin's height is the inverse of its variance, so moving it by d costs a χ² of certainty · d².
"""

from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

_TINY = 1e-12  # stands in for the certainty of an empty bin
_FLAT = 1e-9  # a smaller step is rounding


class Limits(NamedTuple):
    tolerance: float  # the χ² that one merge may cost
    least_mass: float  # of a group
    fewest_rows: int  # of a group
    most_groups: int
    fewest_groups: int = 1  # that the tolerance may leave


class BinSums(NamedTuple):
    """Each array has the bins on its first axis."""

    heights: np.ndarray
    certainty: np.ndarray  # of the same shape
    mass: np.ndarray
    rows: np.ndarray


def ward_groups(sums: BinSums, unordered: int, sections: np.ndarray, limits: Limits) -> np.ndarray:
    """Each bin's group, by Ward's method: the two neighbours whose merge costs least become one, again and again.

    The first `unordered` bins stay apart. If that is all of them, they are levels, and are lined up by their heights.
    Bins of different `sections` join only where a group would otherwise be too small, or the groups too many.
    """
    count = len(sums.heights)
    heights = sums.heights.reshape(count, -1)
    certainty = sums.certainty.reshape(count, -1)
    order = np.arange(unordered, count) if unordered < count else _lined_up(heights, certainty, sections)

    first = np.arange(len(order))  # of each group, in that order
    weights = certainty[order] + _TINY
    totals = heights[order] * weights
    sizes = np.stack([sums.mass[order], sums.rows[order]], 1)
    while len(first) > 1:
        harmonic = weights[1:] * weights[:-1] / (weights[1:] + weights[:-1])
        costs = (np.diff(totals / weights, axis=0) ** 2 * harmonic).sum(1)
        crosses = np.diff(sections[order[first]]) != 0
        is_small = (sizes[:, 0] < limits.least_mass) | (sizes[:, 1] < limits.fewest_rows)
        is_due = (costs <= limits.tolerance) & ~crosses & (len(first) > limits.fewest_groups)
        if not is_due.any():
            is_due = is_small[1:] | is_small[:-1]
        if not is_due.any() and len(first) <= limits.most_groups:
            break
        lower = np.lexsort([costs, crosses, ~is_due])[0]
        for each in totals, weights, sizes:
            each[lower] += each[lower + 1]
        first, totals, weights, sizes = (np.delete(each, lower + 1, 0) for each in (first, totals, weights, sizes))

    group = np.arange(count)
    group[order] = count + first.searchsorted(np.arange(len(order)), "right")
    return np.unique(group, return_inverse=True)[1]


def groups_without_zigzags(heights: np.ndarray, certainty: np.ndarray, tolerance: float) -> np.ndarray:
    """Each ordered bin's group, such that the groups' mean heights change direction only where the rows insist.

    The heights are runs that rise and fall in turn. Isotonic regression over a run and its two neighbours flattens that
    run. The run for which this costs least is flattened, until each would cost a χ² of more than the `tolerance`.
    """
    certainty = certainty + _TINY
    present = heights
    while True:
        steps = np.diff(present)
        edges = np.flatnonzero(np.abs(steps) > _FLAT)
        rises = steps[edges] > 0
        first_edges = np.flatnonzero(np.append(True, rises[1:] != rises[:-1]))
        if len(first_edges) < 2:
            break
        # Run k lies between these bins k + 1 and k + 2.
        turning_points = np.r_[0, 0, edges[first_edges[1:]], len(heights) - 1, len(heights) - 1]
        trials = np.tile(present, (len(first_edges), 1))
        for run, trial in enumerate(trials):
            span = slice(turning_points[run], turning_points[run + 3] + 1)
            must_rise = not rises[first_edges[run]]
            trial[span] = isotonic_regression(present[span], sample_weight=certainty[span], increasing=must_rise)
        costs = ((trials - heights) ** 2 - (present - heights) ** 2) @ certainty
        if costs.min() > tolerance:
            break
        present = trials[costs.argmin()]
    return np.append(0, np.abs(np.diff(present)) > _FLAT).cumsum()


def averaged(heights: np.ndarray, certainty: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `heights` (models, bins, ..., O) in each group of bins, and the group's certainty."""
    # All outputs weigh the bins alike, so that logits that add up to 0 still do.
    weight = certainty.sum(-1, keepdims=True) + _TINY
    belongs = np.eye(group.max() + 1)[group]
    totals = np.einsum("bg,mb...->mg...", belongs, heights * weight, optimize=True)
    return totals / np.tensordot(belongs, weight, (0, 0)), np.tensordot(belongs, certainty, (0, 0))


def _lined_up(heights: np.ndarray, certainty: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """The levels that have any rows, by their section, and then along the direction in which they differ most."""
    levels = np.flatnonzero(certainty.any(1))
    scaled = heights[levels] * np.sqrt(certainty.sum(0))
    direction = np.linalg.svd(scaled, full_matrices=False)[2][:1]
    direction *= np.where(direction.sum() < 0, -1, 1)
    return levels[np.lexsort([(scaled @ direction.T).sum(1), sections[levels]])]
