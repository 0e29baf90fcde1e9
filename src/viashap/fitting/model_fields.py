"""The fields that the model of every backbone takes from its problem."""

from typing import Any

import numpy as np
from sklearn.base import clone

from viashap.fitting.problem import Problem
from viashap.settings.value_functions import Marginal


def model_fields(problem: Problem) -> dict[str, Any]:
    """The settings are copies, which a later `set_params` cannot reach."""
    scale, shift = problem.loss.units
    fields = {
        "encoder": problem.encoder,
        "loss": problem.loss,
        "backbone": clone(problem.backbone),
        "value_function": clone(problem.value_function),
        "scale": scale,
        "shift": shift,
        "background": None,
    }
    if isinstance(problem.value_function, Marginal):
        rows = drawn_rows(problem, problem.value_function.background_size)
        table = problem.sample.table.take(problem.sample.source[rows])
        fields["background"] = problem.sample.numbers(problem.encoder, rows)
        fields["background_texts"] = problem.encoder.texts(table)
    return fields


def drawn_rows(problem: Problem, count: int) -> np.ndarray:
    """Positions in the common sample of `count` rows, drawn by weight; or all of a smaller table of equal weights."""
    sample = problem.sample
    weight = sample.weight if problem.class_factors is None else sample.weight / problem.class_factors[sample.y]
    if len(weight) <= count and np.ptp(weight) <= 1e-12 * weight.max():
        return np.arange(len(weight))
    # This is systematic sampling: a row comes twice only if its weight calls for it.
    generator = np.random.default_rng(problem.run.seed)
    order = generator.permutation(len(weight))
    marks = (np.arange(count) + generator.random()) / count * weight.sum()
    return order[np.searchsorted(weight[order].cumsum()[:-1], marks)]
