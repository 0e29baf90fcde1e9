"""The tabular regressor."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from viashap.estimators.tabular import TabularEstimator
from viashap.losses.squared_error import SquaredError


class ViaShapRegressor(MultiOutputMixin, RegressorMixin, TabularEstimator):
    """A regressor of one target or several, whose prediction is the sum of its Shapley values, in the target's units.

    It has the parameters and attributes of `ViaShapClassifier`, less those about classes.
    """

    _paper_params: ClassVar[dict[str, Any]] = {"backbone__bias": True}

    def predict(self, X: Any) -> np.ndarray:
        """(rows,), or (rows, targets) for several targets."""
        return self.raw_score(X)

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[SquaredError, None]:
        return SquaredError.fit(y, weights), None
