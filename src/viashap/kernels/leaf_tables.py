"""Oblivious trees, whose every result for a row is looked up by its leaf.

A tree asks one question at each of its D levels, and bit l of a leaf's number is the answer at level l. The loops are
plain, because these kernels are compiled when a model is first loaded. Indices are unsigned wherever the check for a
negative one would stop a loop from being vectorised.
"""

from typing import NamedTuple

import numpy as np

from viashap.kernels.lanes import LANES, load, splat, store
from viashap.kernels.runtime import inline, kernel_in_place

TOGETHER = 4  # trees, whose sum shares one store
MOST_MARKS = 255  # of a ruler, so that a rank is one byte


class Rulers(NamedTuple):
    """The trees' questions as comparisons of bytes, of which a CPU makes 32 at once.

    A *ruler* has some of the thresholds of one view as its *marks*, in order. A cell's *rank* is the number of marks
    below it, so the cell is above mark k exactly if its rank is above k.
    """

    column: np.ndarray  # of each ruler
    mark_start: np.ndarray
    marks: np.ndarray  # each ruler's as a full binary search tree, level by level, which infinities fill up
    table_start: np.ndarray
    tables: np.ndarray  # the rank of each level, for a ruler of a category; one with no entries searches its marks
    split_ruler: np.ndarray  # (T, D)
    split_mark: np.ndarray  # (T, D) bytes


class LeafTables(NamedTuple):
    """Each tree owns a run of tables. Each of those adds its entry for a row's leaf to one target."""

    table_start: np.ndarray  # a tree's first table
    target: np.ndarray  # of each table
    tables: np.ndarray  # (N, 2^D)


class Segments(NamedTuple):
    """The same tables, for 16 targets side by side, so that a tree takes one addition for all of them.

    A *segment* is 16 targets, and an *entry* is one tree's tables for one segment. Entries of zeros fill each segment
    up to a multiple of four.
    """

    entry_start: np.ndarray  # a segment's first entry
    targets: np.ndarray  # (segments, 16)
    tree: np.ndarray  # of each entry
    tables: np.ndarray  # (entries, 2^D, 16)


@inline
def _search(ranks: np.ndarray, places: np.ndarray, marks: np.ndarray) -> None:
    """All cells take each step of the search together, so that no step waits on a mispredicted branch."""
    for b in range(np.uint64(len(ranks))):
        ranks[b] = 0
    width = 1
    while width <= len(marks):
        level = marks[width - 1 :]
        for b in range(np.uint64(len(ranks))):
            ranks[b] = 2 * ranks[b] + (level[ranks[b]] < places[b])
        width *= 2


@kernel_in_place
def find_leaves(rulers: Rulers, places: np.ndarray, ranks: np.ndarray, leaves: np.ndarray) -> None:
    """Fill `leaves` (T, B) from `places` (P, B). `ranks` is (rulers, B) bytes to work in."""
    for ruler in range(len(ranks)):
        own = ranks[ruler]
        cells = places[rulers.column[ruler]]
        table = rulers.tables[rulers.table_start[ruler] : rulers.table_start[ruler + 1]]
        if len(table):
            for b in range(np.uint64(len(own))):
                own[b] = table[np.uint32(cells[b])]
        else:
            _search(own, cells, rulers.marks[rulers.mark_start[ruler] : rulers.mark_start[ruler + 1]])
    for tree in range(len(leaves)):
        leaf = leaves[tree]
        for b in range(np.uint64(len(leaf))):
            leaf[b] = 0
        for level in range(rulers.split_ruler.shape[1]):
            own = ranks[rulers.split_ruler[tree, level]]
            mark = rulers.split_mark[tree, level]
            bit = np.uint8(1 << level)
            for b in range(np.uint64(len(leaf))):
                leaf[b] |= bit if own[b] > mark else np.uint8(0)


