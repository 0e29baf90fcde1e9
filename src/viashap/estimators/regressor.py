"""The tabular regressor."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from viashap.estimators.tabular import TabularEstimator
from viashap.estimators.targets import Quantities
from viashap.training.losses import ShapleyLoss


class ViaShapRegressor(MultiOutputMixin, RegressorMixin, TabularEstimator):
    """A regressor of one target or several, whose prediction is the sum of its Shapley values, in the target's units.

    It has the parameters and attributes of `ViaShapClassifier`, less those about classes.
    """

    _paper_params: ClassVar[dict[str, Any]] = {"backbone__bias": True}

    def predict(self, X: Any) -> np.ndarray:
        """(rows,), or (rows, targets) for several targets."""
        return self._raw_scores(X)

    def _read_target(self, y: Any, weights: np.ndarray) -> tuple[Quantities, np.ndarray]:
        return Quantities.fit(y, weights), np.ones(0)

    def _output_units(self, target: Quantities, loss: ShapleyLoss) -> tuple[np.ndarray, np.ndarray]:
        return target.scale, target.centre
