"""How time and memory grow with rows, columns and ranks, on synthetic tables. Run it on idle cores.

    python -m benchmarks.growth

Each case runs in a process of its own, on one thread. It rewrites the chosen parts of `records/growth.jsonl`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier
from viashap.estimators.distributed import fit_distributed
from viashap.fitting.trees.boosting import Booster
from viashap.fitting.units.training import UnitsTrainer
from viashap.neural import fit as fit_learned

# backbone, rows, columns, epochs, ranks
PARTS = {
    "rows": [(backbone, rows, 50, 1, 0) for backbone in ("exact", "kan") for rows in (100_000, 1_000_000)],
    "columns": [("exact", 10_000, columns, 2, 0) for columns in (10, 100, 1000)],
    "ranks": [("kan", 100_000, 20, 8, ranks) for ranks in (1, 2)],
}


def synthetic(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns), dtype=np.float32)
    log_odds = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * X[:, 4] * (X[:, 5] > 0) + X[:, 6:10].sum(1) / 2
    return X, log_odds + generator.logistic(size=rows) > 0


def measure(backbone: str, rows: int, columns: int, epochs: int, ranks: int) -> dict[str, Any] | None:
    """None on all ranks but the first."""
    X, y = synthetic(rows, columns)
    model = ViaShapClassifier(backbone, max_epochs=1, n_jobs=1, device="cpu", random_state=0).fit(X[:64], y[:64])
    model.set_params(max_epochs=epochs).explain(X[:1])
    in_loop = 0.0

    def timed(owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            nonlocal in_loop
            start, result = time.perf_counter(), function(*arguments)
            in_loop += time.perf_counter() - start
            return result

        return mock.patch.object(owner, name, call)

    with timed(UnitsTrainer, "run_epoch"), timed(fit_learned, "train"), timed(Booster, "run_epoch"):
        if not ranks:
            model.fit(X, y)
        elif not fit_distributed(model, lambda rank, count: (pd.DataFrame(X[rank::count]), y[rank::count])):
            return None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    X, y = synthetic(20_000, columns, seed=1)
    start = time.perf_counter()
    explanation = model.explain(X)
    return {
        "explain_us_per_row": round((time.perf_counter() - start) / len(X) * 1e6, 1),
        "seconds_per_epoch": round(in_loop / model.history_.epoch.max(), 3),
        "peak_gb": round(peak, 2),
        "auc": round(roc_auc_score(y, explanation.values.sum(1)), 4),
    }


def _measure_apart(case: tuple[str, int, int, int, int]) -> dict[str, Any]:
    torchrun = f"-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node {case[-1]}"
    command = [sys.executable, *(torchrun.split() if case[-1] else []), "-m", "benchmarks.growth"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    output = subprocess.check_output([*command, "--case", json.dumps(case)], env=environment)
    return dict(zip(("backbone", "rows", "columns", "epochs", "ranks"), case, strict=True)) | json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        if measures := measure(*options.case):
            print(json.dumps(measures))
        return
    records = Records(RECORDS / "growth.jsonl", ("part",))
    for part in options.parts:
        records.replace(map(_measure_apart, PARTS[part]), part=part)


if __name__ == "__main__":
    main()
