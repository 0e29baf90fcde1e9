"""An ensemble of any learners: its rows are encoded once, each learner fits them, and the stack weighs the results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viashap.fitting.columns import Columns
from viashap.fitting.efforts import Plan
from viashap.fitting.learner import Candidate, Learner, Task
from viashap.fitting.population import population_of
from viashap.fitting.problem import Problem
from viashap.fitting.rare.learner import TITLE, fit_ridge, has_rare_features
from viashap.fitting.shared_rows import SharedRows
from viashap.fitting.splits.split import Split
from viashap.fitting.stack import judged_by, stack, weighted_sum
from viashap.terms.reference import Population


class Encoded(NamedTuple):
    problem: Problem  # with the encoder that has all the expansions
    split: Split
    task: Task
    population: Population
    fitted: list[Learner]  # the ridge, if it pays


def encode(problem: Problem, plan: Plan, with_ridge: bool = True) -> Encoded:
    """Choose the knots and the split, and let a ridge add scores for words and rare levels."""
    problem = replace(problem, held_out_share=problem.held_out_share * plan.held_out_factor)
    split = Split.of(problem, plan.members)
    target = problem.numeric_target()
    knots_target = target if plan.has_units else None  # trees choose their own borders
    columns = Columns.of(problem, plan.bins, knots_target)
    x, shared_x = _places(problem, columns)

    ridge = None
    if with_ridge and has_rare_features(columns):
        with problem.run.progress.stage(f"Learning {TITLE}", 1, 0, problem.run.ranks.is_first):
            ridge = fit_ridge(
                problem, split, columns, x, SharedRows(shared_x, target, columns), with_level_scores=plan.has_units
            )
    if ridge is not None and ridge.expansions:
        columns = columns.extended(problem, ridge.expansions, plan.bins, knots_target)
        x, shared_x = _places(problem, columns)
    problem = replace(problem, encoder=columns.encoder)
    # The population is that of the rows as the model will see them, so it comes before their labels are hidden.
    population = population_of(problem, x)
    if ridge is not None:
        ridge.hide_own_labels(x, columns.grid)

    validation_x = beyond = None
    if problem.validation is not None:
        cells = columns.grid.cells(problem.validation.encoded(columns.encoder, columns.open_place))
        validation_x = np.ascontiguousarray(cells.place.T)
        beyond = cells.beyond
    training, held_out = split.rows(x, validation_x)
    task = Task(
        training=training,
        held_out=held_out,
        shared=SharedRows(shared_x, target, columns),
        columns=columns,
        loss=problem.loss,
        members=plan.members,
        folds=split.folds,
        schedule_choices=problem.schedule_choices,
        run=problem.run,
        held_out_beyond=beyond,
    )
    return Encoded(problem, split, task, population, [] if ridge is None else [ridge])


def learn(learner: Learner, task: Task, title: str | None = None) -> Candidate:
    """One learner's candidate, from a stage of its own."""
    run = task.run.for_stage(learner.name, title or f"Learning {learner.title}")
    candidate = None if run.progress.is_stopped else learner.fit(replace(task, run=run))
    return Candidate.of_nothing(task) if candidate is None else candidate


def learn_and_stack(learners: Sequence[Learner], task: Task) -> Candidate:
    """The weighted sum of the learners' candidates, and of the task's rivals."""
    candidates = list(task.rivals)
    for step, learner in enumerate(learners, 1):
        rivals = tuple(each for each in candidates if each.terms)
        title = f"Step {step} of {len(learners)}: learning {learner.title}"
        candidates.append(learn(learner, replace(task, rivals=rivals), title))
    has_terms = np.array([bool(each.terms) for each in candidates])
    weights = np.zeros(len(candidates))
    if has_terms.any():
        scores = [each.held_out_scores for each in candidates if each.terms]
        weights[has_terms] = stack(task.loss, judged_by(task, scores))
        favoured = weights * [each.bagging_gain for each in candidates]
        weights = favoured * (weights.sum() / favoured.sum())
    return weighted_sum(candidates, weights)


def _places(problem: Problem, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Of this rank's rows, and of the sample that all ranks share. On one rank they are one array."""
    shared_x = problem.sample.encoded(columns.encoder, columns.place)
    if problem.rank_share is None:
        return shared_x, shared_x
    return problem.rank_share.encoded(columns.encoder, columns.place), shared_x
