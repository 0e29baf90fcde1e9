"""An update of an exact model.

1. Widen the grid, so that new levels and later times have rows of their own. No score changes.
2. Learn a correction from the new rows, in the columns that no edit has settled.
3. Join the correction to the model's terms, before those of its edits, and compact the updates' trees once they
   are many.
"""

from dataclasses import replace

import numpy as np

from viashap.fitting.columns import CELL, Columns
from viashap.fitting.compaction.compact import bounded
from viashap.fitting.efforts import TREES
from viashap.fitting.joining import joined, joined_tables
from viashap.fitting.learner import Candidate, Learner, Task
from viashap.fitting.linear.learner import LinearLearner
from viashap.fitting.population import pooled, population_of
from viashap.fitting.problem import Fit, Problem
from viashap.fitting.shared_rows import SharedRows
from viashap.fitting.splits.split import Split
from viashap.fitting.trees.learner import TreesLearner
from viashap.fitting.update.card import BinsLearner, with_counts_of
from viashap.fitting.update.correction import correction
from viashap.fitting.update.regrid import Regrid
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import ABSENT
from viashap.terms.trees import Trees

_MOST_LEVELS = 400  # that the correction's line gives a weight each, the commonest first
# A fit's trees are deeper, so the updates' trees make a forest of their own, and only that is ever compacted. The new
# rows may span a few weeks, and a fit's forest that was compacted to match those alone would forget the other seasons.
_TREES = replace(TREES["quick"].shallow(), depth=5)


def update_exact(problem: Problem, model: ExactModel) -> Fit:
    """The problem has the new rows, and the model's encoder as they have widened it."""
    columns = Columns.on_grid(problem, model.grid)
    numbers = problem.encoder.expand(problem.sample.numbers(problem.encoder))
    # A card's first and last bins reach on for ever, so its numbers need no more knots.
    may_widen = columns.has_role(CELL) & (not isinstance(model, ScorecardModel))
    regrid = Regrid.of(model.grid, columns.level_counts, numbers, may_widen)
    is_edited = np.isin(problem.encoder.names, [edit.column for edit in model.edits])[problem.encoder.owners]
    columns = replace(columns, grid=regrid.new, is_usable=columns.is_usable & ~is_edited)
    x = regrid.new.places(numbers)
    model = _widened(model, regrid, problem, x)

    split, task = _task(problem, model, columns, x)
    learners: list[Learner] = [LinearLearner(most_levels=_MOST_LEVELS), TreesLearner(_TREES)]
    if isinstance(model, ScorecardModel):
        model = with_counts_of(problem, model, regrid, x)
        learners = [BinsLearner(model, regrid)]
    # A few periods could never show a gain clearly, so with a time the rows count one by one.
    unit = problem.sample.key if split.has_periods else split.unit
    learned = correction(learners, task, unit[split.held_out.x])
    held_out = split.scored(problem, _in_model_units(task.held_out.start + learned.held_out_scores, model))
    return Fit(_corrected(model, learned, task), learned.history, held_out)


def _widened(model: ExactModel, regrid: Regrid, problem: Problem, x: np.ndarray) -> ExactModel:
    """The model on the new grid, with the new rows `x` among its population."""
    by_term = [regrid.terms(term) for term in model.terms]
    first_term = np.cumsum([0, *map(len, by_term)])
    population = None
    if model.population is not None:
        are_bins = isinstance(model, ScorecardModel)
        is_part = np.arange(x.shape[1]) >= len(problem.encoder.columns)
        new = population_of(problem, np.where(is_part & are_bins, np.floor(x), x), are_bins)
        new = replace(new, weight=new.weight * problem.rows_per_weight())
        population = pooled(regrid.population(model.population), new, problem.encoder, are_bins)
    wide = replace(
        model,
        encoder=problem.encoder,
        grid=regrid.new,
        terms=tuple(term for terms in by_term for term in terms),
        edits=tuple(replace(edit, first_term=int(first_term[edit.first_term])) for edit in model.edits),
        population=population,
    )
    return _with_first_terms(wide, (*wide.unedited.terms, _keeping_new_levels(wide, regrid, x)))


def _scores(model: ExactModel, x: np.ndarray) -> np.ndarray:
    """Before the model's `scale` and `shift`."""
    return (model.raw_scores(x) - model.shift) / model.scale


def _keeping_new_levels(model: ExactModel, regrid: Regrid, x: np.ndarray) -> Additive:
    """A new level scored as a blend of the known ones. This table keeps its rows' mean score where that had it."""
    table = np.zeros((len(model.grid.knots), model.loss.outputs))
    for column in model.blend.columns:
        for level in range(regrid.old.sizes[column], regrid.new.sizes[column]):
            rows = x[x[:, column] == level]
            if not len(rows):  # they had no weight
                continue
            as_absent = rows.copy()
            as_absent[:, column] = ABSENT
            gaps = _scores(model, as_absent) - _scores(model, rows)
            table[model.grid.start[column] + level] = gaps.mean(0)
    return Additive.of(table, model.grid)


def _task(problem: Problem, model: ExactModel, columns: Columns, x: np.ndarray) -> tuple[Split, Task]:
    """The task of learning what the model leaves."""
    split = Split.of(problem, model.member_count)
    scale, shift = problem.loss.units
    start = ((model.raw_scores(x) - shift) / scale).astype(np.float32)
    training, held_out = split.rows(x, None)
    task = Task(
        training=training._replace(start=start[split.training.x]),
        held_out=held_out._replace(start=start[split.held_out.x]),
        shared=SharedRows(x, problem.loss.derivatives(start, problem.sample.y)[0], columns),
        columns=columns,
        loss=problem.loss,
        members=model.member_count,
        folds=split.folds,
        schedule_choices=problem.schedule_choices,
        run=problem.run,
    )
    return split, task


def _in_model_units(trained: np.ndarray, model: ExactModel) -> np.ndarray:
    """Scores before the model's own `scale` and `shift`, which a calibration may have moved from the loss's."""
    scale, shift = model.loss.units
    return (trained * scale + shift - model.shift) / model.scale


def _corrected(model: ExactModel, learned: Candidate, task: Task) -> ExactModel:
    scale, _ = model.loss.units
    factor = float(np.mean(scale / model.scale))  # a calibration has one scale for all outputs
    terms = joined((*model.unedited.terms, *(term.scaled(factor) for term in learned.terms)), model.member_count)
    grown_depths = {term.depth for term in learned.terms if isinstance(term, Trees)}
    whole = bounded(replace(learned, terms=terms, bias=model.bias + learned.bias * factor), task, grown_depths)
    additive = [term for term in whole.terms if isinstance(term, Additive)]
    table = joined_tables(additive, model.grid, model.loss.outputs, model.member_count)
    others = [term for term in whole.terms if not isinstance(term, Additive)]
    return replace(_with_first_terms(model, (*others, Additive.of(table, model.grid))), bias=whole.bias)


def _with_first_terms(model: ExactModel, terms: tuple[Term, ...]) -> ExactModel:
    """With these terms in place of those that come before its edits."""
    count = len(model.unedited.terms)
    edits = tuple(replace(edit, first_term=edit.first_term + len(terms) - count) for edit in model.edits)
    return replace(model, terms=(*terms, *model.terms[count:]), edits=edits)
