"""A penalised GLM, as a learner. It alone lets an effect go on past the training range."""

from dataclasses import dataclass

import numpy as np

from viashap.fitting.learner import Candidate, Task
from viashap.fitting.linear.features import Features, carries_on
from viashap.fitting.linear.penalties import Judge, WeightsByFold, fit_by_fold
from viashap.fitting.linear.solver import Glm
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import Cells
from viashap.terms.line import LineEnds

# Where rows have a time, numbers drift, and a line goes on for about one more training range. Without one, a cell far
# outside is more likely wild, and gets half a range.
_DAMPING_IN_TIME = 1.0
_DAMPING = 2.0

# These bound the time, which grows with the rows, the outputs and the square of the features.
_MOST_OUTPUTS = 12
_MOST_CELLS = 1_500_000


@dataclass(frozen=True)
class LinearLearner:
    most_curves: int = 100
    most_levels: int = 120
    most_cells: int = _MOST_CELLS  # of the rows that it learns from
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
        with task.run.progress.stage(task.run.title, 1, 0, task.run.ranks.is_first):
            return glm_candidate(task, features, self.is_plain, self.most_cells)


def glm_candidate(task: Task, features: Features, is_plain: bool = False, most_cells: int = _MOST_CELLS) -> Candidate:
    by_fold = _fit(task, features, is_plain, most_cells)
    weights = by_fold[ALWAYS_HELD]
    if task.loss.is_centred:
        weights = weights - weights.mean(1, keepdims=True)

    terms: list[Term] = [Additive.of(_member_tables(task, features, weights, by_fold), features.grid)]
    held_out_scores = _held_out_scores(task, features, by_fold)
    ends = _line_ends(task, features, weights)
    if len(ends.columns):
        terms.append(ends)
        if task.held_out_beyond is not None:
            ends.add_scores(Cells(None, None, None, task.held_out_beyond), held_out_scores)
    return Candidate(tuple(terms), weights[0], held_out_scores)


def _fit(task: Task, features: Features, is_plain: bool, most_cells: int) -> WeightsByFold:
    """A large table is sampled: a few hundred weights need far fewer rows than trees do."""
    ranks = task.run.ranks
    groups = features.groups
    dense = len(groups) - features.flag_count
    some = slice(None, None, 1 + ranks.total(len(task.training.y)) * dense // most_cells)
    rows = task.training.take(some)
    held_out = task.held_out.take(some)
    signs = np.zeros(len(groups))
    for column, feature in features.slope_features.items():
        signs[feature] = task.columns.directions[column]
    weight = rows.weight.astype(float) / task.loss.curvature_unit
    glm = Glm(features.design(rows.x), rows.y, weight, rows.start, task.loss, signs, ranks)
    folds = np.unique(ranks.concatenate(np.unique(task.held_out.fold))[0]).tolist()
    return fit_by_fold(glm, groups, rows.fold, folds, Judge(held_out, features.design(held_out.x)), is_plain)


def _member_tables(task: Task, features: Features, weights: np.ndarray, by_fold: WeightsByFold) -> np.ndarray:
    """Their mean is the table of all the rows, and they differ as the fits without each fold do."""
    if len(by_fold) == 1:
        return features.table(weights)
    by_member = np.stack([by_fold.get(member % task.folds, by_fold[ALWAYS_HELD]) for member in range(task.members)])
    deviations = by_member - by_member.mean(0)
    if task.loss.is_centred:
        deviations -= deviations.mean(2, keepdims=True)
    for column, feature in features.slope_features.items():
        if task.columns.directions[column]:  # a deviation could turn a small slope around
            deviations[:, feature] = 0
    return np.stack([features.table(weights + each) for each in deviations])


def _held_out_scores(task: Task, features: Features, by_fold: WeightsByFold) -> np.ndarray:
    scores = np.zeros(task.held_out.start.shape)
    size = max(1, _MOST_CELLS // len(features.groups))
    for first in range(0, len(scores), size):
        rows = task.held_out.take(slice(first, first + size))
        scores[first : first + size] = Judge(rows, features.design(rows.x)).scores(by_fold)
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
    damping = np.full(len(columns), _DAMPING if task.columns.time is None else _DAMPING_IN_TIME)
    return LineEnds(np.array(columns, np.int64), np.reshape(below, shape), np.reshape(above, shape), damping)
