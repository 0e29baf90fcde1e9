"""The fit of the exact backbone: the learners' candidates for the same rows, weighed and joined into one model."""

from dataclasses import replace

from viashap.fitting.columns import with_expansions
from viashap.fitting.compaction.compact import compacted
from viashap.fitting.efforts import Plan, plan_of
from viashap.fitting.ensemble import Encoded, encode, learn, learn_and_stack
from viashap.fitting.forecast import forecast
from viashap.fitting.joining import joined, joined_tables
from viashap.fitting.learner import Candidate
from viashap.fitting.linear.learner import LinearLearner
from viashap.fitting.model_fields import model_fields
from viashap.fitting.neutral import with_neutral_baseline
from viashap.fitting.offset import offset_terms
from viashap.fitting.population import counting_rows
from viashap.fitting.problem import Fit, Problem
from viashap.fitting.splits.by_cell import is_small_cross_table
from viashap.model.exact import ExactModel
from viashap.settings.backbones import Exact
from viashap.terms.additive import Additive

_HELD_OUT_CELLS = 500_000  # more would not move an interval


def fit_exact(problem: Problem) -> Fit:
    assert isinstance(problem.backbone, Exact)
    problem = with_expansions(problem)
    plan = plan_of(problem.backbone, problem.run.ranks.total(len(problem.local_rows)))
    encoded = encode(problem, plan)
    task = encoded.task
    learners = [*encoded.fitted, *plan.learners]
    held_out = None
    if is_small_cross_table(problem):
        candidate = learn(LinearLearner(most_levels=len(task.columns.grid.knots), is_plain=True), task)
    elif encoded.split.has_periods:
        candidate, held_out = forecast(problem, plan, learners, task)
    else:
        candidate = learn_and_stack(learners, task)

    if held_out is None or problem.validation is not None:
        rows = slice(None, None, 1 + problem.run.ranks.total(task.held_out.start.size) // _HELD_OUT_CELLS)
        held_out = encoded.split.scored(problem, task.held_out.start[rows] + candidate.held_out_scores[rows], rows)
    return Fit(_model_of(candidate, encoded, plan), candidate.history, held_out)


def _model_of(candidate: Candidate, encoded: Encoded, plan: Plan) -> ExactModel:
    problem = encoded.problem
    grid = encoded.task.columns.grid
    terms = joined((*candidate.terms, *offset_terms(problem, grid)), plan.members)
    candidate = compacted(replace(candidate, terms=terms), encoded.task)
    additive_terms = [term for term in candidate.terms if isinstance(term, Additive)]
    additive = joined_tables(additive_terms, grid, problem.loss.outputs, plan.members)
    model = ExactModel(
        **model_fields(problem),
        grid=grid,
        terms=tuple(term for term in candidate.terms if not isinstance(term, Additive)),
        bias=problem.constant + candidate.bias,
        population=encoded.population,
    )
    model = with_neutral_baseline(model, encoded.population, additive)
    return replace(counting_rows(model, problem), member_count=plan.members)
