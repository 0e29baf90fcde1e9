"""Warnings of validation rows that were not prepared as the training rows were."""

import numpy as np

from viashap.fitting.problem import Problem
from viashap.fitting.sampling import Sample
from viashap.notices import ViaShapWarning, warn_user
from viashap.tables.columns import Quantity
from viashap.tables.selection import some

_MOST_SPREAD_RATIO = 8  # between the two targets. Drift and heavy tails seldom come near it.


def check_validation_rows(problem: Problem) -> None:
    """A Pipeline hands validation rows to the last step as they are, past its scaler."""
    if problem.validation is None:
        return
    _check_cells(problem, problem.validation)
    if not problem.loss.has_classes:
        _check_target(problem, problem.validation)


def _check_cells(problem: Problem, given: Sample) -> None:
    numbers = 0
    outside = []
    for position, column in enumerate(problem.encoder.columns):
        # Later rows are meant to lie outside the range of the time.
        if not isinstance(column, Quantity) or column.kind != "number" or position == problem.time or not column.ends:
            continue
        numbers += 1
        least, most = column.ends
        cells = given.column(position)
        if least < most and np.mean((cells < least) | (cells > most)) > 0.5:
            outside.append(column.name)
    if 2 * len(outside) >= max(1, numbers):
        message = f"Most of X_val is outside the range of X in {some(outside)}."
        warn_user(ViaShapWarning(message, "Transform X_val as X was transformed.", outside[0], parameter="X_val"))


def _check_target(problem: Problem, given: Sample) -> None:
    targets = slice(problem.loss.outputs)  # an exposure would follow
    own = problem.sample.y[:, targets]
    middle = np.median(own, 0)
    own_spread = np.abs(own - middle).mean()
    if np.abs(given.y[:, targets] - middle).mean() > _MOST_SPREAD_RATIO * own_spread > 0:
        warn_user("y_val is on another scale than y. Transform it as y was transformed.", parameter="y_val")
