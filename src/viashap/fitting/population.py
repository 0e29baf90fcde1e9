"""The training distribution of each column, over the rows of all ranks."""

from dataclasses import replace

import numpy as np

from viashap.fitting.problem import Problem
from viashap.limits import MAX_COMMON_LEVELS
from viashap.model.exact import ExactModel
from viashap.terms.reference import Population, joint_summary, most_entries, summary

_SAMPLED_FOR_MERGED = 4  # a sample needs more entries than a summary of neighbours, to be as close


def population_of(problem: Problem, x: np.ndarray) -> Population:
    """From the places of this rank's rows. Each rank sums up its own first."""
    owners, weight = problem.encoder.owners, problem.local_rows.weight
    columns, most = {}, most_entries(len(owners))
    for owner, levels in enumerate(problem.encoder.level_counts):
        own = np.flatnonzero(owners == owner)
        columns[owner] = _summarised(x[:, own], weight, levels, most)
    if len(ranks := problem.run.ranks.gather(columns)) > 1:
        for owner, levels in enumerate(problem.encoder.level_counts):
            places, weights = map(np.concatenate, zip(*(each[owner] for each in ranks), strict=True))
            columns[owner] = _summarised(places, weights, levels, most)
    parts = (np.count_nonzero(owners[:inner] == owner) for inner, owner in enumerate(owners))
    return Population.of(
        (columns[owner][0][:, part], columns[owner][1]) for owner, part in zip(owners, parts, strict=True)
    )


def counting_rows(model: ExactModel, problem: Problem) -> ExactModel:
    """The model on its default reference, with each column's weights adding up to the number of training rows.

    This comes last, so that it moves no baseline.
    """
    assert model.population is not None
    weight = model.population.weight * problem.rows_per_weight()
    return replace(model, population=replace(model.population, weight=weight)).measured_from_default()


def _summarised(places: np.ndarray, weights: np.ndarray, levels: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    if places.shape[1] > 1 or levels > MAX_COMMON_LEVELS + 1:
        return joint_summary(places, weights, most * _SAMPLED_FOR_MERGED)
    place, weights = summary(places[:, 0], weights, None if levels else most)
    return place[:, None], weights
