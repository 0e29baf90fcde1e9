"""The leaves of an oblivious tree: the rows that reach them, and their values.

Arrays over the nodes of a tree have node p of level l at 2^l + p, so the leaves are their second half.
"""

import numpy as np

from viashap.kernels.histogram_lanes import add_pair
from viashap.kernels.runtime import inline, kernel

_LARGEST_VALUE = 2.0  # where the curvature vanishes, a Newton step has no bound of its own
_SWEEPS = 30


def sum_leaves(
    leaf: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, weight: np.ndarray, leaves: int
) -> np.ndarray:
    """The weighted gradient and curvature in each leaf: (leaves, O, 2)."""
    sums = np.zeros((leaves, gradient.shape[1], 2))
    _sum_leaves(
        leaf, gradient.ravel(), curvature.ravel(), weight, leaves, sums.ravel(), np.zeros(4 * sums.size, np.float32)
    )
    return sums


@kernel
def _sum_leaves(
    leaf: np.ndarray,
    g: np.ndarray,
    h: np.ndarray,
    weight: np.ndarray,
    leaves: int,
    sums: np.ndarray,
    copies: np.ndarray,
) -> None:
    outputs = len(sums) // (2 * leaves)
    for first in range(0, len(leaf), 8192):  # short runs keep float32 precise
        rows = range(np.uint64(first), np.uint64(min(first + 8192, len(leaf))))
        if outputs == 1:
            for i in rows:  # neighbouring rows add to different copies, so that none waits for another
                add_pair(copies, 2 * (np.int64(i & 3) * leaves + leaf[i]), g[i] * weight[i], h[i] * weight[i])
        else:
            for i in rows:
                for o in range(outputs):
                    at = np.uint64(np.int64(i) * outputs + o)
                    add_pair(copies, 2 * (leaf[i] * outputs + o), g[at] * weight[i], h[at] * weight[i])
        for copy in range(4 if outputs == 1 else 1):
            for n in range(len(sums)):
                at = np.uint64(copy * len(sums) + n)
                sums[n] += copies[at]
                copies[at] = 0


@kernel
def fit_leaves(sums: np.ndarray, l2: float, chance_gain: float, rate: float, depth: int, values: np.ndarray) -> None:
    """Newton steps, each shrunk toward its parent's, so that an empty leaf follows the rows nearest to it.

    A node's split counts by gain / (gain + chance_gain): the level was chosen for some of its nodes, and is noise in
    others.
    """
    leaves, outputs = values.shape
    g, h, steps, kept = np.empty(2 * leaves), np.empty(2 * leaves), np.empty(2 * leaves), np.empty(2 * leaves)
    for o in range(outputs):
        for p in range(leaves):
            g[leaves + p], h[leaves + p] = sums[p, o, 0], sums[p, o, 1]
        for level in range(depth - 1, -1, -1):
            for node in range(1 << level, 2 << level):
                left, right = node + (1 << level), node + (2 << level)
                g[node], h[node] = g[left] + g[right], h[left] + h[right]
        kept[1] = steps[1] = -g[1] / (h[1] + l2)
        for level in range(depth):
            for node in range(1 << level, 2 << level):
                left, right, gain = node + (1 << level), node + (2 << level), 0.0
                for child in (left, right):
                    steps[child] = (l2 * steps[node] - g[child]) / (h[child] + l2)
                    gain += (steps[child] - steps[node]) ** 2 * (h[child] + l2)
                for child in (left, right):
                    kept[child] = kept[node] + (steps[child] - steps[node]) * gain / (gain + chance_gain)
        for p in range(leaves):
            values[p, o] = min(max(rate * kept[leaves + p], -_LARGEST_VALUE), _LARGEST_VALUE)


@kernel
def make_monotone(values: np.ndarray, mass: np.ndarray, directions: np.ndarray) -> None:
    """Move one output's values to the nearest that rise with each bit of direction 1, and fall with each of −1."""
    most, pairs = len(directions) * len(values), 0
    lows, highs = np.empty(most, np.int64), np.empty(most, np.int64)
    for level in range(len(directions)):
        for high in range(len(values) if directions[level] else 0):
            if (high >> level & 1) == (directions[level] > 0):
                lows[pairs], highs[pairs] = high ^ (1 << level), high
                pairs += 1
    # Dykstra's projections come near the weighted isotonic fit. `moved` is the mass × value that a pair exchanged.
    moved = np.zeros(pairs)
    for _ in range(_SWEEPS):
        for n in range(pairs):
            low, high = lows[n], highs[n]
            change = max((values[low] - values[high]) * mass[low] * mass[high] / (mass[low] + mass[high]), -moved[n])
            moved[n] += change
            values[low] -= change / mass[low]
            values[high] += change / mass[high]
    # The envelopes from above and from below are exactly monotone, and so is their mean.
    above = values.copy()
    for n in range(pairs):
        low, high = lows[n], highs[n]
        above[high], values[low] = max(above[high], above[low]), min(values[high], values[low])
    for p in range(len(values)):
        values[p] = (values[p] + above[p]) / 2


@kernel
def add_leaves(leaf: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    if scores.shape[1] == 1:
        score, value = scores.ravel(), values.ravel()
        for i in range(len(leaf)):
            score[i] += value[leaf[i]]
    else:
        for i in range(len(leaf)):
            for o in range(scores.shape[1]):
                scores[i, o] += values[leaf[i], o]


@kernel
def add_trees(
    places: np.ndarray,
    rows: np.ndarray,
    view_column: np.ndarray,
    view_start: np.ndarray,
    view_table: np.ndarray,
    split_view: np.ndarray,
    split_threshold: np.ndarray,
    leaves: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add trees to the `scores` of `rows`, which find their leaves by their places rather than their bins."""
    for first in range(0, len(rows), 256):  # few enough rows to stay in the cache for all the trees
        block = rows[first : first + 256]
        leaf = np.empty(len(block), np.uint8)
        for t in range(len(split_view)):
            for n in range(len(block)):
                leaf[n] = 0
            for level in range(split_view.shape[1]):
                view, threshold = split_view[t, level], split_threshold[t, level]
                column, table = places[:, view_column[view]], view_table[view_start[view] : view_start[view + 1]]
                for n in range(len(block)):
                    leaf[n] |= (_view_value(table, column[np.uint64(block[n])]) > threshold) << level
            add_leaves(leaf, leaves[t], scores[first : first + 256])


@inline
def _view_value(table: np.ndarray, place: float) -> float:
    return table[np.uint32(place)] if len(table) else place
