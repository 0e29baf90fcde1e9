"""The search for the splits of one oblivious tree.

A row's value of a view is one of 256 fine bins. A tree merges them in fours, starting from its own `shift`, so it pays
for 64 bins while the forest can cut at all 256. A cell of a histogram holds a gradient and a curvature. A *channel*
is one output, or one random mix of many outputs; each has its own histograms, and their gains add up.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from viashap.kernels.histogram_lanes import add_pair, evens, last, odds, previous, running_sum, zero_where_negative
from viashap.kernels.lane_math import add_to, scratch
from viashap.kernels.lanes import LANES, largest, load, load_one, maximum, splat, store, total
from viashap.kernels.runtime import kernel

FINE_BINS = 256
MERGED = 4
BINS = FINE_BINS // MERGED
NO_BORDER = FINE_BINS - 1  # no row lies above it

_EVEN_PART = 0.4  # of a row's chance to be sampled; the rest follows its gradient
_LEAST_GAIN = 1e-4  # below this, in units of `chance_gain`, a gain is rounding error
_SPARE_CELLS = 8  # after each parent's histograms, to keep parents out of each other's cache sets

# As `runtime.inline`, but with no entry from Python: unpacking a `Search` in each would double the time to compile.
_helper = register_jitable(error_model="numpy", forceinline=True, _nrt=False)


class Search(NamedTuple):
    """The views of all trees, and the working memory of one thread."""

    bins: np.ndarray  # (V, rows) uint8
    widths: np.ndarray  # (V,): merged bins, rounded up to whole lanes
    directions: np.ndarray  # (V,) float32
    is_flags: np.ndarray  # (V,): a split parts one bin from all others, not the lower bins from the higher
    pairs: np.ndarray  # (channels, 2 · rows): each row's weighted gradient and curvature
    size: np.ndarray  # of each row's gradient; zeros follow, to fill the last lanes
    sample: np.ndarray  # the sampled rows
    light_rows: np.ndarray  # those of them on the lighter side of the last split
    origins: np.ndarray  # where the cells of each light row's parent start
    leaf: np.ndarray  # (rows,) uint8
    lighter: np.ndarray  # for each parent, the child whose histogram is counted; the other's is the remainder
    counted: np.ndarray  # flat (channels, parents, cells, 2); zero between levels
    running: np.ndarray  # flat (views, channels, leaves, width / 16, 2, 16): sums over the bins up to each
    gains: np.ndarray  # flat (views, BINS)


class Scoring(NamedTuple):
    l2: float
    chance_gain: float  # what a split at random gains in one leaf, on average
    least_gain: float  # taken off each leaf's gain, so that a few clear gains beat many that are chance


def new_search(
    bins: np.ndarray,
    widths: np.ndarray,
    directions: np.ndarray,
    is_flags: np.ndarray,
    views: int,
    channels: int,
    depth: int,
) -> Search:
    """Memory for trees that each choose among `views` views."""
    rows, leaves = bins.shape[1], 1 << depth - 1
    sample, light_rows, origins = np.zeros((3, rows), np.uint32)
    pairs, leaf, lighter = np.zeros((channels, 2 * rows), np.float32), np.zeros(rows, "u1"), np.zeros(leaves, "u1")
    floats = 2 * channels * leaves * (views * int(widths.max()) + _SPARE_CELLS)
    size, counted, running, gains = map(scratch, (rows + LANES, floats // min(leaves, 2), floats, views * BINS))
    return Search(
        bins,
        widths,
        directions,
        is_flags,
        pairs,
        size,
        sample,
        light_rows,
        origins,
        leaf,
        lighter,
        counted,
        running,
        gains,
    )


@kernel
def mix_outputs(values: np.ndarray, mixes: np.ndarray, mixed: np.ndarray) -> None:
    """`mixes @ values.T`, summed in an order that no library's threads can change."""
    for i in range(len(values)):
        for k in range(len(mixes)):
            result = np.float32(0)
            for o in range(values.shape[1]):
                result += mixes[k, o] * values[i, o]
            mixed[k, i] = result


@kernel
def sample_rows(
    search: Search, gradient: np.ndarray, curvature: np.ndarray, weight: np.ndarray, fraction: float, draws: np.ndarray
) -> int:
    """Keep rows with a chance that grows with their gradient, weighted up so that sums stay unbiased."""
    channels, rows = gradient.shape
    sample, size = search.sample, search.size
    for i in range(rows):
        size[i] = 0
    for k in range(channels):
        for i in range(rows):
            size[i] += gradient[k, i] * gradient[k, i]
    learners, sums = 0, splat(0)
    for i in range(rows):
        size[i] = np.sqrt(size[i]) * weight[i]
        learners += weight[i] > 0
    for i in range(0, rows, LANES):
        sums += load(size, i)
    even = np.float32(fraction * _EVEN_PART)
    scale = np.float32((fraction - even) * learners / (total(sums) + 1e-20))
    for i in range(rows):
        chance = min(even + scale * size[i], np.float32(1))
        size[i] = weight[i] / chance * np.float32(draws[i] < chance)
    for k in range(channels):
        pairs = search.pairs[k]
        for i in range(rows):
            pairs[2 * i], pairs[2 * i + 1] = gradient[k, i] * size[i], curvature[k, i] * size[i]
    count = 0
    for i in range(rows):
        sample[np.uint64(count)] = i
        count += size[i] > 0
    return count


