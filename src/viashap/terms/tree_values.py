"""The Shapley values of oblivious trees. A row's values depend on its leaves alone, so they are tabled once.

A tree of depth D has at most D players. For each of their coalitions and each leaf, the worth is the tree's mean when
the leaf answers the coalition's levels and the reference answers the rest. A value, a pair's index and an effect are
each a weighted sum of those worths, and differ only in the weights.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from viashap.kernels.lane_math import scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.leaf_tables import TOGETHER, LeafTables, Segments, add_by_segment, tabulate
from viashap.terms.base import Explainer
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import Cells
from viashap.terms.oblivious import Questions

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_TABULATED_FLOATS = 2**20  # at a time, which bounds the memory of their float64 sums
# An entry this small beside its tree's leaves is only the rounding of worths that cancel. It is set to 0, so that a
# cell that equals the reference's gets a value of exactly 0.
_ROUNDING = 1e-13

# From the number of a tree's players, and of those in a set, to each coalition's weight for each set.
Weights = Callable[[int, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class TreesExplainer(Explainer):
    questions: Questions
    leaves: np.ndarray  # (T, 2^D, O)
    leaf_chance: np.ndarray  # (T, 2^D), under the reference
    level_player: np.ndarray  # (T, D)
    players: int

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        rows = len(values)
        lanes = scratch(rows * LANES).reshape(rows, LANES)
        add_by_segment(self._segments, self.questions.leaf_numbers(cells), lanes, values.reshape(rows, -1))

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        one_way = np.zeros_like(pairs)
        self.questions.add(self._pair_tables, cells, one_way)
        pairs += one_way + one_way.swapaxes(1, 2)

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        self.questions.add(self._effect_tables, cells, effects)

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        tables = self._tables(_index_weights, together=1)
        _, size, outputs = self.leaves.shape
        leaves = self.questions.write_leaf_numbers(node, cells)
        tree = _tree_of_tables(tables)
        order = np.argsort(tables.target, kind="stable")
        players, first = np.unique(tables.target[order] // outputs, return_index=True)
        sums = []
        for own in np.split(order, first[1:]):
            own = own.reshape(outputs, -1)  # one player's tables, by output and then by tree
            entry = node("Add", node("Gather", leaves, tree[own[0]]), np.arange(own.shape[1])[:, None] * size)
            by_entry = tables.tables[own].reshape(outputs, -1).T.copy()
            sums.append(node("ReduceSum", node("Gather", by_entry, entry), [0]))
        return node.add_at(values, players, node("Concat", *sums, axis=0))

    @cached_property
    def _segments(self) -> Segments:
        return _in_segments(self._tables(_index_weights, together=1))

    @cached_property
    def _pair_tables(self) -> LeafTables:
        return self._tables(_index_weights, together=2)

    @cached_property
    def _effect_tables(self) -> LeafTables:
        return self._tables(_effect_weights, together=1)

    def _tables(self, weights_of: Weights, together: int) -> LeafTables:
        """For each tree and output, a table for each set of `together` of the tree's players."""
        _, size, outputs = self.leaves.shape
        is_same = self.level_player[:, :, None] == self.level_player[:, None]
        level_mask = is_same @ 2 ** np.arange(is_same.shape[1])  # the bits of all the levels of each level's player
        is_first = ~np.tril(is_same, -1).any(2)  # whether a level is its player's first
        counts = is_first.sum(1)
        table_start = starts([outputs * math.comb(count, together) for count in counts.tolist()])
        targets = np.empty(table_start[-1], np.int64)
        tables = np.empty((table_start[-1], size), np.float32)

        # Trees with as many players share their weights.
        for count in np.unique(counts[counts >= together]).tolist():
            sets = np.array(list(combinations(range(count), together)))
            alike = np.flatnonzero(counts == count)
            at_once = max(1, _TABULATED_FLOATS // (outputs * len(sets) * size))
            for trees in np.split(alike, range(at_once, len(alike), at_once)):
                player = self.level_player[trees][is_first[trees]].reshape(-1, count)
                player_mask = level_mask[trees][is_first[trees]].reshape(-1, count)
                own = runs(table_start, trees)
                tables[own] = self._weighted_worths(trees, player_mask, weights_of(count, together)).reshape(-1, size)
                set_number = player[:, sets] @ self.players ** np.arange(together)
                targets[own] = (set_number[:, None] * outputs + np.arange(outputs)[:, None]).ravel()
        return LeafTables(table_start, targets, tables)

    def _weighted_worths(self, trees: np.ndarray, player_mask: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(trees, O, sets, 2^D)."""
        leaves = self.leaves[trees]
        _, size, outputs = leaves.shape
        counted = np.flatnonzero(weights.any(0))
        masks = player_mask @ _coalitions(player_mask.shape[1])[counted].T
        sums = np.zeros((len(trees), outputs, len(weights), size))
        tabulate(leaves, self.leaf_chance[trees], masks, weights.take(counted, 1), np.empty((3, size)), sums)
        sums[np.abs(sums) < _ROUNDING * np.abs(leaves).max((1, 2))[:, None, None, None]] = 0
        return sums


def _tree_of_tables(tables: LeafTables) -> np.ndarray:
    return np.repeat(np.arange(len(tables.table_start) - 1), np.diff(tables.table_start))


def _in_segments(tables: LeafTables) -> Segments:
    """The targets that most trees have share the first segment, so that a tree has entries in few segments."""
    trees = len(tables.table_start) - 1
    different, of_table, uses = np.unique(tables.target, return_inverse=True, return_counts=True)
    by_use = np.argsort(-uses, kind="stable")
    segment, lane = np.divmod(by_use.argsort()[of_table], LANES)
    # A spare lane adds 0 to the first target.
    targets = np.pad(different[by_use], (0, -len(different) % LANES)).reshape(-1, LANES)

    keys, key_of_table = np.unique(segment * trees + _tree_of_tables(tables), return_inverse=True)
    sizes = np.bincount(keys // trees)
    entry_start = starts(sizes + -sizes % TOGETHER)
    entry = np.arange(len(keys)) + (entry_start - starts(sizes))[:-1].repeat(sizes)
    tree = np.zeros(entry_start[-1], np.int64)
    tree[entry] = keys % trees
    size = tables.tables.shape[1]
    dense = scratch(len(tree) * size * LANES).reshape(-1, size, LANES)
    dense[entry[key_of_table], :, lane] = tables.tables
    return Segments(entry_start, targets, tree, dense)


def _coalitions(players: int) -> np.ndarray:
    """(2^players, players): 1 where a player is in a coalition."""
    return np.arange(2**players)[:, None] >> np.arange(players) & 1


@cache
def _index_weights(players: int, together: int) -> np.ndarray:
    """(sets, coalitions): what each worth counts in a player's Shapley value, or in half of a pair's index."""
    present = _coalitions(players)
    others = players - together
    inside = np.array([present[:, list(own)].sum(1) for own in combinations(range(players), together)])
    orders = np.array([(others + 1) * math.comb(others, size) for size in range(others + 1)])
    return (-1.0) ** (together - inside) / orders[present.sum(1) - inside] / together


def _effect_weights(players: int, together: int) -> np.ndarray:
    """The worth of each player alone, less that of nobody."""
    return (np.arange(2**players) == 2 ** np.arange(players)[:, None]) - np.eye(1, 2**players)
