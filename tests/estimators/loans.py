"""Made-up loans whose true log-odds are known, and models of them that several files of tests share."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from viashap import Exact, ViaShapClassifier

ZIGZAG = np.array([0, 0.9, 0.1, 1.2, 0.5, 1.5])
ODD_LEVELS = ["rent", "own's", 'a "flat"\\', "=1+1", "'); DROP TABLE t; --"]


def loans(rows=4000, seed=0):
    """A table, its labels and its true log-odds. Two pairs interact, and `noise` does nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "income": rng.lognormal(10.5, 0.5, rows).round(2),
            "debt": rng.beta(2, 4, rows),
            "dependents": rng.integers(0, 6, rows),
            "home": rng.choice(ODD_LEVELS, rows),
            "has_card": rng.random(rows) < 0.6,
            "opened": pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3000, rows), "D"),
            "noise": rng.normal(size=rows),
        }
    )
    is_young, is_renting = X.age < 30, X.home == "rent"
    X.loc[rng.random(rows) < 0.1, "income"] = np.nan
    truth = (
        -3
        + (10.5 - np.log(X.income)).fillna(1)
        + 3 * X.debt
        + ZIGZAG[X.dependents]
        + is_young * (0.5 + 2.5 * (X.debt > 0.3))
        + is_renting * (0.6 + np.where(X.dependents >= 3, -1.5, 1.5))
        - 0.7 * X.has_card
        + 0.8 * (X.opened >= "2020-01-01")
    ).to_numpy()
    return X, (rng.random(rows) < expit(truth)).astype(int), truth


@cache
def scorecard():
    return ViaShapClassifier("scorecard", random_state=0).fit(*loans()[:2])


@cache
def full_model():
    return ViaShapClassifier(Exact(members=2, bins=12), max_epochs=3, random_state=0).fit(*loans(1500)[:2])


def swept(model, X, column, cells):
    """The raw scores (cells, rows), with each cell in turn put into every row."""
    return np.array([model.raw_score(X.assign(**{column: cell})) for cell in cells])
