"""The one fit of all estimators of tables."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from viashap.estimators.base import ViaShapEstimator
from viashap.estimators.explaining import fitted_attributes
from viashap.estimators.review import ReviewedEstimator
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_LEARNED_VALUES
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError
from viashap.settings import Settings, check_option, choose
from viashap.settings.backbones import BACKBONES, LEARNED_BACKBONES, PAPER_HIDDEN, Exact, LearnedBackbone, Scorecard
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal
from viashap.tables.encoder import Encoder
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table, as_table

if TYPE_CHECKING:
    from viashap.fitting.problem import Fit, Problem


@dataclass(eq=False, repr=False)
class TabularEstimator(ReviewedEstimator):
    backbone: str | Exact | Scorecard | LearnedBackbone = "exact"
    _: KW_ONLY
    value_function: str | Baseline | Marginal | Conditional = "baseline"
    categorical_features: Any = None
    text_features: Any = None
    monotonic_cst: Any = None
    optimizer: str = "auto"

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": BACKBONES,
        "value_function": VALUE_FUNCTIONS,
    }
    _paper_params: ClassVar[dict[str, Any]]

    @classmethod
    def paper(cls, backbone: str = "kan", **params: Any) -> Self:
        """An estimator in the published setting, unimproved.

        Args:
            backbone: `"kan"`, `"rbf_kan"`, `"mlp"` or `"wide_mlp"`.
            **params: Arguments that override the setting. They may be nested, as `shapley_loss__beta` is.

        Returns:
            A new estimator, not yet fitted.

        Examples:
            >>> published = type(model).paper("mlp", shapley_loss__beta=100)
            >>> published.backbone.hidden, published.shapley_loss.beta
            ((64, 128, 64), 100)
        """
        check_option(backbone, tuple(option.name for option in LEARNED_BACKBONES), "The paper's backbone")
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
        """Learn from a raw table.

        Args:
            X: A table of shape (rows, features).
            y: The labels, of shape (rows,). For a survival model, a table with the columns `time` and `event`.
            sample_weight: Each row's weight, of shape (rows,).
            X_val: Rows that decide when to stop, in place of rows held out of `X`.
            y_val: The target of `X_val`.
            groups: Each row's subject, such as a patient, of shape (rows,). A subject's rows stay on one side of every
                split.
            callback: A function that gets each epoch's row of `history_` as a dict. If it returns True, the fit ends
                with what it has.

        Returns:
            This estimator, fitted.

        Examples:
            >>> model = model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
            >>> model.feature_names_in_.tolist()
            ['age', 'debt', 'home']
        """
        self._method()  # a wrong setting is refused before any data is read
        if callback is not None and not callable(callback):
            raise InputError(
                f"callback must be a function of an epoch's record, not {callback!r}.", parameter="callback"
            )
        problem = self._pose(as_table(X), y, sample_weight, X_val, y_val, groups)
        problem.run.progress.callback = callback
        return self._solve(problem)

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
        if backbone.has_closed_form and isinstance(value_function, Conditional):
            raise ValueError(
                f"The {backbone.name} backbone has no closed form for the conditional game. "
                "Use backbone='mlp' or 'kan'."
            )
        return backbone, value_function, loss

    def _pose(self, table: Table, y: Any, sample_weight: Any, X_val: Any, y_val: Any, groups: Any) -> "Problem":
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
        encoder = Encoder.fit(
            table, weights, self.categorical_features, self.text_features, isinstance(backbone, Exact)
        )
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
        from viashap.fitting.finishing import finished
        from viashap.fitting.runtime import training_mode

        check_rows(problem)
        with training_mode(), kernel_threads(self.n_jobs):
            problem = self._prepared(problem)
            fit = self._train(problem)
            self._finish_fit(fit.history, **fitted_attributes(problem.with_importances(finished(problem, fit))))
        return self

    def _prepared(self, problem: "Problem") -> "Problem":
        """The problem to train on, for an estimator that must learn something first."""
        return problem

    def _train(self, problem: "Problem") -> "Fit":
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
