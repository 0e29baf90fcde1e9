"""A table for each of some pairs of columns, over the whole parts of their places. Each is a game of two players.

A side's value is half of what it adds alone to the base, plus half of what it adds to the other side.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viashap.terms.base import Explainer
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Cells, Grid
from viashap.terms.reference import Reference
from viashap.terms.tabled import TabledTerm, table_fields

if TYPE_CHECKING:
    from viashap.nodes import Nodes


def pair_keys(sizes: np.ndarray, first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
    """(pairs, B), from the levels of each side."""
    return starts(sizes.prod(1))[:-1, None] + first * sizes[:, 1:] + second


@dataclass(frozen=True, eq=False)
class PairTables(TabledTerm):
    """The cells of all tables are numbered in turn, row by row. `keys` lists those that have an entry; others are 0."""

    columns: np.ndarray  # (pairs, 2)
    sizes: np.ndarray  # (pairs, 2): those of the grid
    keys: np.ndarray

    kind = "pair_tables"

    @classmethod
    def of(cls, columns: np.ndarray, grid: Grid, keys: np.ndarray, table: np.ndarray) -> "PairTables":
        """`table` has a row for each key, and may have an axis of members before it."""
        return cls(columns, grid.sizes[columns], keys, **table_fields(table))

    def check(self, grid: Grid, outputs: int) -> None:
        count = len(self.columns)
        self.check_layout(columns=(np.int64, count, 2), sizes=(np.int64, count, 2), keys=(np.int64, len(self.keys)))
        require(count > 0 and ((self.columns >= 0) & (self.columns < len(grid.sizes))).all(), "list of pairs")
        require(self.sizes == grid.sizes[self.columns], "list of pairs")
        require(np.diff(self.keys, prepend=-1, append=self.first_key[-1]) > 0, "table of a pair")
        self.check_table(len(self.keys), outputs)

    @cached_property
    def first_key(self) -> np.ndarray:
        return starts(self.sizes.prod(1))

    def levels(self, cells: Cells) -> np.ndarray:
        """(pairs, 2, B)."""
        return cells.place[self.columns].astype(np.int64)

    def heights(self, levels: np.ndarray) -> np.ndarray:
        """(pairs, B, O)."""
        keys = pair_keys(self.sizes, levels[:, 0], levels[:, 1])
        entry = self.keys.searchsorted(keys)
        return self._padded_table[np.where(self._padded_keys[entry] == keys, entry, -1)]

    def write_heights(self, node: "Nodes", levels: list[str]) -> str:
        keys = node("Add", node("Add", node("Mul", levels[0], self.sizes[:, 1:]), levels[1]), self.first_key[:-1, None])
        count = len(self.keys)
        entry = node.translate(keys, self._padded_keys.tolist(), list(range(count + 1)), count)
        return node("Gather", self._padded_table.astype(np.float32), entry)

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        for height in self.heights(self.levels(cells)):  # in one order, whatever the batch
            scores += height

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        # The mean over the reference's entries is right where a pair's two sides take their cells from one entry.
        base = np.zeros((len(self.columns), 1, self.table.shape[1]))
        for entries in reference.parts(base.size):
            chance = reference.chance[self.columns[:, 0], entries, None]
            base[:, 0] += (self.heights(self.levels(reference.part(entries))) * chance).sum(1)

        alone = []
        for pair, (columns, sizes) in enumerate(zip(self.columns, self.sizes, strict=True)):
            chances = [
                np.bincount(reference.cells.place[column].astype(np.int64), reference.chance[column], size)
                for column, size in zip(columns, sizes, strict=True)
            ]
            first_alone = self._mean_over_other_side(pair, 0, chances[1])
            alone += [first_alone, self._mean_over_other_side(pair, 1, chances[0])]
            are_independent = reference.owners[columns[0]] != reference.owners[columns[1]]
            if are_independent:
                base[pair] = chances[0] @ first_alone
        first_row = starts(self.sizes.ravel())[:-1].reshape(-1, 2, 1)
        return _PairsExplainer(self, np.concatenate(alone), first_row, base, players[self.columns])

    def _mean_over_other_side(self, pair: int, side: int, other_chances: np.ndarray) -> np.ndarray:
        """(levels, O): the worth of each level of one side of a pair, when the other side is absent."""
        own = slice(*self.keys.searchsorted(self.first_key[pair : pair + 2]))
        levels = np.divmod(self.keys[own] - self.first_key[pair], self.sizes[pair, 1])
        weighted = self.table[own] * other_chances[levels[1 - side], None]
        return np.stack([np.bincount(levels[side], output, self.sizes[pair, side]) for output in weighted.T], 1)

    @cached_property
    def _padded_keys(self) -> np.ndarray:
        """With one more entry, which stands for every cell that has none."""
        return np.append(self.keys, -1)

    @cached_property
    def _padded_table(self) -> np.ndarray:
        return np.pad(self.table.astype(float), [(0, 1), (0, 0)])


@dataclass(frozen=True, eq=False)
class _PairsExplainer(Explainer):
    term: PairTables
    alone: np.ndarray  # the worth of each level of each side, when the other side is absent
    first_row: np.ndarray  # (pairs, 2, 1), of `alone`
    base: np.ndarray  # (pairs, 1, O)
    players: np.ndarray  # (pairs, 2)

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        # Where one player owns both sides, the two halves add up to the whole.
        both, alone = self._worths(cells)
        self._add(((alone - self.base[:, None]) + (both[:, None] - alone[:, ::-1])) / 2, values)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        both, alone = self._worths(cells)
        halves = ((both - alone[:, 1]) - (alone[:, 0] - self.base)) / 2
        for (first, second), half in zip(self.players, halves, strict=True):
            pairs[:, first, second] += half
            pairs[:, second, first] += half

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        both, alone = self._worths(cells)
        is_one_player = (self.players[:, 0] == self.players[:, 1])[:, None, None, None]
        self._add(np.where(is_one_player, (both - self.base)[:, None] / 2, alone - self.base[:, None]), effects)

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        levels = [node.cast(node("Gather", cells.place, columns), np.int64) for columns in self.term.columns.T]
        table = node.named(self.alone.astype(np.float32))
        alone = [node("Gather", table, node("Add", levels[side], self.first_row[:, side])) for side in (0, 1)]
        whole = node("Sub", self.term.write_heights(node, levels), self.base.astype(np.float32))
        for side in 0, 1:
            value = node("Mul", node("Add", whole, node("Sub", alone[side], alone[1 - side])), np.float32(0.5))
            values = node.add_at(values, self.players[:, side], value)
        return values

    def _worths(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Of both sides (pairs, B, O), and of each alone (pairs, 2, B, O)."""
        levels = self.term.levels(cells)
        return self.term.heights(levels), self.alone[levels + self.first_row]

    def _add(self, changes: np.ndarray, totals: np.ndarray) -> None:
        for player, change in zip(self.players.ravel(), changes.reshape(-1, *changes.shape[2:]), strict=True):
            totals[:, player] += change
