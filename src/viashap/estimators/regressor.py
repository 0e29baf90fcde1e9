"""The tabular regressor."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score

from viashap.estimators.tabular import TabularEstimator
from viashap.losses.base import Loss
from viashap.losses.log_link import Exposed, LogLink
from viashap.losses.quantile import Pinball
from viashap.losses.squared_error import SquaredError
from viashap.losses.target_cells import check_exposure
from viashap.notices import InputError
from viashap.settings import Settings
from viashap.settings.losses import LOSS_SETTINGS, Quantile, Tweedie, check_share, checked_loss, no_exposure


@dataclass(eq=False, repr=False)
class ViaShapRegressor(MultiOutputMixin, RegressorMixin, TabularEstimator):
    """A regressor of one target or several, whose raw score is the sum of its Shapley values.

    It has the arguments and attributes of `ViaShapClassifier`, less those about classes, and one more. The example of
    each method goes on from the one here.

    Args:
        loss: Under `"squared_error"` and `Quantile(q)`, the raw score is the prediction. The others take one target and
            have a log link, so the raw score is the log of the rate. `"poisson"` suits counts, `"gamma"` costs above 0,
            and `"tweedie"` or `Tweedie(power)` costs that are often 0.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from viashap import Exact, ViaShapRegressor
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame({"age": rng.integers(18, 80, 500), "debt": rng.random(500)})
        >>> X["home"] = rng.choice(["own", "rent"], 500)
        >>> y = rng.poisson(np.exp(4 * X.debt - X.age / 25))
        >>> model = ViaShapRegressor(Exact(effort="quick"), loss="poisson", random_state=0).fit(X, y)
        >>> model.explain(X).multipliers().columns.tolist()
        ['base', 'age', 'debt', 'home']
    """

    _: KW_ONLY
    loss: str | Tweedie | Quantile = "squared_error"

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = TabularEstimator._choices | {"loss": LOSS_SETTINGS}
    _paper_params: ClassVar[dict[str, Any]] = {"backbone__bias": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        callback: Any = None,
        *,
        exposure: Any = None,
        exposure_val: Any = None,
    ) -> Self:
        """Learn from a raw table.

        Args:
            X: A table of shape (rows, features).
            y: The target, of shape (rows,) or (rows, targets). With an exposure, it is the total over that time.
            sample_weight: Each row's weight, of shape (rows,).
            X_val: Rows that decide when to stop, in place of rows held out of `X`.
            y_val: The target of `X_val`.
            groups: Each row's subject, such as a patient, of shape (rows,). A subject's rows stay on one side of every
                split.
            callback: A function that gets each epoch's row of `history_` as a dict. If it returns True, the fit ends
                with what it has.
            exposure: Under a log link, how long each row was at risk, of shape (rows,). The model then learns the rate.
            exposure_val: The exposure of `X_val`.

        Returns:
            This estimator, fitted.

        Examples:
            >>> years = rng.uniform(0.5, 2, 500)
            >>> model.fit(X, rng.poisson(years * X.debt), exposure=years).explain(X).unit
            'log rate'
        """
        checked_loss(self.loss)
        if (exposure_val is None) == (exposure is not None and y_val is not None):
            raise InputError(
                "exposure_val is the exposure of X_val. Pass it if, and only if, you pass exposure, X_val and y_val.",
                parameter="exposure_val",
            )
        if exposure is not None:
            y, y_val = Exposed(y, exposure), None if y_val is None else Exposed(y_val, exposure_val)
        return super().fit(X, y, sample_weight, X_val, y_val, groups, callback)

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """The predicted target. Under a log link it is the rate, times any exposure.

        Args:
            X: A table of shape (rows, features).
            exposure: How long each row is at risk, of shape (rows,), or one number for all.

        Returns:
            An array of shape (rows,), or (rows, targets) for several targets.

        Examples:
            >>> np.allclose(model.predict(X, exposure=2), 2 * np.exp(model.raw_score(X)))
            True
        """
        scores = self.raw_score(X)
        if exposure is None:
            return self.model_.loss.link(scores)
        if not isinstance(self.model_.loss, LogLink):
            raise no_exposure()
        return self.model_.loss.link(scores) * check_exposure(exposure, len(scores))[0]

    def predict_interval(self, X: Any, coverage: float = 0.9, exposure: Any = None) -> np.ndarray:
        """Bounds on one target, from the errors that the fit made on held-out rows with like predictions.

        Args:
            X: A table of shape (rows, features).
            coverage: About this share of the targets of new rows lie within their bounds.
            exposure: As in `predict`.

        Returns:
            The lower and the upper bounds, of shape (rows, 2).

        Examples:
            >>> model.predict_interval(X, coverage=0.8).shape
            (500, 2)
        """
        predictions = self.predict(X, exposure)
        return interval(self.model_.loss, predictions, coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """The R² of `predict(X, exposure)`.

        Args:
            X: A table of shape (rows, features).
            y: The target, of shape (rows,) or (rows, targets).
            sample_weight: Each row's weight, of shape (rows,).
            exposure: As in `predict`.

        Returns:
            1 for perfect predictions, and 0 for those that are no better than the mean.

        Examples:
            >>> model.score(X, y) > 0.5
            True
        """
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[Loss, None]:
        choice = checked_loss(self.loss)
        if isinstance(choice, Tweedie):
            return LogLink.fit(float(choice.power), y, weights), None
        if isinstance(y, Exposed):
            raise no_exposure()
        return SquaredError.fit(y, weights) if choice is None else Pinball.at(float(choice.q), y, weights), None


def interval(loss: Loss, predictions: np.ndarray, coverage: float) -> np.ndarray:
    """(rows, 2), or an error that says why there are none."""
    if loss.outputs > 1:
        raise InputError(f"Intervals are for one target, and this model has {loss.outputs}. Fit a model for each.")
    bounds = loss.interval(predictions, check_share(coverage, "coverage", "coverage"))
    if bounds is None:
        raise InputError(
            "Intervals come from the rows that a fit holds out, and this model kept the errors of none. Fit it again, "
            "with more rows or with validation rows, and with a validation_fraction other than None.",
            parameter="validation_fraction",
        )
    return bounds
