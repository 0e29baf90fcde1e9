"""Rates, costs and survival against a GLM, XGBoost and CatBoost: test score, and fit time on one core.

    python -m benchmarks.pricing --data FOLDER

The folder holds `<table>.parquet`, with the columns `target` and `is_test`, and `exposure`, `weight` or `event` where
they apply. Each fit has a process of its own, whose peak memory is recorded. It resumes from `records/pricing.jsonl`.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import viashap
from benchmarks import pricing_peers
from benchmarks.pricing_peers import Predict, Rows
from benchmarks.recording import RECORDS, Records
from viashap.evaluation.measures import concordance, deviance

# The table, the target and the power of the deviance, which is None for survival.
TASKS = {
    "rotterdam": ("rotterdam", "target", None),
    "flchain": ("flchain", "target", None),
    "support2": ("support2", "target", None),
    "fremtpl2_gamma": ("fremtpl2_severity", "target", 2),
    "bemtpl97_poisson": ("bemtpl97_frequency", "target", 1),
    "fremtpl2_poisson": ("fremtpl2_frequency", "target", 1),
    "fremtpl2_tweedie": ("fremtpl2_frequency", "amount", 1.5),
}
_ROLES = ("exposure", "weight", "event")


def load(task: str, folder: Path) -> tuple[Rows, Rows]:
    """The training rows and the test rows."""
    name, target, power = TASKS[task]
    table = pd.read_parquet(folder / f"{name}.parquet")
    X = table.drop(columns=["target", "amount", "is_test", *_ROLES], errors="ignore")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    roles = {role: table[role].to_numpy() for role in _ROLES if role in table}
    rows, is_test = Rows(X, table[target].to_numpy(float), power, **roles), table.is_test.to_numpy()
    return rows.take(~is_test), rows.take(is_test)


def exact(rows: Rows) -> Predict:
    if rows.power is None:
        y = pd.DataFrame({"time": rows.y, "event": rows.event})
        return viashap.ViaShapSurvival(n_jobs=1, device="cpu", random_state=0).fit(rows.X, y).predict
    model = viashap.ViaShapRegressor(loss=viashap.Tweedie(rows.power), n_jobs=1, device="cpu", random_state=0)
    return model.fit(rows.X, rows.y, rows.weight, exposure=rows.exposure).predict


MODELS = {
    "exact": exact,
    "glm": pricing_peers.glm,
    "xgboost": pricing_peers.xgboost,
    "catboost": pricing_peers.catboost,
}


def judge(rows: Rows, predicted: np.ndarray) -> dict[str, float]:
    """Harrell's C; or the deviance, and the predicted total over the true one. That of counts is a mean over rows."""
    if rows.power is None:
        return {"score": concordance(rows.y, rows.event, predicted)}
    rate, mass = rows.as_rates()
    mean = deviance(rows.power, rate, predicted, weight=mass)
    return {"score": mean * (mass.mean() if rows.power == 1 else 1), "balance": (mass @ predicted) / (mass @ rate)}


def measure(task: str, model: str, folder: Path) -> dict[str, float]:
    train, test = load(task, folder)
    MODELS[model](train.take(np.arange(len(train.y)) % (len(train.y) // 1000) == 0))  # imports, and compiled code
    start = time.process_time()
    predict = MODELS[model](train)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    scores = {name: round(float(each), 5) for name, each in judge(test, predict(test.X).astype(float)).items()}
    return scores | {"fit_seconds": round(seconds, 2), "peak_mb": round(peak)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--records", type=Path, default=RECORDS / "pricing.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("task", "model"))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for task in options.tasks:
            for model in options.models:
                if not records.has(task=task, model=model):
                    records.add(task=task, model=model, **pool.submit(measure, task, model, options.data).result())
    print(pd.DataFrame(records.read()).pivot(index="task", columns="model", values=["score", "fit_seconds"]))


if __name__ == "__main__":
    main()
