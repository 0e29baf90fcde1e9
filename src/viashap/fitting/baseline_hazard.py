"""The baseline hazard that a survival model trains against, from a quick first fit."""

from dataclasses import replace

from viashap.fitting.exact import fit_exact
from viashap.fitting.finishing import finished
from viashap.fitting.problem import Problem
from viashap.fitting.sampling import Sample
from viashap.settings.backbones import Exact
from viashap.settings.value_functions import Baseline

_FOLDS = 3  # few, since only the baseline is kept


def with_fitted_baseline(problem: Problem) -> Problem:
    """The hazard of all rows together falls as the frail ones leave. Against that, effects would seem too small."""
    first = replace(
        problem,
        backbone=Exact(members=_FOLDS, effort="quick"),
        value_function=Baseline(),
        validation=None,
        held_out_share=1 / _FOLDS,
        time=None,
        run=problem.run.aside("First: learning the baseline hazard"),
    )
    loss = finished(first, fit_exact(first)).loss

    def exposed(sample: Sample) -> Sample:
        return replace(sample, y=loss.exposed(sample.y))

    return replace(
        problem,
        loss=loss,
        sample=exposed(problem.sample),
        validation=None if problem.validation is None else exposed(problem.validation),
        rank_share=None if problem.rank_share is None else exposed(problem.rank_share),
    )
