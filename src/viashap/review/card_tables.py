"""A scorecard's terms as plain tables over the rows of its grid, and the bins that those rows fall into."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from viashap.explanation.wording import MISSING, cell_text
from viashap.model.base import Model
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.notices import InputError
from viashap.review.card_edges import written_edges
from viashap.review.card_parts import CELL, SPECIAL_CODES, part_of
from viashap.tables.amounts import CLOCK
from viashap.tables.columns import Category, Column, Quantity
from viashap.terms.additive import Additive
from viashap.terms.grid import ABSENT
from viashap.terms.line import LineEnds
from viashap.terms.pair_tables import PairTables

OTHER = "(any other)"

_LEAP_YEAR = pd.Timestamp("2000-01-01")  # the season counts the days of one
_MINUTES = 60


class Bin(NamedTuple):
    """Cells that a table treats alike: numbers from `low` up to, but not including, `high`, or some `levels`."""

    rows: np.ndarray  # of the column's part of the grid
    low: float = np.nan
    high: float = np.nan
    levels: tuple[str, ...] = ()
    has_missing: bool = False
    has_others: bool = False  # all levels that no bin lists
    codes: tuple[float, ...] = ()  # special codes, which belong here whichever range they lie in


class Offset(NamedTuple):
    """A column that adds `slope` times its cell, in place of an entry of a table."""

    position: int
    slope: float


@dataclass(frozen=True)
class Tables:
    """By inner column, and before the model's `scale`. Edits are included."""

    model: ExactModel
    columns: list[np.ndarray]  # (rows, O)
    pairs: dict[tuple[int, int], np.ndarray]  # (rows, rows, O)
    offset: Offset | None = None

    @classmethod
    def of(cls, model: ExactModel) -> Self:
        sizes = model.grid.sizes
        outputs = model.loss.outputs
        columns = [np.zeros((size, outputs)) for size in sizes]
        pairs: dict[tuple[int, int], np.ndarray] = {}
        offset = None
        for term in model.terms:
            if isinstance(term, Additive):
                for column, first in zip(term.columns, term.start, strict=True):
                    columns[column] += term.table[first : first + sizes[column]]
            elif isinstance(term, PairTables):
                flat = np.zeros((term.first_key[-1], outputs))
                flat[term.keys] = term.table
                for (a, b), own in zip(term.columns.tolist(), np.split(flat, term.first_key[1:-1]), strict=True):
                    pairs[a, b] = pairs.get((a, b), 0) + own.reshape(sizes[a], sizes[b], outputs)
            elif isinstance(term, LineEnds) and offset is None and term.slope_above.size == 1:
                knots = knots_of(model, term.columns[0])
                offset = Offset(int(term.columns[0]), float(term.slope_above.item() / (knots[-1] - knots[1])))
            else:
                raise InputError(f"This model is no scorecard, whatever its file says: it holds {term.kind}.")
        if offset is not None:
            columns[offset.position][:] = 0
        return cls(model, columns, {pair: table for pair, table in pairs.items() if table.any()}, offset)

    def with_points(self) -> list[tuple[tuple[int, ...], np.ndarray]]:
        """The positions and the table of each inner column that has any points, and then of each pair."""
        singles = [((position,), table) for position, table in enumerate(self.columns) if table.any()]
        return [*singles, *self.pairs.items()]

    def bins(self, position: int, table: np.ndarray) -> list[Bin]:
        """The fewest bins for a `table` whose first axis runs over one column's rows."""
        return bins_by_kind(self.model, position, kinds_of_rows(table))


def scorecard_of(model: Model, feature: str, advice: str = "") -> ScorecardModel:
    if not isinstance(model, ScorecardModel):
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


def kinds_of_rows(table: np.ndarray) -> np.ndarray:
    """A number for each row of a table, which equal rows share."""
    flat = table.reshape(len(table), -1) + 0.0  # adding 0 turns −0 into 0
    return np.unique(flat, axis=0, return_inverse=True)[1].ravel()


