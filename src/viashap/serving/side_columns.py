"""What rows bring beside the model's own columns: their ids, their exposure, and the time that they have lasted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viashap.io.header import match_names, tidy
from viashap.io.table_file import TableFile
from viashap.losses.base import Loss
from viashap.losses.target_cells import check_exposure
from viashap.notices import InputError
from viashap.tables.cells import holds_durations
from viashap.tables.columns import CellError, Quantity
from viashap.tables.table import as_table

Source = str | float | None  # the name of a column, or one number for all rows


@dataclass(frozen=True)
class SideColumns:
    """Each name is spelled as in the input."""

    ids: tuple[str, ...] = ()
    exposure: Source = None
    after: Source = None

    @property
    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*self.ids, *(each for each in (self.exposure, self.after) if isinstance(each, str))])
        )


def find_exposure(loss: Loss, names: Sequence[str], source: str, asked: Source, how_to_ask: str) -> Source:
    """The exposure that was `asked` for, or else the one of the input's `names` that the model was fitted with."""
    if asked is not None and not loss.has_log_link:
        raise InputError("An exposure needs a model with a log link.", "Fit one with {poisson}, {gamma} or {tweedie}.")
    exposure = loss.exposure_name if asked is None else asked
    if not isinstance(exposure, str):
        return exposure
    if asked is None and tidy(exposure).casefold() not in (tidy(name).casefold() for name in names):
        raise InputError(
            f"The model was fitted with an exposure, and {source} has no column {exposure!r}. Name the column with "
            f"{how_to_ask}, or give one number for all rows there: 1 gives the rate.",
            column=exposure,
            parameter="exposure",
        )
    return names[match_names([exposure], names, source)[0]]


def read_exposure(file: TableFile, typed: pd.DataFrame, exposure: Source) -> np.ndarray | None:
    """Each row's, from the columns as the file holds them. A fault is named by its place in the file."""
    if exposure is None:
        return None
    cells: Any = file.interpret(typed, {exposure: "number"}) if isinstance(exposure, str) else exposure
    with file.locating(typed):
        return check_exposure(cells, len(typed))[0]


def read_after(file: TableFile, typed: pd.DataFrame, after: Source, loss: Loss) -> Any:
    """How long each row has lasted, as `predict_survival` takes it."""
    if not isinstance(after, str):
        return after
    if loss.has_durations or holds_durations(typed[after].array):
        return typed[after].to_numpy()
    with file.locating(typed):
        times = Quantity(after, "number").read(as_table(file.interpret(typed, {after: "number"})).columns[0])
        is_time = times >= 0
        if not is_time.all():
            row = int(is_time.argmin())
            raise CellError(after, row, typed[after].iloc[row], "is no time of 0 or more.")
    return times
