"""From a file to what `fit` takes: the columns' roles, and the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from viashap.cli.target import infer_task, read_labels, read_numbers, read_target, target_kind, with_events
from viashap.io.table_file import TableFile
from viashap.limits import MAX_COLUMNS
from viashap.notices import InputError
from viashap.serving.exposure import read_exposure
from viashap.tables.cells import as_level
from viashap.tables.columns import CellError, Column, Quantity
from viashap.tables.inference import infer_kind
from viashap.tables.selection import some
from viashap.tables.table import as_table


@dataclass(frozen=True)
class Roles:
    target: str
    weight: str | None = None
    ignored: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    groups: str | None = None
    text: list[str] = field(default_factory=list)
    exposure: str | None = None
    event: str | None = None  # with it, the target is the time

    @property
    def outcomes(self) -> list[str]:
        """The columns that say what happened to a row."""
        return [name for name in (self.target, self.event, self.exposure) if name is not None]

    @property
    def set_aside(self) -> list[str]:
        """The columns that are read, and are no features."""
        return list(dict.fromkeys([*self.outcomes, *filter(None, [self.weight, self.groups])]))

    def spelled_as(self, file: TableFile) -> Self:
        lists = {name: file.find(names) for name, names in vars(self).items() if isinstance(names, list)}
        singles = {name: file.find([column])[0] for name, column in vars(self).items() if isinstance(column, str)}
        return replace(self, **singles | lists)  # type: ignore[arg-type]

    def features(self, file: TableFile) -> list[str]:
        if len(set(self.outcomes)) < len(self.outcomes):
            raise InputError(f"{self.target!r} is the target, and cannot also be the event or the exposure.")
        names = [name for name in file.columns if name not in (*self.set_aside, *self.ignored)]
        if not names:
            raise InputError(f"{file.name} has no column to predict {self.target!r} from.")
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"{file.name} has {len(names):,} columns to fit on, and the limit is {MAX_COLUMNS:,}. Give text "
                "columns as they are rather than one-hot encoded, or select columns first."
            )
        return names


@dataclass(frozen=True)
class Examples:
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame  # for survival, the time and the event
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    exposure: pd.Series | None = None

    def take(self, rows: np.ndarray | slice) -> "Examples":
        weights, groups = (None if each is None else each[rows] for each in (self.weights, self.groups))
        exposure = None if self.exposure is None else self.exposure.iloc[rows]
        return Examples(self.X.iloc[rows], self.y.iloc[rows], weights, groups, exposure)

    def with_roles(self, file: TableFile, typed: pd.DataFrame, roles: Roles) -> Self:
        """With the events or the exposures among the `typed` columns."""
        if roles.event is not None:
            return replace(self, y=with_events(file, self.y, typed[roles.event]))
        if roles.exposure is not None:
            numbers = read_exposure(file, typed[roles.exposure])
            return replace(self, exposure=pd.Series(numbers, self.y.index, name=roles.exposure))
        return self


def read_examples(file: TableFile, roles: Roles, task: str | None) -> tuple[Examples, str]:
    """All rows of the file, and the task: the one given, else the one that the target suggests."""
    features = roles.features(file)
    typed = file.typed([*features, *roles.set_aside])
    kinds = {name: "category" if name in (*roles.categorical, *roles.text) else None for name in features}
    task = "classification" if roles.target in roles.categorical and task != "survival" else task
    kinds[roles.target] = target_kind(file, typed[roles.target], task)
    frame = file.interpret(typed, kinds | ({roles.weight: "number"} if roles.weight else {}))

    task = task or infer_task(frame[roles.target])
    y = read_target(file, typed[roles.target], frame[roles.target], task)
    weights = None if roles.weight is None else read_weights(file, frame[roles.weight])
    groups = None if roles.groups is None else read_labels(file, typed[roles.groups]).to_numpy()
    return Examples(frame[features], y, weights, groups).with_roles(file, typed, roles), task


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


def read_weights(file: TableFile, column: pd.Series) -> np.ndarray:
    weights = read_numbers(file, column)
    with file.locating(column):
        for row in np.flatnonzero(~(weights >= 0))[:1]:
            raise CellError(str(column.name), row, weights[row], "is no weight. Give a number of 0 or more.")
    return weights
