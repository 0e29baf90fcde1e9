"""Later rows, and updates."""

import numpy as np
import pandas as pd

from benchmarks.overview.ledger import Ledger, ratio
from benchmarks.pages import markdown_table

_MODELS = {"loss": "**Our default**", "catboost": "CatBoost", "linear": "A ridge", "xgboost": "XGBoost"}


def later_rows(ledger: Ledger) -> list[str]:
    found = ledger.read("forward").set_index("name")
    losses = found[list(_MODELS)].div(found.catboost, axis=0)
    cells = {
        "Geometric mean": _geometric_mean(losses).map("{:.3f}".format),
        "Worst table": losses.max().map("{:.2f}".format),
        "Lowest loss on": losses.idxmin(axis=1).value_counts().reindex(losses.columns, fill_value=0),
    }
    coverage = found.coverage.dropna()
    slower = found.fit_seconds / found.seconds_without_time
    return [
        markdown_table(pd.DataFrame(cells).rename(_MODELS), f"Loss over CatBoost's, on {len(found)} tables"),
        f"On the {len(coverage)} regression tables, our 90% intervals hold {coverage.mean():.0%} of the later rows on "
        f"average, and from {coverage.min():.0%} to {coverage.max():.0%} on one table. A fit with a time takes "
        f"at most {ratio(slower.max())} times as long as one without.",
    ]


def updates(ledger: Ledger) -> list[str]:
    found = ledger.read("updates").dropna(subset="updated")
    over = _geometric_mean(found[["frozen", "refitted"]].rdiv(found.updated, axis=0))
    return [
        f"Over {len(found)} tables, the updated model's loss is {over.frozen:.3f} of the frozen model's and "
        f"{over.refitted:.3f} of a new fit's, as geometric means. On the median table, an update takes "
        f"{ratio((found.update_seconds / found.refit_seconds).median())} of a new fit's time."
    ]


def _geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


SECTIONS = later_rows, updates
