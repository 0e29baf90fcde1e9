"""What was true only of single weeks, days or hours, such as a strike or a storm.

It goes into the date's own curve, as steps that end at 0. So a row of that day gets its effect, and next year does not.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter

from viashap.fitting.learner import Candidate, Task
from viashap.fitting.population import FEWEST_ROWS
from viashap.fitting.stack import weighted_sum
from viashap.terms.trees import Trees

_HOUR = 3600.0
_DAY = 24 * _HOUR
_WEEKS = 52  # a year is cut into this many, so that a week has the same season in every year
_WEEK = 365.2425 * _DAY / _WEEKS
_LEVEL_WEEKS = 27  # the window of the running median. A change that lasts more than half of it is a new level.
_LEAST_EVENT = 5.0  # deviations of a week's mean from its usual value
_DEVIATIONS_A_MEDIAN = 1.4826  # of normal errors, for their median size
_SHORT_STRETCHES = (_DAY, 6 * _HOUR)
_LEAST_Z = 4.0  # by which stretches must differ more than chance would have them
_MOST_STRETCHES = 4000  # of one length; each six of them cost a tree
_STEPS_A_TREE = 6


class _Stretches(NamedTuple):
    """Equal stretches of the training time, with sums over each one's rows. The first and last reach on for ever."""

    edges: np.ndarray  # places of the time
    rows: np.ndarray  # (stretches,)
    gradient: np.ndarray  # (stretches, O)
    curvature: np.ndarray
    dispersion: np.ndarray  # (O,): the variance of a sum of gradients, for each unit of its curvature

    @classmethod
    def of(cls, task: Task, length: float) -> Self | None:
        """Of the loss at the task's start. None if there would be too many, or too few."""
        time = task.columns.time
        assert time is not None
        grid = task.columns.grid
        knots = grid.columns()[time][1:]
        count = (knots[-1] - knots[0]) / length
        if not 3 < count < _MOST_STRETCHES:
            return None
        first = knots[0] // _DAY * _DAY + _quietest_time_of_day(grid.numbers(task.shared.x[:, time], time))
        times = first + length * np.arange(-_DAY // length, count + 1)
        times = times[(times > knots[0]) & (times < knots[-1])]
        edges = np.interp(times, knots, np.arange(len(knots)) + 1).astype(np.float32)

        rows = task.training.take(task.training.x[:, time] > 0)
        stretch = edges.searchsorted(rows.x[:, time])
        gradient, curvature = (each * rows.weight[:, None] for each in task.loss.derivatives(rows.start, rows.y))
        add_up = task.run.ranks.add_up

        def sums(by_row: np.ndarray) -> np.ndarray:
            return add_up(np.stack([np.bincount(stretch, each, len(edges) + 1) for each in by_row.T], 1))

        masses = sums(curvature) + 1e-12
        dispersion = sums(np.square(gradient)).sum(0) / masses.sum(0) + 1e-30
        return cls(edges, sums(np.ones((len(stretch), 1)))[:, 0], sums(gradient), masses, dispersion)


def has_own_curve(task: Task) -> bool:
    """Steps would undo the order of a monotone date, and a time that is a plain number has no days."""
    time = task.columns.time
    return time is not None and task.columns.described[time].kind == "time" and not task.columns.directions[time]


def one_off_weeks(task: Task) -> Candidate:
    """Weeks that stand far from the weeks around them, and from the same week of other years.

    The task starts from a line. Once these weeks are accounted for, no learner takes them for a season.
    """
    weeks = _Stretches.of(task, _WEEK)
    if weeks is None:
        return Candidate.of_nothing(task)
    is_seen = weeks.rows >= FEWEST_ROWS
    week_of_year = np.flatnonzero(is_seen) % _WEEKS
    if len(np.unique(week_of_year)) == len(week_of_year):
        return Candidate.of_nothing(task)
    means = -(weeks.gradient / weeks.curvature)[is_seen]
    means = means - median_filter(means, (_LEVEL_WEEKS, 1), mode="nearest")
    surprises = np.zeros_like(means)
    for week in np.flatnonzero(np.bincount(week_of_year) > 1):
        own = week_of_year == week
        # The 0 decides between two years that disagree.
        surprises[own] = means[own] - np.median(np.pad(means[own], [(0, 1), (0, 0)]), axis=0)

    by_chance = np.sqrt(weeks.dispersion / weeks.curvature[is_seen])
    usual = _DEVIATIONS_A_MEDIAN * np.median(np.abs(means), axis=0)
    heights = np.zeros_like(weeks.gradient)
    heights[is_seen] = np.where(np.abs(surprises) > _LEAST_EVENT * np.maximum(by_chance, usual), surprises, 0)
    return _steps(task, weeks.edges, heights)


def single_days(task: Task, candidate: Candidate) -> Candidate:
    """The candidate, plus what it leaves of each day and each part of a day, shrunk by how much those differ.

    Held-out periods have no rows of their own days to go by, so the held-out scores stay as they are.
    """
    rest = task.after(candidate)
    for length in _SHORT_STRETCHES:
        stretches = _Stretches.of(rest, length)
        if stretches is not None:
            steps = _steps(rest, stretches.edges, _shrunk_means(stretches))
            rest = rest.after(steps)
            steps = replace(steps, held_out_scores=np.zeros_like(steps.held_out_scores))
            candidate = weighted_sum([candidate, steps], [1, 1])
    return candidate


def _shrunk_means(stretches: _Stretches) -> np.ndarray:
    """Each stretch's posterior mean, under a normal prior whose variance is found by the method of moments."""
    is_seen = stretches.rows >= FEWEST_ROWS
    heights = np.zeros_like(stretches.gradient)
    if not is_seen.any():
        return heights
    gradient = stretches.gradient[is_seen]
    curvature = stretches.curvature[is_seen]
    # By chance alone, this is a chi-square less its degrees of freedom.
    excess = (np.square(gradient) / curvature).sum(0) / stretches.dispersion - len(gradient)
    is_clear = excess > _LEAST_Z * np.sqrt(2 * len(gradient))
    prior_strength = curvature.sum(0) / np.where(is_clear, excess, 1)
    heights[is_seen] = -gradient / (curvature + prior_strength) * is_clear
    return heights


def _quietest_time_of_day(seconds: np.ndarray) -> float:
    """Days are cut there, in the middle of an hour, so that no rounding moves a date at midnight to the day before."""
    hours = (seconds[~np.isnan(seconds)] + _HOUR / 4) % _DAY // _HOUR
    return (np.bincount(hours.astype(np.int64), minlength=24).argmin() + 0.5) * _HOUR


def _steps(task: Task, edges: np.ndarray, heights: np.ndarray) -> Candidate:
    """A function of the time that has these `heights` (edges + 1, O) between the `edges`, as trees.

    Each level of a tree asks whether the time is past one edge, and adds that edge's step if it is.
    """
    heights = heights.copy()
    heights[[0, -1]] = 0
    if task.loss.is_centred:
        heights -= heights.mean(1, keepdims=True)
    steps = np.diff(heights, axis=0)
    is_step = steps.any(1)
    if not is_step.any():
        return Candidate.of_nothing(task)
    spare = -int(is_step.sum()) % _STEPS_A_TREE
    thresholds = np.pad(edges[is_step], (0, spare), mode="edge").reshape(-1, _STEPS_A_TREE)
    steps = np.pad(steps[is_step], [(0, spare), (0, 0)]).reshape(len(thresholds), _STEPS_A_TREE, -1)
    is_past = np.arange(2**_STEPS_A_TREE)[:, None] >> np.arange(_STEPS_A_TREE) & 1
    trees = Trees(
        view_column=np.array([task.columns.time]),
        view_start=np.zeros(2, np.int64),
        view_table=np.zeros(0, np.float32),
        split_view=np.zeros(thresholds.shape, np.int32),
        split_threshold=thresholds,
        leaves=(is_past @ steps).astype(np.float32),
        member_factors=np.ones((task.members, len(thresholds)), np.float32),
    )
    bias = np.zeros(task.loss.outputs)
    return Candidate((trees,), bias, task.scores_of((trees,), bias, task.held_out.x))
