"""The columns of a file that hold dates. A file has one order of day and month, which its cells must prove."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from viashap.io.cell_errors import refuse_doubt, refuse_unread
from viashap.io.options import FileOptions
from viashap.io.spellings import any_match, is_blank, read_times
from viashap.notices import warn_user
from viashap.tables import headers
from viashap.tables.columns import CellError, Quantity
from viashap.tables.dates import DATE_ORDERS, POSIX_LATEST_YEAR, as_iso, has_doubtful_century, has_short_year
from viashap.tables.kinds import MOSTLY

_NEEDS_ORDER = r"^\d\d?[-/. ]"
_WITH_SHORT_YEAR = r"^\D*\d\d?([-/., ]+[^-/., ]+[-/., ]+\d\d?|[-/., ]+\d\d)?($|[, T])"
_WITH_OFFSET = r":\d\d.*(Z|UTC|GMT|[+-]\d)"
_SERIALS = 61, 73_050  # a workbook's numbers of the days from March 1900 to the end of 2099
_USUAL_SERIALS = 15_000, 55_000  # from 1941 to 2050


class DateColumns:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed.

    `day_zero` is the day from which a workbook counts its dates, and None for any other file.
    """

    def __init__(self, options: FileOptions, day_zero: dt.datetime | None) -> None:
        self._orders = [options.date_order] if options.date_order else list(DATE_ORDERS)  # those still possible
        self._given_latest_year = options.latest_year
        self._day_zero = day_zero

    def are_dates(self, filled: pd.Series) -> bool:
        unread = filled
        for order in self._orders:
            unread = unread[np.isnan(read_times(unread, order, POSIX_LATEST_YEAR))]
            if len(filled) - len(unread) >= MOSTLY * len(filled):
                return True
        return False

    def are_serials(self, name: str, filled: pd.Series) -> bool:
        """Whether these are a workbook's dates, of which some or all have lost their format."""
        if self._day_zero is None:
            return False
        serials = [cell for cell in filled if _is_serial(cell)]
        dates = sum(isinstance(cell, dt.date) for cell in filled)
        if not serials or len(serials) + dates < len(filled) or not (dates or headers.holds_dates(name)):
            return False
        if not _USUAL_SERIALS[0] <= np.median(serials) <= _USUAL_SERIALS[1]:
            return False
        example = f"{serials[0]} is {self._from_serial(serials[0]):%Y-%m-%d}"
        warn_user(f"Column {name!r} is read as dates that were saved as serial numbers: {example}.")
        return True

    def read(
        self, columns: dict[str, pd.Series], guessed: set[str], latest_years: Mapping[str, int | None]
    ) -> dict[str, Any]:
        """The `guessed` columns could also be levels. `latest_years` are those that a fitted model has."""
        if self._day_zero is not None:
            columns = {name: cells.map(self._from_serial).astype(object) for name, cells in columns.items()}
        years = {name: self._given_latest_year or latest_years.get(name, POSIX_LATEST_YEAR) for name in columns}
        read = {}
        for (name, cells), seconds in zip(columns.items(), self._read_in_best_order(columns, years), strict=True):
            if self._given_latest_year is None and latest_years.get(name) is None:
                self._refuse_short_years(name, cells, is_fitted=name in latest_years)
            unread = np.flatnonzero(np.isnan(seconds))
            if len(unread):
                refuse_unread(name, cells, unread[~is_blank(cells.take(unread))], "date", name in guessed)
            if any_match(cells, _WITH_OFFSET):  # each cell has its own, which a column of timestamps could not hold
                texts = [as_iso(cell, self._orders[0], years[name]) for cell in cells]
                read[name] = pd.Series(texts, cells.index, dtype=object).mask(np.isnan(seconds))
            else:
                read[name] = Quantity(name, "time").write(seconds)
        return read

    def _read_in_best_order(self, columns: dict[str, pd.Series], years: dict[str, int | None]) -> np.ndarray:
        """(columns, rows), in seconds. The order is the one that reads most cells."""

        def read(order: str) -> np.ndarray:
            return np.array([read_times(cells, order, years[name]) for name, cells in columns.items()])

        if not any(any_match(cells, _NEEDS_ORDER) for cells in columns.values()):
            return read(self._orders[0])
        readings = {order: read(order) for order in self._orders}
        fewest_unread = min(np.isnan(each).sum() for each in readings.values())
        self._orders = [order for order, each in readings.items() if np.isnan(each).sum() == fewest_unread]
        tied = np.nan_to_num([readings[order] for order in self._orders], nan=np.inf)
        for (name, cells), differs in zip(columns.items(), (tied != tied[0]).any(0), strict=True):
            refuse_doubt(name, cells, np.flatnonzero(differs), "--date-order", self._orders)
        return readings[self._orders[0]]

    def _refuse_short_years(self, name: str, cells: pd.Series, is_fitted: bool) -> None:
        """Those that custom would put in the future. For a model whose own dates span a century, any of them."""
        if not any_match(cells, _WITH_SHORT_YEAR):
            return
        is_doubtful = has_short_year if is_fitted else has_doubtful_century
        for cell in cells.unique():
            if is_doubtful(cell, self._orders[0]):
                problem = (
                    "has a year of two digits, which does not say its century. Write four digits, or pass the latest "
                    f"year that two can mean, as in --latest-year {dt.date.today().year}."
                )
                raise CellError(name, int((cells == cell).to_numpy(bool).argmax()), cell, problem)

    def _from_serial(self, cell: Any) -> Any:
        if self._day_zero is None or not _is_serial(cell):
            return cell
        return self._day_zero + dt.timedelta(seconds=round(cell * 86_400))


def _is_serial(cell: Any) -> bool:
    return isinstance(cell, int | float) and _SERIALS[0] <= cell <= _SERIALS[1]
