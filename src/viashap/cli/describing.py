"""What `viashap fit` says of a file before it trains."""

from collections import Counter

from viashap.cli.target import task_reason
from viashap.cli.training_data import Examples, Roles, describe_columns
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.files.table_file import TableFile

_SHOWN_CLASSES = 10


def describe(
    file: TableFile, examples: Examples, roles: Roles, task: str, is_inferred: bool, is_shown: bool = True
) -> list[Column]:
    """Say how each column was read, and give the kinds."""
    table = describe_columns(file, examples.X, [*roles.categorical, *roles.text])
    width = min(40, max(map(len, table.index)))
    lines = [f"Read {len(examples.y):,} rows of {file.name}."]
    for name, (kind, missing, cells) in table.iterrows():
        notes = filter(None, [cells, f"{missing:,} missing" if missing else ""])
        lines.append(f"  {name:<{width}}  {'text' if name in roles.text else kind:<8}  {'; '.join(notes)}")
    lines.append(f"The task is {task} of {roles.target!r}: {_contents(examples, roles, task)}.")
    if is_inferred:
        lines.append(task_reason(examples.y, task))
    if is_shown:
        print(*lines, sep="\n", flush=True)
    return [Category(name, ()) if kind == "category" else Quantity(name, kind) for name, kind in table["kind"].items()]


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
