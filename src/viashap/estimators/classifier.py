"""The tabular classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from viashap.estimators.calibration import calibrated
from viashap.estimators.tabular import TabularEstimator
from viashap.losses.log_loss import LogLoss, probabilities
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError


@dataclass(eq=False, repr=False)
class ViaShapClassifier(ClassifierMixin, TabularEstimator):
    """A classifier of raw tables, whose score is the sum of its Shapley values.

    Parameters
    ----------
    backbone : {"exact", "kan", "rbf_kan", "mlp", "wide_mlp"}, or a settings object such as `KAN(hidden=(32, 32))`
        "exact" has closed-form values. The others are the paper's, and learn theirs.
    value_function : {"baseline", "marginal", "conditional"}, or a settings object
        What stands in for an absent column: one cell, those of background rows, or its conditional distribution.
    categorical_features : names, positions or a mask
        Columns to read as levels, besides those that hold text, categories or booleans.
    monotonic_cst : dict or list of 1, −1 and 0
        Columns in which the score may only rise (1) or only fall (−1): numbers, flags or ordered categories.
        Needs the exact backbone.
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
        "auto" trains on a GPU if there is one, and scores on the CPU. The exact backbone always scores there.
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
    feature_importances_ : each column's mean absolute value, over a sample of the training rows
    baseline_ : the one-row table that the values are measured from; a marginal model has `background_`
    """

    _: KW_ONLY
    class_weight: Any = None
    oversample: bool = False

    _paper_params: ClassVar[dict[str, Any]] = {"oversample": True}

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw score: the log-odds of `classes_[1]`, or (rows, classes) logits for three or more classes."""
        return self.raw_score(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.raw_score(X))

    def predict(self, X: Any) -> np.ndarray:
        scores = self.raw_score(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one positive scale, and a shift for each class, on rows that `fit` has not seen.

        The values are multiplied by the scale and the base takes the shift, so they remain the Shapley values of the
        score that is served. This also undoes `class_weight` and `oversample`. The model changes in place, and a
        later `fit` starts afresh.
        """
        scores = self.raw_score(X)
        weights = check_weights(sample_weight, len(scores))
        self.model_ = calibrated(self.model_, scores, self.model_.loss.encode(y, len(scores)), weights)
        return self

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[LogLoss, np.ndarray]:
        loss = LogLoss.fit(y, len(weights))
        labels = loss.encode(y, len(weights))
        factors = loss.class_weights(self.class_weight, labels, weights)
        if np.count_nonzero(np.bincount(labels, weights * factors[labels])) < 2:
            raise InputError(
                "The weights leave at most one class, and a classifier needs two with a weight above zero."
            )
        return loss, factors
