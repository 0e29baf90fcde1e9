"""The tabular classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin

from viashap.estimators.calibration import CalibrationMixin
from viashap.estimators.tabular import TabularEstimator
from viashap.estimators.targets import Labels
from viashap.training.losses import ShapleyLoss


@dataclass(eq=False, repr=False)
class ViaShapClassifier(CalibrationMixin, ClassifierMixin, TabularEstimator):
    """A classifier of raw tables, whose score is the sum of its Shapley values.

    Parameters
    ----------
    backbone : {"exact", "kan", "rbf_kan", "mlp", "wide_mlp"}, or a settings object such as `KAN(hidden=(32, 32))`
        "exact" has closed-form values. The others are the paper's, and learn theirs.
    value_function : {"baseline", "marginal", "conditional"}, or a settings object
        What stands in for an absent column: its mean, the cells of background rows, or its conditional distribution.
    categorical_features : names, positions or a mask
        Columns to read as levels, besides those that hold text, categories or booleans.
    monotonic_cst : dict or list of 1, −1 and 0
        Columns in which the score may only rise (1) or only fall (−1). Needs the exact backbone.
    class_weight : "balanced" or dict
        A factor on the sample weights of each class.
    oversample : bool
        Repeat rows of the smaller of two classes until both are as large, as the paper does.
    shapley_loss : ShapleyLoss
        β, the number of coalitions and the form of the loss. The exact backbone needs none.
    optimizer : {"auto", "adam"}
        For learned backbones. "auto" is Muon with a decaying rate; "adam" is the paper's, at a constant rate.
    learning_rate, batch_size, max_epochs, patience
        None chooses by the backbone and the number of rows. Training stops after `patience` epochs with no gain.
    validation_fraction : float, int or None
        The share or number of rows held out to decide when to stop. With None, the training loss decides.
    checkpoint : path
        A file that is written after each epoch. A fit with the same data and settings resumes from it.
    device : "auto", "cpu" or "cuda"
        "auto" trains on a GPU if there is one, and scores on the CPU.
    n_jobs : int
        Threads. None follows `OMP_NUM_THREADS` and joblib's limit, else uses all cores.
    random_state : int
        The same seed gives the same model on the CPU.
    verbose : bool
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_, n_iter_ : as in scikit-learn
    history_ : DataFrame with each epoch's losses
    baseline_ : the one-row table that the values are measured from; a marginal model has `background_`
    """

    _: KW_ONLY
    class_weight: Any = None
    oversample: bool = False

    _paper_params: ClassVar[dict[str, Any]] = {"oversample": True}

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw score: the log-odds of `classes_[1]`, or (rows, classes) logits for three or more classes."""
        return self._raw_scores(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self._raw_scores(X))

    def predict(self, X: Any) -> np.ndarray:
        scores = self._raw_scores(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _read_target(self, y: Any, weights: np.ndarray) -> tuple[Labels, np.ndarray]:
        labels = Labels.fit(y, len(weights))
        return labels, labels.class_weights(self.class_weight, labels.encode(y, len(weights)), weights)

    def _output_units(self, target: Labels, loss: ShapleyLoss) -> tuple[np.ndarray, np.ndarray]:
        if loss.link != "none":
            return np.ones(target.outputs), np.zeros(target.outputs)
        # The network fitted probabilities. The link's tangent at even odds turns them into raw scores.
        scale, shift = (4.0, -2.0) if target.task == "binary" else (float(target.outputs), 0.0)
        return np.full(target.outputs, scale), np.full(target.outputs, shift)


def probabilities(scores: np.ndarray) -> np.ndarray:
    """(rows, classes), from log-odds (rows,) or logits (rows, classes)."""
    return np.stack([expit(-scores), expit(scores)], 1) if scores.ndim == 1 else softmax(scores, 1)
