"""Losses on later rows, beside CatBoost's, on tables that are split by time.

    python -m benchmarks.forward --data FOLDER
    python -m benchmarks.forward --data FOLDER --updates

The folder holds `index.csv`, a Parquet file for each table with `target` and `is_test`, and `peers.csv` with the test
losses of other models. The settings are the defaults, and `time_column` is named only where the time is a number. Each
fit takes one core, and its time is that of the processor. The run resumes from `records/forward.jsonl`, or with
`--updates` from `records/updates.jsonl`.
"""

import argparse
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks.recording import RECORDS, Records
from benchmarks.timing import timed
from viashap import ViaShapClassifier, ViaShapRegressor

_COVERAGE = 0.9
_PARTS = 3  # of the test period, after each of which a model is updated


def build(task: str, time: str, table: pd.DataFrame) -> Any:
    estimator = ViaShapRegressor if task == "regression" else ViaShapClassifier
    is_number = pd.api.types.is_numeric_dtype(table[time])
    return estimator(time_column=time if is_number else "auto", n_jobs=1, random_state=0)


def features(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["target", "is_test"])


def predicted(model: Any, table: pd.DataFrame) -> np.ndarray:
    if isinstance(model, ViaShapRegressor):
        return model.predict(features(table))
    return model.predict_proba(features(table))[:, 1]


def loss(task: str, y: pd.Series, predictions: np.ndarray) -> float:
    """The RMSE, or the log loss."""
    return float((root_mean_squared_error if task == "regression" else log_loss)(y, predictions))


def measure(task: str, time: str, table: pd.DataFrame) -> dict[str, Any]:
    train, test = table[~table.is_test], table[table.is_test]
    model = build(task, time, table)
    _, seconds_without = timed(partial(clone(model).set_params(time_column=None).fit, features(train), train.target))
    _, seconds = timed(partial(model.fit, features(train), train.target))
    record = {"loss": loss(task, test.target, predicted(model, test)), "coverage": None}
    if task == "regression":
        low, high = model.predict_interval(features(test), _COVERAGE).T
        record["coverage"] = float(np.mean((low <= test.target) & (test.target <= high)))
    return record | {"fit_seconds": round(seconds, 3), "seconds_without_time": round(seconds_without, 3)}


def measure_updates(task: str, time: str, table: pd.DataFrame) -> dict[str, Any]:
    """Each part of the test period is scored by the first model, by that model updated on the parts before, and by a
    new fit on all the rows before. The first part is the same for all three, and is left out."""
    known, test = table[~table.is_test], table[table.is_test]
    share_before = (test[time].rank(method="min") - 1) / len(test)
    parts = [part for _, part in test.groupby((share_before * _PARTS).astype(int))]
    if len(parts) == 1:
        return {}
    frozen = build(task, time, table).fit(features(known), known.target)
    models = {"frozen": frozen, "updated": frozen, "refitted": frozen}
    predictions: dict[str, list[np.ndarray]] = {name: [] for name in models}
    seconds = {"update_seconds": 0.0, "refit_seconds": 0.0}
    for latest, scored in pairwise(parts):
        known = pd.concat([known, latest])
        models["updated"], taken = timed(partial(models["updated"].updated, features(latest), latest.target))
        seconds["update_seconds"] += taken
        models["refitted"], taken = timed(partial(clone(frozen).fit, features(known), known.target))
        seconds["refit_seconds"] += taken
        for name, model in models.items():
            predictions[name].append(predicted(model, scored))
    y = pd.concat(parts[1:]).target
    return {name: loss(task, y, np.concatenate(each)) for name, each in predictions.items()} | seconds


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of tables")
    parser.add_argument("--updates", action="store_true", help="measure `updated` in place of a single fit")
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    options = parser.parse_args(arguments)
    records = Records(options.records / ("updates.jsonl" if options.updates else "forward.jsonl"), ("name",))
    peers = pd.read_csv(options.data / "peers.csv", index_col="name")[["catboost", "xgboost", "linear"]]
    warnings.simplefilter("ignore", UserWarning)  # of new levels and of numbers that have moved on
    is_warm = False
    for name, row in pd.read_csv(options.data / "index.csv", index_col="name").sort_values("rows").iterrows():
        if records.has(name=name):
            continue
        table = pd.read_parquet(options.data / f"{name}.parquet")
        if not is_warm:  # so that no table is charged for loading compiled code
            build(row.task, row.time, table).fit(features(table[:500]), table.target[:500])
            is_warm = True
        with threadpool_limits(1):
            if options.updates:
                records.add(name=name, **measure_updates(row.task, row.time, table))
            else:
                records.add(name=name, **measure(row.task, row.time, table), **peers.loc[name])


if __name__ == "__main__":
    main()
