"""Oblivious trees, whose every result for a row is looked up by its leaf.

A tree asks one question at each of its D levels, and bit l of a leaf's number is the answer at level l. The loops are
plain, because these kernels are compiled when a model is first loaded.
"""

import numpy as np

from viashap.kernels.lanes import LANES, load, splat, store
from viashap.kernels.runtime import inline, kernel_in_place

TOGETHER = 4  # trees


@inline
def _answer(leaf: np.ndarray, count: int, views: np.ndarray, view: int, threshold: float, level: int) -> None:
    bit = np.uint32(1 << level)
    for b in range(np.uint64(count)):
        leaf[b] |= bit if views[np.uint64(view), b] > threshold else np.uint32(0)


@inline
def _find_leaves(
    leaf: np.ndarray, views: np.ndarray, split_view: np.ndarray, split_threshold: np.ndarray, tree: int
) -> None:
    """Three levels at a time, since the stores would cost more than the comparisons."""
    last = split_view.shape[1] - 1
    for first in range(0, last + 1, 3):
        second, third = min(first + 1, last), min(first + 2, last)  # a level that is answered twice sets the same bit
        one = np.uint64(split_view[tree, first])
        two = np.uint64(split_view[tree, second])
        three = np.uint64(split_view[tree, third])
        above_one = split_threshold[tree, first]
        above_two = split_threshold[tree, second]
        above_three = split_threshold[tree, third]
        bit_one, bit_two, bit_three = np.uint32(1 << first), np.uint32(1 << second), np.uint32(1 << third)
        kept, none = np.uint32((1 << first) - 1), np.uint32(0)
        for b in range(np.uint64(len(leaf))):
            leaf[b] = (
                leaf[b] & kept
                | (bit_one if views[one, b] > above_one else none)
                | (bit_two if views[two, b] > above_two else none)
                | (bit_three if views[three, b] > above_three else none)
            )


@kernel_in_place
def add_by_leaf(
    split_view: np.ndarray,
    split_threshold: np.ndarray,
    table_start: np.ndarray,
    table_target: np.ndarray,
    tables: np.ndarray,
    views: np.ndarray,
    leaf: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each tree owns a run of `tables` (N, 2^D). Each of those adds its entry for a row's leaf to its row of `sums`."""
    for tree in range(len(split_view)):
        _find_leaves(leaf, views, split_view, split_threshold, tree)
        first, last = np.uint64(table_start[tree]), np.uint64(table_start[tree + 1])
        for table in range(first, last):
            target = np.uint64(table_target[table])
            for b in range(np.uint64(len(leaf))):
                sums[target, b] += tables[table, leaf[b]]


@kernel_in_place
def add_by_bundle(
    split_view: np.ndarray,
    split_threshold: np.ndarray,
    bundle_start: np.ndarray,
    bundle_target: np.ndarray,
    tables: np.ndarray,
    views: np.ndarray,
    leaf: np.ndarray,
    lanes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`add_by_leaf`, for bundles of trees that have at most 16 targets among them, so that a tree takes one addition.

    `tables` is (T, 2^D, 16), `leaf` (4, B), `lanes` (B, 16) zeros, and `sums` (B, targets). A bundle's trees come in
    fours, which share one store.
    """
    size = tables.shape[1]
    for bundle in range(len(bundle_target)):
        for tree in range(bundle_start[bundle], bundle_start[bundle + 1], TOGETHER):
            for each in range(TOGETHER):
                _find_leaves(leaf[each], views, split_view, split_threshold, tree + each)
            for b in range(np.uint64(len(lanes))):
                total = load(lanes, np.int64(b) * LANES)
                for each in range(TOGETHER):
                    total += load(tables, ((tree + each) * size + leaf[each, b]) * LANES)
                store(lanes, np.int64(b) * LANES, total)
        for b in range(len(lanes)):
            for lane in range(LANES):
                sums[b, np.uint64(bundle_target[bundle, lane])] += lanes[b, lane]
            store(lanes, b * LANES, splat(0.0))


@kernel_in_place
def weigh_leaves(
    split_view: np.ndarray,
    split_threshold: np.ndarray,
    split_column: np.ndarray,
    views: np.ndarray,
    chance: np.ndarray,
    counts: np.ndarray,
    leaf: np.ndarray,
    mass: np.ndarray,
    leaf_chance: np.ndarray,
) -> None:
    """Multiply `leaf_chance` (T, 2^D) by the chance of each leaf when the columns are independent.

    The levels of one column take their answers from one of its `counts[column]` entries, by their `chance[column]`.
    """
    for tree in range(len(split_view)):
        done = 0
        for first in range(split_view.shape[1]):
            own, mask = split_column[tree, first], 0
            if done >> first & 1:
                continue
            for entry in range(counts[own]):
                leaf[entry] = 0
            for level in range(first, split_view.shape[1]):
                if split_column[tree, level] == own:
                    mask |= 1 << level
                    _answer(leaf, counts[own], views, split_view[tree, level], split_threshold[tree, level], level)
            done |= mask
            for each in range(len(mass)):
                mass[each] = 0
            current, run = leaf[0], 0.0  # a column's entries are in order, so most follow one of the same leaf
            for entry in range(np.uint64(counts[own])):
                if leaf[entry] != current:
                    mass[current] += run
                    current, run = leaf[entry], 0.0
                run += chance[own, entry]
            mass[current] += run
            for each in range(len(mass)):
                leaf_chance[tree, each] *= mass[each & mask]


@kernel_in_place
def tabulate(
    leaves: np.ndarray,
    leaf_chance: np.ndarray,
    masks: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Add to `tables` (T, O, N, 2^D) the sums, by `weights` (N, coalitions), of each coalition's worth at each leaf.

    `masks` (T, coalitions) has the bits of the levels that a coalition answers. The reference answers the rest.
    """
    size = np.uint64(leaves.shape[1])
    for tree in range(len(leaves)):
        for coalition in range(masks.shape[1]):
            mask = np.uint64(masks[tree, coalition])
            for leaf in range(size):
                work[0, leaf] = 0
            for leaf in range(size):
                work[0, leaf & ~mask] += leaf_chance[tree, leaf]
            for output in range(leaves.shape[2]):
                for leaf in range(size):
                    work[1, leaf] = 0
                for rest in range(size):
                    if work[0, rest] > 0:
                        for leaf in range(size):
                            work[1, leaf] += work[0, rest] * leaves[tree, leaf & mask | rest, output]
                for table in range(len(weights)):
                    weight = weights[table, coalition]
                    for leaf in range(size):
                        tables[tree, output, table, leaf] += weight * work[1, leaf]
