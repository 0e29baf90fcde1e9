"""The one fit and the one explain of tabular classifiers and regressors."""

import os
from dataclasses import KW_ONLY, dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.base import ViaShapEstimator
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.explanation.auditing import audit_model
from viashap.explanation.explaining import explanation_fields, with_reference
from viashap.explanation.explanation import Explanation
from viashap.explanation.interactions import Interactions
from viashap.files import replacing
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_LEARNED_VALUES
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_weights
from viashap.model.base import Arrays, Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.settings import Settings, check_option, choose
from viashap.settings.backbones import BACKBONES, PAPER_HIDDEN, Exact, LearnedBackbone
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal
from viashap.tables.encoder import Encoder
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table, as_table

if TYPE_CHECKING:
    from viashap.fitting.problem import Problem


@dataclass(eq=False, repr=False)
class TabularEstimator(ViaShapEstimator):
    backbone: str | Exact | LearnedBackbone = "exact"
    _: KW_ONLY
    value_function: str | Baseline | Marginal | Conditional = "baseline"
    categorical_features: Any = None
    monotonic_cst: Any = None
    optimizer: str = "auto"

    if TYPE_CHECKING:
        model_: Model = field(init=False)

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": BACKBONES,
        "value_function": VALUE_FUNCTIONS,
    }
    _paper_params: ClassVar[dict[str, Any]]

    @classmethod
    def paper(cls, backbone: str = "kan", **params: Any) -> Self:
        """The published setting, unimproved. `params` override it, and may be nested: `shapley_loss__beta=100`."""
        check_option(backbone, tuple(option.name for option in BACKBONES[1:]), "The paper's backbone")
        settings = choose(backbone, BACKBONES, "backbone")
        settings.set_params(hidden=PAPER_HIDDEN, embedding="standard", gate=False, bias=False)
        loss = ShapleyLoss(beta=10.0, coalitions=32, pair_difference=False, link="both", relative=False)
        model = cls(settings, shapley_loss=loss, optimizer="adam", learning_rate=1e-3, batch_size=64, patience=10)
        return model.set_params(**cls._paper_params).set_params(**params)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        callback: Any = None,
    ) -> Self:
        """Learn from a raw table. `X_val` and `y_val`, if given, decide when to stop in place of held-out rows.

        `groups` gives each row's subject, such as a patient, whose rows then stay on one side of every split.
        `callback` gets each epoch's row of `history_` as a dict. If it returns True, the fit ends with what it has.
        """
        self._method()  # a wrong setting is refused before any data is read
        if callback is not None and not callable(callback):
            raise InputError(
                f"callback must be a function of an epoch's record, not {callback!r}.", parameter="callback"
            )
        problem = self._pose(as_table(X), y, sample_weight, X_val, y_val, groups)
        problem.run.progress.callback = callback
        return self._solve(problem)

    def raw_score(self, X: Any) -> np.ndarray:
        """What the base and the values add up to: (rows,), or (rows, outputs) for several classes or targets."""
        model, table = self._read(X)
        with kernel_threads(self.n_jobs):
            scores = model.scores(table)
        return scores if model.loss.outputs > 1 else scores[:, 0]

    def explain(self, X: Any, reference: Any = None, groups: Any = None) -> Explanation:
        """Each row's raw score, split into a base and one Shapley value a column. A dict is one row.

        The exact backbone can measure from any `reference` row, from the mean over several, or from the training
        `"population"`. It can treat the columns of each entry of `groups` as one player.
        """
        return Explanation(**self._explain(X, reference, groups, pairwise=False))

    def explain_interactions(self, X: Any, reference: Any = None, groups: Any = None) -> Interactions:
        """Pairwise Shapley interaction values, for the exact backbone. The arguments are those of `explain`."""
        return Interactions(**self._explain(X, reference, groups, pairwise=True))

    def set_reference(self, reference: Any) -> Self:
        """Measure from these rows, from `"population"`, or with None from the baseline again.

        `explain`, `audit`, the report, the exports and the command line follow it, and `save` keeps it: rows are then
        in the model's file. An explicit `reference=` still wins, and a later `fit` starts afresh.
        """
        check_is_fitted(self)
        self.model_ = (
            self.model_.measured_from(None) if reference is None else with_reference(self.model_, reference)[0]
        )
        return self

    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true Shapley values, found from the model's scores alone.

        The truth is exact if all 2ⁿ coalitions fit in `max_coalitions`. Otherwise KernelSHAP samples them, until its
        largest standard error is within `tolerance` of the range of a row's values. None allows 32,768 coalitions a
        row: fewer for a marginal model, which scores each against all its background rows, and more for wide tables.
        Against the population, or many reference rows, it samples those too. A hundred rows are usually enough.
        """
        with kernel_threads(self.n_jobs):
            return audit_model(*self._read(X), max_coalitions, tolerance=tolerance, random_state=random_state)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one graph from raw columns to the raw `score` and the `values`, for any number of rows.

        Each column is an input of its own name and of shape (rows,): float64 with NaN for missing, or text with ""
        for missing. A date is its seconds since 1970. Running the graph takes onnxruntime alone.
        """
        check_is_fitted(self)
        if not all(map(find_spec, ("onnx", "onnxscript"))):
            raise ImportError("ONNX export needs more packages: pip install 'viashap[onnx]'.")
        from viashap.export.onnx import serialised

        with replacing(path) as draft:
            draft.write_bytes(serialised(self.model_))

    @property
    def baseline_(self) -> pd.DataFrame:
        """The row in which every column is absent. Mix its cells into a row to get a coalition's worth."""
        check_is_fitted(self)
        if not isinstance(self.model_.value_function, Baseline):
            raise AttributeError("Only the baseline value function has baseline_. A marginal model has background_.")
        return self._as_given(self.model_.encoder.baseline())

    @property
    def background_(self) -> pd.DataFrame:
        """The training rows that a marginal model averages over. Its file holds them too."""
        check_is_fitted(self)
        if self.model_.background is None:
            raise AttributeError("Only a model fitted with value_function='marginal' has background_.")
        return self._as_given(self.model_.encoder.write(self.model_.background))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean absolute value over a sample of the training rows, and over the outputs."""
        check_is_fitted(self)
        if self.model_.importances is None:
            raise AttributeError("A model from a file of format 1 has no feature_importances_. Fit it again.")
        return (self.model_.importances * self.model_.scale).mean(1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[Loss, np.ndarray | None]:
        """What is predicted, and a factor on the weight of each class, if there are classes."""
        raise NotImplementedError

    def _method(self) -> tuple[Any, Any, ShapleyLoss]:
        """The backbone, the value function and the loss, each checked, and checked against the others."""
        backbone, value_function, loss = map(self._checked, ("backbone", "value_function", "shapley_loss"))
        check_option(self.optimizer, ("auto", "adam"), "optimizer")
        if isinstance(backbone, Exact) and isinstance(value_function, Conditional):
            raise ValueError(
                "The exact backbone has no closed form for the conditional game. Use backbone='mlp' or 'kan'."
            )
        return backbone, value_function, loss

    def _pose(self, table: Table, y: Any, sample_weight: Any, X_val: Any, y_val: Any, groups: Any) -> "Problem":
        from viashap.fitting.problem import Problem
        from viashap.fitting.sampling import canonical, group_keys, held_out_share

        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val go together: pass both, or neither.", parameter="X_val")
        (backbone, value_function, _), choices = self._method(), self._schedule_choices()
        share, weights = (
            held_out_share(self.validation_fraction, table.n_rows),
            check_weights(sample_weight, table.n_rows),
        )
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])  # exactly in proportion, and no sum overflows
        loss, factors = self._fit_loss(y, weights)
        _check_size(backbone, len(table.columns), loss.outputs)
        encoded = loss.encode(y, table.n_rows)
        weights = weights if factors is None else weights * factors[encoded]
        encoder = Encoder.fit(table, weights, self.categorical_features)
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
            run=self._start_run(encoder.to_dict(), *((sample.key, sample.weight) for sample in samples)),
        )

    def _solve(self, problem: "Problem") -> Self:
        """Train on `problem`, and become that model."""
        from viashap.fitting.checks import check_rows
        from viashap.fitting.exact import fit_exact
        from viashap.fitting.runtime import training_mode
        from viashap.neural.fit import fit_learned

        check_rows(problem)
        with training_mode(), kernel_threads(self.n_jobs):
            is_exact = isinstance(problem.backbone, Exact)
            model, history = fit_exact(problem) if is_exact else fit_learned(problem, self._method()[2], self.optimizer)
            self._finish_fit(history, **_fitted(problem.with_importances(model)))
        return self

    def _read(self, X: Any) -> tuple[Model, Table]:
        """The model on its device, and the table with its columns."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_.on(self.device), self.model_.encoder.align(X, type(self).__name__)

    def _explain(self, X: Any, reference: Any, groups: Any, pairwise: bool) -> dict[str, Any]:
        with kernel_threads(self.n_jobs):
            return explanation_fields(*self._read(X), reference, groups, pairwise)

    def _as_given(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.model_.encoder.has_names else frame.set_axis(range(frame.shape[1]), axis=1)

    def _to_file(self) -> tuple[dict[str, Any], Arrays]:
        return self.model_.to_file()

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        if isinstance(state["backbone"], Exact):
            model: Model = ExactModel.from_file(state, arrays)
        else:
            from viashap.neural.model import LearnedModel

            model = LearnedModel.from_file(state, arrays)
        # Compile now: a web server forks after loading, and a child must not inherit a lock on half-done work.
        with kernel_threads(1):
            row = as_table(model.encoder.baseline())
            model.scores(row)
            explanation_fields(model, row)
        self.__dict__.update(_fitted(model))


def _check_size(backbone: Settings, columns: int, outputs: int) -> None:
    if columns * outputs > MAX_LEARNED_VALUES and not isinstance(backbone, Exact):
        raise InputError(
            f"{columns:,} columns and {outputs:,} outputs make {columns * outputs:,} values a row, and the limit "
            f"of a learned backbone is {MAX_LEARNED_VALUES:,}. Use backbone='exact', or fewer columns.",
            parameter="backbone",
        )


def _monotone_directions(monotonic_cst: Any, encoder: Encoder, loss: Loss, backbone: Settings) -> np.ndarray:
    directions = monotone_directions(monotonic_cst, encoder.columns)
    if directions.any() and not isinstance(backbone, Exact):
        raise InputError(
            "monotonic_cst needs backbone='exact': no other backbone can guarantee it.", parameter="monotonic_cst"
        )
    if directions.any() and loss.is_centred:
        raise InputError(
            "monotonic_cst is not supported for multiclass: no class says which way is up.", parameter="monotonic_cst"
        )
    return directions


def _fitted(model: Model) -> dict[str, Any]:
    fitted: dict[str, Any] = {"model_": model, "n_features_in_": len(model.encoder.names)}
    if model.encoder.has_names:
        fitted["feature_names_in_"] = np.array(model.encoder.names, dtype=object)
    return fitted | ({} if model.loss.classes is None else {"classes_": model.loss.classes})
