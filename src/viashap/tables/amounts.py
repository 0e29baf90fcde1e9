"""Numbers as people type them: with thousands marks, a currency or a percent sign, or as a time of day.

An amount is the number that is written, so "14.9%" is 14.9. A time of day is its hours since midnight.
"""

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from viashap.tables.cells import as_number, distinct
from viashap.tables.table import Cells

DecimalMark = Literal["point", "comma"]
DECIMAL_MARKS: tuple[DecimalMark, ...] = ("point", "comma")

PERCENT = "%"
CLOCK = "time of day"

# NFKC would turn 10² into 102, so it is kept to spaces and full-width forms.
_WIDE_CHARACTERS = [0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000, *range(0xFF01, 0xFF5F), 0xFFE1, 0xFFE5]
PLAIN_CHARACTERS = {code: unicodedata.normalize("NFKC", chr(code)) for code in _WIDE_CHARACTERS}
PLAIN_CHARACTERS |= dict.fromkeys(map(ord, "−–—‐‑"), "-") | {ord("’"): "'"}

# With a decimal point. The digits may be grouped in threes, or in twos as in India.
DIGITS = r"((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?"

_CURRENCY_SIGN = r"(?:[A-Z]{1,2})?[$£¥\u20a0-\u20c0฿]"  # the letters are those of US$ and R$
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|AED|kr\\.?|zł|Kč|Rs\\.?"
)
# A code in front needs a space after it, or else it would be an id such as CAD1042.
_UNIT_IN_FRONT = re.compile(rf"([(+-]? *)({_CURRENCY_SIGN}|(?:{_CURRENCY_CODES})(?= )) *(.*)")
_UNIT_BEHIND = re.compile(rf"(.*?) *(%|{_CURRENCY_SIGN}|{_CURRENCY_CODES})( *[)-]?)")
_SIGNED = re.compile(rf"(?P<front>[(+-]?) *(?P<digits>{DIGITS}) *(?P<back>[)-]?)", re.ASCII)
# By what stands before and after the digits. Accountants write a loss as (12) or 12-.
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("(", ")"): -1, ("", "-"): -1}
_TIME_OF_DAY = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.IGNORECASE | re.ASCII)
_CURRENCIES_WITH_A_POINT = ("$", "US$", "£", "¥", "₹", "USD", "GBP")
_TYPO_SHARE = 0.05  # of the different cells
_LONGEST_AMOUNT = 60  # characters, so that no time is spent on a column of notes


class Amount(float):
    """A number that remembers its unit: a currency, `PERCENT`, `CLOCK`, or "" for none."""

    unit: str = ""

    @classmethod
    def of(cls, number: float, unit: str) -> Self:
        amount = cls(number)
        amount.unit = unit
        return amount


def as_amount(cell: Any, mark: DecimalMark = "point") -> float | None:
    """As `as_number`, which it extends to typed amounts. `unit_of` tells the unit of the result."""
    if isinstance(cell, Amount):
        return cell
    if isinstance(cell, dt.time):
        return _hours(cell.hour, cell.minute, cell.second + cell.microsecond / 1e6)
    number = as_number(cell)
    if not isinstance(cell, str) or (number is not None and (mark == "point" or "." not in cell)):
        return number
    text = cell.translate(PLAIN_CHARACTERS).strip()
    if len(text) > _LONGEST_AMOUNT:
        return None
    return _time_of_day(text) if ":" in text else _signed_amount(text, mark)


def unit_of(number: float | None) -> str:
    return number.unit if isinstance(number, Amount) else ""


