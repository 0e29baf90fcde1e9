"""Cells and numbers as short text."""

import datetime as dt
import math
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from viashap.tables.cells import is_missing

MISSING = "(missing)"


def cell_text(cell: Any) -> str:
    if is_missing(cell):
        return MISSING
    if isinstance(cell, dt.datetime | np.datetime64):
        second = pd.Timestamp(cell).tz_localize(None).to_datetime64().astype("datetime64[s]")
        return str(second).replace("T", " ").removesuffix(" 00:00:00")  # strftime knows only the years 1 to 9999
    if isinstance(cell, float | np.floating):
        # No thousands mark: the cell may be a year.
        return f"{cell:.0f}" if 1e5 <= abs(float(cell)) < 1e15 else f"{cell:.6g}"
    return str(cell)


def number_text(number: float, scale: float, signed: bool = False) -> str:
    """A number to the third significant digit of `scale`, so that those read together have the same decimals."""
    sign = "+" if signed else ""
    if not (1e-5 < scale < 1e12 and abs(number) < 1e15):
        return f"{number:{sign}.4g}".replace("-", "−")
    return f"{number:{sign}z,.{max(0, 2 - math.floor(math.log10(scale)))}f}".replace("-", "−")


def factor_text(log: float) -> str:
    """The factor that a value on a log scale stands for: "× 1.42"."""
    return f"× {np.exp(log):.2f}" if abs(log) < 2.3 else f"× {exponential_text(log)}"


def exponential_text(log: float) -> str:
    number = float(np.exp(min(log, 700)))
    return number_text(number, number)


def shorten(text: Any, width: int) -> str:
    """One printable line, as wide as `width` average letters. The middle goes: names often differ only at the end."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    widths = np.array([_letter_width(letter) for letter in line])
    if widths.sum() <= width:
        return line
    head = np.count_nonzero(widths.cumsum() <= width * 2 / 3 - 1)
    tail = np.count_nonzero(widths[::-1].cumsum() <= width / 3)
    return f"{line[:head]}…{line[len(line) - tail :]}"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unused_name(name: str, taken: list[Any]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def _letter_width(letter: str) -> float:
    if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF":
        return 1.6
    return 1.15 if letter.isupper() else 0.6 if letter in "fijlrt .,:'()" else 1
