"""The exposure of the rows that are scored, from a column beside the model's own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from viashap.estimators.tabular import TabularEstimator
from viashap.io.header import match_names, tidy
from viashap.io.table_file import TableFile
from viashap.losses.log_link import LogLink
from viashap.losses.target_cells import check_exposure
from viashap.notices import InputError, warn_user


def exposure_column(model: TabularEstimator, names: Sequence[str], source: str, asked: str | None = None) -> str | None:
    """Which of `names` holds the exposure: the one `asked` for, or else the one that the model was fitted with."""
    loss = model.model_.loss
    if asked is not None and not isinstance(loss, LogLink):
        raise InputError("An exposure needs a model with a log link.", "Fit one with {poisson}, {gamma} or {tweedie}.")
    name = asked or (loss.exposure_name if isinstance(loss, LogLink) else None)
    if name is not None and asked is None and tidy(name).casefold() not in (tidy(each).casefold() for each in names):
        warn_user(f"{source} has no column {name!r}, so each prediction is the rate: that for an exposure of 1.")
        return None
    return name and names[match_names([name], names, source)[0]]


def read_exposure(file: TableFile, typed: pd.Series) -> np.ndarray:
    """The numbers of a column as the file holds it. A fault is named by its place in the file."""
    cells = file.interpret(typed.to_frame(), {str(typed.name): "number"})
    with file.locating(typed):
        return check_exposure(cells, len(cells))[0]
