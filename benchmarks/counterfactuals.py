"""How many declined rows get a counterfactual, how many columns it changes, and how long it takes.

    python -m benchmarks.counterfactuals --data FOLDER

The folder is that of `benchmarks.arena`. Each model learns from at most 15,000 training rows. The cutoff declines the
riskiest part of the test rows, and 200 of those are drawn. Age is fixed. A counterfactual is valid if the model scores
it within the cutoff, and its new cells lie in the training range and are whole where all training cells are. The run
resumes from `records/counterfactuals.jsonl`.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import arena
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records

_DECLINED = {"heloc": 0.5, "give_me_some_credit": 0.2}  # the share of the test rows
_ROWS, _TRAINING_ROWS = 200, 15_000


def measure(model: Any, train: Rows, test: Rows, declined: float, bad: int) -> dict[str, float]:
    risk = model.predict_proba(test.X)[:, bad]
    cutoff, fixed = float(np.quantile(risk, 1 - declined)), [name for name in test.X if name.lower() == "age"]
    rows, changes, times = test.X[risk > cutoff].sample(_ROWS, random_state=0), [], []
    for row in rows.to_dict("records"):  # a dict is the quickest row to explain
        model.explain(row)  # the one that is timed then finds all in the processor's cache
        marks = [time.process_time()]
        model.explain(row)
        marks.append(time.process_time())
        found = model.counterfactual(row, at_most=cutoff, fixed=fixed, output=bad)
        times.append(np.diff([*marks, time.process_time()]))
        if len(found):
            new = found.iloc[0]
            names = [name for name in row if new[name] != row[name] and pd.notna(new[name])]
            is_real = all(name not in fixed and _is_real(new[name], train.X[name].dropna()) for name in names)
            changes += [len(names)] * bool(is_real and model.predict_proba(found)[0, bad] <= cutoff)
    (explaining, searching), means = np.median(times, 0), np.mean(times, 0)
    return {
        "cutoff": round(cutoff, 3),
        "valid": len(changes) / _ROWS,
        "median_changes": float(np.median(changes)),
        "milliseconds": round(1000 * searching, 1),
        "time_over_explain": round(searching / explaining, 1),
        "mean_time_over_explain": round(means[1] / means[0], 1),
    }


def _is_real(cell: Any, cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cell in cells.cat.categories
    return cells.min() <= cell <= cells.max() and bool(cell % 1 == 0 or (cells % 1).any())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of `benchmarks.arena`")
    parser.add_argument("--records", type=Path, default=RECORDS / "counterfactuals.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("name", "model"))
    warnings.simplefilter("ignore", UserWarning)
    for kind in "scorecard", "normal":
        for name in (name for name in _DECLINED if not records.has(name=name, model=kind)):
            train, test = arena.load(options.data, name, "binary")
            every = slice(None, None, -(-len(train.y) // _TRAINING_ROWS))
            train = Rows(train.X[every], train.y[every])
            model = arena.build(kind, "binary", train.X).fit(*train)
            bad = 0 if name == "heloc" else 1  # its labels are Bad and Good
            records.add(name=name, model=kind, **measure(model, train, test, _DECLINED[name], bad))
    print(records.figures().to_string())


if __name__ == "__main__":
    main()
