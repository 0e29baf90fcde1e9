"""An ensemble for later rows.

Trees and units carry the latest level forward, and a line carries a trend. Held-out periods lie between periods that
were learned from, so they cannot tell which of these will be right. So there are three forecasts:

- *level*: the stack of the usual learners;
- *trend*: a line in which recent rows weigh more, plus trees on what it leaves;
- *line*: that line alone.

Light versions of them learn from earlier rows and are scored on later ones. Each such backtest gives the shares that

    minimise  log(loss of the later rows)  +  prior strength · |shares − prior shares|²

and the model takes their mean. So only a large gain, in more than one stretch of time, moves the shares far.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from viashap.fitting.efforts import Plan, light_plan
from viashap.fitting.ensemble import encode, learn, learn_and_stack
from viashap.fitting.events import has_own_curve, one_off_weeks, single_days
from viashap.fitting.learner import Candidate, Learner, Task
from viashap.fitting.linear.learner import LinearLearner
from viashap.fitting.problem import Fit, HeldOut, Problem
from viashap.fitting.sampling import Sample
from viashap.fitting.splits.by_time import Backtest, backtests, later_units
from viashap.fitting.splits.split import Rows
from viashap.fitting.stack import weighted_sum
from viashap.fitting.trees.learner import TreesLearner
from viashap.losses.base import Loss
from viashap.tables.columns import Text

# These were chosen on the later training rows of tables that are split by time.
_PRIOR_SHARES = np.array([0.65, 0.35, 0.0])  # of the level, the trend and the line
_PRIOR_STRENGTH = 0.1
_HALF_LIFE = 0.25  # of a row's weight, as a share of the training time
_LEAST_SEASONAL_HALF_LIFE = 2 * 365.25 * 86_400  # seconds. With less, a line could not tell its season from its trend.

_LEAST_SHARE = 0.05  # a lighter forecast would cost more time than it is worth
# Levels such as stores or states come again in later rows, and a line that lacks them takes their effects for trends.
_RECENT_LINE = LinearLearner(most_levels=400, name="recent line", title="recent trends")


class _Forecasts(NamedTuple):
    events: Candidate  # of the training time, on top of which the others were learned
    candidates: list[Candidate]  # the level, the trend and the line

    def blend(self, shares: np.ndarray) -> Candidate:
        return weighted_sum([self.events, *self.candidates], [1, *shares])


class _Tried(NamedTuple):
    """The later rows of a backtest."""

    rows: Sample
    scores: np.ndarray  # (rows, O, forecasts), with the start


def forecast(problem: Problem, plan: Plan, learners: Sequence[Learner], task: Task) -> tuple[Candidate, HeldOut | None]:
    """The blend of the forecasts, and the later rows with the scores that such a blend gave them.

    `problem` has only the expansions that need no target.
    """
    tests = backtests(problem) if problem.held_out_share else []
    tried = [_try(test) for test in tests]
    shares = np.mean([_best_shares(problem.loss, each) for each in tried], axis=0) if tried else _PRIOR_SHARES
    shares = np.where(shares >= _LEAST_SHARE, shares, 0)
    shares /= shares.sum()
    forecasts = _forecasts(
        learners if shares[0] else [], TreesLearner(plan.trees.shallow()) if shares[1] else None, task
    )
    if problem.run.progress.is_stopped and shares[0]:
        # The user's callback may have ended the fit before the trend was learned.
        return forecasts.blend(np.eye(len(shares))[0]), None
    blend = forecasts.blend(shares)
    if has_own_curve(task):
        blend = single_days(task, blend)
    if not tried:
        return blend, None
    return blend, _held_out(problem, [each.rows for each in tried], [each.scores @ shares for each in tried])


def judged_on_later_rows(problem: Problem, fit_of: Callable[[Problem], Fit]) -> Fit:
    """The fit of a backbone that has nothing to blend, with held-out rows from a second fit of earlier rows."""
    fit = fit_of(problem)
    if problem.validation is not None or not problem.held_out_share:
        return fit
    tests = backtests(problem)
    if not tests:
        return fit
    earlier, later = tests[-1]
    model = fit_of(earlier).model
    scores = (model.raw_scores(later.encoded(model.encoder, model.encode)) - model.shift) / model.scale
    return fit._replace(held_out=_held_out(problem, [later], [scores]))


def _forecasts(learners: Sequence[Learner], trees: TreesLearner | None, task: Task) -> _Forecasts:
    events = _one_off_events(task)
    task = task.after(events)
    level = learn_and_stack(learners, task) if learners else Candidate.of_nothing(task)
    recent = _with_recent_rows_heavier(task)
    line = learn(_RECENT_LINE, recent)
    trend = line
    if trees is not None:
        rest = learn(replace(trees, name="trend trees", title="what trends leave"), recent.after(line))
        trend = weighted_sum([line, rest], [1, 1])
    return _Forecasts(events, [level, trend, line])


def _has_season(task: Task) -> bool:
    columns = task.columns
    return bool((columns.has_role("season") & (columns.encoder.owners == columns.time)).any())


def _one_off_events(task: Task) -> Candidate:
    if not (_has_season(task) and has_own_curve(task)):
        return Candidate.of_nothing(task)
    return one_off_weeks(task.after(learn(LinearLearner(), task)))


def _with_recent_rows_heavier(task: Task) -> Task:
    """The mean weight stays, so that a row's evidence counts as before. A row with no time counts as the oldest."""
    time = task.columns.time
    assert time is not None
    grid = task.columns.grid
    first, last = grid.half_ends(np.array(time))

    half_life = _HALF_LIFE
    if _has_season(task):
        half_life = max(half_life, float(_LEAST_SEASONAL_HALF_LIFE / 2 / (last - first)))

    def weights(rows: Rows) -> np.ndarray:
        age = (last - grid.numbers(rows.x[:, time], time) / 2) / (last - first)
        return rows.weight * 0.5 ** (np.nan_to_num(age, nan=1) / half_life)

    training = weights(task.training)
    before, after = task.run.ranks.add_up(np.array([task.training.weight.sum(), training.sum()], float))
    return replace(
        task,
        training=task.training._replace(weight=(training * before / after).astype(np.float32)),
        held_out=task.held_out._replace(weight=(weights(task.held_out) * before / after).astype(np.float32)),
    )


