"""A sum of oblivious trees. A row's values depend on its leaves alone, so they are tabled once for any reference."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from viashap.kernels.lane_math import scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.leaf_tables import TOGETHER, add_by_bundle, add_by_leaf, tabulate, weigh_leaves
from viashap.terms.base import Explainer, Term
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Cells, Grid
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_DEEPEST = 8
_OPEN_BUNDLES = 8
_TABULATED_FLOATS = 2**20  # at a time
# Of a leaf. Less is what is left of terms that cancel, and a cell equal to the reference's must get 0.
_ROUNDING = 1e-13


class _Tables(NamedTuple):
    """The first arguments of `add_by_leaf`."""

    split_view: np.ndarray
    split_threshold: np.ndarray
    table_start: np.ndarray
    table_target: np.ndarray
    tables: np.ndarray


@dataclass(frozen=True, eq=False)
class Trees(Term):
    """A *view* is a function of one column: its place, or a table over its levels. Each level compares one view."""

    view_column: np.ndarray  # (V,)
    view_start: np.ndarray  # a view's first entry in `view_table`; one with no entries is the place itself
    view_table: np.ndarray
    split_view: np.ndarray  # (T, D)
    split_threshold: np.ndarray  # (T, D): bit l of a row's leaf is whether its view is above that of level l
    leaves: np.ndarray  # (T, 2^D, O)
    # (members, T): what each member multiplies each tree by. If it is empty, each member is one run of the trees.
    member_factors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    kind = "trees"

    def check(self, grid: Grid, outputs: int) -> None:
        (count, depth), views = self.split_view.shape, len(self.view_column)
        require(0 < depth <= _DEEPEST and count > 0, "depth or number of trees")
        self.check_layout(
            view_column=(np.int64, views), view_start=(np.int64, views + 1), split_view=(np.int32, count, depth)
        )
        require((self.view_column >= 0) & (self.view_column < len(grid.sizes)), "list of the trees' columns")
        require(self.view_start == starts(grid.sizes[self.view_column] * self._has_table), "table of a view")
        require((self.split_view >= 0) & (self.split_view < views), "list of splits")
        self.check_layout(
            view_table=(np.float32, self.view_start[-1]),
            split_threshold=(np.float32, count, depth),
            leaves=(np.float32, count, 2**depth, outputs),
        )
        if members := len(self.member_factors):
            self.check_layout(member_factors=(np.float32, members, count))

    def scaled(self, factor: float) -> Self:
        return replace(self, leaves=self.leaves * np.float32(factor))

    def leaf_numbers(self, cells: Cells) -> np.ndarray:
        """Each row's leaf in each tree: uint8 (T, B)."""
        views = self.views(cells)
        leaves = np.zeros((len(self.leaves), views.shape[1]), np.uint8)
        for tree, own in enumerate(leaves):
            for level, (view, threshold) in enumerate(
                zip(self.split_view[tree], self.split_threshold[tree], strict=True)
            ):
                own += (views[view] > threshold).view(np.uint8) * np.uint8(1 << level)
        return leaves

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        self.add(self._score_tables, cells, scores)

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        leaf_chance = self._weigh_columns(reference) if reference.is_independent else self._weigh_rows(reference)
        return _TreesExplainer(self, leaf_chance, players[self.view_column[self.split_view]], int(players.max()) + 1)

    def of_member(self, number: int, count: int) -> Self:
        if len(self.member_factors):
            if len(self.member_factors) != count:
                return self
            leaves = self.leaves * self.member_factors[number, :, None, None]
            return replace(self, leaves=leaves, member_factors=self.member_factors[:0, :0])
        size, rest = divmod(len(self.leaves), count)
        own = slice(number * size, (number + 1) * size)
        splits = {"split_view": self.split_view[own], "split_threshold": self.split_threshold[own]}
        return self if rest else replace(self, **splits, leaves=self.leaves[own] * np.float32(count))

    def views(self, cells: Cells) -> np.ndarray:
        """(V, B)."""
        views = cells.place[self.view_column]
        if len(self.view_table):
            tabled = self._has_table
            views[tabled] = self.view_table[self.view_start[:-1][tabled, None] + views[tabled].astype(np.int64)]
        return views

    def add(self, tables: _Tables, cells: Cells, results: np.ndarray) -> None:
        """Add to `results` (B, ...), whose other axes, flattened, the tables' targets count along."""
        sums = np.zeros((results[0].size, len(results)), np.float32)
        add_by_leaf(*tables, self.views(cells), np.empty(len(results), np.uint32), sums)
        results += sums.T.reshape(results.shape)

    def write_leaves(self, node: "Nodes", cells: Cells, order: _Tables) -> str:
        """Each row's leaf in each of the trees of `order`, as ONNX nodes: (T, B)."""
        views = node("Gather", cells.place, self.view_column)
        if len(self.view_table):
            tabled = self._has_table[:, None]
            entry = node("Where", tabled, node("Add", node.cast(views, np.int64), self.view_start[:-1, None]), 0)
            views = node("Where", tabled, node("Gather", self.view_table, entry), views)
        answers = node.cast(
            node("Greater", node("Gather", views, order.split_view), order.split_threshold[..., None]), np.float32
        )
        bits = 2 ** np.arange(self.split_view.shape[1], dtype=np.float32)[:, None]
        return node.cast(node("ReduceSum", node("Mul", answers, bits), [1], keepdims=0), np.int64)

    def _weigh_rows(self, reference: Reference) -> np.ndarray:
        """The share of the reference rows in each leaf: (T, 2^D)."""
        count, size = len(self.leaves), 2 ** self.split_view.shape[1]
        counts = np.zeros(count * size)
        for entries in reference.parts(max(count, len(self.view_column))):
            views, leaf = self.views(reference.part(entries)), np.arange(count)[:, None] * size
            for level, (view, threshold) in enumerate(zip(self.split_view.T, self.split_threshold.T, strict=True)):
                leaf = leaf + ((views[view] > threshold[:, None]) << level)
            counts += np.bincount(leaf.ravel(), minlength=count * size)
        return np.reshape(counts, (count, size)) / len(reference)

    def _weigh_columns(self, reference: Reference) -> np.ndarray:
        leaf_chance = np.ones(self.leaves.shape[:2])
        splits = (self.split_view, self.split_threshold, reference.owners[self.view_column[self.split_view]])
        entries = self.views(reference.cells), reference.chance, np.count_nonzero(reference.chance, 1)
        weigh_leaves(*splits, *entries, np.empty(len(reference), np.uint32), np.empty(len(leaf_chance[0])), leaf_chance)
        return leaf_chance

    @cached_property
    def _has_table(self) -> np.ndarray:
        return np.diff(self.view_start) > 0

    @cached_property
    def _score_tables(self) -> _Tables:
        count, size, outputs = self.leaves.shape
        tables = np.array(self.leaves.swapaxes(1, 2).reshape(-1, size), order="C")
        # Writable like the others, so that one compiled kernel serves all.
        splits = self.split_view.copy(), self.split_threshold.copy()
        return _Tables(*splits, starts([outputs] * count), np.tile(np.arange(outputs), count), tables)


