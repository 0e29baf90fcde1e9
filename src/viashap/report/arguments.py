"""Arguments that name a column of `X`, or hold its cells."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from viashap.explanation.columns import ShownColumn
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_weights
from viashap.model.record import FitRecord
from viashap.notices import InputError
from viashap.tables.selection import select_columns
from viashap.tables.table import Cells, Table, as_table, unmasked


def named_columns(table: Table, given: Any, argument: str) -> dict[str, Cells]:
    """From a name, a list of names, a column of cells or a table of them. Cells are taken by position."""
    if given is None:
        return {}
    names = table.names or [f"x{i}" for i in range(len(table.columns))]
    native = nw.from_native(given, pass_through=True, allow_series=True)
    is_names = isinstance(given, list | tuple) and len(given) != table.n_rows and len(given) <= len(names)
    if is_names or np.isscalar(given):
        return {names[position]: table.columns[position] for position in select_columns(given, names, argument)}
    if isinstance(native, nw.Series):
        given = native.alias(argument if native.name in (None, "") else str(native.name)).to_frame().to_native()
    elif not isinstance(native, nw.DataFrame):
        cells = np.array(given, dtype=object) if isinstance(given, list | tuple) else unmasked(given)
        if cells.ndim != 1:
            message = f"{argument} must name a column of X, or hold one cell for each row. It has shape {cells.shape}."
            raise InputError(message, parameter=argument)
        given = pd.DataFrame({argument: cells})
    if len(given) != table.n_rows:
        raise InputError(
            f"{argument} has {len(given):,} cells, and X has {table.n_rows:,} rows. Give one cell for each row, or "
            "the name of a column of X.",
            parameter=argument,
        )
    columns = as_table(given)
    return dict(zip(columns.names or [], columns.columns, strict=True))


def read_exposure(table: Table, given: Any, loss: Loss, has_outcomes: bool) -> np.ndarray | None:
    """From a name or from cells. With neither, from the column that held it in the fit, which only outcomes need."""
    if given is None and not has_outcomes and loss.find_exposure(table) is None:
        return None
    return loss.exposures(table, _cells_of(table, given, "exposure"))


def read_weights(table: Table, given: Any) -> np.ndarray | None:
    return None if given is None else check_weights(_cells_of(table, given, "sample_weight"), table.n_rows)


def read_subjects(table: Table, given: Any, record: FitRecord | None) -> np.ndarray | None:
    """Each row's subject, by number. By default they come from the columns that told the subjects in the fit."""
    validation = None if record is None else record.validation
    if given is None and validation is not None and validation.by == "subject":
        names = table.names or []
        columns = [table.columns[names.index(name)] for name in validation.columns if name in names]
    else:
        columns = list(named_columns(table, given, "groups").values())
    if not columns:
        return None
    numbers = [ShownColumn.of("", cells, "category").numbers for cells in columns]
    # A row whose subject is not known is a subject of its own.
    keys = np.where(np.isnan(numbers), -1 - np.arange(table.n_rows), numbers)
    return np.unique(keys, axis=1, return_inverse=True)[1].ravel()


def _cells_of(table: Table, given: Any, argument: str) -> Any:
    if not isinstance(given, str):
        return given
    ((name, cells),) = named_columns(table, given, argument).items()
    return pd.Series(cells, name=name)