@kernel
def find_splits(
    search: Search,
    scoring: Scoring,
    sampled: int,
    views: np.ndarray,
    shift: int,
    noise: np.ndarray,
    split_view: np.ndarray,
    split_border: np.ndarray,
    first_stage: int,
    end_stage: int,
) -> int:
    """Stage s of 0 to D chooses the split of level s − 1, and counts the histograms of level s.

    `noise` is (D, BINS + views), and is added to the root of the gain of each bin and of each view. Returns how much
    of `search.counted` the first stage filled: several processes add that up between stages.
    """
    leaf, cells = search.leaf, int(np.int64(_SPARE_CELLS))  # a literal would compile each helper twice
    for view in views:
        cells += search.widths[view]
    for stage in range(first_stage, end_stage):
        if stage == 0:
            for i in range(len(leaf)):
                leaf[i] = 0
            search.lighter[0] = 0
        else:
            level = stage - 1
            _score(search, scoring, views, level, cells)
            view, border = _choose(search, scoring, views, level, shift, noise[level])
            split_view[level], split_border[level] = view, border
            bins, bit = search.bins[view], np.uint8(1 << level)
            # Bins from `low` on, `span` of them, go right. Those below wrap round, so one comparison serves.
            low, span = (
                (np.uint8(border & -MERGED), np.uint8(1))
                if search.is_flags[view]
                else (np.uint8(border + 1), np.uint8(NO_BORDER - border))
            )
            for i in range(len(leaf)):
                leaf[i] |= bit if np.uint8(bins[i] - low) < span else np.uint8(0)
        if stage < len(split_view):
            _count(search, views, shift, _parents(stage), sampled, cells)
    return len(search.pairs) * _parents(first_stage) * 2 * cells


@_helper
def _parents(level: int) -> int:
    return max(1 << level >> 1, 1)


@_helper
def _count(search: Search, views: np.ndarray, shift: int, parents: int, sampled: int, cells: int) -> None:
    """Histograms of the lighter child of every parent."""
    bins, widths, counted, leaf = search.bins, search.widths, search.counted, search.leaf
    rows, origins, count = search.light_rows, search.origins, 0
    for i in search.sample[:sampled]:
        parent = np.uint64(leaf[i] & (parents - 1))
        rows[np.uint64(count)], origins[np.uint64(count)] = i, parent * np.uint64(2 * cells)
        count += (leaf[i] >= parents) == search.lighter[parent]
    for k in range(len(search.pairs)):
        pairs, start, j = search.pairs[k], k * parents * 2 * cells, 0
        # Four views at a time share the loads of a row, and hide the wait for a cell that was just written.
        while j + 4 <= len(views):
            a, b, c, d = bins[views[j]], bins[views[j + 1]], bins[views[j + 2]], bins[views[j + 3]]
            at_b = start + 2 * widths[views[j]]
            at_c = at_b + 2 * widths[views[j + 1]]
            at_d = at_c + 2 * widths[views[j + 2]]
            for n in range(count):
                i, origin = rows[n], origins[n]
                g, h = pairs[np.uint64(2 * i)], pairs[np.uint64(2 * i + 1)]
                add_pair(counted, start + origin + _cell(a[i], shift), g, h)
                add_pair(counted, at_b + origin + _cell(b[i], shift), g, h)
                add_pair(counted, at_c + origin + _cell(c[i], shift), g, h)
                add_pair(counted, at_d + origin + _cell(d[i], shift), g, h)
            start, j = at_d + 2 * widths[views[j + 3]], j + 4
        for view in views[j:]:
            a = bins[view]
            for n in range(count):
                i = rows[n]
                g, h = pairs[np.uint64(2 * i)], pairs[np.uint64(2 * i + 1)]
                add_pair(counted, start + origins[n] + _cell(a[i], shift), g, h)
            start += 2 * widths[view]


@_helper
def _cell(fine_bin: int, shift: int) -> int:
    return (fine_bin + shift) // MERGED * 2


