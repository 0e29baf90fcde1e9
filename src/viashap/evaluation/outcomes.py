"""What happened to some rows, and from that the forecast that suits a model's loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from viashap.evaluation.forecasts.amounts import Amount, Bound
from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.forecasts.classes import AllClasses, Chance
from viashap.evaluation.forecasts.rates import Rate
from viashap.evaluation.forecasts.survival import Risk
from viashap.losses.base import Loss
from viashap.losses.log_link import LogLink
from viashap.losses.log_loss import probabilities


@dataclass(frozen=True)
class Forecasts:
    """Those of one model."""

    each: list[Forecast]  # of the chosen classes or targets
    together: Forecast | None = None  # of three or more classes, if the outcomes are known

    @property
    def overall(self) -> Forecast:
        """The one that sums the model up."""
        return self.each[0] if self.together is None or len(self.each) == 1 else self.together


@dataclass(frozen=True)
class Outcomes:
    """What the predictions of any model of these rows are judged by."""

    loss: Loss
    observed: np.ndarray | None  # as `loss.read` gives them
    exposure: np.ndarray | None = None
    weight: np.ndarray | None = None
    chosen: Sequence[int] | None = None  # positions among the classes or targets; by default those that are scored
    subject: np.ndarray | None = None  # the number of each row's, if some have several rows

    @property
    def labels(self) -> list[Any]:
        """All the classes, or all the targets."""
        return self.loss.description["classes"] or self.loss.output_names

    @property
    def positions(self) -> Sequence[int]:
        """Of two classes, only the second is scored."""
        return range(len(self.labels))[-self.loss.outputs :] if self.chosen is None else self.chosen

    def take(self, rows: np.ndarray) -> Self:
        columns = {name: getattr(self, name) for name in ("observed", "exposure", "weight", "subject")}
        return replace(self, **{name: cells[rows] for name, cells in columns.items() if cells is not None})

    def of_scores(self, scores: np.ndarray) -> Forecasts:
        """From the model's own raw scores, (B,) or (B, O)."""
        scores = scores.reshape(len(scores), self.loss.outputs)
        if self.loss.is_survival:
            return Forecasts([Risk(self._name(0), scores[:, 0], self.observed, self.loss, **self._design)])
        if self.loss.has_classes:
            return self.of_predictions(probabilities(scores if self.loss.outputs > 1 else scores[:, 0]))
        return self.of_predictions(self.loss.prediction(scores))

    def of_predictions(self, predicted: np.ndarray) -> Forecasts:
        """From (B, classes) probabilities, or (B, targets) predictions for a unit of exposure."""
        each = [self._forecast(position, predicted[:, position]) for position in self.positions]
        if not self.loss.is_centred or self.observed is None:
            return Forecasts(each)
        return Forecasts(each, AllClasses("all classes", predicted, self.observed, **self._design))

    @property
    def _design(self) -> dict[str, Any]:
        """How the rows were sampled, as every forecast takes it."""
        return {"sample_weight": self.weight, "subject": self.subject}

    def _name(self, position: int) -> str:
        label = self.labels[position]
        # "The probability of 1" would be misread.
        is_bare_class = self.loss.has_classes and not isinstance(label, str)
        return f"class {label!r}" if is_bare_class else repr(label)

    def _forecast(self, position: int, predicted: np.ndarray) -> Forecast:
        """This is the one place that knows which forecast belongs to which loss."""
        name = self._name(position)
        if self.loss.is_survival:
            return Risk(name, predicted, self.observed, None, **self._design)
        if self.loss.has_classes:
            is_of_class = None if self.observed is None else (self.observed == position).astype(float)
            return Chance(name, predicted, is_of_class, **self._design)
        observed = None if self.observed is None else self.observed[:, position]
        if self.loss.has_log_link:
            loss = cast(LogLink, self.loss)
            exposure = np.ones(len(predicted)) if self.exposure is None else self.exposure
            variance = loss.dispersion * loss.mean_target**2 / loss.mean_exposure
            return Rate(name, predicted, observed, exposure, loss.power, variance, **self._design)
        if self.loss.q is not None:
            return Bound(name, predicted, observed, self.loss.q, **self._design)
        return Amount(name, predicted, observed, **self._design)
