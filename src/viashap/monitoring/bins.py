"""A column's bins, with the training rows' share of each, made from the population in the model's file.

Cells are binned by their *places* among the model's knots, which is how the population holds them. A missing
cell's place is 0, and one below the first knot may have a negative place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viashap.tables.columns import Category, Column, Text
from viashap.terms.grid import ABSENT

# Every column has these bins first. Its ordinary bins follow.
MISSING_BIN = 0
NEW_LEVEL_BIN = 1
FAR_BELOW_BIN = 2
FAR_ABOVE_BIN = 3
SPECIAL_BINS = 4
RARE_LEVELS_BIN = SPECIAL_BINS  # This is a category's first ordinary bin.

_DECILES = 10
_FEWEST_SPREAD_BINS = 4  # A column that is mostly one number still shows a shift among its other cells.
_LEAST_SHARE = 0.01  # A smaller bin would be empty in most periods.
_FEWEST_LEVEL_ROWS = 10  # Among many levels, one with fewer training rows may be common by luck.
_LUCKY_ROWS = 5.5  # A level of up to five rows may as well have been too rare for the model to keep.


@dataclass(frozen=True)
class NumberBins:
    """The deciles of numbers, of times, or of a text's score. A number that fills a decile has a bin to itself."""

    edges: np.ndarray
    is_ordered = True

    @classmethod
    def of(cls, places: np.ndarray) -> Self:
        """From an even sample of the population."""
        known, counts = np.unique(places[places != 0], return_counts=True)
        shares = counts / len(places)
        is_heavy = shares >= 1 / _DECILES
        light = np.where(is_heavy, 0, shares)
        size = max(light.sum() / max(_DECILES - is_heavy.sum(), _FEWEST_SPREAD_BINS), _LEAST_SHARE)
        run = (light.cumsum() - light / 2) // size
        is_cut = (run[1:] != run[:-1]) | is_heavy[1:] | is_heavy[:-1]
        middles = (known[1:].astype(float) + known[:-1]) / 2
        return cls(middles[is_cut])

    @property
    def count(self) -> int:
        return SPECIAL_BINS + len(self.edges) + 1

    def of_places(self, places: np.ndarray) -> np.ndarray:
        return np.where(places != 0, SPECIAL_BINS + self.edges.searchsorted(places), MISSING_BIN)


@dataclass(frozen=True)
class LevelBins:
    """A bin for each common level, and one for all the rare ones."""

    of_place: np.ndarray
    labels: list[str]  # of the common levels
    is_ordered = False

    @classmethod
    def of(cls, column: Category, places: np.ndarray, rows: np.ndarray) -> Self:
        """From the population's entries, and their numbers of training rows."""
        counts = np.bincount(np.rint(places).astype(int), rows, ABSENT + len(column.levels) + 1)
        common = np.flatnonzero(counts >= max(_FEWEST_LEVEL_ROWS, _LEAST_SHARE * rows.sum()))
        common = common[common > ABSENT]
        of_place = np.full(len(counts), RARE_LEVELS_BIN)
        of_place[0] = MISSING_BIN
        of_place[ABSENT] = NEW_LEVEL_BIN
        of_place[common] = RARE_LEVELS_BIN + 1 + np.arange(len(common))
        return cls(of_place, [column.levels[place - ABSENT - 1] for place in common])

    @property
    def count(self) -> int:
        return RARE_LEVELS_BIN + 1 + len(self.labels)

    def of_places(self, places: np.ndarray) -> np.ndarray:
        return self.of_place[np.rint(places).astype(int)]


@dataclass(frozen=True)
class WatchedColumn:
    """What the training rows say of one column."""

    column: Column
    position: int
    inner: int  # the inner column that is binned: the column itself, or a text's first score
    bins: NumberBins | LevelBins
    moves_on: bool  # Its cells go on with the calendar, so a later cell is no shift.
    lucky_share: float = 0.0  # of the levels that are so rare that new ones are expected in their place

    @classmethod
    def of(
        cls, column: Column, position: int, inner: int, sample: np.ndarray, entries: np.ndarray, is_clock: bool
    ) -> Self:
        """`sample` is an even one of the places of `inner`. `entries` is (2, entries): places, and their rows."""
        if isinstance(column, Category) and not isinstance(column, Text):
            places, rows = entries
            # Good and Turing: new rows bring about as many new levels as the rarest levels had rows.
            lucky = rows[(places > ABSENT) & (rows < _LUCKY_ROWS)].sum() / rows.sum()
            return cls(column, position, inner, LevelBins.of(column, places, rows), is_clock, lucky)
        if column.kind == "time" or is_clock:
            return cls(column, position, inner, NumberBins(np.zeros(0)), moves_on=True)
        return cls(column, position, inner, NumberBins.of(sample), moves_on=False)

    def of_population(self, x: np.ndarray) -> np.ndarray:
        """The bins of encoded rows."""
        return np.where(x[:, self.position] != 0, self.bins.of_places(x[:, self.inner]), MISSING_BIN)

    def of_rows(self, numbers: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The bins of live rows. Their numbers tell what the model hides: cells that are missing, or far out."""
        bins = self.of_population(x)
        cells = numbers[:, self.position]
        least, most = self.column.plausible
        is_known = bins != MISSING_BIN
        bins[is_known & (cells < least)] = FAR_BELOW_BIN
        if not self.moves_on:
            bins[is_known & (cells > most)] = FAR_ABOVE_BIN
        bins[np.isnan(cells)] = MISSING_BIN
        return bins
