"""Rows in time: folds of whole periods, and earlier rows to learn from with later ones to judge by."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viashap.fitting.problem import Problem
from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import Sample
from viashap.fitting.splits.by_row import NEVER_HELD, fold_count
from viashap.tables.columns import Quantity
from viashap.tables.encoder import Encoder

_PERIODS_A_FOLD = 2  # so that no fold lies wholly early or wholly late
_FEWEST_PERIODS = 3  # two to hold out in turn, and the latest
_FEWEST_ROWS = 60  # with fewer, a period is too small to judge by

# Each backtest learns from the rows before one of these shares of the training rows, and is judged on those up to the
# second share. One cut alone can be fooled by one odd stretch of time.
_BACKTESTS = ((0.55, 0.8), (0.7, 1.0))
_MOST_BACKTEST_ROWS = 20_000  # they only choose a few weights
_FEWEST_EARLIER_ROWS = 20
_FEWEST_LATER_ROWS = 5
_LATER_STRETCHES = 12
_HELD_OUT_SUBJECTS = 3  # one subject in so many judges a backtest, if too few are new


class Backtest(NamedTuple):
    earlier: Problem
    later: Sample


def has_periods(problem: Problem) -> bool:
    """Whether the rows have a time, and enough of them to hold out periods."""
    if problem.time is None or len(problem.sample) < _FEWEST_ROWS:
        return False
    return len(_period_starts(problem, _FEWEST_PERIODS)) == _FEWEST_PERIODS


def periods_of(problem: Problem, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The period and the fold of each of this rank's rows.

    Periods have about equally many rows, and take the folds in turn. The latest is never held out, since it says the
    most about what comes next. A subject's rows all count in one period.
    """
    folds = fold_count(share)
    starts = _period_starts(problem, _PERIODS_A_FOLD * max(folds, 2) + 1)
    sample = problem.local_rows
    times = _times(problem, sample)
    if sample.group is not None:
        times = _drawn_for_each_subject(times, sample.group, problem.run.ranks)
    period = starts[1:].searchsorted(times, "right")
    # A row with no time takes the period that its hash gives it.
    key = sample.key if sample.group is None else sample.group
    period = np.where(np.isnan(times), key % np.uint64(len(starts)), period).astype(np.int64)
    fold = np.where(period == len(starts) - 1, NEVER_HELD, period % max(folds, 2))
    return period, fold


def backtests(problem: Problem) -> list[Backtest]:
    """Problems of earlier rows, each with its later rows. Every rank makes the same ones, from the common sample."""
    if not has_periods(problem):
        return []
    sample = problem.sample.take(slice(_MOST_BACKTEST_ROWS))
    times = _times(problem, sample)
    known = times[~np.isnan(times)]
    different = np.unique(known)
    tests: dict[float, Backtest] = {}
    for first_share, last_share in _BACKTESTS:
        cut, end = np.quantile(known, [first_share, last_share], method="higher")
        cut = max(cut, different[1])
        is_later = (times >= cut) & (times <= max(end, cut))
        is_earlier = ~(times >= cut)
        if sample.group is not None:
            is_earlier, is_later = _with_subjects_apart(sample.group, is_earlier, is_later)
        if np.count_nonzero(is_later) >= _FEWEST_LATER_ROWS and _can_be_learned(sample.y[is_earlier]):
            tests[cut] = Backtest(_of_earlier_rows(problem, sample.take(is_earlier)), sample.take(is_later))
    return list(tests.values())


def later_units(problem: Problem, samples: list[Sample]) -> np.ndarray:
    """For the later rows of backtests, a number that rows share if they err together: their stretch of time.

    A few different times could give no useful interval, so there each row stands alone.
    """
    times = np.concatenate([_times(problem, sample) for sample in samples])
    if len(np.unique(times)) < _LATER_STRETCHES / 2:
        return np.concatenate([sample.key for sample in samples])
    edges = np.quantile(times, np.arange(1, _LATER_STRETCHES) / _LATER_STRETCHES)
    return edges.searchsorted(times).astype(np.uint64)


def _times(problem: Problem, sample: Sample) -> np.ndarray:
    """NaN where the time is missing, or is a special code."""
    assert problem.time is not None
    column = problem.encoder.columns[problem.time]
    assert isinstance(column, Quantity)
    times = sample.column(problem.time)
    return np.where(column.is_special(times), np.nan, times)


def _period_starts(problem: Problem, most: int) -> np.ndarray:
    """The first time of each of at most `most` periods. Rows of one time stay together."""
    times = _times(problem, problem.sample)
    different, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(different) <= most:
        return different
    # A time that would fill several periods by itself leaves them to the others.
    counts = np.minimum(counts, counts.sum() / most)
    period = ((counts.cumsum() - counts / 2) / counts.sum() * most).astype(int)
    return different[np.unique(period, return_index=True)[1]]


def _drawn_for_each_subject(times: np.ndarray, group: np.ndarray, ranks: Ranks) -> np.ndarray:
    """For each row, the time of one row of its subject. A mean would put all long-lived subjects in one period."""
    own_keys, first = np.unique(group, return_index=True)
    keys, drawn = ranks.concatenate(own_keys, times[first])
    keys, first = np.unique(keys, return_index=True)
    return drawn[first][keys.searchsorted(group)]


def _can_be_learned(y: np.ndarray) -> bool:
    return len(y) >= _FEWEST_EARLIER_ROWS and bool((y != y[0]).any())


def _with_subjects_apart(
    group: np.ndarray, is_earlier: np.ndarray, is_later: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """No subject stays on both sides. Most keep their earlier rows, and the others their later ones."""
    is_judging = np.isin(group, group[is_later]) & (group % np.uint64(_HELD_OUT_SUBJECTS) == 0)
    is_earlier = is_earlier & ~is_judging
    return is_earlier, is_later & ~np.isin(group, group[is_earlier])


def _of_earlier_rows(problem: Problem, sample: Sample) -> Problem:
    """The problem as it would have been posed at the time, on one rank."""
    sample = replace(sample, weight=sample.weight / sample.weight.mean())
    run = replace(problem.run.aside("Trying the fit on later rows"), ranks=Ranks())
    encoder = _within_range_of(problem.encoder, sample)
    return replace(problem, encoder=encoder, sample=sample, validation=None, rank_share=None, run=run)


def _within_range_of(encoder: Encoder, sample: Sample) -> Encoder:
    """Each column of numbers ends where the sample does, so that later rows lie past its ends as new ones will."""
    columns = list(encoder.columns)
    for position, column in enumerate(columns):
        if not isinstance(column, Quantity):
            continue
        cells = sample.column(position)
        cells = cells[~np.isnan(cells) & ~column.is_special(cells)]
        if len(cells) and column.low < column.high:
            ends = (float(cells.min()), float(cells.max()))
            low, high, centre = np.clip([column.low, column.high, column.centre], *ends).tolist()
            columns[position] = replace(column, ends=ends, low=low, high=high, centre=centre)
    return replace(encoder, columns=tuple(columns))
