"""A level that the model does not know scores as the mean over the levels that it does know.

No training row has a category's absent level, unless many rare levels were pooled there, so nothing decides what trees
and units make of it. The model therefore never shows it to them. With K fixed draws of training levels,

    score(row) = mean over k of score(the row, with draw k in place of each absent level)

So in every row a new level scores between the known ones, and at their mean by frequency to within a share of 1/K. The
model is a mean of K models, and so its Shapley values are the mean of theirs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.terms.frozen import FrozenArrays, require
from viashap.terms.grid import ABSENT, Grid

if TYPE_CHECKING:
    from viashap.nodes import Nodes

# A level's share of the draws is within 1/32 of its share of the rows. A row with a new level costs as much as 32 rows.
DRAWS = 32


@dataclass(frozen=True, eq=False)
class Blend(FrozenArrays):
    columns: np.ndarray  # (C,): the categories that are blended
    places: np.ndarray  # (DRAWS, C): the level that each draw gives each of them

    @classmethod
    def of_nothing(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros((DRAWS, 0), np.float32))

    def check(self, grid: Grid, owners: np.ndarray) -> None:
        count = len(self.columns)
        self.check_layout(columns=(np.int64, count), places=(np.float32, DRAWS, count))
        # A column that expands into several inner ones cannot be filled by one place.
        require(np.isin(self.columns, np.flatnonzero(np.bincount(owners) == 1)), "blend of levels")
        require((self.places > ABSENT) & (self.places <= grid.sizes[self.columns] - 1), "blend of levels")

    @cached_property
    def different_draws(self) -> dict[int, float]:
        """The first draw of each set of equal ones, and the share of the draws that it stands for."""
        _, first, counts = np.unique(self.places, return_index=True, return_counts=True, axis=0)
        return dict(zip(first.tolist(), (counts / DRAWS).tolist(), strict=True))

    def has_absent(self, x: np.ndarray) -> np.ndarray:
        """(B,): whether each of the encoded rows has an absent level to replace."""
        return (x[:, self.columns] == ABSENT).any(1)

    def filled(self, x: np.ndarray, draw: int) -> np.ndarray:
        """The rows, with one draw in place of each absent level."""
        filled = x.copy()
        given = x[:, self.columns]
        filled[:, self.columns] = np.where(given == ABSENT, self.places[draw], given)
        return filled

    def every_filling(self, x: np.ndarray) -> np.ndarray:
        """(DRAWS · B, inner columns): the rows as the first draw fills them, then as the second does, and so on."""
        filled = np.tile(x, (DRAWS, 1, 1))
        given = x[:, self.columns]
        filled[:, :, self.columns] = np.where(given == ABSENT, self.places[:, None], given)
        return filled.reshape(-1, x.shape[1])

    def averaged(self, step: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        """What `step` gives for each row. For a row with an absent level, that is the mean over the draws."""
        results = step(x)
        if not len(self.columns):
            return results
        rows = np.flatnonzero(self.has_absent(x))
        # A few rows at a time, so that their fillings take about as much memory as the batch did.
        size = 1 + len(x) // DRAWS
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            by_draw = step(self.every_filling(x[part])).reshape(DRAWS, len(part), *results.shape[1:])
            # A running sum adds in one order, so that a row's result does not depend on its batch.
            results[part] = by_draw.cumsum(0)[-1] / DRAWS
        return results

    def write_filled(self, node: "Nodes", places: str, draws: np.ndarray, inner: int) -> str:
        """`filled` for some draws, as ONNX nodes: from places (B, inner) to (draws, B, inner)."""
        stand_ins = np.zeros((len(draws), 1, inner), np.float32)
        stand_ins[:, 0, self.columns] = self.places[draws]
        return node("Where", self._write_is_absent(node, places, inner), stand_ins, places)

    def write_averaged(
        self, node: "Nodes", places: str, inner: int, shape: tuple[int, int], step: Callable[[str], str]
    ) -> str:
        """`averaged` as ONNX nodes, for a `step` from places (B, inner) to results (B, *shape)."""
        is_absent = node.cast(self._write_is_absent(node, places, inner), np.float32)
        rows = node("Squeeze", node("NonZero", node("ReduceSum", is_absent, [1], keepdims=0)), [0])
        fillings = self.write_filled(node, node("Gather", places, rows), np.arange(DRAWS), inner)
        # The step is written once, for the rows and their fillings together, since it holds all the model's tables.
        results = step(node("Concat", places, node("Flatten", fillings, axis=2), axis=0))

        count = node("Shape", places, end=1)
        own = node("Slice", results, [0], count, [0])
        by_draw = node("Slice", results, count, node("Shape", results, end=1), [0])
        by_draw_shape = node("Concat", [DRAWS], node("Shape", rows), list(shape), axis=0)
        by_draw = node("Reshape", by_draw, by_draw_shape, allowzero=1)
        means = node("Div", node("ReduceSum", by_draw, [0], keepdims=0), np.float32(DRAWS))
        return node("ScatterND", own, node("Unsqueeze", rows, [1]), means)

    def _write_is_absent(self, node: "Nodes", places: str, inner: int) -> str:
        is_blended = np.isin(np.arange(inner), self.columns)
        return node("And", node("Equal", places, np.float32(ABSENT)), is_blended)
