"""`viashap compare`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

from viashap.cli.paths import check_output, is_page, load_model
from viashap.cli.scoring import with_progress
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.io.writer import check_table_name, write_table
from viashap.monitoring import Comparison, Differences, compare
from viashap.notices import InputError, UnseenCellsWarning
from viashap.serving.batches import UnseenCells, slices_to_score
from viashap.serving.results import flat_table, value_columns
from viashap.tables.columns import Category, Column


@dataclass(frozen=True, kw_only=True)
class CompareRequest:
    old: Path
    new: Path
    data: Path
    outputs: list[Path]
    options: FileOptions
    ids: list[str]
    cutoff: float | None
    good: str | None
    of_class: str | None
    threads: int | None


def run_compare(request: CompareRequest) -> None:
    pages = [path for path in request.outputs if is_page(path)]
    tables = [path for path in request.outputs if not is_page(path)]
    if len(pages) > 1 or len(tables) > 1:
        raise InputError("compare writes at most one page and one table.")
    for path in request.outputs:
        check_output(path, request.old, request.new, request.data)
    for path in tables:
        check_table_name(path)
    old = load_model(request.old).set_params(n_jobs=request.threads)
    new = load_model(request.new).set_params(n_jobs=request.threads)

    summaries: list[Differences] = []

    def lines() -> Iterator[pd.DataFrame]:
        for ids, change in _changes(old, new, request):
            summaries.append(change.summary())
            yield _table(ids, change)

    if tables:
        write_table(with_progress(lines()), tables[0])
    else:
        summaries.extend(change.summary() for _, change in _changes(old, new, request))
    differences = reduce(add, summaries)
    for path in pages:
        differences.to_html(path)
    print(differences)
    for path in request.outputs:
        print(f"Wrote {path}.")


def _changes(
    old: TabularEstimator, new: TabularEstimator, request: CompareRequest
) -> Iterator[tuple[pd.DataFrame, Comparison]]:
    """For each part of the file, the columns that name its rows, and their change."""
    columns = _columns_of_both(old, new)
    unseen = [UnseenCells(old), UnseenCells(new)]
    with TableFile.open(request.data, [column.name for column in columns], request.options) as file:
        ids = list(dict.fromkeys(file.find(request.ids)))
        for batch in file.batches(columns, ids):
            names = batch.passed[ids] if ids else pd.DataFrame({"row": batch.positions + 1})
            for rows in slices_to_score(len(batch.X), len(columns), new.model_.loss.outputs):
                X = batch.X.iloc[rows]
                with file.locating(X), warnings.catch_warnings(action="ignore", category=UnseenCellsWarning):
                    change = compare(old, new, X, request.cutoff, good=request.good, output=request.of_class)
                    for each in unseen:
                        each.add_rows(X)
                yield names.iloc[rows], change
    for each in unseen:
        each.warn()


def _columns_of_both(old: TabularEstimator, new: TabularEstimator) -> list[Column]:
    """A column that the models read as different kinds stays as it was typed, for each to read in its own way."""
    columns = {column.name: column for column in new.model_.encoder.columns}
    for column in old.model_.encoder.columns:
        if columns.setdefault(column.name, column).kind != column.kind:
            columns[column.name] = Category(column.name, ())
    return list(columns.values())


def _table(ids: pd.DataFrame, change: Comparison) -> pd.DataFrame:
    """Each model's verdict, and then the change of the score, of the base and of each column's value."""
    verdicts = [(str(name), np.asarray(cells)) for name, cells in change.decisions().items()]
    changes = [(f"change_of_{name}", cells) for name, cells in value_columns(change)]
    return flat_table(ids, [*verdicts, *changes])