def typed_amount(number: float, unit: str) -> str:
    """The reverse of `as_amount`, for a number that has a unit."""
    if unit == CLOCK:
        minutes, seconds = divmod(round(number * 3600), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if unit == PERCENT:
        return f"{number:,.6g}%"
    digits = f"{abs(number):,.2f}".removesuffix(".00")
    sign = "-" if number < 0 else ""
    return f"{sign}{unit}{digits}" if re.fullmatch(_CURRENCY_SIGN, unit) else f"{sign}{digits} {unit}"


def read_amounts(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """A whole column, such as a target: float64 numbers with NaN for missing, and the rows that could not be read.

    The column has one decimal mark and one unit, so a cell in a second currency is among those not read.
    """
    if cells.dtype.kind in "fiub" and isinstance(cells, np.ndarray):
        return cells.astype(float), np.zeros(0, int)
    positions, different = distinct(cells)
    mark = proven_mark(different) or customary_mark(different) or "point"
    amounts = [as_amount(cell, mark) for cell in different]
    unit = commonest_unit(amounts)
    is_unread = np.array([amount is None or unit_of(amount) not in ("", unit) for amount in amounts])
    numbers = np.where(is_unread, np.nan, np.array(amounts, dtype=float))
    return numbers[positions], np.flatnonzero(is_unread[positions])


def proven_mark(cells: Sequence[Any]) -> DecimalMark | None:
    """The decimal mark that reads more of the cells than the other does, by more than a few typos would."""
    marked = [cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)]
    with_point = sum(as_amount(cell, "point") is not None for cell in marked)
    with_comma = sum(as_amount(cell, "comma") is not None for cell in marked)
    if abs(with_point - with_comma) <= _TYPO_SHARE * len(marked):
        return None
    return "point" if with_point > with_comma else "comma"


def customary_mark(cells: Sequence[Any], nearby: DecimalMark | None = None) -> DecimalMark | None:
    """For money that both marks read. `nearby` is the mark of the numbers around it, if that is known.

    Money seldom has three decimals, so "1.234 €" is over a thousand, unless it is written as the price of fuel is.
    """
    texts = [cell for cell in cells if isinstance(cell, str)]
    unit = commonest_unit([as_amount(text) for text in texts])
    if unit in ("", PERCENT, CLOCK):
        return None
    has_points = any(re.search(r"\d\.\d", text) for text in texts)
    if unit in _CURRENCIES_WITH_A_POINT:
        return "comma" if has_points and nearby == "comma" else "point"
    if nearby and all(re.fullmatch(r"\D*\d[.,]\d{3}\D*", text) for text in texts):
        return nearby
    return "comma" if has_points else "point"


def commonest_unit(amounts: Sequence[float | None]) -> str:
    """Of those that have one. A tie goes by the unit's spelling, so that the order of rows does not decide."""
    counts = Counter(filter(None, map(unit_of, amounts)))
    return max(sorted(counts), key=counts.__getitem__, default="")


def _signed_amount(text: str, mark: DecimalMark) -> Amount | None:
    unit = ""
    if parts := _UNIT_IN_FRONT.fullmatch(text) or _UNIT_BEHIND.fullmatch(text):
        unit = parts[2]
        text = (parts[1] + parts[3]).strip()
    if unit and text == "-":  # a spreadsheet's accounting format shows 0 as "$ -"
        return Amount.of(0, unit)
    if mark == "comma":
        text = text.replace(".", "'").replace(",", ".")
    signed = _SIGNED.fullmatch(text)
    if signed is None or (signed["front"], signed["back"]) not in _SIGNS:
        return None
    size = float(re.sub("[, ']", "", signed["digits"]))
    return Amount.of(_SIGNS[signed["front"], signed["back"]] * size, unit)


def _time_of_day(text: str) -> Amount | None:
    parts = _TIME_OF_DAY.fullmatch(text)
    if parts is None:
        return None
    hour = int(parts[1])
    if half := parts[4]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    hours = _hours(hour, int(parts[2]), float(parts[3] or 0))
    return hours if hours <= 24 else None


def _hours(hour: int, minute: int, second: float) -> Amount:
    return Amount.of((hour * 3600 + minute * 60 + second) / 3600, CLOCK)
