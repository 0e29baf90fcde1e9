"""Oblivious trees, whose every result for a row is looked up by its leaf.

A tree asks one question at each of its D levels, and bit l of a leaf's number is the answer at level l. The loops are
plain, because these kernels are compiled when a model is first loaded.
"""

import numpy as np

from viashap.kernels.runtime import inline, kernel


@inline
def _answer(leaf: np.ndarray, count: int, views: np.ndarray, view: int, threshold: float, level: int) -> None:
    bit = np.uint32(1 << level)
    for b in range(np.uint64(count)):
        leaf[b] |= bit if views[np.uint64(view), b] > threshold else np.uint32(0)


@kernel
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
        for b in range(len(leaf)):
            leaf[b] = 0
        for level in range(split_view.shape[1]):
            _answer(leaf, len(leaf), views, split_view[tree, level], split_threshold[tree, level], level)
        first, last = np.uint64(table_start[tree]), np.uint64(table_start[tree + 1])
        for table in range(first, last):
            target = np.uint64(table_target[table])
            for b in range(np.uint64(len(leaf))):
                sums[target, b] += tables[table, leaf[b]]


@kernel
def weigh_leaves(
    split_view: np.ndarray,
    split_threshold: np.ndarray,
    draw: np.ndarray,
    views: np.ndarray,
    chance: np.ndarray,
    counts: np.ndarray,
    leaf: np.ndarray,
    mass: np.ndarray,
    leaf_chance: np.ndarray,
) -> None:
    """Multiply `leaf_chance` (T, 2^D) by the chance of each leaf under a reference.

    Levels with the same `draw` take their answers from one entry, of the `counts[draw]` that have a `chance[draw]`.
    """
    for tree in range(len(split_view)):
        done = 0
        for first in range(split_view.shape[1]):
            own, mask = draw[tree, first], 0
            if done >> first & 1:
                continue
            for entry in range(counts[own]):
                leaf[entry] = 0
            for level in range(first, split_view.shape[1]):
                if draw[tree, level] == own:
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


@kernel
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
