"""A fit's held-out score, with its interval."""

import numpy as np
from scipy.special import stdtrit

from viashap.evaluation.outcomes import Outcomes
from viashap.fitting.problem import HeldOut, Problem
from viashap.model.base import Model
from viashap.model.record import Validation

_MOST_ROWS = 20_000  # more would cost a large fit time, and narrow an interval that is narrow already
_FEWEST_ROWS = 10  # for an interval
_JACKKNIFE_GROUPS = 12


def validation_of(problem: Problem, held_out: HeldOut, model: Model) -> Validation | None:
    """None if the held-out rows define no score, as when they are all of one class.

    The interval is that of a jackknife which leaves out whole subjects or periods, since their rows err together.
    """
    if not len(held_out.y):
        return None
    rows = slice(None, None, 1 + (len(held_out.y) - 1) // _MOST_ROWS)
    y = held_out.y[rows]
    weight = held_out.weight[rows].astype(float)
    if problem.class_factors is not None:
        weight = weight / problem.class_factors[y]
    observed, exposure = problem.loss.decode(y)
    outcomes = Outcomes(model.loss, observed, exposure, weight)
    forecast = outcomes.of_scores(held_out.scores[rows] * model.scale + model.shift).overall
    measure = forecast.leading[0]
    score = forecast.measures()[measure]
    if not np.isfinite(score):
        return None

    _, unit = np.unique(held_out.unit[rows], return_inverse=True)
    groups = min(_JACKKNIFE_GROUPS, unit.max() + 1)
    reach = np.nan
    if len(y) >= _FEWEST_ROWS and groups > 1:
        without = [forecast.measures(1.0 * (unit % groups != group))[measure] for group in range(groups)]
        reach = stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * np.var(without))
    kind = forecast.kinds[measure]
    low, high = np.clip([score - reach, score + reach], kind.least, kind.most).tolist()
    return Validation(held_out.by, _deciding_columns(problem, held_out), len(y), measure, float(score), low, high)


def _deciding_columns(problem: Problem, held_out: HeldOut) -> tuple[str, ...]:
    names = problem.encoder.names
    if held_out.by in ("period", "time") and problem.time is not None:
        return (names[problem.time],)
    if held_out.by == "subject":
        return tuple(names[position] for position in problem.subject_columns)
    return ()
