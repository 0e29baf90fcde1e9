"""Dates, free text and ids, from the raw columns with default settings.

    python -m benchmarks.raw_columns --data FOLDER --arena FOLDER

The first folder holds the three tables named here as Parquet, with `target` and `is_test`. The second is that of
`benchmarks.arena`. The run resumes from `records/raw_columns.jsonl`. Memory is measured on Linux only.
"""

import argparse
import string
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks import arena
from benchmarks.memory import peak_gb
from benchmarks.recording import RECORDS, Records

TABLES = {"daily_births": "regression", "loan_job_titles": "regression", "flight_delay": "binary"}
_NOISY_TABLES = "bank_customer_churn", "online_shoppers"
_NOTES, _WORDS_A_NOTE, _VOCABULARY = 100_000, 200, 50_000


def score(task: str, X: pd.DataFrame, y: np.ndarray, is_test: np.ndarray) -> dict[str, float]:
    model, start = arena.build("normal", task, X), time.process_time()
    model.fit(X[~is_test], y[~is_test])
    seconds, metric = time.process_time() - start, r2_score if task == "regression" else roc_auc_score
    return {"score": round(metric(y[is_test], model.raw_score(X[is_test])), 4), "fit_seconds": round(seconds, 1)}


def random_notes(rows: int, length: int, generator: np.random.Generator) -> list[str]:
    """Of made-up words, as common as Zipf's law has them."""
    sizes = generator.integers(2, 10, _VOCABULARY)
    words = np.array(["".join(generator.choice(list(string.ascii_lowercase), size)) for size in sizes], object)
    reached = np.cumsum(1 / np.arange(1, _VOCABULARY + 1))
    return [" ".join(words[reached.searchsorted(generator.random(length) * reached[-1])]) for _ in range(rows)]


def noise(rows: int) -> dict[str, dict[str, list[str]]]:
    generator = np.random.default_rng(0)
    return {
        "nothing": {},
        "unique ids": {"noise": [f"C{each:06}" for each in generator.permutation(rows)]},
        "repeated ids": {"noise": [f"C{each:06}" for each in generator.integers(rows // 3, size=rows)]},
        "text": {"noise": random_notes(rows, 12, generator)},
    }


def long_notes() -> dict[str, float]:
    """A tenth of the notes hold one word that moves the label."""
    generator = np.random.default_rng(0)
    X, is_urgent = pd.DataFrame(generator.normal(size=(_NOTES, 10))).add_prefix("x"), generator.random(_NOTES) < 0.1
    X["note"] = [
        note + " urgent" * flag
        for note, flag in zip(random_notes(_NOTES, _WORDS_A_NOTE, generator), is_urgent.tolist(), strict=True)
    ]
    truth = X.x0.to_numpy() + 3 * is_urgent
    y, is_test = truth + generator.logistic(size=_NOTES) > 0, np.arange(_NOTES) < _NOTES // 50
    found = score("binary", X, y, is_test)
    return found | {"best_possible": round(roc_auc_score(y[is_test], truth[is_test]), 4), "peak_gb": peak_gb()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--arena", type=Path, required=True)
    options, records = parser.parse_args(), Records(RECORDS / "raw_columns.jsonl", ("name", "added"))
    warnings.simplefilter("ignore", UserWarning)
    tables = [(options.data, *each) for each in TABLES.items()] + [
        (options.arena, each, "binary") for each in _NOISY_TABLES
    ]
    for folder, name, task in tables:
        X = pd.read_parquet(folder / f"{name}.parquet")
        y, is_test = X.pop("target").to_numpy(), X.pop("is_test").to_numpy(bool)
        for added, columns in (noise(len(X)) if name in _NOISY_TABLES else {"nothing": {}}).items():
            if not records.has(name=name, added=added):
                records.add(name=name, added=added, **score(task, X.assign(**columns), y, is_test))
    if not records.has(name="long notes", added="nothing"):
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            records.add(name="long notes", added="nothing", **apart.submit(long_notes).result())


if __name__ == "__main__":
    main()