@_helper
def _score(search: Search, scoring: Scoring, views: np.ndarray, level: int, cells: int) -> None:
    """Move the counted histograms into the running sums, and total each bin's gain over the leaves."""
    channels, parents, start = len(search.pairs), _parents(level), 0
    for j in range(len(views)):
        view, gains = views[j], search.gains[j * BINS :]
        width, direction, is_flags = search.widths[view], search.directions[view], search.is_flags[view]
        for b in range(0, width, LANES):
            store(gains, b, splat(0))
        for k in range(channels):
            origin = 2 * len(search.lighter) * (start * channels + k * width)
            for p in range(parents):
                left = origin + 2 * width * p
                right = left + 2 * width * parents if level else left
                light, heavy = (right, left) if search.lighter[p] else (left, right)
                counted = search.counted[2 * ((k * parents + p) * cells + start) :]
                _accumulate(counted, search.running, left, light, heavy, width)
                for child in range(2 if level else 1):
                    _add_gains(search.running, right if child else left, width, scoring, direction, is_flags, gains)
        start += width


@_helper
def _accumulate(counted: np.ndarray, running: np.ndarray, parent: int, light: int, heavy: int, width: int) -> None:
    """Running sums of a counted histogram go to `light`, and what is left of the parent's to `heavy`."""
    g, h = splat(0), splat(0)
    for b in range(0, 2 * width, 2 * LANES):
        low, high = load(counted, b), load(counted, b + LANES)
        store(counted, b, splat(0))
        store(counted, b + LANES, splat(0))
        g, h = last(g) + running_sum(evens(low, high)), last(h) + running_sum(odds(low, high))
        store(running, heavy + b, load(running, parent + b) - g)
        store(running, heavy + b + LANES, load(running, parent + b + LANES) - h)
        store(running, light + b, g)
        store(running, light + b + LANES, h)


@_helper
def _add_gains(
    running: np.ndarray, at: int, width: int, scoring: Scoring, direction: float, is_flags: bool, gains: np.ndarray
) -> None:
    """What splitting one leaf after each bin takes off the loss, beyond the leaf's own step."""
    l2, end = scoring.l2, at + 2 * width - 1
    if running[np.uint64(end)] <= 1e-6 * l2:
        return
    all_g, all_h = load_one(running, end - LANES), load_one(running, end)
    inverse = 1 / (all_h + l2)
    step = all_g * inverse
    all_g = all_g - all_h * step
    unsplit = all_g * all_g * inverse
    lower_g, lower_h = splat(0), splat(0)
    for b in range(0, width, LANES):
        g, h = load(running, at + 2 * b), load(running, at + 2 * b + LANES)
        if is_flags:
            g, h, lower_g, lower_h = g - previous(lower_g, g), h - previous(lower_h, h), g, h
        left_g = g - h * step
        right_g, left_h, right_h = all_g - left_g, maximum(h, 0) + l2, maximum(all_h - h, 0) + l2
        left, right = left_g * right_h, right_g * left_h
        gain = (left * left_g + right * right_g) / (left_h * right_h) - unsplit
        if direction:
            # A split against the direction earns nothing. Bin 0 holds the missing cells, which are outside the order.
            bin_number = running_sum(splat(1)) + (b - 1)
            gain = zero_where_negative(gain, (left - right) * direction * bin_number)
        add_to(gains, b, maximum(gain - scoring.least_gain, 0.1 * gain))


@_helper
def _choose(
    search: Search, scoring: Scoring, views: np.ndarray, level: int, shift: int, noise: np.ndarray
) -> tuple[int, np.uint8]:
    """The best view and its fine border, after noise. Also notes the lighter side of each leaf."""
    gains, running = search.gains, search.running
    best_score, best, best_start, start = -np.inf, 0, 0, 0
    for j in range(len(views)):
        top = splat(0)
        for b in range(0, search.widths[views[j]], LANES):
            top = maximum(top, load(gains, j * BINS + b))
        score = _noisy(largest(top) / scoring.chance_gain, noise[BINS + j])
        if score > best_score:
            best_score, best, best_start = score, j, start
        start += search.widths[views[j]]
    width, best_score, best_bin = search.widths[views[best]], -np.inf, BINS
    for b in range(width):
        score = _noisy(gains[best * BINS + b] / scoring.chance_gain, noise[b])
        if score > best_score:
            best_score, best_bin = score, b
    b = min(best_bin, width - 1)
    for p in range(1 << level):
        sums = running[2 * (len(search.lighter) * len(search.pairs) * best_start + width * p) :]
        whole, left = sums[2 * width - 1], _mass_up_to(sums, b)
        if search.is_flags[views[best]]:
            left = whole - left + _mass_up_to(sums, b - 1)
        search.lighter[p] = 2 * left > whole
    return views[best], np.uint8(min(MERGED * (best_bin + 1) - 1 - shift, NO_BORDER))


@_helper
def _mass_up_to(sums: np.ndarray, b: int) -> float:
    return sums[b + b // LANES * LANES + LANES] if b >= 0 else 0.0


@_helper
def _noisy(gain: float, noise: float) -> float:
    return np.sqrt(gain) + noise if gain > _LEAST_GAIN else -np.inf
