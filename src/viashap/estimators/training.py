"""The one fit of all estimators of tables: from the user's arguments to a problem, and from that to a model."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from viashap.estimators.running import start_run
from viashap.extras import require_torch
from viashap.fitting.baseline_hazard import with_fitted_baseline
from viashap.fitting.checks import check_validation_rows
from viashap.fitting.exact import fit_exact
from viashap.fitting.finishing import finished, with_record
from viashap.fitting.forecast import judged_on_later_rows
from viashap.fitting.problem import Fit, Problem
from viashap.fitting.roles import interaction_sets, named_position, offset_position, time_position
from viashap.fitting.sampling import read_sample
from viashap.fitting.scorecard.fit import fit_scorecard
from viashap.fitting.splits.by_row import held_out_share
from viashap.fitting.splits.by_subject import group_keys, with_found_subjects
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_LEARNED_VALUES
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError
from viashap.settings.backbones import Exact, Scorecard
from viashap.tables.encoder import Encoder
from viashap.tables.selection import monotone_directions, monotone_positions
from viashap.tables.table import Table, as_table

if TYPE_CHECKING:
    from viashap.estimators.tabular import TabularEstimator

_NEED_A_CLOSED_FORM = ("offset_column", "interaction_cst", "special_codes")


def fit_table(
    estimator: "TabularEstimator",
    X: Any,
    y: Any,
    sample_weight: Any,
    X_val: Any,
    y_val: Any,
    groups: Any,
    callback: Any,
) -> Fit:
    problem = problem_of(estimator, as_table(X), y, sample_weight, X_val, y_val, groups)
    problem.run.progress.callback = callback
    return solve(estimator, problem)


def problem_of(
    estimator: "TabularEstimator",
    table: Table,
    y: Any,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    groups: Any = None,
) -> Problem:
    """Check the arguments, learn the encoding of the columns and of the target, and read the rows."""
    if (X_val is None) != (y_val is None):
        raise InputError("X_val and y_val go together: pass both, or neither.", parameter="X_val")
    backbone, value_function, _ = estimator._method()
    if not backbone.has_closed_form:
        _check_learned(estimator, backbone.name)
    schedule_choices = estimator._schedule_choices()
    share = held_out_share(estimator.validation_fraction, table.n_rows)

    given_weights = check_weights(sample_weight, table.n_rows)
    # A power of two keeps the weights exactly in proportion, and now no sum of them overflows.
    _, exponent = np.frexp(given_weights.max())
    weights = np.ldexp(given_weights, -exponent)
    with np.errstate(over="ignore"):
        mean_weight = float(np.ldexp(weights[weights > 0].mean(), exponent))
    loss, class_factors = estimator._fit_loss(y, weights)
    _check_size(backbone, len(table.columns), loss.outputs)
    target = loss.encode(y, table.n_rows)
    if class_factors is not None:
        weights = weights * class_factors[target]

    subjects = group_keys(groups, table.n_rows)
    encoder = _fit_encoder(estimator, backbone, table, weights, target, subjects)
    directions = _monotone_directions(estimator.monotonic_cst, encoder, loss, backbone)
    encoder = encoder.with_ordered_levels(table, directions != 0)
    time = time_position(estimator.time_column, encoder)
    if time is not None and isinstance(backbone, Exact):
        encoder = encoder.with_time_column(time)
    samples = [read_sample(encoder, table, target, weights, subjects)]
    if X_val is not None:
        held = encoder.align(X_val)
        held_target = loss.encode(y_val, held.n_rows, "y_val")
        held_weights = check_weights(None if class_factors is None else class_factors[held_target], held.n_rows)
        samples.append(read_sample(encoder, held, held_target, held_weights, is_training=False))

    return Problem(
        encoder=encoder,
        loss=loss,
        backbone=backbone,
        value_function=value_function,
        directions=directions,
        sample=samples[0],
        validation=None if X_val is None else samples[1],
        held_out_share=share,
        oversample=bool(getattr(estimator, "oversample", False)) and loss.outputs == 1,
        schedule_choices=schedule_choices,
        run=start_run(estimator, encoder.to_dict(), *((sample.key, sample.weight) for sample in samples)),
        time=time,
        offset=offset_position(estimator.offset_column, encoder, loss, samples),
        interaction_sets=interaction_sets(estimator.interaction_cst, encoder.names),
        class_factors=class_factors,
        mean_weight=mean_weight,
    )


def solve(estimator: "TabularEstimator", problem: Problem) -> Fit:
    """Train the problem's backbone, and finish its model."""
    check_validation_rows(problem)
    # With more threads, BLAS would round differently, and the model would depend on `n_jobs`.
    with _training_mode(problem), kernel_threads(estimator.n_jobs), threadpool_limits(1, "blas"):
        problem = with_found_subjects(problem)
        if problem.loss.is_survival:
            problem = with_fitted_baseline(problem)
        fit = _train(estimator, problem)
        return fit._replace(model=with_record(problem, fit, finished(problem, fit)))


