"""Measures of how well scores match outcomes. One that the rows cannot define, such as AUC of one class, is NaN."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import auc, r2_score, roc_curve

_BINS = 10


@dataclass(frozen=True)
class Forecast:
    """One class's probability or one target's prediction, beside what happened: 0 or 1 for a class."""

    name: str
    is_class: bool
    predicted: np.ndarray
    observed: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Forecast":
        observed = None if self.observed is None else self.observed[rows]
        return Forecast(self.name, self.is_class, self.predicted[rows], observed)


def measures(forecast: Forecast) -> dict[str, float]:
    predicted, observed = forecast.predicted, forecast.observed
    mean = "Mean probability" if forecast.is_class else "Mean prediction"
    if observed is None:
        return {mean: predicted.mean()}
    if not forecast.is_class:
        return {
            mean: predicted.mean(),
            "Observed mean": observed.mean(),
            "R²": r2_score(observed, predicted) if np.ptp(observed) > 0 else math.nan,
            "RMSE": math.sqrt(np.square(predicted - observed).mean()),
            "MAE": np.abs(predicted - observed).mean(),
        }
    area = separation = math.nan
    if (curve := roc(forecast)) is not None:
        area, separation = auc(*curve), np.abs(curve[1] - curve[0]).max()
    return {
        mean: predicted.mean(),
        "Observed rate": observed.mean(),
        "AUC": area,
        "Gini": 2 * area - 1,
        "KS": separation,
        "Brier": np.square(predicted - observed).mean(),
        "ECE": calibration_error(forecast),
    }


def overall_measures(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Of all classes at once. AUC is of each against the rest, weighted by its rows."""
    present, support = np.unique(labels, return_counts=True)
    curves = [roc(Forecast("", True, probabilities[:, each], labels == each)) for each in present]
    return {
        "AUC": np.average([math.nan if curve is None else auc(*curve) for curve in curves], weights=support),
        "Accuracy": np.mean(probabilities.argmax(1) == labels),
        "Log loss": -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-300)).mean(),
    }


def roc(forecast: Forecast) -> tuple[np.ndarray, np.ndarray] | None:
    """The false and the true positive rate at each threshold."""
    if forecast.observed is None or forecast.observed.min() == forecast.observed.max():
        return None
    return roc_curve(forecast.observed, forecast.predicted)[:2]


def deciles(forecast: Forecast) -> pd.DataFrame:
    """`rows`, and the mean `predicted` and `observed`, in ten groups by prediction. Equal predictions stay together."""
    edges = np.quantile(forecast.predicted, np.arange(1, _BINS) / _BINS)
    rows = pd.DataFrame({"predicted": forecast.predicted, "observed": forecast.observed}, dtype=float)
    groups = rows.groupby(edges.searchsorted(forecast.predicted))
    return groups.mean().assign(rows=groups.size())


def calibration_error(forecast: Forecast) -> float:
    """The expected calibration error: the mean gap between predicted and observed, over the deciles."""
    groups = deciles(forecast)
    return float(np.average((groups["predicted"] - groups["observed"]).abs(), weights=groups["rows"]))
