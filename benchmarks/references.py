"""How often the top reason is the one that real rows give, and what the population costs, on TabArena's tables.

    python -m benchmarks.references --data FOLDER

Each table gets a default model of up to 6,000 training rows. A row's top reason is the column that raises its score
most, or that of its predicted class. It is compared with the top reason against 1,000 training rows, in the 200 test
rows with the highest scores and in 200 drawn at random. Another 1,000 rows show how far real rows agree with each
other. The run resumes from `records/references.jsonl`.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import arena
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records

_TRAINING_ROWS = 6000
_REFERENCE_ROWS = 1000
_COMPARED_ROWS = 200


def measure(task: str, train: Rows, test: Rows) -> dict[str, float]:
    chosen = np.random.default_rng(0).permutation(len(train.y))[:_TRAINING_ROWS]
    X = train.X.iloc[chosen]
    model = arena.build("normal", task, X).fit(X, train.y[chosen])
    scores = model.raw_score(test.X).reshape(len(test.y), -1).max(1)
    highest = test.X.iloc[scores.argsort()[-_COMPARED_ROWS:]]
    drawn = test.X.sample(min(_COMPARED_ROWS, len(test.y)), random_state=0)

    def top_reasons(reference: Any) -> np.ndarray:
        explanation = model.explain(pd.concat([highest, drawn]), reference)
        return explanation.to_frame("predicted" if task == "multiclass" else None).to_numpy().argmax(1)

    def sample(seed: int) -> pd.DataFrame:
        return X.sample(min(_REFERENCE_ROWS, len(X)), random_state=seed)

    truth = top_reasons(sample(0))
    found = {}
    for name, reference in {"population": None, "baseline": "baseline", "other_rows": sample(1)}.items():
        is_same = top_reasons(reference) == truth
        found[name] = round(float(is_same[: len(highest)].mean()), 4)
        found[f"{name}_on_any_row"] = round(float(is_same[len(highest) :].mean()), 4)

    rows = X.sample(2000, replace=True, random_state=0)
    turns = [[_seconds(partial(model.explain, rows, each)) for each in ("baseline", None)] for _ in range(3)]
    baseline, population = pd.DataFrame(turns).min()
    return found | {"population_time_ratio": round(population / baseline, 2)}


def _seconds(call: Any) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of `benchmarks.arena`")
    parser.add_argument("--records", type=Path, default=RECORDS / "references.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("name",))
    warnings.simplefilter("ignore", UserWarning)  # of ids and rare levels, which the tables have as published
    for name, task in arena.tasks(options.data).items():
        if not records.has(name=name):
            records.add(name=name, **measure(task, *arena.load(options.data, name, task)))
    frame = records.figures().set_index("name")
    print(
        pd.DataFrame({"mean": frame.mean().round(3), "least": frame.min(), "on": frame.idxmin(), "most": frame.max()})
    )


if __name__ == "__main__":
    main()
