"""A column's rows in named bins, for segments and for drift."""

from typing import Any

import numpy as np
import pandas as pd

from viashap.explanation.columns import ShownColumn
from viashap.explanation.wording import MISSING, count_text
from viashap.report.privacy import FEWEST_PRINTED_ROWS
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
    counts = np.bincount(codes[0] + 1)[1:]
    numbers = np.arange(len(expected.levels))
    has_many = len(expected.levels) > MOST_LEVELS
    is_lone = has_many & (counts == 1)
    own = np.where((numbers >= MOST_LEVELS) | (has_many & (counts < _LEAST_ROWS)), 1, numbers + 3)
    theirs = np.append(own, 2)[pd.Index(expected.levels, dtype=object).get_indexer(actual.levels)]
    first = np.append(own, 0)[codes[0]]
    second = np.append(theirs, 0)[codes[1]]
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


def segments(name: str, cells: Any, names_small_groups: bool = False) -> dict[str, np.ndarray]:
    """The positions of each segment's rows. Many different numbers or times are cut at their quintiles.

    A rare level may be a person's name, so such levels are pooled. With `names_small_groups`, a column of few levels
    keeps them all.
    """
    column = ShownColumn.of(name, cells, "category")
    has_many = len(column.levels) > MOST_LEVELS
    ordered = _as_ordered(name, cells) if has_many else None
    if ordered is not None:
        column = ordered
        found = _ranges(ordered)
    else:
        found = _levels(column, 1 if names_small_groups and not has_many else FEWEST_PRINTED_ROWS)
    found[MISSING] = column.is_missing | found.get(MISSING, False)
    return {label: np.flatnonzero(rows) for label, rows in found.items() if rows.any()}


def _levels(column: ShownColumn, fewest_rows: int) -> dict[str, np.ndarray]:
    """The commonest levels in their own order, and then all the others together."""
    counts = np.bincount(column.numbers[~column.is_missing].astype(int))
    named = min(MOST_LEVELS, int(np.count_nonzero(counts >= fewest_rows)))
    found = {level: column.numbers == column.levels.index(level) for level in sorted(column.levels[:named], key=_order)}
    found[f"({count_text(len(counts) - named, 'other level')})"] = column.numbers >= named
    return found


def _as_ordered(name: str, cells: Any) -> ShownColumn | None:
    """The cells as numbers or as times, if they all are."""
    for kind, read in (("number", as_number), ("time", as_time)):
        numbers, unread = convert(cells, read)
        if len(unread) == 0:
            return ShownColumn(name, kind, numbers, [])
    return None


def _ranges(column: ShownColumn) -> dict[str, np.ndarray]:
    bins = np.where(column.is_missing, -1, quantile_edges(column.numbers, 5).searchsorted(column.numbers))
    found: dict[str, np.ndarray] = {}
    used = np.unique(bins[bins >= 0])
    for number in used:
        inside = column.numbers[bins == number]
        label = " to ".join(dict.fromkeys(column.text(end) for end in (inside.min(), inside.max())))
        # The least and the greatest cell may be one person's, and an outlier shows who that is.
        if len(used) > 1 and inside.min() < inside.max() and number in (used[0], used[-1]):
            label = f"up to {column.text(inside.max())}" if number == used[0] else f"from {column.text(inside.min())}"
        found[label] = (bins == number) | found.get(label, False)
    return found


def _order(level: str) -> tuple[float, str]:
    number = as_number(level)
    return np.inf if number is None or np.isnan(number) else number, level
