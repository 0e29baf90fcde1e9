"""`y`, `sample_weight` and `exposure`, in whatever container they come, as arrays with one entry for each row."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from viashap.losses.exposure import UNNAMED
from viashap.notices import InputError, warn_user
from viashap.tables.amounts import read_amounts
from viashap.tables.cells import holds_durations
from viashap.tables.columns import CellError
from viashap.tables.table import unmasked


class TargetError(CellError):
    """A target or an exposure that the loss cannot take. `column` is None if it came without a name."""

    def __init__(self, argument: str, row: int, cell: Any, problem: str, advice: str, column: str | None) -> None:
        self.cell = cell.item() if isinstance(cell, np.generic) else cell
        self.problem = problem
        where = argument if column in (None, argument) else f"{argument}, column {column!r}"
        InputError.__init__(self, f"{where}, row {row}: {self.cell!r} {problem}", advice, column, int(row), argument)
        self.args = argument, row, self.cell, problem, advice, column  # A pickle builds it again from these.


def label_column(y: Any, n_rows: int, argument: str, warn: bool) -> tuple[np.ndarray, str | None]:
    """The labels as given, and their column's name if it has one."""
    cells, names = as_columns(y, n_rows, argument)
    if cells.ndim == 2 and cells.shape[1] > 1:
        raise ValueError(
            f"{argument} should be a 1d array of labels, but has shape {cells.shape}. Fit a model for each."
        )
    if cells.ndim == 2 and warn:
        message = "A column-vector y was passed when a 1d array was expected. It is read as one column of labels."
        warn_user(DataConversionWarning(message))
    return cells.reshape(n_rows), names[0] if names else None


def target_columns(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, list[str] | None]:
    """(rows, targets) finite numbers, and the targets' names if they have any."""
    cells, names = as_columns(y, n_rows, argument)
    if names and len(set(names)) < len(names):
        raise ValueError(f"{argument} has two targets of one name, among {names}. Rename them.")
    cells = cells.reshape(n_rows, -1)
    # Each target has its own currency and its own decimal mark.
    numbers = np.stack([as_numbers(column) for column in cells.T], 1)
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        raise InputError(
            f"{argument} holds {cells[row, column]} in row {row}. Targets must be numbers, with no NaN or infinity: "
            "drop such rows, or use ViaShapClassifier for labels.",
            row=int(row),
            parameter=argument,
        )
    return numbers, names


def are_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    cells = unmasked(sample_weight)
    cells = np.full(n_rows, cells) if cells.ndim == 0 else cells
    if cells.shape != (n_rows,):
        raise ValueError(f"sample_weight must hold one number for each of the {n_rows} rows, not shape {cells.shape}.")
    weights = as_numbers(cells)
    is_weight = np.isfinite(weights) & (weights >= 0)
    if not is_weight.all():
        row = int(is_weight.argmin())
        message = f"sample_weight is {cells[row]} in row {row}, and must be a finite number, not negative."
        raise InputError(message, row=row, parameter="sample_weight")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. At least one weight must be above zero.")
    return weights


def check_exposure(exposure: Any, n_rows: int, argument: str = "exposure") -> tuple[np.ndarray, str]:
    """A positive number for each row, and the name of their column. One number stands for all rows."""
    if isinstance(exposure, str):
        message = f"{argument} must be numbers, not a name. Pass table[{exposure!r}], or use exposure_column."
        raise InputError(message, parameter=argument)
    if np.ndim(exposure) == 0:
        exposure = np.full(n_rows, exposure)
    cells, names = as_columns(exposure, n_rows, argument)
    if cells.size != n_rows or cells.dtype.kind in "mM" or holds_durations(cells.ravel()):
        message = f"{argument} must be one column of numbers, such as years, not {cells.dtype} of shape {cells.shape}."
        raise InputError(message, parameter=argument)
    cells = cells.ravel()
    name = names[0] if names else None
    numbers = as_numbers(cells)
    is_exposure = np.isfinite(numbers) & (numbers > 0)
    if not is_exposure.all():
        row = int(is_exposure.argmin())
        advice = "Correct it, or leave out the rows that were never at risk."
        raise TargetError(argument, row, cells[row], "is no exposure above 0.", advice, name)
    return numbers, name or UNNAMED


def as_numbers(cells: np.ndarray) -> np.ndarray:
    """One column, which may be typed as money or as percentages. NaN where a cell is missing, or is no number."""
    if cells.dtype.kind in "fiub":
        return cells.astype(float)
    numbers, _ = read_amounts(cells)
    return numbers


def as_columns(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, list[str] | None]:
    if y is None:
        raise ValueError(f"This estimator requires {argument} to be passed, but the target {argument} is None.")
    if isinstance(y, str):
        raise ValueError(
            f"{argument} must be the target's values, not its name. Pass table[{y!r}], and drop it from X."
        )
    if scipy.sparse.issparse(y):
        raise ValueError(f"{argument} is a sparse matrix. Pass it dense, with {argument}.toarray().")
    if not isinstance(y, pd.DataFrame | pd.Series):
        native = nw.from_native(y, pass_through=True, allow_series=True)
        y = native.to_pandas() if isinstance(native, nw.DataFrame | nw.Series) else y
    names = None
    if isinstance(y, pd.DataFrame):
        names = [str(name) for name in y.columns]
    elif isinstance(y, pd.Series) and y.name not in (None, ""):
        names = [str(y.name)]
    cells = unmasked(y)
    if cells.dtype.kind == "U" and isinstance(y, list | tuple) and not all(isinstance(each, str) for each in y):
        cells = np.asarray(y, dtype=object)  # NumPy would turn a NaN among text into the label "nan"
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    if cells.ndim not in (1, 2) or len(cells) != n_rows or cells.size == 0:
        raise ValueError(f"{argument} must have one entry for each of the {n_rows} rows, but has shape {cells.shape}.")
    return cells, names
