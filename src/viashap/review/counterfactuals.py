"""`model.counterfactual`: rows like the given one, with the few smallest changes that carry it across a threshold."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from viashap.explanation.wording import cell_text, unused_name
from viashap.losses.log_loss import probabilities
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.model.outputs import Chosen
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.review.counterfactual_cells import Choices, choices
from viashap.review.counterfactual_moves import Moves
from viashap.review.counterfactual_search import search, total_costs
from viashap.review.shapes import with_population
from viashap.settings import check_whole
from viashap.tables.amounts import as_amount
from viashap.tables.cells import as_level, as_number
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.table import Cells, Table

_PAST_ANY_SCORE = 1e4  # in standard deviations of the target, or in log-odds


class NoneFoundWarning(ViaShapWarning):
    """A row has no counterfactual that the search could find."""


class _Found(NamedTuple):
    cells: np.ndarray  # (counterfactuals, columns), with NaN for each cell that stays
    costs: np.ndarray


@dataclass(frozen=True)
class Goal:
    model: ExactModel
    output: Chosen
    threshold: float
    side: int  # 1 for at least, −1 for at most
    exposure: Any = None  # of the rows that are scored, if the predictions are totals

    @classmethod
    def of(cls, model: ExactModel, at_most: Any, at_least: Any, output: Any) -> Self:
        if (at_most is None) == (at_least is None):
            raise InputError("Give one threshold: either at_most or at_least.", parameter="at_most")
        name = "at_most" if at_least is None else "at_least"
        threshold = at_most if at_least is None else at_least
        is_number = isinstance(threshold, Real) and math.isfinite(threshold)
        if model.loss.has_classes and not (is_number and 0 <= threshold <= 1):
            raise InputError(f"{name} must be a probability from 0 to 1, not {threshold!r}.", parameter=name)
        if not is_number:
            raise InputError(f"{name} must be a finite number, not {threshold!r}.", parameter=name)
        return cls(model, model.outputs.one(output), float(threshold), -1 if at_least is None else 1)

    def of_rows(self, rows: Any) -> Self:
        return self if self.exposure is None else replace(self, exposure=self.exposure[rows])

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """As the estimator gives them, to the last bit."""
        loss = self.model.loss
        if loss.is_centred:
            return probabilities(scores)[:, self.output.number]
        if loss.has_classes:
            return probabilities(scores[:, 0])[:, int(self.output.sign > 0)]
        if self.exposure is not None:
            return loss.prediction(scores[:, 0], self.exposure)
        return loss.prediction(scores)[:, self.output.number]

    def progress(self, scores: np.ndarray) -> np.ndarray:
        """The output's own part of `scores` (..., O), with the sign that rises toward the goal."""
        return self.side * self.output.sign * scores[..., self.output.number]

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """0 where the goal is met. Elsewhere below 0, and in the order of the scores, which do not level off."""
        own = log_softmax(scores, 1) if self.model.loss.is_centred else scores
        progress = self.progress(own - self.model.shift) / (self.model.scale[self.output.number] or 1)
        return np.where(self.is_met(scores), 0, np.minimum(progress - _PAST_ANY_SCORE, -1))

    def is_met(self, scores: np.ndarray) -> np.ndarray:
        return self.side * (self.predictions(scores) - self.threshold) >= 0


def counterfactuals(
    model: Model, table: Table, fixed: Any, allowed: Any, count: Any, max_changes: Any, given: Any = None, **asked: Any
) -> pd.DataFrame:
    """Of an aligned table, which came from the `given` rows. The index says which row each line is for."""
    model = with_population(model, "counterfactual")
    encoder = model.encoder
    goal = Goal.of(model, **asked)
    if model.loss.exposure_position is not None:
        goal = replace(goal, exposure=model.loss.exposures(given))
    each = choices(model, fixed, allowed)
    count = check_whole(count, "count")
    most = len(each) if max_changes is None else check_whole(max_changes, "max_changes")

    numbers = np.concatenate([chunk for _, chunk in encoder.chunks(table)])
    found = [_for_row(goal.of_rows(row), own, each, count, most) for row, own in enumerate(numbers)]
    rows = np.repeat(np.arange(table.n_rows), [len(own.costs) for own in found])
    new = np.concatenate([own.cells for own in found])
    columns = [_with_cells(*own, rows) for own in zip(encoder.columns, table.columns, new.T, strict=True)]
    changed = Table(columns, encoder.names, len(rows), None)

    # The cells as they are handed back are scored once more, as the user would score them.
    scores = model.raw_scores(model.encode(model.read(changed))) if len(rows) else np.zeros((0, model.loss.outputs))
    goal = goal.of_rows(rows)
    cells: dict[Any, Any] = dict(zip(encoder.names if encoder.has_names else range(len(each)), columns, strict=True))
    if goal.exposure is not None:
        cells[model.loss.exposure_name] = goal.exposure
    added = {
        "prediction": goal.predictions(scores),
        "changes": np.array(_in_words(table, changed, rows, new), dtype=object),
        "cost": np.concatenate([own.costs for own in found]),
    }
    cells |= {unused_name(name, list(cells)): column for name, column in added.items()}
    is_met = goal.is_met(scores)
    _warn_of_rows_without(goal, table, np.setdiff1d(np.arange(table.n_rows), rows[is_met]))
    return pd.DataFrame(cells, table.row_labels[rows])[is_met]


