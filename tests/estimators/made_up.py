"""Policies, patients and calls whose true rates, hazards and effects are known."""

import numpy as np
import pandas as pd

FILLERS = ["the", "client", "called", "about", "account", "again", "today", "München", "клиент", "客户来电"]
ZONE = "America/New_York"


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


def calls(rows, seed, first_day="2019-01-01"):
    """A table with dates, free text and very many levels, its target, and the parts that the target adds up."""
    rng = np.random.default_rng(seed)
    mood = rng.choice(["furious", "delighted", "投诉", "calm"], rows)
    shop, agent = rng.integers(40, size=(2, rows))
    X = pd.DataFrame(
        {
            "when": pd.Timestamp(first_day, tz=ZONE) + pd.to_timedelta(rng.integers(24 * 800, size=rows), "h"),
            "note": [" ".join(rng.permutation([word, *rng.choice(FILLERS, 4)])) for word in mood],
            "street": [f"s{each}" for each in rng.integers(1200, size=rows)],
            "shop": [f"shop{each}" for each in shop],
            "agent": [f"agent{each}" for each in (shop + agent % 6) % 40],
        }
    )
    parts = {
        "when": 2.0 * (X.when.dt.day_of_week >= 5) + 1.5 * (X.when.dt.hour == 9),
        "note": pd.Series(mood).map({"furious": -2, "delighted": 2, "投诉": -1, "calm": 0}),
        "street": np.sin(X.street.str[1:].astype(int) ** 2),
        "pair": np.sin(shop * 41 + agent % 6 * 13.0) * 1.5,
    }
    X.loc[::50, "note"], X.loc[7::90, "when"] = None, pd.NaT
    return X, sum(parts.values()) + rng.normal(size=rows) / 5, parts
