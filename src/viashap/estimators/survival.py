"""The survival model."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.measures import concordance
from viashap.losses.cox import Cox
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError


class ViaShapSurvival(TabularEstimator):
    """Proportional hazards with right censoring, whose log hazard ratio is the sum of its Shapley values.

    `y` is a table with the columns `time` and `event`, or scikit-survival's structured array. The event is 1 if it
    happened at that time, and 0 if follow-up ended without it. The model has the arguments and attributes of
    `ViaShapClassifier`, less those about classes. The example of each method goes on from the one here.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from viashap import Exact, ViaShapSurvival
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame({"age": rng.integers(18, 80, 500), "debt": rng.random(500)})
        >>> X["home"] = rng.choice(["own", "rent"], 500)
        >>> years = rng.exponential(np.exp(X.age / 25 - 3 * X.debt))
        >>> y = pd.DataFrame({"time": years.clip(max=5), "event": years < 5})
        >>> model = ViaShapSurvival(Exact(effort="quick"), random_state=0).fit(X, y)
        >>> model.explain(X).unit
        'log hazard ratio'
    """

    _paper_params: ClassVar[dict[str, Any]] = {"backbone__bias": True}

    def predict(self, X: Any) -> np.ndarray:
        """The log of each row's hazard over that of the average training row. Higher means sooner.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,).

        Examples:
            >>> model.predict(X).shape
            (500,)
        """
        return self.raw_score(X)

    def predict_survival(self, X: Any, times: Any, after: Any = None) -> np.ndarray:
        """The chance of no event up to and at each time.

        Args:
            X: A table of shape (rows, features).
            times: Of shape (times,), in the form that `y` had: numbers in its unit, or durations such as `"365 days"`.
                A time past the longest that a training row was followed is an error.
            after: How long each row has already lasted with no event, of shape (rows,), or one time for all. `times`
                then count from there, and a row gets NaN where the two together pass the longest follow-up.

        Returns:
            An array of shape (rows, times).

        Examples:
            >>> model.predict_survival(X, times=[1, 2, 3]).shape
            (500, 3)
            >>> first, both = model.predict_survival(X, times=[1, 3]).T
            >>> np.allclose(first * model.predict_survival(X, times=[2], after=1)[:, 0], both)
            True
        """
        scores = self.raw_score(X)
        return self.model_.loss.survival(scores, times, after)

    def predict_median(self, X: Any, after: Any = None) -> np.ndarray:
        """The time by which half of such rows have had their event.

        Args:
            X: A table of shape (rows, features).
            after: As in `predict_survival`. The result is then the median time that is left.

        Returns:
            An array of shape (rows,), in the form of `y`'s times. If the median lies past the longest follow-up, it is
                infinite, or NaT for durations.

        Examples:
            >>> model.predict_median({"age": [20, 79], "debt": [0.9, 0.1], "home": "own"}).round().tolist()
            [0.0, inf]
        """
        scores = self.raw_score(X)
        return self.model_.loss.median_time(scores, after)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: of the pairs of rows whose order of events is known, the share that the model orders rightly.

        Args:
            X: A table of shape (rows, features).
            y: Each row's `time` and `event`.
            sample_weight: Each row's weight, of shape (rows,).

        Returns:
            1 for a perfect order, and 0.5 for chance.

        Examples:
            >>> model.score(X, y) > 0.7
            True
        """
        risk = self.raw_score(X)
        time, event = self.model_.loss.read(y, len(risk)).T
        score = concordance(time, event, risk, check_weights(sample_weight, len(risk)))
        if np.isnan(score):
            raise InputError(
                "No row of y has an event that another row outlives, so there is no order to judge. Score more rows.",
                parameter="y",
            )
        return score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[Cox, None]:
        return Cox.fit(y, weights), None
