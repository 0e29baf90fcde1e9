"""The split of a problem's rows among the members of an ensemble."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from viashap.fitting.problem import HeldOut, Problem
from viashap.fitting.sampling import Sample, Step
from viashap.fitting.splits.by_cell import holds_classes_apart
from viashap.fitting.splits.by_row import ALWAYS_HELD, NEVER_HELD, fold_count, oversampled, row_folds
from viashap.fitting.splits.by_subject import subject_folds
from viashap.fitting.splits.by_time import has_periods, periods_of
from viashap.model.record import HeldOutBy

_MOST_HELD_OUT_ROWS = 200_000  # more would not change when a fit stops


class Rows(NamedTuple):
    """Encoded rows."""

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray  # float32
    fold: np.ndarray
    start: np.ndarray  # (rows, O): the scores that a learner adds to

    def take(self, rows: Any) -> "Rows":
        return Rows(*(each[rows] for each in self))


@dataclass(frozen=True)
class Split:
    """Member m learns from the training rows of every fold but `m % folds`, and is judged by the held-out rows of that.

    The user's validation rows, if any, judge every member, and no training row is then held out. In the two `Rows`,
    `x` is each row's position in its sample, until `rows` puts the encoded row there.
    """

    training: Rows
    held_out: Rows
    folds: int
    by: HeldOutBy
    unit: np.ndarray  # for each of this rank's rows, a number that it shares with the rows that it is held out with
    has_periods: bool  # the units are then periods, numbered in their order

    @classmethod
    def of(cls, problem: Problem, members: int, fewest_held: int = 0) -> Self:
        """Each fold has about `problem.held_out_share` of the rows. A first fold of under `fewest_held` is none."""
        sample = problem.local_rows
        share = problem.held_out_share if problem.validation is None else 0.0
        # This is apart from the generator that shapes the model, which all ranks must draw from alike.
        generator = np.random.default_rng([problem.run.seed, 1 + problem.run.ranks.own])
        by, unit, fold = _folds(problem, share, generator)
        folds = fold_count(share)
        is_by_period = by == "period"
        if is_by_period:
            folds = min(folds, max(1, *problem.run.ranks.gather(int(fold.max()) + 1)))
        fold[fold >= min(members, folds)] = NEVER_HELD
        if np.count_nonzero(fold == 0) < fewest_held:
            fold[:] = NEVER_HELD

        training = _positions(problem, sample, fold)
        if problem.validation is None:
            held = np.flatnonzero(fold != NEVER_HELD)
            held_out = training.take(held[:: 1 + len(held) // _MOST_HELD_OUT_ROWS])
        else:
            by = "given"
            held_out = _positions(problem, problem.validation, np.full(len(problem.validation), ALWAYS_HELD))
        if problem.oversample:
            training = training.take(oversampled(training.y, generator))
            # The classes must count alike in validation too, or the epoch that leans least would win.
            repeats = problem.class_repeats.astype(np.float32)
            held_out = held_out._replace(weight=held_out.weight * repeats[held_out.y])
        return cls(training, held_out, folds, by, unit, is_by_period)

    def rows(self, x: np.ndarray, validation_x: np.ndarray | None) -> tuple[Rows, Rows]:
        """The training and the held-out rows, from this rank's encoded rows and the user's encoded validation rows."""
        has_repeats = len(self.training.x) > len(x)
        training = self.training._replace(x=x[self.training.x] if has_repeats else x)
        held_out = self.held_out._replace(x=(x if validation_x is None else validation_x)[self.held_out.x])
        return training, held_out

    def encoded(self, problem: Problem, step: Step) -> tuple[Rows, Rows]:
        """As `rows`, for a backbone that encodes all its rows with one `step`."""
        x = problem.local_rows.encoded(problem.encoder, step)
        validation_x = None if problem.validation is None else problem.validation.encoded(problem.encoder, step)
        return self.rows(x, validation_x)

    def scored(self, problem: Problem, scores: np.ndarray, rows: Any = slice(None)) -> HeldOut:
        """The held-out rows of all ranks, or some `rows` of them, with their `scores`."""
        held = self.held_out.take(rows)
        unit = self.unit[held.x] if problem.validation is None else problem.validation.key[held.x]
        scores, y, weight, unit = problem.run.ranks.concatenate(scores, held.y, held.weight, unit)
        return HeldOut(scores, y, weight, unit, self.by)


def _folds(problem: Problem, share: float, generator: np.random.Generator) -> tuple[HeldOutBy, np.ndarray, np.ndarray]:
    """What is held out together, each row's unit of that, and each row's fold."""
    sample = problem.local_rows
    run = problem.run
    if has_periods(problem):
        period, fold = periods_of(problem, share or problem.held_out_share)
        return "period", period.astype(np.uint64), fold if share else np.full(len(sample), NEVER_HELD)
    if sample.group is not None:
        return "subject", sample.group, subject_folds(sample.group, sample.y, share, run.seed, run.ranks)
    if holds_classes_apart(problem) and len(np.unique(problem.sample.cells_key)) > 1:
        return "row", sample.cells_key, subject_folds(sample.cells_key, sample.y, share, run.seed, run.ranks)
    return "row", sample.key, row_folds(sample.y, share, generator)


def _positions(problem: Problem, sample: Sample, fold: np.ndarray) -> Rows:
    return Rows(np.arange(len(sample)), sample.y, sample.weight.astype(np.float32), fold, problem.start_of(sample))
