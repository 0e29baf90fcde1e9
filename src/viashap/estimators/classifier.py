"""The tabular classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from viashap.estimators.calibration import calibrated
from viashap.estimators.tabular import TabularEstimator
from viashap.losses.log_loss import LogLoss, likeliest, probabilities
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError


@dataclass(eq=False, repr=False)
class ViaShapClassifier(ClassifierMixin, TabularEstimator):
    """A classifier of raw tables, whose score is the sum of its Shapley values.

    Wherever a method takes `X`, it is a table of shape (rows, features): a pandas, polars or Arrow frame, or an array.
    Its cells may be numbers, text, dates or missing. The example of each method goes on from the one here.

    Args:
        backbone: `"exact"` and `"scorecard"` have values with a closed form. `"kan"`, `"rbf_kan"`, `"mlp"` and
            `"wide_mlp"` are the paper's networks, which learn theirs. Or a settings object, such as `Exact(members=3)`.
        value_function: What stands in for an absent column: one cell (`"baseline"`), those of background rows
            (`"marginal"`), or its conditional distribution (`"conditional"`). Or a settings object.
        categorical_features: Names, positions or a mask of the columns to read as levels, besides those that hold
            text, categories or booleans.
        text_features: Names, positions or a mask of the columns to read as free text, word by word. None decides from
            the cells. It needs the exact backbone.
        monotonic_cst: The columns in which the score may only rise (1) or only fall (−1), as a dict, or as a list with
            0 for a free column. They are numbers, flags or ordered categories. The paper's networks do not take it.
        interaction_cst: Lists of columns, such as `[["age", "power"], ["region"]]`. A column interacts only with those
            of a list that it is in, and the columns that are in none form one more list. `"no_interactions"` makes the
            score a sum of one function for each column. The paper's networks do not take it, nor the next two.
        special_codes: Maps a column of numbers to those that are codes and no amounts, as in `{"months": [-9, 999]}`.
            Each code gets an effect of its own, outside the column's order.
        offset_column: The name or position of a column that is added to the raw score as it is, such as an earlier
            model's log-odds. The model learns a correction to it, and it gets a value like any column.
        time_column: The name or position of the column of dates or numbers that says when each row happened. The fit
            then holds out whole periods, and carries trends forward. `"auto"` takes the column of dates that ends
            last, if there is one. With None, no column is the time.
        class_weight: A factor on the sample weights of each class, as a dict or `"balanced"`.
        oversample: Repeat rows of the smaller of two classes until both are as large, as the paper does.
        shapley_loss: A `ShapleyLoss`, which says how the paper's networks learn their values.
        optimizer: For the paper's networks. `"auto"` is Muon with a decaying rate, and `"adam"` trains as the paper's
            code does: its rate is halved on a plateau, and KAN layers start and are scaled as there.
        learning_rate: The size of a step. None chooses by the backbone and the number of rows, as it does for the
            next three.
        batch_size: The rows in a step.
        max_epochs: The most passes over the rows.
        patience: Training stops after this many epochs with no gain.
        validation_fraction: The share or number of rows held out to decide when to stop. With None, the training loss
            decides.
        checkpoint: A file that is written after each epoch. A fit with the same data and settings resumes from it.
        device: `"cpu"` or `"cuda"`, for the paper's networks. `"auto"` trains them on a GPU if there is one, and scores
            on the CPU. The exact backbone and the scorecard always use the CPU.
        n_jobs: The number of threads. None follows `OMP_NUM_THREADS` and joblib's limit, and else uses all cores.
        random_state: The same seed gives the same model on the CPU.
        verbose: Show a progress bar on standard error.

    Attributes:
        classes_: The labels, in order, of shape (classes,).
        n_features_in_: The number of columns.
        feature_names_in_: Their names, of shape (features,), if the table had names.
        fidelity_: For a network, how close its learned values are to the true ones on held-out rows. Otherwise None.
        validation_: Which rows the fit held out, and its score on them with an interval. Print it for one sentence.
        history_: A table with each epoch's losses, which `plot_history` draws.
        n_iter_: The number of epochs.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from viashap import Exact, ViaShapClassifier
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame({"age": rng.integers(18, 80, 500), "debt": rng.random(500)})
        >>> X["home"] = rng.choice(["own", "rent"], 500)
        >>> y = np.where(rng.logistic(size=500) < 6 * X.debt - X.age / 15, "yes", "no")  # whether they paid late
        >>> model = ViaShapClassifier(Exact(effort="quick"), random_state=0).fit(X, y)
        >>> model.classes_.tolist()
        ['no', 'yes']
    """

    _: KW_ONLY
    class_weight: Any = None
    oversample: bool = False

    _paper_params: ClassVar[dict[str, Any]] = {"oversample": True}

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw score, under scikit-learn's name for it.

        Args:
            X: A table of shape (rows, features).

        Returns:
            The log-odds of `classes_[1]`, of shape (rows,). Three or more classes have logits of shape (rows, classes).

        Examples:
            >>> model.decision_function(X).shape
            (500,)
        """
        return self.raw_score(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows, classes), in the order of `classes_`.

        Examples:
            >>> model.predict_proba(X).shape
            (500, 2)
        """
        return probabilities(self.raw_score(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class.

        Args:
            X: A table of shape (rows, features).

        Returns:
            Labels from `classes_`, of shape (rows,).

        Examples:
            >>> model.predict({"age": 20, "debt": 0.9, "home": "rent"}).tolist()
            ['yes']
        """
        numbers = likeliest(self.raw_score(X))
        return self.classes_[numbers]

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one positive scale, and a shift for each class, so that the probabilities match observed rates.

        The values are multiplied by the scale and the base takes the shift, so they remain the Shapley values of the
        score that is served. This also undoes `class_weight` and `oversample`. A model with an
        `offset_column` is only shifted. A later `fit` starts afresh.

        Args:
            X: Rows that `fit` has not seen, of shape (rows, features).
            y: Their labels, of shape (rows,), with every class at its true rate.
            sample_weight: Their weights, of shape (rows,).

        Returns:
            This model, which is changed in place.

        Examples:
            >>> model = model.fit(X[:300], y[:300]).calibrate(X[300:], y[300:])
            >>> predicted, observed = model.predict_proba(X[300:])[:, 1], y[300:] == "yes"
            >>> print(abs(predicted.mean() - observed.mean()) < 0.01)
            True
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
