"""The scorecard's time to fit beside that of InterpretML's EBM, and its SQL beside Python.

    python -m benchmarks.scorecard --data FOLDER

The folder is that of `benchmarks.arena`, which gives the scorecard's Elo. Both models have their default settings and
one core, and times are the processor's. EBM is stopped at `--cap` times the scorecard's time, so its ratio is then a
lower bound. The run resumes from `records/scorecard.jsonl` and `records/sql.jsonl`.
"""

import argparse
import math
import signal
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import arena, engines, peers
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records

_SQL_TABLES, _SQL_ROWS = ("give_me_some_credit", "hr_job_change"), 100_000
_TICK = 0.2  # seconds


class _OutOfTime(BaseException):
    pass


def seconds_to_fit(model: Any, train: Rows, most: float = math.inf) -> float:
    """The fit is ended once it has used `most`, which is then the result."""
    start = time.process_time()

    def look_at_the_clock(*_: Any) -> None:  # the timer's own count can run ahead of it
        if time.process_time() - start >= most:
            raise _OutOfTime

    signal.signal(signal.SIGPROF, look_at_the_clock)
    try:
        signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
        model.fit(*train)
    except (_OutOfTime, ValueError):  # NumPy can swallow the first, and EBM then raises the second
        if time.process_time() - start < most:
            raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return min(time.process_time() - start, most)


def race(task: str, train: Rows, cap: float) -> dict[str, Any]:
    model = arena.build("scorecard", task, train.X)
    with threadpool_limits(1):
        own = seconds_to_fit(model, train)
        theirs = seconds_to_fit(peers.ebm(task, 0), train, cap * own)
    sections = list(model.scorecard().sections())
    bins = [len(each.points) for each in sections if each.rows is not None]
    times = {"seconds": round(own, 3), "ebm_seconds": round(theirs, 3), "ebm_was_stopped": theirs == cap * own}
    return times | {"median_bins": float(np.median(bins or [0])), "pairs": len(sections) - len(bins)}


def sql_errors(task: str, train: Rows, test: Rows, postgres: engines.Engine) -> dict[str, float]:
    """The largest difference of any score or value, on test rows with a twentieth of their cells removed or new."""
    model, generator = arena.build("scorecard", task, train.X).fit(*train), np.random.default_rng(0)
    rows = test.X.sample(_SQL_ROWS, replace=True, random_state=0).reset_index(drop=True)
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].astype(object).mask(generator.random(_SQL_ROWS) < 0.05, "a new level")
    rows = rows.mask(generator.random(rows.shape) < 0.05).assign(row=np.arange(_SQL_ROWS))
    wanted, errors = np.column_stack([model.raw_score(rows), model.explain(rows).values]), {}
    for dialect, run in {"duckdb": engines.in_duckdb, "sqlite": engines.in_sqlite, "postgres": postgres}.items():
        result = run(rows, "applicants", model.to_sql("applicants", dialect, ids="row")).set_index("row").sort_index()
        found = result.filter(regex="^(score$|value_)").to_numpy()
        errors[dialect] = float(np.abs(found - wanted).max())
    return errors


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of `benchmarks.arena`")
    parser.add_argument("--tables", type=int, default=None, help="race on only this many, the smallest")
    parser.add_argument("--cap", type=float, default=6)
    parser.add_argument("--records", type=Path, default=RECORDS, help="a folder")
    options = parser.parse_args(arguments)
    races, queries = (Records(options.records / f"{name}.jsonl", ("name",)) for name in ("scorecard", "sql"))
    warnings.simplefilter("ignore", UserWarning)  # of ids and rare levels, which the tables have as published
    tasks, (X, y) = arena.tasks(options.data), (np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2)
    for model in arena.build("scorecard", "binary", X), peers.ebm("binary", 0).set_params(max_rounds=1, outer_bags=1):
        model.fit(X, y)  # so that no table is charged for loading compiled code
    for name, task in list(tasks.items())[: options.tables]:
        if not races.has(name=name):
            races.add(name=name, **race(task, arena.load(options.data, name, task)[0], options.cap))
    if names := [name for name in _SQL_TABLES if not queries.has(name=name)]:
        with engines.postgres_server(engines.postgres_programs()) as postgres:
            for name in names:
                errors = sql_errors(tasks[name], *arena.load(options.data, name, tasks[name]), postgres)
                queries.add(name=name, rows=_SQL_ROWS, **errors)
    frame = races.figures().assign(ratio=lambda each: each.ebm_seconds / each.seconds)
    print(frame.round(1).to_string(), queries.figures().to_string(), sep="\n")


if __name__ == "__main__":
    main()