@dataclass(frozen=True, eq=False)
class _TreesExplainer(Explainer):
    term: Trees
    leaf_chance: np.ndarray  # (T, 2^D), under the reference
    level_player: np.ndarray  # (T, D)
    players: int

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        if values.shape[2] > 1:
            self.term.add(self._value_tables, cells, values)
        else:
            work = np.empty((TOGETHER, len(values)), np.uint32), scratch(len(values) * LANES).reshape(-1, LANES)
            add_by_bundle(*self._bundles, self.term.views(cells), *work, values.reshape(len(values), -1))

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        one_way = np.zeros_like(pairs)
        self.term.add(self._pair_tables, cells, one_way)
        pairs += one_way + one_way.swapaxes(1, 2)

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        self.term.add(self._tables(_effect_weights, 1), cells, effects)

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        tables, (_, size, outputs) = self._value_tables, self.term.leaves.shape
        leaves = self.term.write_leaves(node, cells, tables)
        tree = np.repeat(np.arange(len(tables.split_view)), np.diff(tables.table_start))
        order = np.argsort(tables.table_target, kind="stable")
        players, first = np.unique(tables.table_target[order] // outputs, return_index=True)
        sums = []
        for own in np.split(order, first[1:]):  # one player's tables, by output and then by tree
            own = own.reshape(outputs, -1)
            entry = node("Add", node("Gather", leaves, tree[own[0]]), np.arange(own.shape[1])[:, None] * size)
            sums.append(node("ReduceSum", node("Gather", tables.tables[own].reshape(outputs, -1).T.copy(), entry), [0]))
        return node.add_at(values, players, node("Concat", *sums, axis=0))

    @cached_property
    def _value_tables(self) -> _Tables:
        return self._tables(_index_weights, 1)

    @cached_property
    def _bundles(self) -> tuple[np.ndarray, ...]:
        return _bundled(self._tables(_index_weights, 1))

    @cached_property
    def _pair_tables(self) -> _Tables:
        return self._tables(_index_weights, 2)

    def _tables(self, weights_of: Callable[[int, int], np.ndarray], together: int) -> _Tables:
        """For each tree and output, a table for each set of `together` of the tree's players."""
        term, (_, size, outputs) = self.term, self.term.leaves.shape
        is_same = self.level_player[:, :, None] == self.level_player[:, None]
        level_mask, is_first = is_same @ 2 ** np.arange(is_same.shape[1]), ~np.tril(is_same, -1).any(2)
        order = np.argsort(is_first.sum(1), kind="stable")
        counts = is_first.sum(1)[order]
        table_start = starts([outputs * math.comb(count, together) for count in counts.tolist()])
        targets, tables = np.empty(table_start[-1], np.int64), np.empty((table_start[-1], size), np.float32)
        for count in np.unique(counts[counts >= together]).tolist():
            weights, sets = weights_of(count, together), np.array(list(combinations(range(count), together)))
            run, step = np.flatnonzero(counts == count), max(1, _TABULATED_FLOATS // (outputs * len(sets) * size))
            for part in np.split(run, range(step, len(run), step)):
                trees, own = order[part], slice(table_start[part[0]], table_start[part[-1] + 1])
                player, mask = (
                    each[trees][is_first[trees]].reshape(-1, count) for each in (self.level_player, level_mask)
                )
                leaves, sums = term.leaves[trees], np.zeros((len(trees), outputs, len(sets), size))
                tabulate(
                    leaves, self.leaf_chance[trees], mask @ _coalitions(count).T, weights, np.empty((2, size)), sums
                )
                sums[np.abs(sums) < _ROUNDING * np.abs(leaves).max((1, 2))[:, None, None, None]] = 0
                target = player[:, sets] @ self.players ** np.arange(together)
                tables[own] = sums.reshape(-1, size)
                targets[own] = (target[:, None] * outputs + np.arange(outputs)[:, None]).ravel()
        return _Tables(term.split_view[order], term.split_threshold[order], table_start, targets, tables)


def _bundled(tables: _Tables) -> tuple[np.ndarray, ...]:
    """The first arguments of `add_by_bundle`. A tree joins the first of the latest bundles that has room for it."""
    bundles: list[dict[int, int]] = []  # each one's lane for each of its targets
    targets, bundle_of_tree, lane_of_table = tables.table_target.tolist(), [], []
    for first, last in pairwise(tables.table_start.tolist()):
        own, latest = targets[first:last], range(max(0, len(bundles) - _OPEN_BUNDLES), len(bundles))
        number = next((number for number in latest if len(bundles[number].keys() | own) <= LANES), len(bundles))
        bundles += [{}] * (number == len(bundles))
        bundle_of_tree.append(number)
        lane_of_table += [bundles[number].setdefault(target, len(bundles[number])) for target in own]
    # Each bundle is filled up with trees of zeros.
    sizes, order, size = np.bincount(bundle_of_tree), np.argsort(bundle_of_tree, kind="stable"), tables.tables.shape[1]
    start, source = starts(sizes + -sizes % TOGETHER), np.zeros((sizes + -sizes % TOGETHER).sum(), np.int64)
    position = (np.arange(len(order)) + (start - starts(sizes))[:-1].repeat(sizes))[order.argsort()]
    source[position], dense = np.arange(len(order)), scratch(len(source) * size * LANES).reshape(-1, size, LANES)
    dense[position.repeat(np.diff(tables.table_start)), :, lane_of_table] = tables.tables
    bundle_target = np.array([[*bundle, *[0] * (LANES - len(bundle))] for bundle in bundles])
    return tables.split_view[source], tables.split_threshold[source], start, bundle_target, dense


def _coalitions(players: int) -> np.ndarray:
    return np.arange(2**players)[:, None] >> np.arange(players) & 1


@cache
def _index_weights(players: int, together: int) -> np.ndarray:
    """(sets, coalitions): what each worth counts in a player's Shapley value, or in half of a pair's index."""
    present, free = _coalitions(players), players - together
    inside = np.array([present[:, list(own)].sum(1) for own in combinations(range(players), together)])
    orders = np.array([(free + 1) * math.comb(free, others) for others in range(free + 1)])
    return (-1.0) ** (together - inside) / orders[present.sum(1) - inside] / together


def _effect_weights(players: int, _: int) -> np.ndarray:
    """The worth of each player alone, less that of nobody."""
    return (np.arange(2**players) == 2 ** np.arange(players)[:, None]) - np.eye(1, 2**players)
