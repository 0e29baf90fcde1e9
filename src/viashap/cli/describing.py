"""What `viashap fit` says of a file before it trains."""

from collections import Counter

import pandas as pd

from viashap.cli.fit_request import FitRequest
from viashap.cli.target import task_reason
from viashap.cli.training_data import Examples, Roles, describe_columns
from viashap.io.table_file import TableFile
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.words import is_free_text

_SHOWN_CLASSES = 10


def describe(
    file: TableFile, examples: Examples, roles: Roles, task: str, request: FitRequest, is_shown: bool = True
) -> list[Column]:
    """Say how each column was read, and give the kinds."""
    table = describe_columns(file, examples.X, [*roles.categorical, *roles.text])
    width = min(40, max(map(len, table.index)))
    lines = [f"Read {len(examples.y):,} rows of {file.name}."]
    for name, (kind, missing, cells) in table.iterrows():
        notes = filter(None, [cells, f"{missing:,} missing" if missing else ""])
        may_be_text = kind == "category" and name not in roles.categorical and request.params["backbone"] == "exact"
        is_text = name in roles.text or (may_be_text and _is_taken_for_text(examples.X[name]))
        lines.append(f"  {name:<{width}}  {'text' if is_text else kind:<8}  {'; '.join(notes)}")
    lines.append(f"The task is {task} of {roles.target!r}: {_contents(examples, roles, task)}.")
    if request.is_task_inferred:
        lines.append(task_reason(examples.y, task))
    if is_shown:
        print(*lines, sep="\n", flush=True)
    return [Category(name, ()) if kind == "category" else Quantity(name, kind) for name, kind in table["kind"].items()]


def _is_taken_for_text(cells: pd.Series) -> bool:
    counts = Counter({cell: rows for cell, rows in cells.value_counts().items() if isinstance(cell, str) and cell})
    return not isinstance(cells.dtype, pd.CategoricalDtype) and is_free_text(counts)


def _contents(examples: Examples, roles: Roles, task: str) -> str:
    if task == "classification":
        counts = Counter(examples.y.tolist())
        contents = ", ".join(f"{label!r} ({rows:,})" for label, rows in counts.most_common(_SHOWN_CLASSES))
        return contents + (f" and {len(counts) - _SHOWN_CLASSES:,} more" if len(counts) > _SHOWN_CLASSES else "")
    y = examples.y if roles.event is None else examples.y[roles.target]
    contents = f"{y.min():.6g} to {y.max():.6g}"
    if roles.event is not None:
        return f"{contents}, with {examples.y[roles.event].sum():,} events in {roles.event!r}"
    if examples.exposure is not None:
        return f"{contents}, at a rate of {y.sum() / examples.exposure.sum():.4g} for each unit of {roles.exposure!r}"
    return contents
