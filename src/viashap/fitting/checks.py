"""Warnings of rows that would mislead a fit."""

import numpy as np

from viashap.fitting.problem import Problem
from viashap.fitting.subjects import warn_of_subjects
from viashap.notices import ViaShapWarning, warn_user
from viashap.tables.columns import Quantity
from viashap.tables.selection import some

_SEARCHED_ROWS, _SEARCHED_CELLS = 20_000, 2_000_000
_MOST_SPREAD_RATIO = 8


def check_rows(problem: Problem) -> None:
    _check_scale(problem)
    _check_subjects(problem)


def _check_scale(problem: Problem) -> None:
    """A Pipeline hands validation rows to the last step as they are, past its scaler."""
    if (given := problem.validation) is None:
        return
    numbers = problem.encoder.read(given.table.take(given.source[:_SEARCHED_ROWS]))
    columns = [
        (i, c.ends)
        for i, c in enumerate(problem.encoder.columns)
        if isinstance(c, Quantity) and c.kind == "number" and c.ends
    ]
    outside = [
        i
        for i, (least, most) in columns
        if least < most and ((numbers[:, i] < least) | (numbers[:, i] > most)).mean() > 0.5
    ]
    if 2 * len(outside) >= max(1, len(columns)):
        names, advice = [problem.encoder.names[i] for i in outside], "Transform X_val as X was transformed."
        warn_user(
            ViaShapWarning(
                f"Most of X_val is outside the range of X in {some(names)}.", advice, names[0], parameter="X_val"
            )
        )
    if problem.loss.classes is not None:
        return
    held, own = (each.y[:, : problem.loss.outputs] for each in (given, problem.sample))  # without any exposure
    spreads = [np.abs(y - np.median(own, 0)).mean() for y in (held, own)]
    if spreads[0] > _MOST_SPREAD_RATIO * spreads[1] > 0:
        warn_user("y_val is on another scale than y. Transform it as y was transformed.", parameter="y_val")


def _check_subjects(problem: Problem) -> None:
    """A run of neighbours in the user's table is searched, since a subject's rows often lie together."""
    sample, count = problem.sample, min(_SEARCHED_ROWS, _SEARCHED_CELLS // len(problem.encoder.columns))
    if problem.local_rows.group is None and problem.validation is None and problem.run.ranks.own == 0:
        different = np.unique(sample.key, return_index=True)[1]
        rows = np.sort(different[np.argsort(sample.source[different])[:count]])
        numbers = problem.encoder.read(sample.table.take(sample.source[rows]))
        warn_of_subjects(numbers, problem.numeric_target(rows), problem.encoder.names)
