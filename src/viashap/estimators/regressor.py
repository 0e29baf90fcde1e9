"""The tabular regressor."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.losses.base import Loss
from viashap.losses.exposure import Exposed, exposure_at, no_exposure, without_column
from viashap.losses.log_link import LogLink
from viashap.losses.quantile import Pinball
from viashap.losses.squared_error import SquaredError
from viashap.losses.wild_rows import WILD_TARGET_CHOICES, WildPolicy
from viashap.model.base import Model
from viashap.notices import InputError
from viashap.settings import Settings, check_option
from viashap.settings.losses import LOSS_SETTINGS, Quantile, Tweedie, check_share, checked_loss
from viashap.tables.selection import select_columns
from viashap.tables.table import Table, as_table

# These settings may point at columns by their position.
_COLUMN_SETTINGS = (
    "categorical_features",
    "text_features",
    "time_column",
    "offset_column",
    "interaction_cst",
    "monotonic_cst",
    "special_codes",
)


@dataclass(eq=False, repr=False)
class ViaShapRegressor(MultiOutputMixin, RegressorMixin, TabularEstimator):
    """A regressor of one target or several, whose raw score is the sum of its Shapley values.

    It has the arguments and attributes of `ViaShapClassifier`, less those about classes, and those below. The example
    of each method goes on from the one here.

    Args:
        loss: Under `"squared_error"` and `Quantile(q)`, the raw score is the prediction. The others take one target and
            have a log link, so the raw score is the log of the rate. `"poisson"` suits counts, `"gamma"` costs above 0,
            and `"tweedie"` or `Tweedie(power)` costs that are often 0.
        exposure_column: Under a log link, the name or position of the column of `X` that says how long each row is at
            risk. It is no feature. `y` and the predictions are then totals over that time, and the raw score is the log
            of the rate.
        wild_targets: What to do if a few targets stand far above the rest, and hold most of the total. `"error"` names
            their rows. With `"keep"` the predictions add up to the whole total, and `"cap"` counts each as the most
            extreme of the others. A quantile needs no such choice.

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
    exposure_column: str | int | None = None
    wild_targets: str = "error"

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
            exposure: In place of `exposure_column`, how long each row was at risk, of shape (rows,). `predict` then
                gives the rate, unless it is given an exposure too.
            exposure_val: The exposure of `X_val`.

        Returns:
            This estimator, fitted.

        Examples:
            >>> years = rng.uniform(0.5, 2, 500)
            >>> model.fit(X, rng.poisson(years * X.debt), exposure=years).explain(X).unit
            'log rate'
        """
        checked_loss(self.loss)
        check_option(self.wild_targets, WILD_TARGET_CHOICES, "wild_targets")
        if self.exposure_column is not None:
            if exposure is not None or exposure_val is not None:
                raise InputError("Give either exposure_column or exposure, and not both.", parameter="exposure")
            X, y = self._with_exposure_beside_target(X, y, "X")
            if X_val is not None and y_val is not None:
                X_val, y_val = self._with_exposure_beside_target(X_val, y_val, "X_val")
        elif (exposure_val is not None) != (exposure is not None and y_val is not None):
            raise InputError(
                "exposure_val is the exposure of X_val. Pass it if, and only if, you pass exposure, X_val and y_val.",
                parameter="exposure_val",
            )
        if exposure is not None:
            y = Exposed(y, exposure)
        if exposure_val is not None:
            y_val = Exposed(y_val, exposure_val)
        return super().fit(X, y, sample_weight, X_val, y_val, groups, callback)

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """The predicted target. Under a log link it is the rate, times any exposure.

        Args:
            X: A table of shape (rows, features).
            exposure: How long each row is at risk, of shape (rows,), or one number for all. By default it is the
                model's `exposure_column`, or 1 if it has none.

        Returns:
            An array of shape (rows,), or (rows, targets) for several targets.

        Examples:
            >>> np.allclose(model.predict(X, exposure=2), 2 * np.exp(model.raw_score(X)))
            True
        """
        table = self._fitted_table(X)
        scores = self.raw_score(table)
        return self.model_.loss.prediction(scores, self._predicted_exposures(table, exposure))

    def predict_interval(self, X: Any, coverage: float = 0.9, exposure: Any = None) -> np.ndarray:
        """Bounds on one target, from the errors that the fit made on held-out rows with like predictions.

        Args:
            X: A table of shape (rows, features).
            coverage: About this share of the targets of new rows lie within their bounds. If the fit held out too few
                rows to back it, that is an error.
            exposure: As in `predict`.

        Returns:
            The lower and the upper bounds, of shape (rows, 2).

        Examples:
            >>> model.predict_interval(X, coverage=0.8).shape
            (500, 2)
        """
        table = self._fitted_table(X)
        model, features = self._read(table)
        exposure = self._predicted_exposures(table, exposure)
        return intervals_of(model, features, self.raw_score(features), exposure, coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """The R² of the predictions.

        Args:
            X: A table of shape (rows, features).
            y: The target, of shape (rows,) or (rows, targets).
            sample_weight: Each row's weight, of shape (rows,).
            exposure: Each row's, if the model was fitted with one. By default it is the column of `X` with the name
                that it had in `fit`.

        Returns:
            1 for perfect predictions, and 0 for those that are no better than the mean.

        Examples:
            >>> model.score(X, y) > 0.5
            True
        """
        table = self._fitted_table(X)
        loss = self.model_.loss
        predictions = loss.prediction(self.raw_score(table), loss.exposures(table, exposure))
        return float(r2_score(loss.read(y, table.n_rows), predictions, sample_weight=sample_weight))

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[Loss, None]:
        choice = checked_loss(self.loss)
        policy = WildPolicy(self.wild_targets, has_offset=self.offset_column is not None)
        if isinstance(choice, Tweedie):
            return LogLink.fit(float(choice.power), y, weights, policy), None
        if isinstance(y, Exposed):
            raise no_exposure()
        if isinstance(choice, Quantile):
            return Pinball.at(float(choice.q), y, weights), None
        return SquaredError.fit(y, weights, policy), None

    def _read(self, X: Any) -> tuple[Model, Table]:
        """A column of exposures is no feature, so it is left out before the columns are counted or matched."""
        table = self._fitted_table(X)
        loss = self.model_.loss
        position = None if loss.exposure_position is None else loss.find_exposure(table)
        return super()._read(table if position is None else without_column(table, position))

    def _fitted_table(self, X: Any) -> Table:
        if not hasattr(self, "model_"):  # scikit-learn's check takes longer than scoring a row.
            check_is_fitted(self)
        return as_table(X)

    def _predicted_exposures(self, table: Table, given: Any) -> np.ndarray | None:
        """A model that was handed its exposure beside X predicts rates, until it is handed one again."""
        loss = self.model_.loss
        if given is None and loss.exposure_position is None:
            return None
        return loss.exposures(table, given)

    def _with_exposure_beside_target(self, X: Any, y: Any, argument: str) -> tuple[Table, Exposed]:
        """The features alone, and the target with the exposure that was among them."""
        if isinstance(self.exposure_column, bool) or not isinstance(self.exposure_column, str | Integral):
            raise InputError(
                "exposure_column must be the name or the position of one column of X. To give the exposures "
                "themselves, pass exposure to fit.",
                parameter="exposure_column",
            )
        table = as_table(X)
        names = table.names or [f"x{i}" for i in range(len(table.columns))]
        (position,) = select_columns([self.exposure_column], names, "exposure_column")
        if len(names) == 1:
            raise InputError(f"{argument} has no feature beside its exposure.", parameter="exposure_column")
        if position < len(names) - 1:
            self._refuse_positions_from(position)
        exposed = Exposed(y, exposure_at(table, position), position, feature_count=len(names) - 1)
        return without_column(table, position), exposed

    def _refuse_positions_from(self, exposure_position: int) -> None:
        """Past the exposure, a position could count the columns of X or only the features."""
        for setting in _COLUMN_SETTINGS:
            choice = getattr(self, setting)
            is_list_of_directions = setting == "monotonic_cst" and not isinstance(choice, Mapping)
            if not is_list_of_directions and max(_positions_in(choice), default=-1) >= exposure_position:
                raise InputError(
                    f"{setting} points at a column by position, and it is unclear whether that counts the exposure, "
                    f"which is column {exposure_position}. Name the columns, or make the exposure the last one.",
                    parameter=setting,
                )


def _positions_in(choice: Any) -> list[int]:
    """The whole numbers in a setting: itself, its keys, or the items of its lists."""
    if pd.api.types.is_list_like(choice):
        return [position for item in choice for position in _positions_in(item)]
    if isinstance(choice, Integral) and not isinstance(choice, bool):
        return [int(choice)]
    return []


def intervals_of(
    model: Model, table: Table, scores: np.ndarray, exposure: np.ndarray | None, coverage: float
) -> np.ndarray:
    """(rows, 2), around the raw `scores` of an aligned table.

    The held-out errors are those of the model as it was fitted. So after an edit, its bounds are the ones that cover
    rows like the training rows. The editor may know better, and the interval also holds the edited prediction's bounds.
    """
    bounds = _bounds_around(model.loss, model.loss.prediction(scores, exposure), coverage)
    unedited = model.unedited
    if unedited is model:
        return bounds
    quiet_table = replace(table, tally=lambda _: None)  # Its unseen cells were counted with the `scores`.
    fitted = _bounds_around(model.loss, model.loss.prediction(unedited.scores(quiet_table)[:, 0], exposure), coverage)
    return np.stack([np.minimum(bounds[:, 0], fitted[:, 0]), np.maximum(bounds[:, 1], fitted[:, 1])], 1)


def _bounds_around(loss: Loss, predictions: np.ndarray, coverage: float) -> np.ndarray:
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
