"""The last steps of every fit: the loss looks at the trained scores, and the model takes a record of its training."""

from dataclasses import replace
from functools import partial

import numpy as np

from viashap.fitting.model_fields import drawn_rows
from viashap.fitting.problem import Fit, Problem
from viashap.fitting.validation import validation_of
from viashap.losses.base import Scored
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.model.record import FitRecord

# These bound the time that the record takes. The paper's networks score each background row for every row.
_EXPLAINED_ROWS = 512
_EXPLAINED_CELLS = 2**22
_EXPLAINED_PAIRS = 4096  # of a row and a reference row
_SCORED_ROWS = 5000
_SCORE_LEVELS = np.arange(1, 20) / 20


def finished(problem: Problem, fit: Fit) -> Model:
    """The model with what its loss learns last: its intervals, its baseline hazard or its balance."""
    held_out = Scored(np.zeros((0, problem.loss.outputs)), problem.sample.y[:0], np.zeros(0))
    if fit.held_out is not None:
        held_out = Scored(
            fit.held_out.scores, fit.held_out.y, fit.held_out.weight, is_forward=fit.held_out.by == "time"
        )
    held_out = held_out._replace(
        is_of_training=problem.validation is None,
        has_offset=problem.offset is not None,
        has_time=problem.time is not None,
    )
    finish = problem.loss.finished(held_out, partial(_training_rows, problem, fit.model))
    return fit.model if finish is None else replace(fit.model, **finish._asdict())


def with_record(problem: Problem, fit: Fit, model: Model) -> Model:
    """The finished `model` with its importances and its record."""
    sample = problem.sample
    encoder = problem.encoder
    most = min(
        _EXPLAINED_ROWS,
        _EXPLAINED_CELLS // (len(encoder.columns) * problem.loss.outputs),
        _EXPLAINED_PAIRS // len(model.reference_numbers),
    )
    x = model.encode(sample.numbers(model.encoder, drawn_rows(problem, max(1, most))))
    values = model.value_step(None, pairwise=False)(x)
    mean_values = np.zeros((0, problem.loss.outputs))
    if isinstance(model, ExactModel) and model.is_on_population:
        # The effects have a mean of 0 over all the training rows, so taking them off removes most of the sample's luck.
        mean_values = (values - model.effects(x)).mean(0)

    scored = drawn_rows(problem, min(_SCORED_ROWS, max(1, _EXPLAINED_CELLS // len(model.owners))))
    scores = _unscaled(model).raw_scores(model.encode(sample.numbers(model.encoder, scored)))
    ranks = problem.run.ranks
    record = FitRecord(
        rows=ranks.total(problem.local_rows.row_count),
        fingerprint=f"{sum(ranks.gather(int(problem.local_rows.key.sum()))) % 2**64:016x}",
        score_quantiles=_quantiles(scores),
        held_out_quantiles=() if fit.held_out is None else _quantiles(fit.held_out.scores),
        scored_rows=min(len(scored), len(sample)),
        mean_values=_as_tuples(mean_values),
        validation=None if fit.held_out is None else validation_of(problem, fit.held_out, model),
        time_column=None if problem.time is None else encoder.names[problem.time],
        offset_column=None if problem.offset is None else encoder.names[problem.offset],
    )
    model = replace(model, importances=np.abs(values).mean(0, dtype=float), record=record)
    # An exact model scores by its knots, so it need not keep a column's least and greatest cell.
    return replace(model, encoder=model.encoder.with_round_ends()) if isinstance(model, ExactModel) else model


def _training_rows(problem: Problem, model: Model, most: int) -> Scored:
    """At most about `most` rows of all ranks, with their scores."""
    ranks = problem.run.ranks
    every = 1 + (ranks.total(len(problem.local_rows)) - 1) // most
    sample = problem.local_rows.take(slice(None, None, every))
    scores = _unscaled(model).raw_scores(sample.encoded(model.encoder, model.encode))
    scores, y, weight = ranks.concatenate(scores, sample.y, sample.weight)
    return Scored(scores, y, weight)


def _unscaled(model: Model) -> Model:
    return replace(model, scale=np.ones_like(model.scale), shift=np.zeros_like(model.shift))


def _quantiles(scores: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return _as_tuples(np.quantile(scores, _SCORE_LEVELS, axis=0).T) if len(scores) else ()


def _as_tuples(table: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, table.tolist()))
