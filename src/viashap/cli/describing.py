"""What `viashap fit` says of a file before it trains."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from viashap.cli.fit_request import FitRequest
from viashap.cli.roles import Roles
from viashap.cli.target import task_reason
from viashap.cli.training_data import Examples
from viashap.explanation.wording import count_text
from viashap.io.table_file import TableFile
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.kinds import infer_kind, quantity_reader
from viashap.tables.people import FEWEST_HOLDERS, Repeats, levels_name_people
from viashap.tables.selection import some
from viashap.tables.table import Cells, as_table
from viashap.tables.words import is_free_text

_SHOWN_CLASSES = 10
_SHOWN_LEVELS = 3
_LEVEL_WIDTH = 20
_NAME_WIDTH = 40


@dataclass(frozen=True)
class ColumnSummary:
    column: Column  # which knows only its name and its kind
    missing: int
    contents: str


def summarise_columns(file: TableFile, X: pd.DataFrame, roles: Roles) -> list[ColumnSummary]:
    """Every cell is checked, so that no fault waits for training."""
    summaries = []
    for name, cells in zip(X.columns, as_table(X).columns, strict=True):
        kind = "category" if name in (*roles.categorical, *roles.text) else infer_kind(cells)
        with file.locating(X):
            if kind == "category":
                summaries.append(_of_levels(X[name]))
            else:
                summaries.append(_of_numbers(quantity_reader(name, kind, cells), cells))
    return summaries


def print_reading(
    source: str, examples: Examples, summaries: list[ColumnSummary], roles: Roles, task: str, request: FitRequest
) -> None:
    """Say how each column was read, and what will be predicted."""
    print(f"Read {len(examples.y):,} rows of {source}.")
    width = min(_NAME_WIDTH, max(len(each.column.name) for each in summaries))
    for each in summaries:
        name = each.column.name
        may_be_text = each.column.kind == "category" and name not in roles.categorical and request.backbone == "exact"
        is_text = name in roles.text or (may_be_text and _is_taken_for_text(examples.X[name]))
        notes = filter(None, [each.contents, f"{each.missing:,} missing" if each.missing else ""])
        print(f"  {name:<{width}}  {'text' if is_text else each.column.kind:<8}  {'; '.join(notes)}")
    if examples.groups is not None:
        print(f"Rows with the same {examples.groups.name!r} are held out together.")
    print(f"The task is {task} of {roles.target!r}: {_target_contents(examples, roles, task)}.", flush=True)
    if request.is_task_inferred:
        print(task_reason(examples.y, task), flush=True)


def _of_levels(cells: pd.Series) -> ColumnSummary:
    """The output may go into a log, so it shows no level that could single out a person."""
    name = str(cells.name)
    counts = cells.value_counts()
    counts = counts[[as_level(level) is not None and rows > 0 for level, rows in counts.items()]]
    contents = count_text(len(counts), "level") if len(counts) else ""
    repeats = Repeats(np.arange(len(counts)).repeat(counts), counts.to_numpy(), counts.to_numpy())
    common = counts.index[counts >= FEWEST_HOLDERS][:_SHOWN_LEVELS]
    if len(common) and not levels_name_people(name, [str(level) for level in counts.index], repeats):
        contents += f": {some([str(level)[:_LEVEL_WIDTH] for level in common])}"
        if len(counts) > len(common):
            contents += ", …"
    return ColumnSummary(Category(name, ()), len(cells) - counts.sum(), contents)


def _of_numbers(column: Quantity, cells: Cells) -> ColumnSummary:
    numbers = column.read(cells)
    present = numbers[~np.isnan(numbers)]
    ends = [present.min(), present.max()] if len(present) else []
    return ColumnSummary(column, len(numbers) - len(present), " to ".join(_end_text(column, end) for end in ends))


def _end_text(column: Quantity, number: float) -> str:
    if column.kind == "time":
        return str(np.datetime64(int(number), "s").astype("datetime64[D]"))
    return column.typed(number) or f"{number:.6g}"


def _is_taken_for_text(cells: pd.Series) -> bool:
    counts = Counter({cell: rows for cell, rows in cells.value_counts().items() if isinstance(cell, str) and cell})
    return not isinstance(cells.dtype, pd.CategoricalDtype) and is_free_text(counts)


def _target_contents(examples: Examples, roles: Roles, task: str) -> str:
    if task == "classification":
        counts = Counter(examples.y.tolist())
        contents = ", ".join(f"{label!r} ({rows:,})" for label, rows in counts.most_common(_SHOWN_CLASSES))
        return contents + (f" and {len(counts) - _SHOWN_CLASSES:,} more" if len(counts) > _SHOWN_CLASSES else "")
    y = examples.y if roles.event is None else examples.y[roles.target]
    contents = f"{y.min()} to {y.max()}" if y.dtype.kind == "m" else f"{y.min():.6g} to {y.max():.6g}"
    if roles.event is not None:
        return f"{contents}, with {examples.y[roles.event].sum():,} events in {roles.event!r}"
    if examples.exposure is not None:
        return f"{contents}, at a rate of {y.sum() / examples.exposure.sum():.4g} for each unit of {roles.exposure!r}"
    return contents
