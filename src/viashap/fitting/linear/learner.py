"""A penalised GLM, as a learner. It alone lets an effect go on past the training range.

1. Fit all the rows with a heavy penalty, and take a few Newton steps from there without each fold.
2. Lighten the penalty while the held-out loss falls.
3. Do the same for the penalty of the bends, which starts out infinite.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from viashap.fitting.learner import Candidate, Task
from viashap.fitting.linear.features import Design, Features, Group, carries_on
from viashap.fitting.linear.solver import Glm
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import Cells
from viashap.terms.line import LineEnds

# A penalty counts as so many rows that say that a weight is 0.
_PENALTIES = 64.0 / 4.0 ** np.arange(7)
_UNJUDGED_PENALTY = 1.0  # where no rows are held out to choose one
_LIGHTEST_PENALTY = 1e-3  # all but a plain GLM, and yet a cell with no event gets a finite score
_LEAST_GAIN = 2e-4  # of the held-out loss, for a lighter penalty to be worth trying
_NEWTON_STEPS = 12
_FOLD_STEPS = 3  # from the fit of all rows; one would leave some trace of the fold's own targets

# A trend goes on for about one more span of the training time. Any other number gets half a range, in case it is wild.
_TIME_DAMPING = 1.0
_DAMPING = 2.0

# These bound the time, which grows with the rows, the outputs and the square of the features.
_MOST_OUTPUTS = 12
_MOST_CELLS = 3_000_000


class _Solution(NamedTuple):
    weights: np.ndarray
    held_out_scores: np.ndarray
    held_out_loss: float


@dataclass(frozen=True)
class LinearLearner:
    most_curves: int = 120
    most_levels: int = 200
    is_plain: bool = False  # its slopes and levels then have next to no penalty
    name: str = "line"
    title: str = "straight lines"

    def fit(self, task: Task) -> Candidate | None:
        outputs = task.loss.outputs
        if outputs > _MOST_OUTPUTS and not self.is_plain:
            return None
        features = Features.of(task, round(self.most_curves / outputs**0.5), round(self.most_levels / outputs**0.5))
        if len(features.groups) == 1:
            return None
        best = _Search(task, features).best(self.is_plain)
        weights = best.weights
        if task.loss.is_centred:
            weights = weights - weights.mean(1, keepdims=True)

        terms: list[Term] = [Additive.of(features.table(weights), features.grid)]
        held_out_scores = best.held_out_scores
        ends = _line_ends(task, features, weights)
        if len(ends.columns):
            terms.append(ends)
            if task.held_out_beyond is not None:
                ends.add_scores(Cells(None, None, None, task.held_out_beyond), held_out_scores)
        return Candidate(tuple(terms), weights[0], held_out_scores)


class _Search:
    """The choice of the penalties."""

    def __init__(self, task: Task, features: Features) -> None:
        self._task = task
        self._groups = features.groups
        dense = len(self._groups) - len(features.level_rows)
        every = 1 + task.run.ranks.total(len(task.training.y)) * dense // _MOST_CELLS
        rows = task.training.take(slice(None, None, every))
        self._fold = rows.fold
        signs = np.zeros(len(self._groups))
        for column, feature in features.slope_features.items():
            signs[feature] = task.columns.directions[column]
        weight = rows.weight.astype(float) / task.loss.curvature_unit
        self._glm = Glm(features.design(rows.x), rows.y, weight, rows.start, task.loss, signs, task.run.ranks)
        self._features = features
        # The search is judged by a sample of the held-out rows too, and only its last result scores them all.
        self._judging = task.held_out.take(slice(None, None, every))
        self._judging_design = features.design(self._judging.x)

    def best(self, is_plain: bool) -> _Solution:
        has_held_out_rows = self._task.run.ranks.total(len(self._judging.y)) > 0
        weights = np.zeros((len(self._groups), self._task.loss.outputs))
        if not has_held_out_rows:
            penalty = self._penalty(_LIGHTEST_PENALTY if is_plain else _UNJUDGED_PENALTY, np.inf)
            return _Solution(self._glm.solve(penalty, weights, _NEWTON_STEPS), np.zeros((0, weights.shape[1])), np.nan)
        lines = [self._penalty(each, np.inf) for each in ([_LIGHTEST_PENALTY] if is_plain else _PENALTIES)]
        best = self._lightened(lines, _Trial(lines[0], weights, {}, np.inf))
        if Group.BEND in self._groups:
            is_bend = self._groups == Group.BEND
            best = self._lightened([np.where(is_bend, each, best.penalty) for each in _PENALTIES], best)
        return _Solution(best.weights, self._all_held_out_scores(best), best.loss)

    def _penalty(self, of_lines: float, of_bends: float) -> np.ndarray:
        by_group = {Group.CONSTANT: 0.0, Group.SLOPE: of_lines, Group.LEVEL: of_lines, Group.BEND: of_bends}
        return np.array([by_group[group] for group in self._groups])

    def _lightened(self, penalties: list[np.ndarray], best: "_Trial") -> "_Trial":
        for penalty in penalties:
            trial = self._trial(penalty, best.weights)
            gain = best.loss - trial.loss
            if gain > 0 or not best.without_fold:
                best = trial
            if not gain > _LEAST_GAIN * abs(trial.loss):
                break
        return best

    def _trial(self, penalty: np.ndarray, weights: np.ndarray) -> "_Trial":
        glm = self._glm
        judging = self._judging
        weights = glm.solve(penalty, weights, _NEWTON_STEPS)
        folds = np.unique(glm.ranks.concatenate(np.unique(judging.fold))[0]).tolist()
        without_fold = {ALWAYS_HELD: weights}
        if folds != [ALWAYS_HELD]:
            grams = glm.grams(weights)
            for fold in folds:
                is_held_out = self._fold == fold
                own_grams = glm.grams(weights, np.flatnonzero(is_held_out))
                others = [whole - own for whole, own in zip(grams, own_grams, strict=True)]
                without = replace(glm, weight=glm.weight * ~is_held_out)
                without_fold[fold] = without.solve(penalty, weights, _FOLD_STEPS, others)
        scores = judging.start + _scores_by_fold(self._judging_design, judging.fold, without_fold)
        with np.errstate(all="ignore"):
            loss = glm.ranks.add_up(np.array([glm.loss.value(scores, judging.y) @ judging.weight]))[0]
        return _Trial(penalty, weights, without_fold, float(loss))

    def _all_held_out_scores(self, trial: "_Trial") -> np.ndarray:
        held_out = self._task.held_out
        scores = np.zeros(held_out.start.shape)
        size = max(1, _MOST_CELLS // len(self._groups))
        for first in range(0, len(scores), size):
            part = slice(first, first + size)
            design = self._features.design(held_out.x[part])
            scores[part] = _scores_by_fold(design, held_out.fold[part], trial.without_fold)
        return scores


class _Trial(NamedTuple):
    penalty: np.ndarray
    weights: np.ndarray  # of all the rows
    without_fold: dict[int, np.ndarray]
    loss: float  # of the held-out rows


def _scores_by_fold(design: Design, fold: np.ndarray, without_fold: dict[int, np.ndarray]) -> np.ndarray:
    scores = design.times(without_fold[ALWAYS_HELD])
    for number, weights in without_fold.items():
        scores[fold == number] = design.times(weights)[fold == number]
    return scores


def _line_ends(task: Task, features: Features, weights: np.ndarray) -> LineEnds:
    """Each straight line goes on at its own slope, except past an end where wild cells were clipped."""
    grid = features.grid
    columns, below, above = [], [], []
    for curves in features.curves:
        if not (curves.has_slope and carries_on(task, curves.column)):
            continue
        line = curves.heights[1:, 0]
        halves = grid.columns()[curves.column][1:] / 2
        shares = np.diff(halves) / (halves[-1] - halves[0])  # of the range, that each interval has
        rises = np.diff(line) / shares.clip(min=np.finfo(float).tiny ** 0.5)
        is_straight = np.isclose(rises, rises.max(), rtol=0.01)
        slope = rises.max() * weights[features.slope_features[curves.column]]
        if slope.any() and (is_straight[0] or is_straight[-1]):
            columns.append(curves.column)
            # A range that a wild cell has stretched is no measure of how far to go on.
            below.append(slope * is_straight[0] * (shares @ is_straight > 0.5))
            above.append(slope * is_straight[-1] * (shares @ is_straight > 0.5))
    shape = (len(columns), weights.shape[1])
    damping = np.array([_TIME_DAMPING if column == task.columns.time else _DAMPING for column in columns], float)
    return LineEnds(np.array(columns, np.int64), np.reshape(below, shape), np.reshape(above, shape), damping)
