"""The time and size of a report on 50,000 synthetic rows of 20 columns, with every option.

    python -m benchmarks.report

It has a segment, a protected column, a cutoff, XGBoost as the challenger, and as many rows to compare.
XGBoost's TreeSHAP on the same rows is timed beside it, as a yardstick of the machine.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from xgboost import DMatrix

from benchmarks import peers
from benchmarks.machine import processor
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier
from viashap.report import write_report

ROWS, TRAINING_ROWS = 50_000, 5_000


def table(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """15 columns of numbers, a twentieth of them missing, and 5 of text."""
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(rows, 15)), rng.integers(8, size=(rows, 5))
    score = np.sin(numbers) @ np.linspace(1, 0.1, 15) + numbers[:, 0] * numbers[:, 1] + (codes % 3 - 1).sum(1) / 3
    X = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.05, np.nan, numbers)).add_prefix("number ")
    text = pd.DataFrame(np.array(list("ABCDEFGH"))[codes]).add_prefix("text ").astype("category")
    return pd.concat([X, text], axis=1), (rng.random(rows) < expit(score)).astype(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="exact")
    backbone = parser.parse_args().backbone
    training, (X, y), (later, _) = table(TRAINING_ROWS, 0), table(ROWS, 1), table(ROWS, 2)
    model = ViaShapClassifier(backbone, n_jobs=1, random_state=0).fit(*training)
    trees = peers.xgboost("binary", 0).fit(*training)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        start, wall_start = time.process_time(), time.perf_counter()
        write_report(
            model, X, y, path, segment="text 0", compare=later, protected="text 1", cutoff=0.5, challenger=trees
        )
        cpu_seconds, wall_seconds = time.process_time() - start, time.perf_counter() - wall_start
        page = path.read_bytes()
    start = time.process_time()
    trees.get_booster().predict(DMatrix(X, enable_categorical=True), pred_contribs=True)
    tree_seconds = time.process_time() - start
    records = Records(RECORDS / "report.jsonl", ("backbone",))
    records.discard(backbone=backbone)
    records.add(
        backbone=backbone,
        rows=ROWS,
        columns=X.shape[1],
        cpu_seconds=cpu_seconds,
        wall_seconds=wall_seconds,
        treeshap_cpu_seconds=tree_seconds,
        megabytes=len(page) / 1e6,
        outside_addresses=len(re.findall(rb'(?:src|href)="(?!data:|#)|url\(|@import', page)),
        processor=processor(),
    )


if __name__ == "__main__":
    main()
