"""A sum of oblivious trees. Each asks one question at each of its levels, whatever the answers before."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from viashap.kernels.leaf_tables import LeafTables
from viashap.terms.base import Explainer, Term
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Cells, Grid
from viashap.terms.oblivious import Questions
from viashap.terms.reference import Reference
from viashap.terms.tree_values import TreesExplainer

_DEEPEST = 8  # so that a leaf's number is one byte


def _no_members() -> np.ndarray:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Trees(Term):
    """The first five fields are those of `Questions`."""

    view_column: np.ndarray
    view_start: np.ndarray
    view_table: np.ndarray
    split_view: np.ndarray
    split_threshold: np.ndarray
    leaves: np.ndarray  # (T, 2^D, O)
    # (members, T): what each member multiplies each tree by. If it is empty, each member is one run of the trees.
    member_factors: np.ndarray = field(default_factory=_no_members)

    kind = "trees"

    def check(self, grid: Grid, outputs: int) -> None:
        count, depth = self.split_view.shape
        views = len(self.view_column)
        require(0 < depth <= _DEEPEST and count > 0, "depth or number of trees")
        self.check_layout(
            view_column=(np.int64, views), view_start=(np.int64, views + 1), split_view=(np.int32, count, depth)
        )
        require((self.view_column >= 0) & (self.view_column < len(grid.sizes)), "list of the trees' columns")
        has_table = np.diff(self.view_start) > 0
        require(self.view_start == starts(grid.sizes[self.view_column] * has_table), "table of a view")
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

    def of_member(self, number: int, count: int) -> Self:
        if len(self.member_factors) == count:
            leaves = self.leaves * self.member_factors[number, :, None, None]
            return replace(self, leaves=leaves, member_factors=_no_members())
        size, rest = divmod(len(self.leaves), count)
        if rest or len(self.member_factors):
            return self
        own = slice(number * size, (number + 1) * size)
        run = replace(
            self, split_view=self.split_view[own], split_threshold=self.split_threshold[own], leaves=self.leaves[own]
        )
        return run.scaled(count)

    @cached_property
    def questions(self) -> Questions:
        return Questions(self.view_column, self.view_start, self.view_table, self.split_view, self.split_threshold)

    @property
    def depth(self) -> int:
        return self.split_view.shape[1]

    def leaf_numbers(self, cells: Cells) -> np.ndarray:
        """Each row's leaf in each tree: uint8 (T, B)."""
        return self.questions.leaf_numbers(cells)

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        self.questions.add(self._score_tables, cells, scores)

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        return TreesExplainer(
            questions=self.questions,
            leaves=self.leaves,
            leaf_chance=self.questions.leaf_chances(reference),
            level_player=players[self.questions.split_column],
            players=int(players.max()) + 1,
        )

    @cached_property
    def _score_tables(self) -> LeafTables:
        """A table for each tree and output."""
        count, size, outputs = self.leaves.shape
        tables = np.array(self.leaves.swapaxes(1, 2).reshape(-1, size), order="C")
        return LeafTables(starts([outputs] * count), np.tile(np.arange(outputs), count), tables)
