"""A scorecard's terms as plain tables over the rows of its grid, and the bins that those rows fall into."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from viashap.explanation.wording import MISSING, cell_text
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.settings.backbones import Scorecard
from viashap.tables.columns import Category, Quantity
from viashap.terms.additive import Additive
from viashap.terms.grid import ABSENT
from viashap.terms.pair_tables import PairTables

OTHER = "(any other)"


class Bin(NamedTuple):
    """Cells that a table treats alike: numbers from `low` up to, but not including, `high`, or some `levels`."""

    rows: np.ndarray  # of the column's part of the grid
    low: float = np.nan
    high: float = np.nan
    levels: tuple[str, ...] = ()
    has_missing: bool = False
    has_others: bool = False  # all levels that no bin lists


@dataclass(frozen=True)
class Tables:
    """Before the model's `scale`. Edits are included."""

    model: ExactModel
    columns: list[np.ndarray]  # (rows, O)
    pairs: dict[tuple[int, int], np.ndarray]  # (rows, rows, O)

    @classmethod
    def of(cls, model: ExactModel) -> Self:
        sizes, outputs = model.grid.sizes, model.loss.outputs
        columns, pairs = [np.zeros((size, outputs)) for size in sizes], dict[tuple[int, int], np.ndarray]()
        for term in model.terms:
            if isinstance(term, Additive):
                for column, first in zip(term.columns, term.start, strict=True):
                    columns[column] += term.table[first : first + sizes[column]]
            elif isinstance(term, PairTables):
                flat = np.zeros((term.first_key[-1], outputs))
                flat[term.keys] = term.table
                for (a, b), own in zip(term.columns.tolist(), np.split(flat, term.first_key[1:-1]), strict=True):
                    pairs[a, b] = pairs.get((a, b), 0) + own.reshape(sizes[a], sizes[b], outputs)
            else:
                raise InputError(f"This model is no scorecard, whatever its file says: it holds {term.kind}.")
        return cls(model, columns, {pair: table for pair, table in pairs.items() if table.any()})

    def with_points(self) -> list[tuple[tuple[int, ...], np.ndarray]]:
        """The positions and the table of each column that has any points, and then of each pair."""
        singles = [((position,), table) for position, table in enumerate(self.columns) if table.any()]
        return [*singles, *self.pairs.items()]

    def bins(self, position: int, table: np.ndarray) -> list[Bin]:
        """The fewest bins for a `table` whose first axis runs over one column's rows."""
        kinds = np.unique(table.reshape(len(table), -1) + 0.0, axis=0, return_inverse=True)[1].ravel()
        return bins_by_kind(self.model, position, kinds)


def is_scorecard(model: Model) -> bool:
    return isinstance(model.backbone, Scorecard)


def scorecard_of(model: Model, feature: str, advice: str = "") -> ExactModel:
    if not isinstance(model, ExactModel) or not is_scorecard(model):
        raise InputError(
            f"{feature} needs a scorecard, and this model's backbone is {model.backbone.name!r}. "
            f"Fit one with backbone='scorecard'{advice}.",
            parameter="backbone",
        )
    return model


def knots_of(model: ExactModel, position: int) -> np.ndarray:
    """The cell of each of a column's rows of the grid, which is NaN for the first."""
    return np.append(np.nan, model.grid.knots[model.grid.start[position] + 1 : model.grid.start[position + 1]])


def is_edge(knots: np.ndarray) -> np.ndarray:
    """Whether the score can step at each knot, since no number lies between it and the last."""
    return np.append(False, np.nextafter(knots[:-1], np.inf) == knots[1:])


def row_weights(model: ExactModel, position: int) -> np.ndarray:
    """The training rows whose cell is nearest to each of a column's rows of the grid."""
    assert model.population is not None
    places, weights = model.population.column(position)
    return np.bincount(np.rint(places).astype(int), weights, model.grid.sizes[position])


def bins_by_kind(model: ExactModel, position: int, kinds: np.ndarray) -> list[Bin]:
    """Rows of one kind share a bin, if they are levels or neighbours. Every possible cell falls into one bin."""
    column, knots = model.encoder.columns[position], knots_of(model, position)
    if isinstance(column, Category):
        rows, missing = np.arange(1 - column.has_missing, len(column.levels) + 2), 0 if column.has_missing else ABSENT
        groups = [rows[kinds[rows] == kind] for kind in pd.unique(kinds[np.roll(rows, -1 - column.has_missing)])]
        return [
            Bin(
                own,
                levels=tuple(column.levels[row - 2] for row in own[own > 1]),
                has_missing=missing in own,
                has_others=ABSENT in own,
            )
            for own in groups
        ]
    first = np.flatnonzero(np.diff(kinds[1:])) + 2
    edges = [-np.inf, *knots[first].tolist(), np.inf]
    bins = [
        # In a column that had no missing cells, one counts as the baseline's.
        Bin(own, low, high, has_missing=not column.has_missing and low <= column.centre < high)
        for own, low, high in zip(np.split(np.arange(1, len(knots)), first - 1), edges[:-1], edges[1:], strict=True)
    ]
    return bins + [Bin(np.zeros(1, int), has_missing=True)] * column.has_missing


def bin_text(column: Quantity | Category, own: Bin) -> str:
    parts = [*own.levels, *[OTHER] * own.has_others]
    if isinstance(column, Quantity) and not np.isnan(own.low):
        low, high = (_edge_text(column, edge) if np.isfinite(edge) else "" for edge in (own.low, own.high))
        parts = [f"{low} to < {high}" if low and high else f"≥ {low}" if low else f"< {high}" if high else "any"]
    return ", ".join(parts + [MISSING] * own.has_missing)


def _edge_text(column: Quantity, edge: float) -> str:
    if column.kind == "time" or column.is_duration:
        text = cell_text(pd.Series(replace(column, zone=None).write(np.array([edge])))[0])
        return text if column.zone is None else f"{text} UTC"
    return repr(edge).removesuffix(".0")  # every digit, so that the printed card scores as the model does
