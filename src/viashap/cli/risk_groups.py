"""The held-out score of a tariff or a survival model: its measures, and a table of groups by predicted risk."""

import numpy as np
import pandas as pd

from viashap.cli.training_data import Examples
from viashap.evaluation.measures import concordance, deviance, gini, kaplan_meier, risk_groups
from viashap.explanation.wording import number_text
from viashap.losses.cox import Cox
from viashap.losses.log_link import LogLink

Measures = tuple[list[str], pd.DataFrame | None]

_DECILES, _SURVIVAL_GROUPS = 10, 4


def rate_measures(loss: LogLink, rate: np.ndarray, rows: Examples) -> Measures:
    y, weight = rows.y.to_numpy(float), _weights(rows)
    exposure = np.ones(len(y)) if rows.exposure is None else rows.exposure.to_numpy()
    overall = np.full(len(y), loss.mean_target / loss.mean_exposure)
    own, plain = (deviance(loss.power, y, each, exposure, weight) for each in (rate, overall))
    group = risk_groups(rate, exposure * weight, _DECILES)
    mass, actual, expected = (np.bincount(group, weight * each) for each in (exposure, y, exposure * rate))
    measures = [f"{loss.title} deviance {own:.5g} against {plain:.5g} for one rate"]
    if actual.any():
        measures.append(f"Gini {gini(y, rate, exposure, weight):.4f}")
    measures.append(f"actual over expected {actual.sum() / expected.sum():.3f}")
    if not (actual.any() and mass.all()):
        return measures, None
    table = {
        "decile" if len(mass) == _DECILES else "group": 1 + np.arange(len(mass)),
        "rows" if rows.exposure is None else "exposure": _amounts(mass),
        "actual": _amounts(actual),
        "expected": _amounts(expected),
        "actual/expected": (actual / expected).round(2),
        "lift": (actual / mass * mass.sum() / actual.sum()).round(2),
    }
    return measures, pd.DataFrame(table)


def survival_measures(loss: Cox, risk: np.ndarray, rows: Examples) -> Measures:
    """Survival is compared at the median time of follow-up, which most groups reach."""
    (time, event), weight = loss.read(rows.y, len(risk)).T, _weights(rows)
    if np.isnan(score := concordance(time, event, risk, weight)):
        return ["no event that another row outlives, and so no score"], None
    at, group, table = np.quantile(time, [0.5], method="lower"), risk_groups(risk, weight, _SURVIVAL_GROUPS), []
    for number in np.unique(group[weight > 0]):
        own = group == number
        predicted = np.average(loss.survival(risk[own], at)[:, 0], weights=weight[own])
        observed = kaplan_meier(time[own], event[own], at, weight[own])[0]
        table.append((number + 1, f"{own.sum():,}", f"{event[own].sum():,.0f}", f"{predicted:.1%}", f"{observed:.1%}"))
    columns = ["risk group", "rows", "events", f"predicted survival to {at[0]:.6g}", "Kaplan–Meier"]
    return [f"concordance (Harrell's C) {score:.4f}"], pd.DataFrame(table, columns=columns)


def _weights(rows: Examples) -> np.ndarray:
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights


def _amounts(numbers: np.ndarray) -> list[str]:
    return [number_text(number, numbers.max()) for number in numbers]
