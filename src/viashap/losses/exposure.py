"""Each row's exposure, which comes as an argument or as a column of X that is no feature."""

from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from viashap.notices import InputError
from viashap.tables.table import Table

UNNAMED = "exposure"  # the name of an exposure that came without one


class Exposed(NamedTuple):
    """A target with each row's exposure. It may stand wherever `LogLink` takes `y`."""

    y: Any
    exposure: Any
    position: int | None = None  # of the exposure in X, if it came from there
    feature_count: int | None = None  # of the other columns of X


def exposure_at(table: Table, position: int) -> pd.Series:
    """That column, with its name."""
    name = UNNAMED if table.names is None else table.names[position]
    return pd.Series(table.columns[position], name=name)


def without_column(table: Table, position: int) -> Table:
    columns = [cells for place, cells in enumerate(table.columns) if place != position]
    if table.names is None:
        return replace(table, columns=columns)
    names = [name for place, name in enumerate(table.names) if place != position]
    return replace(table, columns=columns, names=names)


def no_exposure() -> InputError:
    return InputError("An exposure needs a log link.", "Use {poisson}, {gamma} or {tweedie}.", parameter="exposure")
