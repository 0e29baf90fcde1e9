"""Arguments of a report that name a column of `X`, or hold its cells."""

import math
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from viashap.losses.base import Loss
from viashap.losses.log_link import LogLink
from viashap.losses.target_cells import check_exposure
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
    """From a name or from cells. With neither, from the column of the name that the exposure had in the fit."""
    if not isinstance(loss, LogLink):
        if given is None:
            return None
        message = "An exposure needs a model with a log link, and this has none."
        raise InputError(message, "Leave it out, or fit with {poisson}, {gamma} or {tweedie}.", parameter="exposure")
    if given is None and loss.exposure_name in (table.names or ()):
        given = loss.exposure_name
    if isinstance(given, str):
        ((name, cells),) = named_columns(table, given, "exposure").items()
        given = pd.Series(cells, name=name)
    if given is None and loss.exposure_name is not None and has_outcomes:
        raise InputError(
            f"The model was fitted with an exposure, and X has no column {loss.exposure_name!r}. Give exposure as the "
            "name of a column or as its cells, or as 1 if each row has one unit.",
            parameter="exposure",
        )
    return None if given is None else check_exposure(given, table.n_rows)[0]


def checked_cutoff(cutoff: Any, is_probability: bool, outputs: int) -> float:
    if isinstance(cutoff, bool) or not isinstance(cutoff, Real) or not math.isfinite(cutoff):
        raise InputError(f"cutoff must be a finite number, not {cutoff!r}.", parameter="cutoff")
    if is_probability and not 0 <= float(cutoff) <= 1:
        raise InputError(
            f"cutoff is {cutoff}, and must be a probability from 0 to 1. For 8%, write 0.08.", parameter="cutoff"
        )
    if outputs > 1:
        raise InputError(
            f"A cutoff is on one class or target, and the model has {outputs:,}. Name the bad one as output.",
            parameter="cutoff",
        )
    return float(cutoff)
