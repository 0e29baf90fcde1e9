"""What trees split on. A *view* is a function of one column: its place, or a table over its levels.

The flags of one category's levels are searched together, as one `View` with a bin and a table for each.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from viashap.kernels.histograms import BINS, FINE_BINS, MERGED
from viashap.kernels.lanes import LANES
from viashap.kernels.runtime import kernel

_MOST_FLAGS = 31
_STATISTIC_BINS = 15  # finer bins would let trees tell rows apart by the noise in their statistics
_NO_TABLE = np.zeros(0, np.float32)
_VALUE_BINS = FINE_BINS - 2 * MERGED  # the first four are for missing cells, and a tree's shift needs the last four


class View(NamedTuple):
    column: int
    tables: list[np.ndarray]  # one, which is empty for the place itself; or a flag for each merged bin
    bins: np.ndarray  # (rows,) uint8
    gaps: np.ndarray  # (FINE_BINS, 2): the values on either side of the border above each bin
    width: int  # merged bins, rounded up to whole lanes


def number_view(column: int, places: np.ndarray, shared: np.ndarray) -> View:
    """The place itself, with borders chosen from the `shared` places, and a bin of their own for missing cells."""
    view = _binned(column, _NO_TABLE, places, *_gaps(shared[shared > 0]))
    view.bins[places == 0] = 0
    view.gaps[:MERGED] = 0, 1
    return view


def needs_statistic(counts: np.ndarray) -> bool:
    """A few levels are better told apart by flags: a statistic varies within a level, and that blurs their splits."""
    return int(np.count_nonzero(counts)) > _MOST_FLAGS


def level_view(column: int, levels: np.ndarray, counts: np.ndarray) -> View:
    """The view of a category that needs no label: a flag for each of a few levels, or else the count of a level."""
    seen = np.flatnonzero(counts)
    if needs_statistic(counts):
        table = counts.astype(np.float32)
        return _binned(column, table, table[levels], *_gaps(table[seen]))
    bin_of_level = np.zeros(len(counts), np.uint8)  # 0 for levels that no row has
    bin_of_level[seen] = 1 + np.arange(len(seen))
    gaps = np.full((FINE_BINS, 2), np.inf, np.float32)
    gaps[: MERGED * (len(seen) + 1)] = 0.5
    tables = [bin_of_level == number for number in range(len(seen) + 1)]
    return View(column, tables, MERGED * bin_of_level[levels], gaps, (len(seen) // LANES + 1) * LANES)


def statistic_view(
    column: int,
    levels: np.ndarray,
    size: int,
    terms: np.ndarray,
    order: np.ndarray,
    add_up: Callable[[np.ndarray], np.ndarray],
) -> View:
    """A level's smoothed ratio of two `terms`, (2, rows): its residual over its mass plus one row.

    The table has all rows. A training row's own bin comes from the rows before it in `order`, and from the rows of
    other processes, so it knows nothing of the row's label.
    """
    own = np.stack([np.bincount(levels, term, size) for term in terms])
    sums = add_up(own.copy())
    table = (sums[0] / (sums[1] + 1)).astype(np.float32)
    borders = np.linspace(table.min(), table.max(), _STATISTIC_BINS + 1, dtype=np.float32)[1:-1]
    return _binned(column, table, _earlier_ratios(levels, order, terms, sums - own), borders, borders)


@kernel
def _earlier_ratios(levels: np.ndarray, order: np.ndarray, terms: np.ndarray, sums: np.ndarray) -> np.ndarray:
    ratios = np.empty(len(levels), np.float32)
    for i in order:
        level = levels[i]
        ratios[i] = sums[0, level] / (sums[1, level] + 1)
        sums[0, level] += terms[0, i]
        sums[1, level] += terms[1, i]
    return ratios


def _gaps(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of neighbouring values of the sample: all of them, or those at even quantiles."""
    values, counts = np.unique(sample, return_counts=True)
    cuts = np.arange(len(values) - 1)
    if len(values) > _VALUE_BINS:
        # A value that would fill many bins by itself leaves them to the others.
        reached = np.minimum(counts, MERGED * len(sample) / _VALUE_BINS).cumsum()
        cuts = np.unique(np.searchsorted(reached, np.arange(1, _VALUE_BINS) * reached[-1] / _VALUE_BINS))
        cuts = cuts[cuts < len(values) - 1]
    return values[cuts], values[cuts + 1]


def _binned(column: int, table: np.ndarray, values: np.ndarray, below: np.ndarray, above: np.ndarray) -> View:
    """The view that cuts `values` at each gap from `below` to `above`."""
    count = len(below) + 1
    # Few bins lie four apart, so that no tree merges them.
    codes = MERGED + (np.arange(count) * MERGED if count < BINS - 1 else np.arange(count) * _VALUE_BINS // count)
    gaps = np.full((FINE_BINS, 2), np.inf, np.float32)
    gaps[:MERGED] = np.finfo(np.float32).min
    gaps[MERGED : codes[-1]] = np.repeat(np.stack([below, above], 1), np.diff(codes), axis=0)
    width = ((codes[-1] + MERGED - 1) // MERGED // LANES + 1) * LANES
    return View(column, [table], codes.astype(np.uint8)[np.searchsorted(below, values)], gaps, int(width))


def draw_thresholds(gaps: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A point in each of the gaps (..., 2), so that many trees together interpolate between a column's values."""
    below, above = gaps[..., 0], gaps[..., 1]
    with np.errstate(invalid="ignore"):  # the gap above the last bin is from infinity to infinity
        points = (below + random.uniform(0.001, 0.999, below.shape) * (above - below)).astype(np.float32)
    return np.where(points < above, points, below)
