"""Policies and patients whose true rates and hazards are known."""

import numpy as np
import pandas as pd


def policies(rows, seed=0):
    """A table, each row's years at risk, and its true rate of claims."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, rows), "area": rng.choice(["town", "country"], rows)})
    rate = 0.4 * np.where(X.age < 30, 2.0, 1) * np.where(X.area == "town", 1.5, 1)
    # Towns have short policies, so that a fit which ignores the exposure gets their rate wrong.
    return X, pd.Series(rng.uniform(0.05, 1, rows) * np.where(X.area == "town", 1, 3), name="years"), rate


def patients(rows, seed=0):
    """A table, its follow-up, and each row's true log hazard. The chance of outliving t is exp(−hazard × t²)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"marker": rng.uniform(-1, 1, rows).round(2), "arm": rng.choice(["drug", "placebo"], rows)})
    log_hazard = 2 * X.marker.to_numpy() + (X.arm == "placebo").to_numpy()
    time, end = np.sqrt(rng.exponential(np.exp(-log_hazard))), rng.uniform(0, 3, rows)
    return X, pd.DataFrame({"time": np.minimum(time, end), "event": time <= end}), log_hazard
