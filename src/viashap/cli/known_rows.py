"""Rows for a model that is already fitted, and so knows the kinds of its columns and of its target."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from viashap.cli.target import read_known_target, with_events
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.losses.base import Loss
from viashap.notices import InputError
from viashap.tables.cells import as_number
from viashap.tables.columns import CellError, Column
from viashap.tables.table import as_table


def read_whole(model: TabularEstimator, path: Path, options: FileOptions) -> pd.DataFrame:
    encoder = model.model_.encoder
    with TableFile.open(path, encoder.names, options) as file:
        X = file.read(encoder.columns).X
        check_cells(file, X, encoder.columns)
    return X


def check_cells(file: TableFile, X: pd.DataFrame, columns: Sequence[Column]) -> None:
    """For rows that will be sampled or mixed with others, after which a fault could not be traced to its line."""
    with file.locating(X):
        for column, cells in zip(columns, as_table(X).columns, strict=True):
            column.read(cells)


def target_names(loss: Loss, typed: list[str]) -> list[str]:
    """Those given with `--target`, or else those of the fit."""
    names = typed or loss.target_names
    if not names:
        raise InputError("This model was fitted on a target with no name. Name its column with --target.")
    if loss.is_survival and len(names) != 2:
        raise InputError("A survival model has two targets. Pass --target for the time, and again for the event.")
    if not loss.is_survival and not loss.has_classes and len(names) != loss.outputs:
        raise InputError(f"The model has {loss.outputs} targets. Pass --target once for each, in order.")
    return names


def read_outcomes(loss: Loss, file: TableFile, typed: pd.DataFrame) -> pd.Series | pd.DataFrame:
    """The target, from the `typed` columns that `target_names` names."""
    if loss.is_survival:
        time = read_known_target(file, typed.iloc[:, 0], "survival")
        return with_events(file, time, typed.iloc[:, 1]).set_axis(loss.target_names, axis=1)
    if loss.classes is None:
        y = pd.concat([read_known_target(file, column, "regression") for _, column in typed.items()], axis=1)
        return y.set_axis(loss.output_names, axis=1).squeeze(axis=1)
    y = read_known_target(file, typed.iloc[:, -1], "classification")
    check_labels(loss, file, y)
    return y


def check_labels(loss: Loss, file: TableFile, y: pd.Series) -> None:
    """A label that is no class is named by its place in the file. A missing one passes."""
    for row, label in y.reset_index(drop=True).drop_duplicates().items():
        number = as_number(label)
        is_missing = number is not None and math.isnan(number)
        if not is_missing and loss.number_of(label) is None:
            with file.locating(y):
                raise CellError(
                    y.name, row, label, f"is not one of the model's classes, {loss.description['classes']}."
                )
