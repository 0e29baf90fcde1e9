"""The backbones and games that the paper's study leaves out, and the default model's values across seeds.

    python -m benchmarks.fidelity --data FOLDER

It resumes from `records/fidelity.jsonl`.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.datasets import load_split, score
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier
from viashap.games import cosine

_AUDITED_ROWS = 50

MODELS = {
    **{name: ViaShapClassifier(name) for name in ("rbf_kan", "mlp", "wide_mlp")},
    **{f"mlp, {game}": ViaShapClassifier("mlp", value_function=game) for game in ("marginal", "conditional")},
}
CASES = [
    *((table, name) for table in ("phoneme", "credit_g") for name in MODELS),
    *((table, "two seeds") for table in ("telco_customer_churn", "adult")),
]


def audited(table: str, name: str, data: Path | None, n_jobs: int) -> dict[str, float | str]:
    split = load_split(table, data)
    model, start = MODELS[name].set_params(random_state=0, n_jobs=n_jobs, device="cpu"), time.process_time()
    model.fit(*split.train_and_val)
    seconds = time.process_time() - start
    audit = model.audit(split.test.X[:_AUDITED_ROWS], max_coalitions=4096)
    measures = {"auc": score(model, split.task, split.test), "cosine": audit.cosine, "r2": audit.r2}
    return {name: round(float(np.mean(each)), 4) for name, each in measures.items()} | {
        "truth": audit.method,
        "epochs": model.n_iter_,
        "cpu_seconds": round(seconds),
    }


def across_seeds(table: str, data: Path | None, n_jobs: int) -> dict[str, float]:
    split = load_split(table, data)
    models = (ViaShapClassifier(random_state=seed, n_jobs=n_jobs).fit(*split.train_and_val) for seed in (0, 1))
    return {"cosine": round(float(cosine(*(model.explain(split.test.X).values for model in models)).mean()), 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables; OpenML without it")
    parser.add_argument("--models", nargs="+", default=[*MODELS, "two seeds"])
    parser.add_argument("--n-jobs", type=int, default=1)
    options = parser.parse_args()
    records = Records(RECORDS / "fidelity.jsonl", ("table", "model"))
    for table, name in CASES:
        if name in options.models and not records.has(table=table, model=name):
            if name in MODELS:
                measures = audited(table, name, options.data, options.n_jobs)
            else:
                measures = across_seeds(table, options.data, options.n_jobs)
            records.add(table=table, model=name, **measures)


if __name__ == "__main__":
    main()
