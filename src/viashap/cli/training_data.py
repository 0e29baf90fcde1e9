"""From a file to what `fit` takes: the columns' roles, the target and the task."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from viashap.tables.cells import as_level, as_number, convert
from viashap.tables.columns import CellError, Column, Quantity
from viashap.tables.files.table_file import TableFile
from viashap.tables.inference import infer_kind
from viashap.tables.selection import some
from viashap.tables.table import as_table

_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None = None
    ignored: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    groups: str | None = None

    def spelled_as(self, file: TableFile) -> Self:
        lists = {name: file.find(names) for name, names in vars(self).items() if isinstance(names, list)}
        singles = {name: file.find([column])[0] for name, column in vars(self).items() if isinstance(column, str)}
        return replace(self, **singles | lists)  # type: ignore[arg-type]

    def features(self, file: TableFile) -> list[str]:
        names = [name for name in file.columns if name not in (self.target, self.weight, self.groups, *self.ignored)]
        if not names:
            raise ValueError(f"{file.name} has no column to predict {self.target!r} from.")
        return names


@dataclass(frozen=True)
class Examples:
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Examples":
        weights, groups = (None if each is None else each[rows] for each in (self.weights, self.groups))
        return Examples(self.X.iloc[rows], self.y.iloc[rows], weights, groups)


def read_examples(file: TableFile, roles: Roles, task: str | None) -> tuple[Examples, str]:
    """All rows of the file, and the task: the one given, else the one that the target suggests."""
    features = roles.features(file)
    typed = file.typed([*features, *dict.fromkeys(filter(None, [roles.target, roles.weight, roles.groups]))])
    _refuse_missing(file, typed[roles.target], typed[roles.target].astype("string").fillna("").to_numpy() == "")
    is_labelled = task == "classification" or roles.target in roles.categorical
    kinds = {name: "category" if name in roles.categorical else None for name in features}
    kinds |= {roles.target: "category" if is_labelled else task and "number"}
    frame = file.interpret(typed, kinds | ({roles.weight: "number"} if roles.weight else {}))

    task = "classification" if is_labelled else task or infer_task(frame[roles.target])
    is_number = frame[roles.target].dtype.kind == "f"
    y = read_target(file, (frame if is_number else typed)[roles.target], task)
    weights = None if roles.weight is None else read_weights(file, frame[roles.weight])
    groups = None if roles.groups is None else read_target(file, typed[roles.groups], "classification").to_numpy()
    return Examples(frame[features], y, weights, groups), task


def infer_task(y: pd.Series) -> str:
    cells = as_table(y.to_frame()).columns[0]
    kind = infer_kind(cells)
    if kind == "time":
        raise ValueError(f"The target {y.name!r} holds dates. Predict a number of days, or pass --task classification.")
    if kind == "category":
        return "classification"
    numbers = pd.Series(convert(cells, as_number)[0]).dropna()
    is_few = numbers.nunique() <= np.clip(len(numbers) // 2, 2, _MOST_NUMBERED_CLASSES)
    return "classification" if is_few and (numbers % 1 == 0).all() else "regression"


def read_target(file: TableFile, y: pd.Series, task: str) -> pd.Series:
    """Numbers for a regression. Else labels, of which whole numbers become integers."""
    if task == "regression":
        numbers = _numbers(file, y)
        _refuse_missing(file, y, np.isnan(numbers))
        return pd.Series(numbers, y.index, name=y.name)
    positions, different = pd.factorize(y, use_na_sentinel=False)
    levels = [as_level(label) for label in different]
    _refuse_missing(file, y, np.array([level is None for level in levels])[positions])
    if all(
        level and len(level) < 19 and level.removeprefix("-").isdecimal() and level == str(int(level))
        for level in levels
    ):
        return pd.Series(np.array(levels, dtype=np.int64)[positions], y.index, name=y.name)
    if y.dtype.kind == "b":
        return y.astype(bool)
    return pd.Series(np.array(levels, dtype=object)[positions], y.index, object, y.name)


def describe_columns(file: TableFile, X: pd.DataFrame, categorical: list[str]) -> pd.DataFrame:
    """Each column's kind, missing cells and contents. Every cell is checked, so that no fault waits for training."""
    described: dict[str, tuple[str, int, str]] = {}
    for name, cells in zip(X.columns, as_table(X).columns, strict=True):
        kind = "category" if name in categorical else infer_kind(cells)
        if kind == "category":
            counts = X[name].value_counts()
            counts = counts[[as_level(level) is not None for level in counts.index]].loc[lambda each: each > 0]
            commonest = some([str(level)[:20] for level in counts.index[:3]]) + (", …" if len(counts) > 3 else "")
            described[name] = kind, len(X) - counts.sum(), f"{len(counts):,} levels: {commonest}" if len(counts) else ""
        else:
            column = Quantity(name, kind)
            with file.locating(X):
                numbers = column.read(cells)
            present = numbers[~np.isnan(numbers)]
            ends = column.write(np.array([present.min(), present.max()])) if len(present) else []
            shown = [f"{end:.6g}" if kind == "number" else str(end)[:10] for end in ends]
            described[name] = kind, len(X) - len(present), " to ".join(shown)
    return pd.DataFrame.from_dict(described, orient="index", columns=["kind", "missing", "contents"])


def check_cells(file: TableFile, X: pd.DataFrame, columns: Sequence[Column]) -> None:
    """For rows that will be sampled or mixed with others, after which a fault could not be traced to its line."""
    with file.locating(X):
        for column, cells in zip(columns, as_table(X).columns, strict=True):
            column.read(cells)


def _numbers(file: TableFile, column: pd.Series) -> np.ndarray:
    cells = file.interpret(column.to_frame(), {str(column.name): "number"}) if column.dtype.kind != "f" else column
    with file.locating(column):
        return Quantity(str(column.name), "number").read(as_table(pd.DataFrame(cells)).columns[0])


def read_weights(file: TableFile, column: pd.Series) -> np.ndarray:
    weights = _numbers(file, column)
    with file.locating(column):
        for row in np.flatnonzero(~(weights >= 0))[:1]:
            raise CellError(str(column.name), row, weights[row], "is no weight. Give a number of 0 or more.")
    return weights


def _refuse_missing(file: TableFile, y: pd.Series, is_missing: np.ndarray) -> None:
    if is_missing.any():
        others = f", nor have {is_missing.sum() - 1:,} later rows" if is_missing.sum() > 1 else ""
        raise ValueError(
            f"{file.place(y.index[is_missing.argmax()])}: this row has no {y.name!r}{others}. Remove rows of totals "
            "or notes, and those whose outcome is unknown."
        )
