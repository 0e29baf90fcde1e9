"""Peak memory on large input, on synthetic tables. Linux only.

    python -m benchmarks.memory [--parts shapes streaming cluster]

It rewrites the chosen parts of `records/memory.jsonl`. The cluster writes 2 GB to the temporary folder.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.growth import synthetic
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier, load
from viashap.cli import main as command_line

Measures = Iterator[dict[str, Any]]

# rows, columns, classes, whether one column is an id
_SHAPES = {"id": (100_000, 20, 2, True), "wide": (5_000, 2_000, 2, False), "classes": (10_000, 20, 100, False)}
_FILES, _ROWS_A_FILE = 40, 250_000


def peak_gb() -> float:
    """Of this process alone: `getrusage` would count its parent's peak too."""
    status = Path("/proc/self/status").read_text().splitlines()
    return round(next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e9, 2)


def shapes(folder: Path) -> Measures:
    """One epoch with default settings, then `explain` of all rows. More epochs take no more memory."""
    for case in _SHAPES:
        for backbone in "exact", "kan":
            yield {"case": case, "backbone": backbone, "peak_gb": _apart(_fit_and_explain, case, backbone)}


def streaming(folder: Path) -> Measures:
    """`viashap explain` from CSV to Parquet, as the file grows."""
    model, data = _saved_model(folder), folder / "rows.csv"
    for rows in 1_000_000, 3_000_000:  # both fill the few batches that are held at once
        _table(rows, seed=1)[0].round(4).to_csv(data, index=False)
        yield {"rows": rows, "peak_gb": _apart(_run, "explain", model, data, "-o", folder / "values.parquet")}


def cluster(folder: Path) -> Measures:
    """`viashap explain` on two Dask workers, one of which is killed halfway, against one process on every row."""
    from distributed import Client, LocalCluster

    path, data, output = _saved_model(folder), folder / "rows", folder / "values"
    data.mkdir()
    for part in range(_FILES):
        _table(_ROWS_A_FILE, seed=part + 1)[0].to_parquet(data / f"{part:02}.parquet")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as workers, Client(workers) as client:
        arguments = "explain", path, data, "-o", output, "--scheduler", workers.scheduler_address
        start, job = time.perf_counter(), subprocess.Popen([sys.executable, "-m", "viashap", *arguments])
        while job.poll() is None and len(list(folder.glob(".values.*/part-*"))) < _FILES // 2:
            time.sleep(0.5)
        was_running, peaks = job.poll() is None, [*client.run(peak_gb).values()]
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        status, seconds = job.wait(), time.perf_counter() - start
        peaks += client.run(peak_gb).values()

    model, rows, gap = load(path), 0, 0.0
    for given, written in zip(sorted(data.iterdir()), sorted(output.iterdir()), strict=True):
        values = pd.read_parquet(written).filter(like="value_").to_numpy()
        rows, gap = rows + len(values), max(gap, np.abs(values - model.explain(pd.read_parquet(given)).values).max())
    yield {
        "rows": rows,
        "status": status,
        "killed_midway": was_running,
        "largest_gap": gap,
        "worker_peak_gb": max(peaks),
        "seconds": round(seconds),
    }


def _table(rows: int, seed: int, columns: int = 10) -> tuple[pd.DataFrame, np.ndarray]:
    """The last column is text."""
    X, y = synthetic(rows, columns, seed)
    frame = pd.DataFrame(X).add_prefix("x")
    frame[frame.columns[-1]] = np.array(["low", "middle", "high"])[np.digitize(X[:, -1], [-0.5, 0.5])]
    return frame, y


def _saved_model(folder: Path) -> Path:
    ViaShapClassifier(random_state=0).fit(*_table(5_000, seed=0)).save(folder / "model.viashap")
    return folder / "model.viashap"


def _apart(work: Any, *arguments: Any) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def _run(*arguments: Any) -> float:
    if command_line(list(map(str, arguments))):
        raise RuntimeError(f"viashap {arguments[0]} failed.")
    return peak_gb()


def _fit_and_explain(case: str, backbone: str) -> float:
    rows, columns, classes, has_id = _SHAPES[case]
    X, y = _table(rows, 0, columns)
    if has_id:
        X["customer"] = [f"C{number:07}" for number in range(rows)]
        warnings.filterwarnings("ignore", ".*'customer'")
    y = y if classes == 2 else pd.qcut(X.x0 + X.x1, classes, labels=False)
    ViaShapClassifier(backbone, max_epochs=1, random_state=0).fit(X, y).explain(X)
    return peak_gb()


def main() -> None:
    parts = {part.__name__: part for part in (shapes, streaming, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    records = Records(RECORDS / "memory.jsonl", ("part",))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            records.replace(parts[name](Path(folder)), part=name)


if __name__ == "__main__":
    main()
