"""What a straight line adds past the ends of its column's knots. Between the ends, an additive term holds it.

A cell that lies u training ranges past an end adds

    slope · u / sqrt(1 + (damping · u)²)

So the line goes on at first, and then levels off at slope / damping. With no damping it goes on for ever.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.terms.base import Explainer, Term
from viashap.terms.frozen import require
from viashap.terms.grid import Cells, Grid
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class LineEnds(Term):
    """Slopes are in the units of the score, for each training range of the column."""

    columns: np.ndarray  # (C,)
    slope_below: np.ndarray  # (C, O)
    slope_above: np.ndarray  # (C, O)
    damping: np.ndarray  # (C,)

    kind = "line_ends"

    def check(self, grid: Grid, outputs: int) -> None:
        count = len(self.columns)
        self.check_layout(
            columns=(np.int64, count),
            slope_below=(np.float64, count, outputs),
            slope_above=(np.float64, count, outputs),
            damping=(np.float64, count),
        )
        require((self.columns >= 0) & (self.columns < len(grid.sizes)), "list of the lines' columns")

    def scaled(self, factor: float) -> Self:
        return replace(self, slope_below=self.slope_below * factor, slope_above=self.slope_above * factor)

    def of_member(self, number: int, count: int) -> Self:
        return self

    def heights(self, cells: Cells) -> np.ndarray:
        """(C, B, O)."""
        beyond = cells.beyond[self.columns, :, None].astype(float)
        damped = beyond / np.sqrt(1 + np.square(self.damping[:, None, None] * beyond))
        return damped * np.where(beyond < 0, self.slope_below[:, None], self.slope_above[:, None])

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        if not cells.beyond.any():
            return
        # The columns are added in one order, so that a row's score does not depend on its batch.
        for height in self.heights(cells):
            scores += height

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        means = np.zeros(self.slope_above.shape)
        for entries in reference.parts(means.size):
            chance = reference.chance[self.columns, entries, None]
            means += (self.heights(reference.part(entries)) * chance).sum(1)
        return _LineEndsExplainer(self, means, players[self.columns])


@dataclass(frozen=True, eq=False)
class _LineEndsExplainer(Explainer):
    """The term is additive, so a column's value is its height less the reference's mean height."""

    term: LineEnds
    means: np.ndarray  # (C, O)
    players: np.ndarray

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        if not cells.beyond.any() and not self.means.any():
            return
        changes = self.term.heights(cells) - self.means[:, None]
        for player, change in zip(self.players, changes, strict=True):
            values[:, player] += change

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        self.add_values(cells, effects)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        """There are none."""

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        term = self.term
        beyond = node("Unsqueeze", node("Gather", cells.beyond, term.columns), [2])
        beyond = node.cast(beyond, np.float64)
        reach = node("Mul", beyond, term.damping[:, None, None])
        damped = node("Div", beyond, node("Sqrt", node("Add", node("Mul", reach, reach), 1.0)))
        below = node("Mul", node("Min", damped, 0.0), term.slope_below[:, None])
        above = node("Mul", node("Max", damped, 0.0), term.slope_above[:, None])
        changes = node("Sub", node("Add", below, above), self.means[:, None])
        return node.add_at(values, self.players, node.cast(changes, np.float32))