def _train(estimator: "TabularEstimator", problem: Problem) -> Fit:
    if isinstance(problem.backbone, Exact):
        return fit_exact(problem)
    if isinstance(problem.backbone, Scorecard):
        return judged_on_later_rows(problem, fit_scorecard)
    from viashap.neural.fit import fit_learned

    _, _, shapley_loss = estimator._method()
    return fit_learned(problem, shapley_loss, estimator.optimizer)


def _training_mode(problem: Problem) -> AbstractContextManager[None]:
    if isinstance(problem.backbone, Exact | Scorecard):
        return nullcontext()
    from viashap.neural.runtime import training_mode

    return training_mode()


def _fit_encoder(
    estimator: "TabularEstimator",
    backbone: Any,
    table: Table,
    weights: np.ndarray,
    target: np.ndarray,
    subjects: np.ndarray | None,
) -> Encoder:
    names = table.names or [f"x{position}" for position in range(len(table.columns))]
    roles = (named_position(getattr(estimator, role), names, role) for role in ("time_column", "offset_column"))
    monotone = monotone_positions(estimator.monotonic_cst, names)
    encoder = Encoder.fit(
        table,
        weights,
        estimator.categorical_features,
        estimator.text_features,
        may_expand=isinstance(backbone, Exact),
        target=target,
        groups=subjects,
        special_codes=estimator.special_codes,
        quantities=[*(position for position in roles if position is not None), *monotone],
    )
    if getattr(backbone, "embedding", None) == "ramps":
        return encoder.centred_on_medians(table, weights)
    return encoder


def _check_learned(estimator: "TabularEstimator", backbone: str) -> None:
    require_torch(f"The {backbone!r} backbone")
    for parameter in _NEED_A_CLOSED_FORM:
        if getattr(estimator, parameter) is not None:
            raise InputError(f"{parameter} needs backbone='exact' or 'scorecard'.", parameter=parameter)


def _check_size(backbone: Any, columns: int, outputs: int) -> None:
    if columns * outputs > MAX_LEARNED_VALUES and not backbone.has_closed_form:
        raise InputError(
            f"{columns:,} columns and {outputs:,} outputs make {columns * outputs:,} values a row, and the limit "
            f"of a learned backbone is {MAX_LEARNED_VALUES:,}. Use backbone='exact', or fewer columns.",
            parameter="backbone",
        )


def _monotone_directions(monotonic_cst: Any, encoder: Encoder, loss: Loss, backbone: Any) -> np.ndarray:
    directions = monotone_directions(monotonic_cst, encoder.columns)
    if directions.any() and not backbone.has_closed_form:
        raise InputError(
            "monotonic_cst needs backbone='exact' or 'scorecard': no other backbone can guarantee it.",
            parameter="monotonic_cst",
        )
    if directions.any() and loss.is_centred:
        raise InputError(
            "monotonic_cst is not supported for multiclass: no class says which way is up.", parameter="monotonic_cst"
        )
    return directions
