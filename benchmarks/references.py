"""How often the top reason is the one that real rows give, and what the population costs, on TabArena's tables.

    python -m benchmarks.references --data FOLDER

Each binary or regression table gets a default model of its first 6,000 training rows. A row's top reason is the column
that raises its score most, and the 200 test rows with the highest scores are compared with their top reasons against
1,000 training rows. The run resumes from `records/references.jsonl`.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import arena
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records


def measure(task: str, train: Rows, test: Rows) -> dict[str, float]:
    X, y = train.X[:6000], train.y[:6000]
    if len(set(y)) == 1:  # the table is sorted by its label
        X, y = train.X[:: len(train.y) // 6000], train.y[:: len(train.y) // 6000]
    model = arena.build("normal", task, X).fit(X, y)
    riskiest = test.X.iloc[model.raw_score(test.X).argsort()[-200:]]
    references = {"rows": X.sample(min(1000, len(X)), random_state=0), "baseline": None, "population": "population"}
    top = {name: model.explain(riskiest, reference).values.argmax(1) for name, reference in references.items()}
    rows = X.sample(2000, replace=True, random_state=0)
    turns = [[_seconds(partial(model.explain, rows, each)) for each in (None, "population")] for _ in range(5)]
    default, population = pd.DataFrame(turns).min()
    agreement = {name: float((top[name] == top["rows"]).mean()) for name in ("baseline", "population")}
    return agreement | {"population_time_ratio": round(population / default, 2)}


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
        if task != "multiclass" and not records.has(name=name):
            records.add(name=name, **measure(task, *arena.load(options.data, name, task)))
    frame = records.figures().set_index("name")
    print(
        pd.DataFrame({"mean": frame.mean().round(3), "least": frame.min(), "on": frame.idxmin(), "most": frame.max()})
    )


if __name__ == "__main__":
    main()
