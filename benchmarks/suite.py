"""The default model against XGBoost and CatBoost on all 32 tables: test score, and fit time on one core.

    python -m benchmarks.suite --data FOLDER

It resumes from `records/suite.jsonl`; delete a model's lines there to measure it again.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import peers
from benchmarks.datasets import TABLES, TOO_SLOW, load_split, score
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier, ViaShapRegressor


def build(name: str, task: str, X: pd.DataFrame) -> Any:
    if name == "xgboost":
        return peers.xgboost(task, 0)
    if name == "catboost":
        return peers.catboost(task, 0, X)
    estimator = ViaShapRegressor if task == "regression" else ViaShapClassifier
    return estimator(name, n_jobs=1, device="cpu", random_state=0)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables; OpenML without it")
    parser.add_argument("--models", nargs="+", default=["exact", "xgboost", "catboost"], help="peers, or backbones")
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES, metavar="TABLE")
    parser.add_argument("--records", type=Path, default=RECORDS / "suite.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("table", "model"))
    for table in options.tables:
        for name in options.models:
            if records.has(table=table, model=name) or (table, name) in TOO_SLOW:
                continue
            split = load_split(table, options.data)
            rows = split.train_and_val
            model, start = build(name, split.task, rows.X), time.process_time()
            model.fit(*rows)
            seconds = round(time.process_time() - start, 2)
            records.add(
                table=table, model=name, score=round(score(model, split.task, split.test), 5), fit_seconds=seconds
            )
    print(records.figures().pivot(index="table", columns="model", values="score").to_string())


if __name__ == "__main__":
    main()