def _try(test: Backtest) -> _Tried:
    plan = light_plan()
    # Words can be most of what a table says. Rare levels add too little to be worth the ridge's time here.
    has_text = any(isinstance(column, Text) for column in test.earlier.encoder.columns)
    encoded = encode(test.earlier, plan, with_ridge=has_text)
    task = encoded.task
    candidates = _forecasts([*encoded.fitted, *plan.learners], TreesLearner(plan.trees), task).candidates
    x = test.later.encoded(task.columns.encoder, task.columns.open_place)
    start = encoded.problem.start_of(test.later)
    return _Tried(test.later, np.stack([start + task.scores_of(each.terms, each.bias, x) for each in candidates], -1))


def _best_shares(loss: Loss, tried: _Tried) -> np.ndarray:
    y = tried.rows.y
    weight = tried.rows.weight / tried.rows.weight.sum()

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        scores = tried.scores @ shares
        mean_loss = loss.value(scores, y) @ weight + 1e-9  # which keeps the log finite for a perfect fit
        slope = np.tensordot(loss.derivatives(scores, y)[0] * weight[:, None], tried.scores, 2)
        gap = shares - _PRIOR_SHARES
        return np.log(mean_loss) + _PRIOR_STRENGTH * gap @ gap, slope / mean_loss + 2 * _PRIOR_STRENGTH * gap

    add_up_to_one = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}
    bounds = [(0, 1)] * len(_PRIOR_SHARES)
    shares = minimize(objective, _PRIOR_SHARES, jac=True, bounds=bounds, constraints=add_up_to_one, method="SLSQP").x
    return shares if np.isfinite(shares).all() else _PRIOR_SHARES


def _held_out(problem: Problem, samples: list[Sample], scores: list[np.ndarray]) -> HeldOut:
    """A row that several backtests scored keeps its score from the first, which looked the furthest ahead."""
    is_first = []
    seen = np.zeros(0, np.uint64)
    for sample in samples:
        is_first.append(~np.isin(sample.key, seen))
        seen = np.append(seen, sample.key)
    parts = [sample.take(rows) for sample, rows in zip(samples, is_first, strict=True)]
    return HeldOut(
        scores=np.concatenate([each[rows] for each, rows in zip(scores, is_first, strict=True)]),
        y=np.concatenate([part.y for part in parts]),
        weight=np.concatenate([part.weight for part in parts]),
        unit=later_units(problem, parts),
        by="time",
    )
