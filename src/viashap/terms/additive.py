"""A piecewise-linear function of each of some columns. A column's value is its function less the reference's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from viashap.kernels.places import add_heights
from viashap.terms.base import Explainer
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Cells, Grid, look_up
from viashap.terms.reference import Reference
from viashap.terms.tabled import TabledTerm, table_fields

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class Additive(TabledTerm):
    columns: np.ndarray
    start: np.ndarray  # each of those columns' first row of `table`

    kind = "additive"

    @classmethod
    def of(cls, table: np.ndarray, grid: Grid) -> "Additive":
        """From a table with every row of the grid, or from each member's. Columns that are all 0 are left out."""
        columns = np.unique(grid.row_columns[table.reshape(-1, *table.shape[-2:]).any((0, 2))])
        kept = table[..., np.isin(grid.row_columns, columns), :]
        return cls(columns, starts(grid.sizes[columns])[:-1], **table_fields(kept))

    def check(self, grid: Grid, outputs: int) -> None:
        self.check_layout(columns=(np.int64, len(self.start)), start=(np.int64, len(self.columns)))
        require((self.columns >= 0) & (self.columns < len(grid.sizes)), "list of additive columns")
        expected = starts(grid.sizes[self.columns])
        require(self.start == expected[:-1], "additive table")
        self.check_table(expected[-1], outputs)

    def heights(self, cells: Cells) -> np.ndarray:
        """(columns, B, O)."""
        return look_up(self.table, self.start, cells, self.columns)

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        nothing = np.zeros((len(self.columns), scores.shape[1]))
        one_target = np.zeros(len(self.columns), np.int64)
        add_heights(
            self.table, self.start, self.columns, cells, nothing, one_target, scores.reshape(len(scores), 1, -1)
        )

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        means = np.zeros((len(self.columns), self.table.shape[1]))
        for entries in reference.parts(means.size):
            chance = reference.chance[self.columns, entries, None]
            means += (self.heights(reference.part(entries)) * chance).sum(1)
        return _AdditiveExplainer(self, means, players[self.columns])


@dataclass(frozen=True, eq=False)
class _AdditiveExplainer(Explainer):
    term: Additive
    means: np.ndarray  # (columns, O): each column's mean height under the reference
    players: np.ndarray

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        term = self.term
        add_heights(term.table, term.start, term.columns, cells, self.means, self.players, values)

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        self.add_values(cells, effects)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        """There are none."""

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        heights = node.look_up(self.term.table, self.term.start, cells, self.term.columns)
        return node.add_at(values, self.players, node("Sub", heights, self.means[:, None].astype(np.float32)))
