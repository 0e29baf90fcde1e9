"""Test errors, times and Elo on tables of TabArena (Erickson et al., 2025), with its first split.

    python -m benchmarks.arena --data FOLDER
    python -m benchmarks.arena --data FOLDER --models quick xgboost

The folder holds `index.csv`, a Parquet file for each table with `target` and `is_test`, and `published.csv` with the
errors and fit times of TabArena's methods. Each fit takes one core, and its time is that of the processor. The run
resumes from `records/arena.jsonl` and `records/arena_explain.jsonl`, and then rewrites `records/arena_ratings.jsonl`.
"""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.datasets import TOO_SLOW, Rows
from benchmarks.recording import RECORDS, Records
from benchmarks.tabular_models import explainer_of
from benchmarks.timing import microseconds_a_row, timed
from viashap import Exact, ViaShapClassifier, ViaShapRegressor

EFFORTS, PEERS = ("quick", "normal", "best"), ("xgboost", "catboost")
MODELS = [*EFFORTS, "scorecard", *PEERS]
_FILES = "arena", "arena_explain"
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


def processors(fits: pd.DataFrame) -> pd.Series:
    """Of each model: the one that timed most of its fits."""
    return fits.groupby("model").processor.agg(lambda each: each.mode()[0])


def fit_seconds(fits: pd.DataFrame) -> pd.DataFrame:
    """Of the models that have every table, on the tables where each was timed on its usual processor."""
    is_whole = fits.groupby("model").name.transform("size") == fits.name.nunique()
    usual = fits[is_whole & (fits.processor == fits.model.map(processors(fits)))]
    return usual.pivot(index="name", columns="model", values="fit_seconds").dropna()


def standings(fits: pd.DataFrame, published: pd.DataFrame) -> list[dict[str, Any]]:
    """The Elo and the median fit time of each published method and each of our models, all on the same tables."""
    errors, seconds = fits.pivot(index="name", columns="model", values="error"), fit_seconds(fits)
    rivals = published.pivot(index="name", columns="method", values="error").dropna(axis=1).loc[errors.index]
    their_seconds = published.pivot(index="name", columns="method", values="fit_seconds").loc[seconds.index]
    elos = ratings(rivals).to_dict() | {model: rating(errors[model], rivals) for model in seconds}
    errors, seconds = errors.join(rivals), seconds.join(their_seconds)
    lines = []
    for model, elo in elos.items():
        line = {"model": model, "elo": round(elo), "median_fit_seconds": round(seconds[model].median(), 2)}
        if model in MODELS:
            line["mean_error"] = errors[model].mean()  # by which the page can tell that a rating is stale
            line["error_over_catboost"] = (errors[model] / errors[_CATBOOST]).round(6).to_dict()
        lines.append(line)
    return lines


def measure(data: Path, tables: list[str], models: list[str], fits: Records, explanations: Records) -> None:
    known, warm = tasks(data), set(PEERS)
    for table, name in product(tables, models):
        identity, task = {"name": table, "model": name}, known[table]
        if (table, name) in TOO_SLOW or (fits.has(**identity) and explanations.has(**identity)):
            continue
        train, test = load(data, table, task)
        model = build(name, task, train.X)
        if name not in warm:  # so that no table is charged for loading compiled code
            model.set_params(max_epochs=1).fit(*train).set_params(max_epochs=None)
            warm.add(name)
        _, seconds = timed(partial(model.fit, *train))
        if not fits.has(**identity):
            fits.add(**identity, error=error(model, task, test), fit_seconds=round(seconds, 3))
        if not explanations.has(**identity):
            explanations.add(**identity, microseconds=microseconds_a_row(explainer_of(name, model), test.X))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of tables")
    parser.add_argument("--models", nargs="*", default=MODELS, choices=MODELS, help="with none, it only rates")
    parser.add_argument("--tables", nargs="+", metavar="TABLE")
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    options = parser.parse_args(arguments)
    fits, explanations = (Records(options.records / f"{name}.jsonl", ("name", "model")) for name in _FILES)
    warnings.simplefilter("ignore", UserWarning)  # of ids and rare levels, which the tables have as published
    with threadpool_limits(1):
        measure(options.data, options.tables or list(tasks(options.data)), options.models, fits, explanations)
    lines = standings(pd.DataFrame(fits.read()), pd.read_csv(options.data / "published.csv"))
    Records(options.records / "arena_ratings.jsonl", ("model",)).rewrite(lines)
    print(pd.DataFrame(lines).set_index("model").elo.filter(MODELS).to_string())


if __name__ == "__main__":
    main()
