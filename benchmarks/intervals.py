"""How often the default regressor's 90% intervals hold the target: overall, and in each fifth of the predictions.

    python -m benchmarks.intervals --data FOLDER --arena FOLDER

It resumes from `records/intervals.jsonl`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.arena import load
from benchmarks.datasets import TABLES, Rows, load_split
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapRegressor

COVERAGE = 0.9


def regression_tables(data: Path | None, arena: Path | None) -> Iterator[tuple[str, Rows, Rows]]:
    """Each one's name, training rows and test rows."""
    for name in (name for name, table in TABLES.items() if table.task == "regression"):
        split = load_split(name, data)
        yield name, split.train_and_val, split.test
    for name in pd.read_csv(arena / "index.csv").query("task == 'regression'").name if arena else ():
        yield name, *load(arena, name, "regression")


def measure(train: Rows, test: Rows) -> dict[str, float | list[float]]:
    model = ViaShapRegressor(n_jobs=1, device="cpu", random_state=0).fit(*train)
    low, high = model.predict_interval(test.X, COVERAGE).T
    is_covered = ((low <= test.y) & (test.y <= high))[np.argsort(model.predict(test.X), kind="stable")]
    fifths = [round(float(part.mean()), 4) for part in np.array_split(is_covered, 5)]
    return {"test_rows": len(test.y), "coverage": round(float(is_covered.mean()), 4), "fifths": fifths}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables; OpenML without it")
    parser.add_argument("--arena", type=Path, help="the folder of TabArena's tables, to add its regressions")
    parser.add_argument("--records", type=Path, default=RECORDS / "intervals.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("table",))
    for name, train, test in regression_tables(options.data, options.arena):
        if not records.has(table=name):
            records.add(table=name, **measure(train, test))
    frame = pd.DataFrame(records.read())
    print(f"Mean coverage {frame.coverage.mean():.3f}; by fifth {np.mean(frame.fifths.tolist(), 0).round(3)}.")


if __name__ == "__main__":
    main()
