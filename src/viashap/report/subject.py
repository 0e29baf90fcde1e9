"""The rows that a report is about, with all that the models and the user say of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.outcomes import Forecasts, Outcomes
from viashap.explanation.explanation import Explanation
from viashap.report.page import MOST_OUTPUTS


@dataclass(frozen=True)
class Subject:
    explanation: Explanation  # Its cells are the real ones, and must not be printed.
    printable: Explanation  # the same, with the cells that could tell who a row is hidden
    output: Any  # the class or target that the report is on, or None for all
    outcomes: Outcomes
    model: Forecasts
    challenger: Forecasts | None = None

    @property
    def weight(self) -> np.ndarray:
        return self.model.each[0].weight

    @cached_property
    def typical(self) -> Explanation:
        """As many printable rows, each drawn in proportion to its weight, for plots that count every row alike."""
        if self.outcomes.weight is None:
            return self.printable
        rising = self.weight.cumsum()
        marks = (np.arange(len(rising)) + 0.5) / len(rising) * rising[-1]
        return self.printable[rising.searchsorted(marks)]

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


def detailed(forecasts: Forecasts) -> list[Forecast]:
    """Those that get intervals. The first sums the model up."""
    together = [] if forecasts.together is None else [forecasts.together]
    return forecasts.each + together if len(forecasts.each) == 1 else together + forecasts.each[:MOST_OUTPUTS]
