"""The choice of a GLM's penalties by held-out loss.

1. Fit all the rows with a middling penalty and no bends. Around that fit, each fold's loss is about a parabola.
2. So the fit without a fold is one linear solve away, for any penalty. Lighten the penalty of the lines while the
   held-out loss falls, and then that of the bends.
3. Fit all the rows with the chosen penalties, and take a few true Newton steps without each fold.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viashap.fitting.linear.features import Design, Group
from viashap.fitting.linear.solver import Glm, Parabola
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.fitting.splits.split import Rows

# A penalty counts as so many rows that say that a weight is 0.
_PENALTIES = 64.0 / 4.0 ** np.arange(7)
_MIDDLING_PENALTY = 4.0
_LIGHTEST_PENALTY = 1e-3  # all but a plain GLM, and yet a cell with no event gets a finite score
_LEAST_GAIN = 2e-4  # of the held-out loss, for a lighter penalty to be worth trying
_NEWTON_STEPS = 15  # at most; a few are usual
_FOLD_STEPS = 2  # they correct a parabola that is near the truth already

WeightsByFold = dict[int, np.ndarray]  # of the fit without each fold. `ALWAYS_HELD` has the fit of all the rows.


class Judge(NamedTuple):
    """Held-out rows, and their features."""

    rows: Rows
    design: Design

    def scores(self, by_fold: WeightsByFold) -> np.ndarray:
        """What the fit without each row's fold adds to its start."""
        folds = sorted(by_fold)
        by_each_fit = self.design.times(np.hstack([by_fold[fold] for fold in folds]))
        by_each_fit = by_each_fit.reshape(len(self.rows.y), len(folds), self.rows.start.shape[1])
        return by_each_fit[np.arange(len(by_each_fit)), np.searchsorted(folds, self.rows.fold)]


def fit_by_fold(
    glm: Glm, groups: np.ndarray, fold: np.ndarray, folds: list[int], judge: Judge, is_plain: bool
) -> WeightsByFold:
    """`fold` is that of each of the GLM's rows. Of the `folds` that are held out, `ALWAYS_HELD` holds none of these."""
    first_penalty = _LIGHTEST_PENALTY if is_plain else _MIDDLING_PENALTY
    penalty = np.select([groups == Group.CONSTANT, groups == Group.BEND], [0.0, np.inf], first_penalty)
    weights = glm.solve(penalty, np.zeros((len(groups), glm.loss.outputs)), _NEWTON_STEPS)
    if not folds:
        return {ALWAYS_HELD: weights}

    parabolas = _parabolas(glm, weights, fold, folds)

    def held_out_loss(penalty: np.ndarray) -> float:
        by_fold = {number: glm.lowest_point(each, penalty) for number, each in parabolas.items()}
        with np.errstate(all="ignore"):
            total = glm.loss.value(judge.rows.start + judge.scores(by_fold), judge.rows.y) @ judge.rows.weight
        return float(glm.ranks.add_up(np.array([total]))[0])

    if not is_plain:
        is_line = (groups == Group.SLOPE) | (groups == Group.LEVEL)
        penalty = _last_that_gains([np.where(is_line, each, penalty) for each in _PENALTIES], held_out_loss)
    if Group.BEND in groups:
        with_bends = [np.where(groups == Group.BEND, each, penalty) for each in _PENALTIES]
        penalty = _last_that_gains([penalty, *with_bends], held_out_loss)

    weights = glm.solve(penalty, weights, _NEWTON_STEPS)
    by_fold = {ALWAYS_HELD: weights}
    for number, parabola in parabolas.items():
        if number != ALWAYS_HELD:
            without = replace(glm, weight=glm.weight * (fold != number))
            by_fold[number] = without.solve(penalty, glm.lowest_point(parabola, penalty), _FOLD_STEPS, parabola.grams)
    return by_fold


def _parabolas(glm: Glm, weights: np.ndarray, fold: np.ndarray, folds: list[int]) -> dict[int, Parabola]:
    """The loss around the `weights`, without each fold."""
    parts = {number: glm.take(fold == number).parabola(weights) for number in folds}
    others = glm.take(~np.isin(fold, folds)).parabola(weights)
    gradient = others.gradient + sum(each.gradient for each in parts.values())
    grams = others.grams + sum(each.grams for each in parts.values())
    return {number: Parabola(weights, gradient - own.gradient, grams - own.grams) for number, own in parts.items()}


def _last_that_gains(penalties: list[np.ndarray], loss_of: Callable[[np.ndarray], float]) -> np.ndarray:
    best = penalties[0]
    best_loss = loss_of(best)
    for penalty in penalties[1:]:
        loss = loss_of(penalty)
        gain = best_loss - loss
        if gain > 0:
            best = penalty
            best_loss = loss
        if not gain > _LEAST_GAIN * abs(loss):
            break
    return best
