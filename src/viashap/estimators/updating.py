"""`model.updated`: from the user's new rows to the updated model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from viashap.estimators.running import start_run
from viashap.fitting.finishing import with_record
from viashap.fitting.problem import Problem
from viashap.fitting.roles import interaction_sets, offset_position, time_position
from viashap.fitting.sampling import read_sample
from viashap.fitting.splits.by_subject import group_keys, with_found_subjects
from viashap.fitting.update.update import update_exact
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_COMMON_LEVELS, MAX_LEVELS
from viashap.losses.exposure import Exposed
from viashap.losses.target_cells import check_weights
from viashap.losses.wild_rows import WildPolicy
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.model.record import FitRecord
from viashap.notices import InputError
from viashap.review.whole_points import with_whole_points
from viashap.tables.selection import monotone_directions
from viashap.tables.table import as_table

if TYPE_CHECKING:
    from viashap.estimators.tabular import TabularEstimator

_MOST_HELD_OUT = 1 / 3  # of the rows, by each member. Together the members hold out all, if they are enough.


def updated_model(estimator: "TabularEstimator", X: Any, y: Any, sample_weight: Any, groups: Any) -> ExactModel:
    model = estimator.model_
    if not isinstance(model, ExactModel):
        raise InputError("updated needs backbone='exact' or 'scorecard'. Fit this model again.", parameter="backbone")
    if model.population is None:
        raise InputError("This model comes from a file of format 1, which an update cannot start from. Fit it again.")
    problem = _problem_of(estimator, model, X, y, sample_weight, groups)
    with kernel_threads(estimator.n_jobs), threadpool_limits(1, "blas"):
        problem = with_found_subjects(problem)
        fit = update_exact(problem, replace(model, loss=problem.loss))
        updated = with_record(problem, fit, fit.model)
    assert isinstance(updated, ExactModel) and updated.record is not None
    updated = replace(updated, record=_record_after(model, updated.record))
    has_whole_points = isinstance(model, ScorecardModel) and model.scaling is not None
    return with_whole_points(updated) if has_whole_points else updated


def _problem_of(
    estimator: "TabularEstimator", model: ExactModel, X: Any, y: Any, sample_weight: Any, groups: Any
) -> Problem:
    """The new rows, read as the model's own were."""
    loss = model.loss
    given = as_table(X)
    _, table = estimator._read(given)
    if loss.exposure_name is not None:
        y = Exposed(y, loss.exposures(given))
    weights = check_weights(sample_weight, table.n_rows)
    largest = weights.max()
    weights = weights / largest
    mean_weight = float(weights[weights > 0].mean() * largest)
    policy = WildPolicy(getattr(estimator, "wild_targets", "error"), has_offset=estimator.offset_column is not None)
    loss, target = loss.for_update(y, weights, policy)
    class_factors = None
    if getattr(estimator, "class_weight", None) is not None:
        class_factors = loss.class_weights(estimator.class_weight, target, weights)  # type: ignore[attr-defined]
        weights = weights * class_factors[target]

    subjects = group_keys(groups, table.n_rows)
    directions = monotone_directions(estimator.monotonic_cst, model.encoder.columns)
    # A new level would have no place in the order of a monotone category.
    frozen = np.flatnonzero(directions).tolist()
    most_levels = MAX_COMMON_LEVELS if isinstance(model, ScorecardModel) else MAX_LEVELS
    encoder = model.encoder.widened(table, subjects, frozen, most_levels)
    sample = read_sample(encoder, table, target, weights, subjects)
    return Problem(
        encoder=encoder,
        loss=loss,
        backbone=model.backbone,
        value_function=model.value_function,
        directions=directions,
        sample=sample,
        validation=None,
        held_out_share=min(_MOST_HELD_OUT, 1 / model.member_count),
        oversample=bool(getattr(estimator, "oversample", False)) and loss.outputs == 1,
        schedule_choices={},
        run=start_run(clone(estimator).set_params(checkpoint=None)),
        time=time_position(estimator.time_column, encoder),
        offset=offset_position(estimator.offset_column, encoder, loss, [sample]),
        interaction_sets=interaction_sets(estimator.interaction_cst, encoder.names),
        class_factors=class_factors,
        mean_weight=mean_weight,
    )


def _record_after(before: ExactModel, of_new_rows: FitRecord) -> FitRecord:
    """The scores and the validation are those of the new rows, and the count is that of all."""
    assert before.population is not None
    earlier_rows = round(before.population.column(0)[1].sum()) if before.record is None else before.record.rows
    earlier_updates = () if before.record is None else before.record.updates
    sentence = f"Updated on {of_new_rows.rows:,} new rows, with the fingerprint {of_new_rows.fingerprint}"
    sentence += "." if of_new_rows.validation is None else f": {of_new_rows.validation}."
    return replace(
        of_new_rows,
        rows=earlier_rows + of_new_rows.rows,
        fingerprint=of_new_rows.fingerprint if before.record is None else before.record.fingerprint,
        edits=len(before.edits),
        updates=(*earlier_updates, sentence),
    )
