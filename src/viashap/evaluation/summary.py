"""A model's measures on some rows, as a few lines for a terminal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viashap.evaluation.calibration import calibration_table
from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED, Forecast
from viashap.evaluation.forecasts.rates import Rate
from viashap.evaluation.forecasts.survival import Risk
from viashap.evaluation.outcomes import Outcomes
from viashap.evaluation.wording import Ranged
from viashap.losses.base import Loss


@dataclass(frozen=True)
class Summary:
    measures: list[str]  # Each has its 95% interval, as in "AUC 0.8123 (0.7904 to 0.8342)".
    table: pd.DataFrame | None  # A tariff and a survival model have one, of groups by predicted risk.


def summarise(
    loss: Loss, scores: np.ndarray, y: Any, exposure: np.ndarray | None = None, weight: np.ndarray | None = None
) -> Summary:
    """From raw scores, (B,) or (B, O), and the target as `fit` takes it."""
    observed = loss.read(y, len(scores))
    outcomes = Outcomes(loss, observed, None if exposure is None else np.asarray(exposure, dtype=float), weight)
    counted = np.arange(len(scores)) if weight is None else np.flatnonzero(weight)
    forecasts = outcomes.take(counted).of_scores(scores[counted])
    if forecasts.together is None and len(forecasts.each) > 1:
        return Summary([f"{text} for {each.name}" for each in forecasts.each for text in _measures(each)], None)
    overall = forecasts.overall
    has_table = isinstance(overall, Rate | Risk)
    return Summary(_measures(overall), pd.DataFrame(calibration_table(overall).rows) if has_table else None)


def _measures(forecast: Forecast) -> list[str]:
    estimates = forecast.quick_estimates
    names = [name for name in (*forecast.leading, ACTUAL_OVER_EXPECTED) if name in estimates]
    return [
        f"{in_sentence(name)} {Ranged.of(estimates[name], forecast.scale_of(name))}"
        for name in names
        if not math.isnan(estimates[name].value)
    ]


def in_sentence(measure: str) -> str:
    """A measure's name without its capital, unless it is an abbreviation or a person's name."""
    return measure if measure.isupper() or measure in ("Gini", "Brier") else measure.lower()
