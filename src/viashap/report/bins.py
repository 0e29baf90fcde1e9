"""A column's rows in named bins, for segments and for drift."""

from typing import Any

import numpy as np
import pandas as pd

from viashap.explanation.columns import ShownColumn
from viashap.explanation.wording import MISSING
from viashap.tables.cells import as_number, as_time, convert

MOST_LEVELS = 20
_LEAST_ROWS = 10  # for a bin of its own among many levels, the commonest of which may be so by luck


def stability_bins(expected: ShownColumn, actual: ShownColumn) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bin number in both columns: the deciles or common levels of `expected`, and one for the missing."""
    if expected.kind == "category":
        return _level_bins(expected, actual)
    edges = quantile_edges(expected.numbers, 10)
    first, second = (np.where(each.is_missing, 0, 1 + edges.searchsorted(each.numbers)) for each in (expected, actual))
    return first, second


def _level_bins(expected: ShownColumn, actual: ShownColumn) -> tuple[np.ndarray, np.ndarray]:
    """0 is for the missing, 1 for rare levels, and 2 for those that `expected` lacks."""
    codes = [np.nan_to_num(each.numbers, nan=-1).astype(int) for each in (expected, actual)]
    counts, numbers = np.bincount(codes[0] + 1)[1:], np.arange(len(expected.levels))
    has_many = len(expected.levels) > MOST_LEVELS
    is_lone = has_many & (counts == 1)
    own = np.where((numbers >= MOST_LEVELS) | (has_many & (counts < _LEAST_ROWS)), 1, numbers + 3)
    theirs = np.append(own, 2)[pd.Index(expected.levels, dtype=object).get_indexer(actual.levels)]
    first, second = np.append(own, 0)[codes[0]], np.append(theirs, 0)[codes[1]]
    # Among many levels, chance alone brings about as many new ones as there are lone ones (Good and Turing).
    foreseen = np.flatnonzero(np.append(is_lone, False)[codes[0]])[: round(np.mean(second == 2) * len(first))]
    first[foreseen] = 2
    return first, second


def quantile_edges(numbers: np.ndarray, bins: int) -> np.ndarray:
    """Upper ends of bins of about equal size. A number that fills a bin by itself, such as a 0 or a 1, gets its own."""
    known = numbers[~np.isnan(numbers)]
    if len(known) == 0:
        return known
    edges = np.unique(np.quantile(known, np.arange(1, bins) / bins, method="inverted_cdf"))
    is_heavy = np.array([np.mean(known == edge) >= 1 / bins for edge in edges])
    return np.union1d(edges, np.nextafter(edges[is_heavy], np.finfo(float).min))


def segments(name: str, cells: Any) -> dict[str, np.ndarray]:
    """The positions of each segment's rows. Many different numbers or times are cut at their quintiles."""
    column = ShownColumn.of(name, cells, "category")
    names, codes = column.levels[:MOST_LEVELS], np.minimum(column.numbers, MOST_LEVELS)
    found = {level: codes == code for code, level in sorted(enumerate(names), key=lambda each: _order(each[1]))}
    if (rare := len(column.levels) - MOST_LEVELS) > 0:
        found[f"({rare:,} other levels)"] = codes == MOST_LEVELS
        for kind, read in (("number", as_number), ("time", as_time)):
            numbers, unread = convert(cells, read)
            if len(unread) == 0:
                column = ShownColumn(name, kind, numbers, [])
                found = _ranges(column)
                break
    found[MISSING] = column.is_missing | found.get(MISSING, False)
    return {label: np.flatnonzero(rows) for label, rows in found.items() if rows.any()}


def _ranges(column: ShownColumn) -> dict[str, np.ndarray]:
    bins = np.where(column.is_missing, -1, quantile_edges(column.numbers, 5).searchsorted(column.numbers))
    found: dict[str, np.ndarray] = {}
    for number in np.unique(bins[bins >= 0]):
        inside = column.numbers[bins == number]
        label = " to ".join(dict.fromkeys(column.text(end) for end in (inside.min(), inside.max())))
        found[label] = (bins == number) | found.get(label, False)
    return found


def _order(level: str) -> tuple[float, str]:
    number = as_number(level)
    return np.inf if number is None or np.isnan(number) else number, level
