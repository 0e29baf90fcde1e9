"""The last step of a fit: the loss looks at the trained scores, for its intervals, its baseline or its balance."""

from dataclasses import replace
from functools import partial

import numpy as np

from viashap.fitting.problem import Fit, Problem
from viashap.losses.base import Scored
from viashap.model.base import Model


def finished(problem: Problem, fit: Fit) -> Model:
    scores, y, weight = fit.held_out or (np.zeros((0, problem.loss.outputs)), problem.sample.y[:0], np.zeros(0))
    held_out = Scored(scores, y, weight, is_of_training=problem.validation is None)
    finish = problem.loss.finished(held_out, partial(_training_rows, problem, fit.model))
    return fit.model if finish is None else replace(fit.model, **finish._asdict())


def _training_rows(problem: Problem, model: Model, most: int) -> Scored:
    """Of all ranks. A sample's order is that of a hash, so that every n-th row is a fair draw."""
    sample, ranks = problem.local_rows, problem.run.ranks
    rows = slice(None, None, 1 + (ranks.total(len(sample)) - 1) // most)
    table = replace(sample.table.take(sample.source[rows]), tally=lambda _: None)  # they are not new, so no warning
    scores = replace(model, scale=np.ones_like(model.scale), shift=np.zeros_like(model.shift)).scores(table)
    scores, y, weight = ranks.concatenate(scores, sample.y[rows], sample.weight[rows])
    return Scored(scores, y, weight)