def bins_by_kind(model: ExactModel, position: int, kinds: np.ndarray) -> list[Bin]:
    """Rows of one kind share a bin, if they are levels or neighbours. Every possible cell falls into one bin."""
    part = part_of(model, position)
    owner = model.encoder.columns[part.owner]
    if part.role == SPECIAL_CODES:
        codes = [Bin(np.array([row]), codes=(code,)) for row, code in enumerate(_seen_codes(owner), ABSENT + 1)]
        return [*codes, Bin(np.array([ABSENT]), has_others=True)]

    # In a column that had no missing cells, one counts as the baseline's.
    missing_row = int(model.encode(np.full(model.encoder.absent.shape, np.nan))[0, position])
    if isinstance(part.column, Category):
        return _level_bins(part.column, kinds, missing_row, may_be_new=part.role == CELL)
    bins = _ranges(knots_of(model, position), kinds)
    seen_codes = _seen_codes(part.column)
    if part.column.has_missing or seen_codes:
        bins.append(Bin(np.zeros(1, int), codes=seen_codes))
    for number, own in enumerate(bins):
        if missing_row in own.rows:  # a code that no training row had counts as missing too
            bins[number] = own._replace(has_missing=True, codes=own.codes + part.column.unseen_codes)
    return bins


def bin_text(column: Column, own: Bin, role: str = CELL) -> str:
    texts = list(own.levels)
    if own.has_others:
        texts.append(OTHER)
    if isinstance(column, Quantity):
        if not np.isnan(own.low):
            texts.append(_range_text(column, own, role))
        texts += [f"{_edge_text(column, code)} (code)" for code in own.codes]
    if own.has_missing:
        texts.append(MISSING)
    return ", ".join(texts)


def _seen_codes(column: Column) -> tuple[float, ...]:
    assert isinstance(column, Quantity)
    return tuple(sorted(set(column.special_codes) - set(column.unseen_codes)))


def _level_bins(column: Category, kinds: np.ndarray, missing_row: int, may_be_new: bool) -> list[Bin]:
    """In the order of their first levels. Missing cells and new levels come last."""
    rows = list(range(ABSENT + 1, ABSENT + 1 + len(column.levels)))
    if column.has_missing:
        rows.append(0)
    if may_be_new:
        rows.append(ABSENT)
    bins = []
    for kind in pd.unique(kinds[rows]):
        own = np.array(rows)[kinds[rows] == kind]
        levels = tuple(column.levels[row - ABSENT - 1] for row in own[own > ABSENT])
        bins.append(Bin(own, levels=levels, has_missing=missing_row in own, has_others=ABSENT in own))
    return bins


def _ranges(knots: np.ndarray, kinds: np.ndarray) -> list[Bin]:
    first_rows = np.flatnonzero(np.diff(kinds[1:])) + 2
    edges = [-np.inf, *knots[first_rows].tolist(), np.inf]
    return list(map(Bin, np.split(np.arange(1, len(knots)), first_rows - 1), edges[:-1], edges[1:]))


def _range_text(column: Quantity, own: Bin, role: str) -> str:
    if own.low == -np.inf:
        return "any" if own.high == np.inf else f"< {_edge_text(column, own.high, role)}"
    low = _edge_text(column, own.low, role)
    return f"≥ {low}" if own.high == np.inf else f"{low} to < {_edge_text(column, own.high, role)}"


def _edge_text(column: Quantity, edge: float, role: str = CELL) -> str:
    """With every digit, so that the printed card scores as the model does."""
    if column.kind == "time" or column.is_duration:
        text = cell_text(pd.Series(replace(column, zone=None).write(np.array([edge])))[0])
        return text if column.zone is None else f"{text} UTC"
    if role == "season":
        day = _LEAP_YEAR + pd.Timedelta(days=np.ceil(edge) - 1)
        return f"{day.day} {day.month_name()[:3]}"
    written = float(written_edges(np.array(edge)))
    minutes = round(written * _MINUTES) if abs(written) <= 24 else 0
    if (role == "hour" or column.unit == CLOCK) and minutes / _MINUTES == written >= 0:
        return f"{minutes // _MINUTES:02}:{minutes % _MINUTES:02}"
    return repr(written).removesuffix(".0")
