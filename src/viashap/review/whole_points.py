"""A scorecard whose every entry is a whole number of points, as a model of its own.

Its tables hold the points themselves, which float32 keeps exactly, and its `scale` turns them into log-odds. So the
printed card, the scores, the values and the exports all come from the same whole numbers.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from viashap.model.base import Model
from viashap.model.exact import ScorecardModel
from viashap.model.record import FitRecord
from viashap.notices import InputError
from viashap.review.card import scaling_of
from viashap.review.card_tables import Tables, row_weights, scorecard_of
from viashap.tables.columns import Category
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import ABSENT
from viashap.terms.pair_tables import PairTables
from viashap.terms.tabled import TabledTerm

_MOST_POINTS = 2**24  # float32 holds every whole number up to this
_ROUNDING = 1e-4  # of a point; a smaller fall is that of float32


def with_whole_points(model: Model, good: Any = None, **choices: Any) -> ScorecardModel:
    """The `choices` are those of `scaling_of`."""
    model = scorecard_of(model, "with_whole_points")
    if model.loss.classes is None or len(model.loss.classes) != 2:
        raise InputError("Whole points are on a scale of odds, which only a model of two classes has.")
    if Tables.of(model).offset is not None:
        message = "The offset is added as it is, so a model that has one cannot have whole points."
        raise InputError(message, parameter="offset_column")
    scaling = scaling_of(model, good, **choices)
    scale = 1 / abs(scaling.factor)
    shift = -scaling.offset / scaling.factor  # so that a sum of 0 is 0 points
    # A sum of the old tables becomes one of the new through these two.
    stretch = float(model.scale[0] / scale)
    lift = float((model.shift[0] - shift) / scale)

    whole = _with_whole_terms(model, stretch)
    # The constant makes up for what rounding did to the mean score.
    bias = np.rint(model.bias * stretch + lift + _mean_entries(model) * stretch - _mean_entries(whole))
    if max([np.abs(bias).max(), *(np.abs(table).max() for _, table in Tables.of(whole).with_points())]) > _MOST_POINTS:
        raise InputError("Points this large cannot be held exactly. Choose a smaller scale.", parameter="base_points")
    return replace(
        whole,
        bias=bias,
        scale=np.array([scale]),
        shift=np.array([shift]),
        scaling=scaling,
        importances=None if model.importances is None else model.importances * stretch,
        record=None if model.record is None else _rescaled(model.record, stretch, lift),
    )


def _with_whole_terms(model: ScorecardModel, stretch: float) -> ScorecardModel:
    """The model as it was before each edit is rounded too, so that its past can still be seen."""
    terms: list[Term] = []
    for term in model.unedited.terms:
        assert isinstance(term, TabledTerm)
        stretched = term.scaled(stretch)
        terms.append(replace(stretched, table=np.rint(stretched.table)))  # each member keeps its deviation from it

    edits = []
    stages = [*map(model.before_edit, range(len(model.edits))), model]
    for number, stage in enumerate(stages):
        if number:
            edit = model.edits[number - 1]
            moved_mean = tuple(each * stretch for each in edit.moved_mean)
            edits.append(replace(edit, first_term=len(terms), moved_mean=moved_mean))
        present = Tables.of(replace(model, terms=tuple(terms)))
        terms += _difference(_rounded(Tables.of(stage), stretch), present)
    return replace(model, terms=tuple(terms), edits=tuple(edits))


def _rounded(tables: Tables, stretch: float) -> Tables:
    exact = replace(
        tables,
        columns=[table * stretch for table in tables.columns],
        pairs={pair: table * stretch for pair, table in tables.pairs.items()},
    )
    whole = replace(
        exact,
        columns=[np.rint(table) for table in exact.columns],
        pairs={pair: np.rint(table) for pair, table in exact.pairs.items()},
    )
    model = tables.model
    for position in sorted({model.encoder.names.index(edit.column) for edit in model.edits}):
        _keep_order(exact, whole, position)
    return whole


def _keep_order(exact: Tables, whole: Tables, position: int) -> None:
    """An edit may have put a column in order in every row. Its pairs, rounded on their own, must not undo that."""
    rows = np.arange(1, len(exact.columns[position]))
    if isinstance(exact.model.encoder.columns[position], Category):
        rows = rows[rows > ABSENT]
        rows = rows[np.argsort(exact.columns[position][rows, 0], kind="stable")]
    for direction in 1, -1:
        if _least_rises(exact, position, rows, direction).min(initial=0) > -_ROUNDING:
            falls = (-_least_rises(whole, position, rows, direction)).clip(min=0)
            whole.columns[position][rows[1:], 0] += direction * falls.cumsum()
            return


def _least_rises(tables: Tables, position: int, rows: np.ndarray, direction: int) -> np.ndarray:
    """From each of the column's `rows` to the next, whatever the other cells are."""
    rises = direction * np.diff(tables.columns[position][rows, 0])
    for pair, table in tables.pairs.items():
        if position in pair:
            own = table[..., 0].swapaxes(0, pair.index(position))[rows]
            rises += (direction * np.diff(own, axis=0)).min(1)
    return rises


def _difference(wanted: Tables, present: Tables) -> list[Term]:
    grid = wanted.model.grid
    terms: list[Term] = []
    columns = np.concatenate(wanted.columns) - np.concatenate(present.columns)
    if columns.any():
        terms.append(Additive.of(columns, grid))
    for pair in sorted({*wanted.pairs, *present.pairs}):
        table = np.reshape(wanted.pairs.get(pair, 0) - present.pairs.get(pair, 0), (-1, 1))
        keys = np.flatnonzero(table)
        if len(keys):
            terms.append(PairTables.of(np.array([pair]), grid, keys, table[keys]))
    return terms


def _mean_entries(model: ScorecardModel) -> float:
    """The mean sum of a row's entries, over the population."""
    total = 0.0
    for positions, table in Tables.of(model).with_points():
        for position in positions:
            table = np.average(table, axis=0, weights=row_weights(model, position))
        total += table.item()
    return total


def _rescaled(record: FitRecord, stretch: float, lift: float) -> FitRecord:
    def moved(table: tuple[tuple[float, ...], ...], by: float) -> tuple[tuple[float, ...], ...]:
        return tuple(tuple(number * stretch + by for number in line) for line in table)

    return replace(
        record,
        score_quantiles=moved(record.score_quantiles, lift),
        held_out_quantiles=moved(record.held_out_quantiles, lift),
        mean_values=moved(record.mean_values, 0.0),
    )