@kernel_in_place
def add_by_leaf(tables: LeafTables, leaves: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (targets, B)."""
    for tree in range(len(leaves)):
        own = leaves[tree]
        for table in range(np.uint64(tables.table_start[tree]), np.uint64(tables.table_start[tree + 1])):
            target = np.uint64(tables.target[table])
            for b in range(np.uint64(len(own))):
                sums[target, b] += tables.tables[table, own[b]]


@kernel_in_place
def add_by_segment(segments: Segments, leaves: np.ndarray, lanes: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (B, targets). `lanes` is (B, 16) zeros."""
    tables = segments.tables
    size = tables.shape[1] * LANES
    for segment in range(len(segments.targets)):
        for entry in range(segments.entry_start[segment], segments.entry_start[segment + 1], TOGETHER):
            first = leaves[segments.tree[entry]]
            second = leaves[segments.tree[entry + 1]]
            third = leaves[segments.tree[entry + 2]]
            fourth = leaves[segments.tree[entry + 3]]
            at = entry * size
            for b in range(np.uint64(len(lanes))):
                total = load(lanes, np.int64(b) * LANES)
                total += load(tables, at + first[b] * LANES)
                total += load(tables, at + size + second[b] * LANES)
                total += load(tables, at + 2 * size + third[b] * LANES)
                total += load(tables, at + 3 * size + fourth[b] * LANES)
                store(lanes, np.int64(b) * LANES, total)
        targets = segments.targets[segment]
        for b in range(np.uint64(len(lanes))):
            for lane in range(LANES):
                sums[b, np.uint64(targets[lane])] += lanes[b, lane]
            store(lanes, np.int64(b) * LANES, splat(0.0))


@inline
def _answer(leaf: np.ndarray, count: int, views: np.ndarray, view: int, threshold: float, level: int) -> None:
    bit = np.uint32(1 << level)
    for b in range(np.uint64(count)):
        leaf[b] |= bit if views[np.uint64(view), b] > threshold else np.uint32(0)


@inline
def _weigh_answers(mass: np.ndarray, leaf: np.ndarray, chance: np.ndarray, count: int) -> None:
    for each in range(len(mass)):
        mass[each] = 0
    # A column's entries are in order, so most follow one with the same answers, and add to a register.
    current = leaf[0]
    run = 0.0
    for entry in range(np.uint64(count)):
        if leaf[entry] != current:
            mass[current] += run
            current = leaf[entry]
            run = 0.0
        run += chance[entry]
    mass[current] += run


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
    depth = split_view.shape[1]
    for tree in range(len(split_view)):
        done = 0  # the bits of the levels whose column has been weighed
        for first in range(depth):
            if done >> first & 1:
                continue
            column = split_column[tree, first]
            mask = 0
            for entry in range(counts[column]):
                leaf[entry] = 0
            for level in range(first, depth):
                if split_column[tree, level] == column:
                    mask |= 1 << level
                    _answer(leaf, counts[column], views, split_view[tree, level], split_threshold[tree, level], level)
            done |= mask
            _weigh_answers(mass, leaf, chance[column], counts[column])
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
    chance_of_rest = work[0]  # of each way in which the reference answers the other levels
    worth = work[1]  # for each way in which a row answers the coalition's levels
    worth_by_leaf = work[2]
    for tree in range(np.uint64(len(leaves))):
        for coalition in range(masks.shape[1]):
            mask = np.uint64(masks[tree, coalition])
            for leaf in range(size):
                chance_of_rest[leaf] = 0
            for leaf in range(size):
                chance_of_rest[leaf & ~mask] += leaf_chance[tree, leaf]
            for output in range(np.uint64(leaves.shape[2])):
                for leaf in range(size):
                    worth[leaf] = 0
                for leaf in range(size):
                    worth[leaf & mask] += chance_of_rest[leaf & ~mask] * leaves[tree, leaf, output]
                for leaf in range(size):
                    worth_by_leaf[leaf] = worth[leaf & mask]
                for table in range(np.uint64(len(weights))):
                    weight = weights[table, coalition]
                    for leaf in range(size):
                        tables[tree, output, table, leaf] += weight * worth_by_leaf[leaf]
