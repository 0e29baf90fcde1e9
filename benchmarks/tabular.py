"""The paper's tabular study: accuracy, fidelity and time of each model, on one core. It resumes where it stopped.

python -m benchmarks.tabular --data FOLDER                    # the models
python -m benchmarks.tabular --data FOLDER --ablations        # the ablations
python -m benchmarks.tabular --quick --records /tmp/records   # all of it in seconds, as a check of the code
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.datasets import TABLES, TOO_SLOW, Rows, Split, load_split, score
from benchmarks.recording import RECORDS, Records
from benchmarks.tabular_fidelity import fidelity
from benchmarks.tabular_models import (
    ABLATIONS,
    FASTSHAP,
    MODELS,
    PUBLISHED_COALITIONS,
    VARIANTS,
    explainer_of,
    fit,
    fit_fastshap,
)
from benchmarks.timing import TIMED_ROWS, microseconds_a_row, timed
from viashap.kernels.runtime import kernel_threads

_CURVES = ("prediction_loss", "shapley_loss", "val_prediction_loss", "val_shapley_loss")
_FEW_TIMED_ROWS = 16  # TreeSHAP of a deep forest can take seconds a row
_LARGE_ROWS = 10_000  # which parts the paper's tables into halves
_QUICK_TABLES = {"toy_binary": 2, "toy_multiclass": 3}


def study_records(folder: Path, is_capped: bool) -> Records:
    """Fits that were cut short have a file of their own, so that they never pass for results."""
    return Records(folder / f"study{'_capped' * is_capped}.jsonl", ("table", "model", "seed", "max_epochs"))


@dataclass(frozen=True)
class Trial:
    """One table and seed."""

    table: str
    split: Split
    seed: int
    max_epochs: int | None
    coalitions: int
    audit_rows: int
    records: Records

    def run(self, name: str, with_fastshap: bool) -> None:
        rival = FASTSHAP.get(name) if with_fastshap else None
        lacks_rival = rival is not None and not self._is_recorded(rival)
        if self._is_recorded(name) and not lacks_rival:
            return
        model, seconds = timed(partial(fit, name, self.split, self.seed, self.max_epochs, self.coalitions))
        if not self._is_recorded(name):
            self._record(name, model, seconds, auc=round(score(model, self.split.task, self.split.test), 5))
        if lacks_rival:
            explainer, seconds = timed(
                partial(fit_fastshap, model, self.split, self.seed, self.max_epochs, self.coalitions)
            )
            self._record(rival, explainer, seconds, coalitions=self.coalitions)

    def _identity(self, name: str) -> dict[str, Any]:
        return {"table": self.table, "model": name, "seed": self.seed, "max_epochs": self.max_epochs}

    def _is_recorded(self, name: str) -> bool:
        return self.records.has(**self._identity(name))

    def _record(self, name: str, model: Any, fit_seconds: float, **fields: Any) -> None:
        fields["fit_seconds"] = round(fit_seconds, 2)
        if explain := explainer_of(name, model):
            rows = _FEW_TIMED_ROWS if name == "random_forest" or self.max_epochs else TIMED_ROWS
            fields["explain_microseconds"] = microseconds_a_row(explain, self.split.test.X, rows)
        if hasattr(model, "audit"):
            fields |= fidelity(model, self.split.test.X[: self.audit_rows])
            fields["epochs"] = model.n_iter_
        if name.startswith("paper"):
            fields["coalitions"] = model.shapley_loss.coalitions
        if name.startswith("paper") and model.value_function == "baseline":
            fields["empty_score"] = round(float(abs(model.raw_score(model.baseline_)).max()), 3)
        if name in ABLATIONS["beta"].arms.values():
            fields["curves"] = {curve: [float(f"{loss:.4g}") for loss in model.history_[curve]] for curve in _CURVES}
        self.records.add(**self._identity(name), **fields)


def toy_split(classes: int) -> Split:
    """A small table with uneven classes, levels and missing cells."""
    numbers, y = make_classification(
        120, 4, n_informative=3, n_redundant=0, n_classes=classes, weights=[0.3] * (classes - 1), random_state=0
    )
    X = pd.DataFrame(numbers, columns=list("abcd")).mask(numbers > 1.2)
    X["d"] = pd.cut(X.d, 2, labels=["low", "high"])
    return Split(
        "binary" if classes == 2 else "multiclass",
        *(Rows(X[rows], y[rows]) for rows in (slice(50), slice(50, 70), slice(70, None))),
    )


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    tables = [name for name, table in TABLES.items() if table.task != "regression"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--data", type=Path, help="a folder of <table>.parquet files; without it, tables come from OpenML")
    add("--tables", nargs="+", choices=tables, default=[t for t in tables if TABLES[t].paper_suite], metavar="TABLE")
    add("--models", nargs="+", choices=[*MODELS, *VARIANTS], metavar="MODEL", help=f"of {', '.join(MODELS)}")
    add("--ablations", nargs="*", choices=list(ABLATIONS), help="all of them, if none is named")
    add("--no-fastshap", action="store_true", help="otherwise each KAN's first seed gets a FastSHAP explainer")
    add("--seeds", type=int, default=5)
    add("--large-seeds", type=int, help=f"fewer seeds, for the tables of {_LARGE_ROWS:,} rows or more")
    add("--coalitions", type=int, default=PUBLISHED_COALITIONS, help="for the published networks and FastSHAP")
    add("--audit-rows", type=int, default=50, help="the test rows on which fidelity is measured")
    add("--max-epochs", type=int, help="cut every fit short, and record it apart from the results")
    add("--records", type=Path, default=RECORDS, help="the folder of the records")
    add("--quick", action="store_true", help="one epoch and seed on two toy tables; needs --records")
    options = parser.parse_args(arguments)
    if options.quick:
        if options.records == RECORDS:
            parser.error("--quick needs --records, a folder of its own")
        vars(options).update(tables=list(_QUICK_TABLES), seeds=1, max_epochs=1, audit_rows=4)
    return options


def _chosen_models(options: argparse.Namespace) -> list[str]:
    if options.models is None and options.ablations is None:
        return [*MODELS, *(VARIANTS if options.quick else ())]
    ablations = [] if options.ablations is None else options.ablations or ABLATIONS
    arms = [model for ablation in ablations for model in ABLATIONS[ablation].arms.values()]
    return list(dict.fromkeys([*(options.models or ()), *arms]))


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    records = study_records(options.records, is_capped=options.max_epochs is not None)
    models = _chosen_models(options)
    with_fastshap = not options.no_fastshap and (options.models is not None or options.ablations is None)
    if not options.quick:
        # Imports and compilation happen once a process, and are no part of a fit's time.
        for name in set(models) & set(MODELS):
            fit(name, toy_split(2), seed=0, max_epochs=1)
    # Seeds come last, so that a run cut short still covers many tables.
    for seed, table in product(range(options.seeds), options.tables):
        split = toy_split(_QUICK_TABLES[table]) if options.quick else load_split(table, options.data)
        if seed >= (options.large_seeds or options.seeds) and split.row_count >= _LARGE_ROWS:
            continue
        trial = Trial(table, split, seed, options.max_epochs, options.coalitions, options.audit_rows, records)
        for name in (name for name in models if (table, name) not in TOO_SLOW):
            with threadpool_limits(1), kernel_threads(1):
                trial.run(name, with_fastshap and seed == 0)


if __name__ == "__main__":
    main()
