"""The rows that a report is about, with all that the models and the user say of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output
from viashap.losses.base import Loss
from viashap.losses.cox import Cox
from viashap.losses.log_link import LogLink
from viashap.losses.log_loss import LogLoss, probabilities
from viashap.losses.quantile import Pinball
from viashap.notices import InputError
from viashap.report.forecasts.amounts import Amount, Bound
from viashap.report.forecasts.base import Forecast
from viashap.report.forecasts.classes import AllClasses, Chance
from viashap.report.forecasts.rates import Rate
from viashap.report.forecasts.survival import Risk
from viashap.report.page import MOST_OUTPUTS


@dataclass(frozen=True)
class Forecasts:
    """Those of one model."""

    each: list[Forecast]  # of the classes or targets that the report is on
    together: Forecast | None = None  # of three or more classes, if the outcomes are known

    @property
    def detailed(self) -> list[Forecast]:
        """Those that get intervals. The first sums the model up."""
        together = [] if self.together is None else [self.together]
        return self.each + together if len(self.each) == 1 else together + self.each[:MOST_OUTPUTS]


@dataclass(frozen=True)
class Outcomes:
    """What the predictions of any model of these rows are judged by."""

    loss: Loss
    observed: np.ndarray | None  # as the loss reads `y`
    exposure: np.ndarray | None
    chosen: dict[int, str]  # the place and the name of each class or target that the report is on

    @classmethod
    def read(cls, loss: Loss, explanation: Explanation, y: Any, exposure: np.ndarray | None, output: Any) -> "Outcomes":
        names = explanation.classes or explanation.output_names
        labels = [each.labels[0] for each in each_output(explanation[:1], output)]
        if output is not None and output == "predicted" and output not in names:
            message = "A report is on one class for all rows. Name a class as output, or leave it out."
            raise InputError(message, parameter="output")
        observed = None if y is None else loss.read(y, len(explanation))
        bare = "class " * bool(explanation.classes)  # "the probability of 1" would be misread
        chosen = {names.index(each): repr(each) if isinstance(each, str) else f"{bare}{each!r}" for each in labels}
        return cls(loss, observed, exposure, chosen)

    def of_scores(self, scores: np.ndarray) -> Forecasts:
        """From raw scores (B, O)."""
        if isinstance(self.loss, LogLoss):
            return self.of_predictions(probabilities(scores if self.loss.outputs > 1 else scores[:, 0]))
        if isinstance(self.loss, Cox):
            return Forecasts([Risk(self.chosen[0], scores[:, 0], self.observed, self.loss)])
        return self.of_predictions(self.loss.link(scores))

    def of_predictions(self, predicted: np.ndarray) -> Forecasts:
        """From (B, classes) probabilities, or (B, targets) as `predict` gives them."""
        each = [self._forecast(name, predicted[:, place], place) for place, name in self.chosen.items()]
        has_many_classes = isinstance(self.loss, LogLoss) and self.loss.outputs > 1 and self.observed is not None
        return Forecasts(each, AllClasses("all classes", predicted, self.observed) if has_many_classes else None)

    def _forecast(self, name: str, predicted: np.ndarray, place: int) -> Forecast:
        loss, observed = self.loss, self.observed
        if isinstance(loss, LogLoss):
            return Chance(name, predicted, None if observed is None else (observed == place).astype(float))
        if isinstance(loss, Cox):
            return Risk(name, predicted, observed, None)
        observed = None if observed is None else observed[:, place]
        if isinstance(loss, LogLink):
            exposure = np.ones(len(predicted)) if self.exposure is None else self.exposure
            return Rate(name, predicted, observed, exposure, loss.power)
        return (
            Bound(name, predicted, observed, loss.q) if isinstance(loss, Pinball) else Amount(name, predicted, observed)
        )


@dataclass(frozen=True)
class Subject:
    explanation: Explanation
    output: Any  # the class or target asked for, or None
    outcomes: Outcomes
    model: Forecasts
    challenger: Forecasts | None = None

    @property
    def shown_outputs(self) -> list[Any]:
        """Classes share their plots. Each target has its own unit, and so its own plots."""
        if self.output is not None or self.explanation.classes:
            return [self.output]
        return self.explanation.output_names[:MOST_OUTPUTS]

    @property
    def rivals(self) -> dict[str, Forecast]:
        """The first forecast of the model, and that of a challenger to which the same cutoff applies."""
        own = self.model.each[0]
        if self.challenger is None or not own.is_in_target_units:
            return {"Model": own}
        return {"Model": own, "Challenger": self.challenger.each[0]}
