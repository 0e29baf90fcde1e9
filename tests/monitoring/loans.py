"""Made-up loans, of which any number can be drawn from one source."""

import numpy as np
import pandas as pd


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=rows),
            "income": rng.lognormal(10, 0.5, rows).round(-1),
            "home": rng.choice(["own", "rent", "family"], rows, p=[0.5, 0.4, 0.1]),
            "arrears": rng.choice([0, 1, 2, 3], rows, p=[0.92, 0.04, 0.02, 0.02]) * 1.0,
            "shop": np.char.add("shop ", rng.zipf(1.3, rows).clip(max=3000).astype(str)).astype(object),
            "noise": rng.normal(size=rows),
        }
    )
    score = 1.2 * X.debt - np.log(X.income / 22_000) + 0.7 * (X.home == "rent") + 0.8 * X.arrears - 1.5
    X.loc[rng.random(rows) < 0.05, "income"] = np.nan
    return X, pd.Series(rng.logistic(score) > 0, name="default")


def months(rows, count, seed=1):
    """So many rows in each of some months of 2025, with the column `scored`."""
    X, y = applicants(rows * count, seed)
    starts = pd.date_range("2025-01-01", periods=count, freq="MS").repeat(rows)
    return X.assign(scored=starts + pd.to_timedelta(np.arange(len(X)) % 28, unit="D")), y
