"""Test errors, fit times and Elo on tables of TabArena (Erickson et al., 2025), with its first split.

    python -m benchmarks.arena --data FOLDER
    python -m benchmarks.arena --data FOLDER --models quick xgboost

The folder holds `index.csv`, a Parquet file for each table with `target` and `is_test`, and `published.csv` with the
errors of TabArena's methods. Each fit takes one core, and its time is that of the processor. The run resumes from
`records/arena.jsonl`; delete a model's lines there to measure it again.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.datasets import Rows
from benchmarks.machine import processor
from benchmarks.recording import RECORDS, Records
from viashap import Exact, ViaShapClassifier, ViaShapRegressor

EFFORTS, PEERS = ("quick", "normal", "best"), ("xgboost", "catboost")
MODELS = [*EFFORTS, "scorecard", *PEERS]
_POINTS = 400 / np.log(10)  # of Elo, for each unit of the log-odds of a win
_ANCHOR, _CATBOOST = "RF (default)", "CAT (default)"


def tasks(folder: Path) -> dict[str, str]:
    """Each table's task, the fewest cells first."""
    index = pd.read_csv(folder / "index.csv", index_col="name")
    return index.task[(index.rows * index.features).sort_values().index].to_dict()


def load(folder: Path, name: str, task: str) -> tuple[Rows, Rows]:
    frame = pd.read_parquet(folder / f"{name}.parquet")
    X, is_test = frame.drop(columns=["target", "is_test"]), frame.is_test.to_numpy(bool)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y = frame.target.to_numpy(float) if task == "regression" else np.unique(frame.target, return_inverse=True)[1]
    return Rows(X[~is_test], y[~is_test]), Rows(X[is_test], y[is_test])


def build(name: str, task: str, X: pd.DataFrame) -> Any:
    if name in PEERS:
        return peers.xgboost(task, 0) if name == "xgboost" else peers.catboost(task, 0, X)
    estimator = ViaShapRegressor if task == "regression" else ViaShapClassifier
    return estimator(name if name == "scorecard" else Exact(effort=name), n_jobs=1, device="cpu", random_state=0)


def error(model: Any, task: str, rows: Rows) -> float:
    """TabArena's: 1 − AUC for two classes, the log loss for more, and the RMSE for regression."""
    if task == "regression":
        return float(root_mean_squared_error(rows.y, model.predict(rows.X)))
    chances = model.predict_proba(rows.X)
    if task == "binary":
        return float(1 - roc_auc_score(rows.y, chances[:, 1]))
    return float(log_loss(rows.y, chances, labels=np.arange(chances.shape[1])))


def ratings(errors: pd.DataFrame) -> pd.Series:
    """Bradley–Terry ratings of the methods (columns) from their duels on each table, with the random forest at 1000."""
    table = errors.to_numpy()
    wins = ((table[:, :, None] < table[:, None]) + (table[:, :, None] == table[:, None]) / 2).mean(0).sum(1)
    odds = np.ones(len(wins))
    for _ in range(2000):  # Zermelo's iteration
        odds = wins / (1 / (odds[:, None] + odds)).sum(1)
    elo = pd.Series(np.log(odds) * _POINTS, errors.columns)
    return elo + 1000 - elo[_ANCHOR]


def rating(own: pd.Series, published: pd.DataFrame) -> float:
    """The Elo at which a method would win as many of its duels with the published ones as it does."""
    rivals = published.loc[own.index]
    won = (rivals.gt(own, axis=0) + rivals.eq(own, axis=0) / 2).to_numpy().mean().clip(1e-3, 1 - 1e-3)
    theirs = ratings(rivals)
    return float(brentq(lambda elo: expit((elo - theirs) / _POINTS).mean() - won, -5000, 5000))


def summary(records: Records, folder: Path) -> pd.DataFrame:
    published = (
        pd.read_csv(folder / "published.csv").pivot(index="name", columns="method", values="error").dropna(axis=1)
    )
    frame, lines = pd.DataFrame(records.read()), {}
    errors, seconds = (frame.pivot(index="name", columns="model", values=each) for each in ("error", "fit_seconds"))
    for model in errors:
        own = errors[model].dropna()
        lines[model] = {
            "tables": len(own),
            "Elo": round(rating(own, published)),
            "ahead of default CatBoost": (own < published.loc[own.index, _CATBOOST]).sum(),
            "median seconds": seconds[model].median(),
        } | {
            f"time over {other}": (seconds[model] / seconds[other]).median()
            for other in seconds
            if other in (*PEERS, "normal")
        }
    return pd.DataFrame.from_dict(lines, orient="index").round(2)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of tables")
    parser.add_argument("--models", nargs="*", default=MODELS, choices=MODELS)
    parser.add_argument("--tables", nargs="+", metavar="TABLE")
    parser.add_argument("--records", type=Path, default=RECORDS / "arena.jsonl")
    options = parser.parse_args(arguments)
    records, known, warm = Records(options.records, ("name", "model")), tasks(options.data), set()
    warnings.simplefilter("ignore", UserWarning)  # of ids and rare levels, which the tables have as published
    for table in options.tables or known:
        for name in (name for name in options.models if not records.has(name=table, model=name)):
            task, (train, test) = known[table], load(options.data, table, known[table])
            model = build(name, task, train.X)
            with threadpool_limits(1):
                if name not in (*warm, *PEERS):  # so that no table is charged for loading compiled code
                    model.set_params(max_epochs=1).fit(*train).set_params(max_epochs=None)
                    warm.add(name)
                start = time.process_time()
                model.fit(*train)
                seconds = round(time.process_time() - start, 3)
            records.add(
                name=table, model=name, error=error(model, task, test), fit_seconds=seconds, processor=processor()
            )
    print(summary(records, options.data).to_string())


if __name__ == "__main__":
    main()
