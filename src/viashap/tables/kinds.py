"""Whether some training cells are numbers, times or levels, and how the numbers and times are written."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from viashap.tables.amounts import (
    PERCENT,
    DecimalMark,
    as_amount,
    commonest_unit,
    customary_mark,
    proven_mark,
    unit_of,
)
from viashap.tables.cells import as_time, distinct
from viashap.tables.columns import CellError, Quantity
from viashap.tables.dates import DATE_ORDERS, POSIX_LATEST_YEAR, as_iso, has_doubtful_century
from viashap.tables.people import are_contacts
from viashap.tables.table import Cells

MOSTLY = 0.9  # with this share of numbers or dates, the other cells are mistakes rather than levels
FEW_LEVELS = 20  # "36 months" and "60 months" make good levels, as do "1,2" and "1,3"; hundreds of prices do not

_LEADING_ZERO = re.compile(r"\s*0\d+\s*")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WITH_UNIT = re.compile(r"[+-]?(?P<front>[$€£¥₹]?) ?[+-]?\d[\d.,' ]*?\s?(?P<back>[^\d\s.,][^\d]{0,9})")
_STOPWATCH = re.compile(r"\d+:\d\d(:\d\d)?(\.\d+)?")
_FEWEST_LOST_NUMBERS = 50  # different numbers or dates. Fewer do well enough as the levels of a category
_MOST_WORDS_AMONG_NUMBERS = 3  # such as "unknown". With more, the numbers are codes like the words
_SAMPLED_CELLS = 1000  # are enough to tell how a column is written


def infer_kind(cells: Cells) -> Literal["number", "time", "category"]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _kind_of_typed_levels(cells)
    if cells.dtype.kind == "b":
        return "category"
    if cells.dtype.kind in "fium":
        return "number"
    if cells.dtype.kind == "M":
        return "time"
    positions, different = distinct(cells)
    if any(_is_code(cell) or isinstance(cell, list | dict | set | np.ndarray) for cell in different):
        return "category"
    if are_contacts(different):
        return "category"
    counts = np.bincount(positions, minlength=len(different))
    mark = _decimal_mark(different)
    if _is_mostly([as_amount(cell, mark) for cell in different], counts):
        return "number"
    is_time = any(_is_mostly(_read_dates(different, order), counts) for order in _orders_to_try(different))
    return "time" if is_time else "category"


def quantity_reader(name: str, kind: Literal["number", "time"], cells: Cells) -> Quantity:
    """A column with no statistics yet, which reads these cells as they are written."""
    if cells.dtype.kind in "fiumM":
        return Quantity(name, kind)
    positions, different = distinct(cells)
    if kind == "time":
        return Quantity(name, kind, date_order=_date_order(name, positions, different))
    mark = _decimal_mark(different)
    amounts = [as_amount(cell, mark) for cell in different]
    unit = commonest_unit(amounts)
    if unit == PERCENT:
        _refuse_fractions_among_percentages(name, positions, different, amounts)
    return Quantity(name, kind, unit=unit, decimal_mark=mark)


def refuse_lost_quantities(name: str, cells: Cells, most_levels: int = _FEWEST_LOST_NUMBERS) -> None:
    """As levels, measurements such as "12 kg" would lose their order, and the model would be quietly worse."""
    positions, different = distinct(cells)
    texts = {number: cell.strip() for number, cell in enumerate(different) if isinstance(cell, str) and cell.strip()}
    if len(different) <= most_levels + 1 or any(map(_is_code, different)) or are_contacts(different):
        return
    advice = "{convert}, or name the column in {categorical}."
    unit = _shared_unit(list(texts.values()))
    if unit is not None:
        number = next(number for number, text in texts.items() if _unit_of_text(text) == unit)
        raise _error(name, positions, different, number, f"is a number with the unit {unit!r}.", advice)
    timed = [number for number, text in texts.items() if _STOPWATCH.fullmatch(text)]
    if len(timed) >= MOSTLY * len(different):
        raise _error(name, positions, different, timed[0], "could be hours or minutes.", advice)
    mark = _decimal_mark(different)
    words = [number for number, cell in enumerate(different) if as_amount(cell, mark) is None]
    if 0 < len(words) <= _MOST_WORDS_AMONG_NUMBERS and len(different) - len(words) > _FEWEST_LOST_NUMBERS:
        problem = "is not a number, and the column holds many different numbers."
        raise _error(
            name, positions, different, words[0], problem, "Leave it empty, or name the column in {categorical}."
        )


def _kind_of_typed_levels(cells: Cells) -> Literal["number", "time", "category"]:
    """`astype("category")` is often applied to all text, also to dates and amounts. Plain numbers may be codes."""
    levels = np.asarray(cells.remove_unused_categories().categories, dtype=object)
    kind = infer_kind(levels) if len(levels) > _FEWEST_LOST_NUMBERS else "category"
    if kind != "number":
        return kind
    mark = _decimal_mark(list(levels))
    amounts = [as_amount(level, mark) for level in levels]
    if None in amounts:
        return "category"
    are_measured = len(levels) > len(cells) / 2 and (np.array(amounts, float) % 1 > 0).any()
    return "number" if are_measured or commonest_unit(amounts) else "category"


def _shared_unit(texts: Sequence[str]) -> str | None:
    """The unit, such as "kg", that nearly all of these different texts write after a number."""
    sample = sorted(texts)[:: 1 + len(texts) // _SAMPLED_CELLS]
    units = Counter(map(_unit_of_text, sample))
    return next((unit for unit, count in units.items() if unit and count >= MOSTLY * len(sample)), None)


def _unit_of_text(text: str) -> str:
    parts = _WITH_UNIT.fullmatch(text[:100])
    return "" if parts is None else parts["front"] + parts["back"]


def _is_code(cell: Any) -> bool:
    return isinstance(cell, bool | np.bool_) or (isinstance(cell, str) and bool(_LEADING_ZERO.fullmatch(cell)))


def _is_mostly(readings: list[float | None], counts: np.ndarray) -> bool:
    unread = counts[[reading is None for reading in readings]].sum()
    read = counts[~np.isnan(np.array(readings, dtype=float))].sum()
    # Cells that all read as missing but are text, such as "NA" and "None", are levels.
    return bool(read > 0 and read >= MOSTLY * (read + unread))


def _decimal_mark(different: list[Any]) -> DecimalMark:
    """Python's own point, unless the cells show otherwise."""
    texts = [cell for cell in different if isinstance(cell, str)]
    if not any("," in text or not text.isascii() or text[-1:].isalpha() for text in texts):
        return "point"
    sample = sorted(texts)[:: 1 + len(texts) // _SAMPLED_CELLS]
    mark = proven_mark(sample) or customary_mark(sample) or "point"
    are_choices = len(texts) <= FEW_LEVELS and not commonest_unit([as_amount(text, mark) for text in texts])
    return "point" if are_choices else mark


def _refuse_fractions_among_percentages(
    name: str, positions: np.ndarray, different: list[Any], amounts: list[float | None]
) -> None:
    plain = {number: abs(amount) for number, amount in enumerate(amounts) if amount and not unit_of(amount)}
    plain = {number: size for number, size in plain.items() if not np.isnan(size)}
    if plain and max(plain.values()) < 1:
        problem = "has no percent sign, and other cells do. Write 0.149 as '14.9%', or all cells as plain numbers."
        raise _error(name, positions, different, min(plain), problem)


def _orders_to_try(different: list[Any]) -> Sequence[str | None]:
    """Only a date that begins with one or two digits can be read in several ways."""
    needs_order = any(isinstance(cell, str) and re.match(r"\s*\d\d?[-/. ]", cell) for cell in different)
    return DATE_ORDERS if needs_order else [None]


def _read_dates(different: list[Any], order: str | None) -> list[float | None]:
    return [as_time(as_iso(cell, order, POSIX_LATEST_YEAR)) for cell in different]


def _date_order(name: str, positions: np.ndarray, different: list[Any]) -> str | None:
    """The one that reads most cells. It is an error if the cells leave the order or a century open."""
    if all(not isinstance(cell, str) or _ISO_DAY.match(cell) for cell in different):
        return None
    readings = {order: np.array(_read_dates(different, order), float) for order in _orders_to_try(different)}
    fewest_unread = min(np.isnan(seconds).sum() for seconds in readings.values())
    best, *rivals = [order for order, seconds in readings.items() if np.isnan(seconds).sum() == fewest_unread]
    for rival in rivals:
        differing = np.flatnonzero(np.nan_to_num(readings[best]) != np.nan_to_num(readings[rival]))
        if len(differing):
            problem = f"can be read {best} or {rival}, and no other cell settles which."
            raise _error(name, positions, different, int(differing[0]), problem, "{convert}, and name the format.")
    for number, cell in enumerate(different):
        if has_doubtful_century(cell, best):
            problem = "has a year of two digits, which may be in the past or in the future."
            raise _error(name, positions, different, number, problem, "Write years with four digits.")
    return None if rivals else best


def _error(
    name: str, positions: np.ndarray, different: list[Any], number: int, problem: str, advice: str = ""
) -> CellError:
    """About the first row that has the cell `different[number]`."""
    return CellError(name, int((positions == number).argmax()), different[number], problem, advice)
