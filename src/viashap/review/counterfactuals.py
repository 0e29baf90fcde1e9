"""`model.counterfactual`: rows like the given one, with the few smallest changes that carry it across a threshold."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from viashap.explanation.wording import cell_text, unused_name
from viashap.losses.log_loss import probabilities
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.review.counterfactual_cells import Choices, choices
from viashap.review.counterfactual_moves import Moves
from viashap.review.counterfactual_search import search, total_costs
from viashap.review.shapes import Chosen, one_chosen_output, with_population
from viashap.settings import check_whole
from viashap.tables.cells import as_level, as_number
from viashap.tables.columns import Category, Column
from viashap.tables.table import Cells, Table

ADDED = ("prediction", "changes", "cost")  # after the model's columns
_PAST_ANY_SCORE = 1e4  # in standard deviations of the target, or in log-odds


class NoneFoundWarning(ViaShapWarning):
    """A row has no counterfactual that the search could find."""


@dataclass(frozen=True)
class Goal:
    model: ExactModel
    output: Chosen
    threshold: float
    side: int  # 1 for at least, −1 for at most

    @classmethod
    def of(cls, model: ExactModel, at_most: Any, at_least: Any, output: Any) -> "Goal":
        if (at_most is None) == (at_least is None):
            raise InputError("Give one threshold: either at_most or at_least.", parameter="at_most")
        name, threshold = ("at_most", at_most) if at_least is None else ("at_least", at_least)
        is_chance = model.loss.classes is not None
        if not isinstance(threshold, Real) or not (
            0 <= float(threshold) <= 1 if is_chance else math.isfinite(threshold)
        ):
            wanted = "a probability from 0 to 1" if is_chance else "a finite number"
            raise InputError(f"{name} must be {wanted}, not {threshold!r}.", parameter=name)
        return cls(model, one_chosen_output(model, output), float(threshold), -1 if at_least is None else 1)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """As the estimator gives them, to the last bit."""
        if self.model.loss.classes is None:
            return self.model.loss.link(scores)[:, self.output.number]
        if self.model.loss.is_centred:
            return probabilities(scores)[:, self.output.number]
        return probabilities(scores[:, 0])[:, int(self.output.sign > 0)]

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
    model: Model, table: Table, fixed: Any, allowed: Any, count: Any, max_changes: Any, **goal: Any
) -> pd.DataFrame:
    """Of an aligned table. The index says which row each line is for."""
    model = with_population(model, "counterfactual")
    aim, each, count = Goal.of(model, **goal), choices(model, fixed, allowed), check_whole(count, "count")
    most = len(each) if max_changes is None else check_whole(max_changes, "max_changes")
    for _ in model.encoder.chunks(table):  # refuses bad cells, and warns of unseen ones
        pass
    found = [_for_row(aim, numbers, each, count, most) for numbers in model.read(table)]
    rows = np.repeat(np.arange(table.n_rows), [len(costs) for _, costs in found])
    new, costs = map(np.concatenate, zip(*found, strict=True))
    columns = [_with_cells(*own, rows) for own in zip(model.encoder.columns, table.columns, new.T, strict=True)]
    # The cells as they are handed back are scored once more, as the user would score them.
    changed = Table(columns, model.encoder.names, len(rows), None)
    scores = model.raw_scores(model.encode(model.read(changed))) if len(rows) else np.zeros((0, model.loss.outputs))
    added = aim.predictions(scores), _in_words(model.encoder.names, table, changed, rows, new), costs
    names = [*(model.encoder.names if model.encoder.has_names else range(len(columns)))]
    index = table.row_labels
    frame = pd.DataFrame(
        dict(zip(names + [unused_name(name, names) for name in ADDED], [*columns, *added], strict=True)), index[rows]
    )
    if not (is_met := aim.is_met(scores)).all():
        frame = frame[is_met]
    if len(without := np.setdiff1d(np.arange(table.n_rows), rows[is_met])):
        which = (
            "this row" if table.n_rows == 1 else f"{len(without):,} of the rows, such as {index[without].tolist()[0]!r}"
        )
        message = (
            f"No counterfactual was found for {which}: no changes within the training range that the search tried "
            f"bring the prediction to {aim.threshold:g} or {'above' if aim.side > 0 else 'below'}. Fix fewer columns, "
            "allow more, or move the threshold."
        )
        warn_user(NoneFoundWarning(message, row=int(without[0])))
    return frame


def _for_row(
    goal: Goal, numbers: np.ndarray, each: list[Choices], count: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The new cells (plans, P), with NaN for those that stay, and each plan's cost."""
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
    return moves.new_cells(plans), total_costs(plans, moves.costs)


def _with_cells(column: Column, given: Cells, new: np.ndarray, rows: np.ndarray) -> Cells:
    """The user's cells, in their own type where the new ones fit into it."""
    cells, is_new = given[rows], ~np.isnan(new)
    if not is_new.any():
        return cells
    written = pd.Series(column.write(new[is_new])).tolist()
    if isinstance(column, Category):
        known = {as_level(level): level for level in getattr(cells.dtype, "categories", ())}
        read = {"b": lambda level: level in ("True", "1"), "i": as_number, "u": as_number, "f": as_number}
        spelled = [read.get(cells.dtype.kind, str)(level) for level in written]
        written = [known.get(level, level if own is None else own) for level, own in zip(written, spelled, strict=True)]
    elif column.kind == "time":  # without a zone, times are in UTC
        zone = getattr(cells.dtype, "tz", None)
        written = pd.to_datetime(written, utc=True).tz_convert(zone).tolist()
    mixed = pd.Series(cells).to_numpy(object, copy=True)
    mixed[is_new] = written
    try:
        typed = pd.array(mixed, cells.dtype) if not isinstance(cells, np.ndarray) else mixed.astype(cells.dtype)
        is_whole = not isinstance(cells.dtype, pd.CategoricalDtype) or pd.notna(typed)[is_new].all()
        if is_whole and np.array_equal(column.read(typed[is_new]), new[is_new]):
            return typed
    except (TypeError, ValueError, OverflowError):
        pass
    return pd.Series(mixed).infer_objects().to_numpy()


def _in_words(names: list[str], table: Table, changed: Table, rows: np.ndarray, new: np.ndarray) -> list[str]:
    return [
        "; ".join(
            f"{names[p]}: {cell_text(table.columns[p][row])} → {cell_text(changed.columns[p][line])}"
            for p in np.flatnonzero(~np.isnan(new[line])).tolist()
        )
        for line, row in enumerate(rows)
    ]