def _warn_of_rows_without(goal: Goal, table: Table, rows: np.ndarray) -> None:
    if not len(rows):
        return
    first = table.row_labels[rows].tolist()[0]
    which = "this row" if table.n_rows == 1 else f"{len(rows):,} of the rows, such as {first!r}"
    message = (
        f"No counterfactual was found for {which}: no changes within the training range that the search tried "
        f"bring the prediction to {goal.threshold:g} or {'above' if goal.side > 0 else 'below'}. Fix fewer columns, "
        "allow more, or move the threshold."
    )
    warn_user(NoneFoundWarning(message, row=int(rows[0])))


def _for_row(goal: Goal, numbers: np.ndarray, each: list[Choices], count: int, most: int) -> _Found:
    model = goal.model
    moves = Moves.of(model.encoder, numbers, each)
    x = model.encode(moves.numbers)
    fields = moves.field_of_column[model.owners]

    def margins(plans: np.ndarray) -> np.ndarray:
        return goal.margins(model.raw_scores(x[plans[:, fields], np.arange(len(fields))]))

    def promises() -> np.ndarray:
        """What each move gains on average over the population, which one pass gives for all fields."""
        effects = goal.progress(model.effects(x))
        gains = np.zeros(moves.costs.shape)
        np.add.at(gains.T, moves.field_of_column, (effects - effects[0]).T)
        return gains

    plans = search(margins, promises, moves.costs, count, most)
    return _Found(moves.new_cells(plans), total_costs(plans, moves.costs))


def _with_cells(column: Column, given: Cells, new: np.ndarray, rows: np.ndarray) -> Cells:
    """The user's cells, in their own type where the new ones fit into it."""
    cells = given[rows]
    is_new = ~np.isnan(new)
    if not is_new.any():
        return cells
    mixed = pd.Series(cells).to_numpy(object, copy=True)
    if isinstance(column, Category):
        mixed[is_new] = _levels_like(cells, column.write(new[is_new]))
    elif column.kind == "time":
        mixed[is_new] = _times_like(cells, column, new[is_new])
    else:
        mixed[is_new] = _numbers_like(cells, column, new[is_new])
    try:
        typed = mixed.astype(cells.dtype) if isinstance(cells, np.ndarray) else pd.array(mixed, cells.dtype)
        if np.array_equal(column.read(typed[is_new]), new[is_new]):
            return typed
    except (TypeError, ValueError, OverflowError):
        pass  # The type cannot hold them, as one of integers cannot hold 2.5.
    return pd.Series(mixed).infer_objects().to_numpy()


def _levels_like(cells: Cells, levels: Cells) -> list[Any]:
    """Each level as the user's column holds it: one of its categories, a flag, a number or text."""
    categories = {as_level(category): category for category in getattr(cells.dtype, "categories", ())}

    def spelled(level: str) -> Any:
        if level in categories:
            return categories[level]
        if cells.dtype.kind == "b":
            return level in ("True", "1")
        number = as_number(level) if cells.dtype.kind in "iuf" else None
        return level if number is None else number

    return [spelled(level) for level in levels]


def _numbers_like(cells: Cells, column: Quantity, numbers: np.ndarray) -> list[Any]:
    """Among text such as "$1,234", the new cells are typed in that way too, unless that would round them."""
    if column.unit and any(isinstance(cell, str) for cell in cells):
        texts = [column.typed(number) for number in numbers]
        if all(as_amount(text, column.decimal_mark) == number for text, number in zip(texts, numbers, strict=True)):
            return texts
    return pd.Series(column.write(numbers)).tolist()


def _times_like(cells: Cells, column: Quantity, seconds: np.ndarray) -> list[pd.Timestamp]:
    """In the zone of the user's column, or else the model's. A column of bare times gets bare ones."""
    times = pd.DatetimeIndex(column.write(seconds))
    if (zone := getattr(cells.dtype, "tz", None)) is not None:
        return pd.to_datetime(times, utc=True).tz_convert(zone).tolist()
    if cells.dtype.kind == "M" and times.tz is not None:
        times = times.tz_localize(None) if column.reads_local_times else times.tz_convert(None)
    return times.tolist()


def _in_words(table: Table, changed: Table, rows: np.ndarray, new: np.ndarray) -> list[str]:
    """Such as "age: 25 → 30; home: rent → own"."""
    assert changed.names is not None
    return [
        "; ".join(
            f"{changed.names[p]}: {cell_text(table.columns[p][row])} → {cell_text(changed.columns[p][line])}"
            for p in np.flatnonzero(~np.isnan(new[line])).tolist()
        )
        for line, row in enumerate(rows)
    ]
