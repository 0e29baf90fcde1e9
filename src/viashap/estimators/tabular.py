"""The one fit of all estimators of tables."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from viashap.estimators.base import ViaShapEstimator
from viashap.estimators.explaining import fitted_attributes
from viashap.estimators.review import ReviewedEstimator
from viashap.estimators.training import fit_table
from viashap.losses.base import Loss
from viashap.notices import InputError
from viashap.settings import Settings, check_option, choose
from viashap.settings.backbones import BACKBONES, LEARNED_BACKBONES, PAPER_HIDDEN, Exact, LearnedBackbone, Scorecard
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal

if TYPE_CHECKING:
    from viashap.fitting.problem import Fit


@dataclass(eq=False, repr=False)
class TabularEstimator(ReviewedEstimator):
    backbone: str | Exact | Scorecard | LearnedBackbone = "exact"
    _: KW_ONLY
    value_function: str | Baseline | Marginal | Conditional = "baseline"
    categorical_features: Any = None
    text_features: Any = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    time_column: str | int | None = "auto"
    offset_column: str | int | None = None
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
        fit = fit_table(self, X, y, sample_weight, X_val, y_val, groups, callback)
        self._become(fit)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _become(self, fit: "Fit") -> None:
        self._finish_fit(fit.history, **fitted_attributes(fit.model))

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
