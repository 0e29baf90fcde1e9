"""`viashap predict` on a CSV file, against `pandas.read_csv` and `predict`.

    python -m benchmarks.file_speed

Both run in this process on one thread, in turns, and each is given its least CPU time. The command also opens the
model and writes its table, which the other does not. It rewrites `records/file_speed.jsonl`.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.recording import RECORDS, Records
from viashap import Exact, ViaShapClassifier, cli

SHAPES = [(1_000_000, 20), (2_000, 1_000)]
_TRAINING_ROWS, _TURNS = 2_000, 3


def made_up(rows: int, columns: int) -> pd.DataFrame:
    """One column in five holds levels, and the others numbers with four decimals."""
    rng, levels = np.random.default_rng(0), np.array(["north", "south", "east", "west"], object)
    cells = (rng.normal(size=rows).round(4) if i % 5 else rng.choice(levels, rows) for i in range(columns))
    return pd.DataFrame({f"x{i}": each for i, each in enumerate(cells)})


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(rows: int, columns: int, folder: Path) -> dict[str, float]:
    X, data, saved, scores = made_up(rows, columns), folder / "rows.csv", folder / "m.viashap", folder / "scores.csv"
    pyarrow.csv.write_csv(pa.table(X), data, pyarrow.csv.WriteOptions(quoting_style="none"))
    X = X[:_TRAINING_ROWS]
    y = X.x1 * X.x2 + (X.x0 == "north") + np.random.default_rng(1).normal(size=len(X)) > 0
    # The quickest model to score with leaves the reading the largest share of the time.
    model = ViaShapClassifier(Exact(effort="quick"), random_state=0, n_jobs=1).fit(X, y)
    model.save(saved)

    def command() -> None:
        if cli.main(["predict", str(saved), str(data), "-o", str(scores), "--threads", "1"]):
            raise SystemExit(1)

    turns = [(cpu_seconds(lambda: model.predict(pd.read_csv(data))), cpu_seconds(command)) for _ in range(_TURNS)]
    with_pandas, with_command = np.min(turns, 0).tolist()
    return {"pandas_seconds": with_pandas, "command_seconds": with_command, "ratio": with_command / with_pandas}


def main() -> None:
    records = Records(RECORDS / "file_speed.jsonl", ("rows", "columns"))
    for rows, columns in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            figures = {name: round(each, 2) for name, each in measure(rows, columns, Path(folder)).items()}
        records.discard(rows=rows, columns=columns)
        records.add(rows=rows, columns=columns, **figures)


if __name__ == "__main__":
    main()
