"""Errors and warnings that say which column, row and parameter they are about."""

import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)

# What the fields of a piece of advice stand for in Python. The command line has its own words for them.
PYTHON_WORDS = {
    "keep": "wild_targets='keep'",
    "cap": "wild_targets='cap'",
    "time": "time_column",
    "special": "special_codes",
    "categorical": "categorical_features",
    "convert": "Convert it with pd.to_numeric or pd.to_datetime",
    "drop": "Drop the column",
    "regressor": "ViaShapRegressor",
    "monotone": "monotonic_cst",
    "groups": "groups= in fit",
    "balanced": "class_weight='balanced'",
    "text": "text_features",
    **{loss: f"loss={loss!r}" for loss in ("squared_error", "poisson", "gamma", "tweedie")},
}


class Notice(Exception):
    """`column`, `row` (a position) and `parameter` are None where they do not apply."""

    def __init__(
        self,
        message: str,
        advice: str = "",
        column: str | None = None,
        row: int | None = None,
        parameter: str | None = None,
    ) -> None:
        super().__init__(message, advice, column, row, parameter)
        self.message, self.advice, self.column, self.row, self.parameter = self.args

    def worded(self, words: Mapping[str, str]) -> str:
        """Only the advice has fields. The message may hold a user's text, which is never rewritten."""
        return f"{self.message} {self.advice.format_map(words)}".rstrip()

    def __str__(self) -> str:
        return self.worded(PYTHON_WORDS)


class InputError(Notice, ValueError):
    """A table, target or setting that viashap cannot take. It has `column`, `row` and `parameter`."""


class ViaShapWarning(Notice, UserWarning):
    """The class of all viashap's warnings. It has `column`, `row` and `parameter`."""


class ColumnWarning(ViaShapWarning):
    """A training column looks like an id, or like something other than what it is read as."""


class UnseenCellsWarning(ViaShapWarning):
    """Cells are unlike any in training: new levels, missing in a column that had none, or far outside the range."""


class RepeatedRowsWarning(ViaShapWarning):
    """Training rows look like repeated subjects, or like an oversampled class."""


def warn_user(warning: str | Warning, parameter: str | None = None) -> None:
    """Python shows a warning once for each line, so one charged to our line would stay silent for a second caller."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        ViaShapWarning(warning, parameter=parameter) if isinstance(warning, str) else warning, stacklevel=level
    )
