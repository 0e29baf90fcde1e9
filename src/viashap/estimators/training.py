"""The one fit of all estimators of tables."""

from typing import TYPE_CHECKING, Any

import numpy as np

from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_LEARNED_VALUES
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError
from viashap.settings.backbones import Exact, Scorecard
from viashap.tables.encoder import Encoder
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table, as_table

if TYPE_CHECKING:
    from viashap.fitting.loop import Run
    from viashap.fitting.problem import Fit, Problem
from importlib.metadata import version
from pathlib import Path

import joblib
from sklearn.utils import check_random_state

from viashap.model.tagged_json import encode_json

_NOT_IN_FINGERPRINT = ("checkpoint", "n_jobs", "verbose", "device")


def fit_table(
    self: Any, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, groups: Any, callback: Any
) -> "Fit":
    problem = pose(self, as_table(X), y, sample_weight, X_val, y_val, groups)
    problem.run.progress.callback = callback
    return solve(self, problem)


def start_run(self: Any, *data: Any) -> "Run":
    """`data` is what a checkpoint must have been written for."""
    from viashap.fitting.checkpoint import Checkpoint  # torch is imported to train, and not to score
    from viashap.fitting.loop import Run
    from viashap.fitting.progress import Progress
    from viashap.fitting.runtime import training_device

    source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
    seed, checkpoint = int(source.randint(2**31)), None
    if self.checkpoint is not None:
        params = {name: value for name, value in self.get_params(deep=False).items() if name not in _NOT_IN_FINGERPRINT}
        fingerprint = joblib.hash([version("viashap"), encode_json(params), *data])
        checkpoint = Checkpoint(Path(self.checkpoint), fingerprint, seed)
        seed = checkpoint.seed
    return Run(seed, training_device(self.device), Progress(bool(self.verbose)), checkpoint)


def pose(self: Any, table: Table, y: Any, sample_weight: Any, X_val: Any, y_val: Any, groups: Any) -> "Problem":
    from viashap.fitting.problem import Problem
    from viashap.fitting.sampling import canonical, group_keys, held_out_share

    if (X_val is None) != (y_val is None):
        raise InputError("X_val and y_val go together: pass both, or neither.", parameter="X_val")
    (backbone, value_function, _), choices = self._method(), self._schedule_choices()
    share = held_out_share(self.validation_fraction, table.n_rows)
    weights = check_weights(sample_weight, table.n_rows)
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])  # exactly in proportion, and no sum overflows
    loss, factors = self._fit_loss(y, weights)
    _check_size(backbone, len(table.columns), loss.outputs)
    encoded = loss.encode(y, table.n_rows)
    weights = weights if factors is None else weights * factors[encoded]
    encoder = Encoder.fit(table, weights, self.categorical_features, self.text_features, isinstance(backbone, Exact))
    if getattr(backbone, "embedding", None) == "ramps":
        encoder = encoder.centred_on_medians(table, weights)
    directions = _monotone_directions(self.monotonic_cst, encoder, loss, backbone)
    encoder = encoder.with_ordered_levels(table, directions != 0)
    samples = [canonical(encoder, table, encoded, weights, group_keys(groups, table.n_rows))]
    if X_val is not None:
        held = encoder.align(X_val)
        encoded = loss.encode(y_val, held.n_rows, "y_val")
        weights = check_weights(None if factors is None else factors[encoded], held.n_rows)
        samples.append(canonical(encoder, held, encoded, weights, is_training=False))
    return Problem(
        encoder=encoder,
        loss=loss,
        backbone=backbone,
        value_function=value_function,
        directions=directions,
        sample=samples[0],
        validation=None if X_val is None else samples[1],
        held_out_share=share,
        oversample=bool(getattr(self, "oversample", False)) and loss.outputs == 1,
        schedule_choices=choices,
        run=start_run(self, encoder.to_dict(), *((sample.key, sample.weight) for sample in samples)),
    )


def solve(self: Any, problem: "Problem") -> "Fit":
    """Train on `problem`, and become that model."""
    from viashap.fitting.checks import check_rows
    from viashap.fitting.finishing import finished
    from viashap.fitting.runtime import training_mode

    check_rows(problem)
    with training_mode(), kernel_threads(self.n_jobs):
        problem = self._prepared(problem) if hasattr(self, "_prepared") else problem
        fit = _train(self, problem)
        return fit._replace(model=problem.with_importances(finished(problem, fit)))


def _train(self: Any, problem: "Problem") -> "Fit":
    from viashap.fitting.exact import fit_exact
    from viashap.neural.fit import fit_learned

    if isinstance(problem.backbone, Exact):
        return fit_exact(problem)
    if isinstance(problem.backbone, Scorecard):
        from viashap.fitting.scorecard.fit import fit_scorecard

        return fit_scorecard(problem)
    return fit_learned(problem, self._method()[2], self.optimizer)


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
