"""How often `monitor` raises an alert on stable rows, and how often it names a broken column first.

    python -m benchmarks.monitoring --data FOLDER

The folder is that of `benchmarks.arena`. Each table's rows are shuffled, and a quick model is fitted on half of them.
A period is a draw without replacement from the other half, with its outcomes. A trial breaks one of the model's five
strongest columns in such a period: its unit changes, its levels are renamed, or it goes missing.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import arena
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapWarning
from viashap.monitoring import monitor

TABLES = ["bank_customer_churn", "churn", "heloc", "miami_housing", "students_dropout"]
PERIOD_ROWS = [100, 250, 500, 1000]
STABLE_DRAWS = 10  # of each size, which makes 200 periods over five tables
STRONGEST = 5
# These lie between thousands and units, percentages and shares, and months and years.
FACTORS = [1000, 100, 12, 1 / 12, 1 / 100, 1 / 1000]


def faults(cells: pd.Series, kind: str) -> list[tuple[str, pd.Series]]:
    """Each way to break a column: its kind, and the broken cells."""
    missing = pd.Series(np.nan, cells.index)
    if kind == "time":
        return [("missing", missing)]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return [("renamed", cells.cat.rename_categories(lambda level: f"{level} (new)")), ("missing", missing)]
    return [*(("unit", cells * factor) for factor in FACTORS), ("missing", missing)]


def measure(folder: Path, name: str, task: str) -> dict[str, Any]:
    training, test = arena.load(folder, name, task)
    X = pd.concat([training.X, test.X], ignore_index=True)
    y = np.concatenate([training.y, test.y])
    generator = np.random.default_rng(0)
    fitted, live = np.array_split(generator.permutation(len(X)), 2)
    model = arena.build("quick", task, X).fit(X.iloc[fitted], y[fitted])

    def draw(size: int) -> np.ndarray:
        return generator.choice(live, min(size, len(live)), replace=False)

    stable = [draw(size) for size in PERIOD_ROWS for _ in range(STABLE_DRAWS)]
    rows = np.concatenate(stable)
    periods = np.arange(len(stable)).repeat(list(map(len, stable)))
    false_alerts = monitor(model, X.iloc[rows].assign(period=periods), y[rows], "period").alerts

    trials = []
    broken = []
    for position in np.argsort(-model.feature_importances_)[:STRONGEST]:
        column = X.columns[position]
        for kind, cells in faults(X[column], model.model_.encoder.columns[position].kind):
            rows = draw(PERIOD_ROWS[len(trials) % len(PERIOD_ROWS)])
            broken.append(X.iloc[rows].assign(**{column: cells.iloc[rows].astype(object), "period": len(trials)}))
            trials.append((kind, column))
    alerts = monitor(model, pd.concat(broken), time_column="period").alerts
    first = alerts.drop_duplicates("period").set_index("period")["column"]
    missed = [f"{kind} of {column}" for number, (kind, column) in enumerate(trials) if first.get(str(number)) != column]
    return {
        "training_rows": len(fitted),
        "stable_periods": len(stable),
        "with_an_alert": false_alerts.period.nunique(),
        "false_alerts": false_alerts.message.tolist(),
        "trials": len(trials),
        "named_first": len(trials) - len(missed),
        "missed": missed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ViaShapWarning)
    records = Records(RECORDS / "monitoring.jsonl", ("table",))
    tasks = arena.tasks(arguments.data)
    for name in arguments.tables:
        records.replace([measure(arguments.data, name, tasks[name])], table=name)


if __name__ == "__main__":
    main()
