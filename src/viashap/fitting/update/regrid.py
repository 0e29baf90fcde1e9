"""A model's terms on a wider grid, which has rows for new levels and knots past the old ends."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from viashap.fitting.population import between_rare_cells
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import ABSENT, Grid
from viashap.terms.line import LineEnds
from viashap.terms.pair_tables import PairTables, pair_keys
from viashap.terms.reference import Population
from viashap.terms.trees import Trees

_MOST_NEW_KNOTS = 8  # past each end
_ROWS_A_NEW_KNOT = 50
_LARGE_COLUMN = 256  # knots. Such a column gains only the one at its new end, so that a model stays bounded.


@dataclass(frozen=True)
class Regrid:
    old: Grid
    new: Grid
    source: np.ndarray  # for each row of the new grid, the number in its column of the old row that it copies
    shift: np.ndarray  # for each column, how many knots it has gained below its first

    @classmethod
    def of(cls, old: Grid, level_counts: np.ndarray, numbers: np.ndarray, may_widen: np.ndarray) -> Self:
        """For inner columns with these `level_counts`. Those that `may_widen` get knots to span their `numbers`."""
        columns, sources, shifts = [], [], []
        for position, rows in enumerate(old.columns()):
            own_rows = np.arange(len(rows))
            below = above = np.zeros(0)
            if level_counts[position]:
                above = np.arange(len(rows) - 1, level_counts[position], dtype=float)
            elif may_widen[position]:
                below, above = _knots_outside(rows[1:], numbers[:, position])
            columns.append(np.concatenate([rows[:1], below, rows[1:], above]))
            last = ABSENT if level_counts[position] else own_rows[-1]
            sources.append(np.concatenate([[0], [1] * len(below), own_rows[1:], [last] * len(above)]))
            shifts.append(len(below))
        return cls(old, Grid.of(columns), np.concatenate(sources).astype(np.int64), np.array(shifts))

    def terms(self, term: Term) -> tuple[Term, ...]:
        """Terms that score on the new grid as `term` did on the old. A new level scores as the absent one."""
        if isinstance(term, Additive):
            return (self._additive(term),)
        if isinstance(term, CosineUnits):
            rows = self._rows(term.wire_column, term.wire_start)
            return (replace(term, wire_start=starts(self.new.sizes[term.wire_column]), tables=term.tables[rows]),)
        if isinstance(term, Trees):
            return (self._trees(term),)
        if isinstance(term, PairTables):
            return (self._pairs(term),)
        assert isinstance(term, LineEnds)
        return self._line_ends(term)

    def population(self, population: Population) -> Population:
        shift = self.shift.repeat(np.diff(population.start)).astype(np.float32)
        return replace(population, place=population.place + shift * (population.place > 0))

    def _rows(self, columns: np.ndarray, start: np.ndarray) -> np.ndarray:
        """For tables of the `columns` that began at `start`, end to end: the old row that each new one copies."""
        return self.source[runs(self.new.start, columns)] + start[: len(columns)].repeat(self.new.sizes[columns])

    def _additive(self, term: Additive) -> Additive:
        rows = self._rows(term.columns, term.start)
        deviations = term.deviations[:, rows] if len(term.deviations) else term.deviations
        start = starts(self.new.sizes[term.columns])[:-1]
        return replace(term, start=start, table=term.table[rows], deviations=deviations)

    def _trees(self, term: Trees) -> Trees:
        has_table = np.diff(term.view_start) > 0
        shift = (self.shift[term.view_column] * ~has_table)[term.split_view].astype(np.float32)
        # A threshold below the first knot parts the missing cells from the others, and stays where it is.
        thresholds = term.split_threshold + shift * (term.split_threshold >= 1)
        return replace(
            term,
            view_start=starts(self.new.sizes[term.view_column] * has_table),
            view_table=term.view_table[self._rows(term.view_column[has_table], term.view_start[:-1][has_table])],
            split_threshold=thresholds,
        )

    def _pairs(self, term: PairTables) -> PairTables:
        """Only categories grow in a pair, so each entry of the absent level is copied for every new level."""
        pair = term.first_key.searchsorted(term.keys, "right") - 1
        levels = np.stack(np.divmod(term.keys - term.first_key[pair], term.sizes[pair, 1]), 1)
        entry = np.arange(len(pair))
        sizes = self.new.sizes[term.columns]
        for side in 0, 1:
            gained = (sizes - term.sizes)[pair, side] * (levels[:, side] == ABSENT)
            copied = np.arange(len(pair)).repeat(gained)
            copies = levels[copied]
            copies[:, side] = term.sizes[pair[copied], side] + np.arange(len(copied)) - starts(gained)[copied]
            pair = np.append(pair, pair[copied])
            entry = np.append(entry, entry[copied])
            levels = np.concatenate([levels, copies])
        keys = pair_keys(sizes, 0, 0)[pair, 0] + levels[:, 0] * sizes[pair, 1] + levels[:, 1]
        order = np.argsort(keys)
        deviations = term.deviations[:, entry[order]] if len(term.deviations) else term.deviations
        return replace(term, sizes=sizes, keys=keys[order], table=term.table[entry[order]], deviations=deviations)

    def _line_ends(self, term: LineEnds) -> tuple[Term, ...]:
        """What a line added between the old ends and the new becomes a table, and the line goes on from there."""
        table = np.zeros((len(self.new.knots), term.slope_above.shape[1]))
        below = term.slope_below.copy()
        above = term.slope_above.copy()
        for number, column in enumerate(term.columns):
            first, last = self.old.half_ends(column)
            rows = slice(self.new.start[column] + 1, self.new.start[column + 1])
            halves = self.new.knots[rows] / 2
            beyond = (halves - halves.clip(first, last)) / (last - first)
            slowing = 1 / np.sqrt(1 + np.square(term.damping[number] * beyond))
            slopes = np.where(beyond[:, None] < 0, below[number], above[number])
            table[rows] = (beyond * slowing)[:, None] * slopes
            # A slope is for each range of its column, and the damped line's own slope is the cube of the slowing.
            growth = (halves[-1] - halves[0]) / (last - first)
            below[number] *= growth * slowing[0] ** 3
            above[number] *= growth * slowing[-1] ** 3
        return Additive.of(table, self.new), replace(term, slope_below=below, slope_above=above)


def _knots_outside(knots: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New knots below the first and above the last, at even quantiles of the cells that lie there."""
    most = 1 if len(knots) >= _LARGE_COLUMN else _MOST_NEW_KNOTS
    chosen = [np.zeros(0)]
    for sign, outside in (-1, cells[cells < knots[0]]), (1, cells[cells > knots[-1]]):
        if len(outside):
            count = min(most, 1 + len(outside) // _ROWS_A_NEW_KNOT)
            chosen.append(sign * np.quantile(sign * outside, np.arange(1, count + 1) / count, method="higher"))
    new = between_rare_cells(np.unique(np.concatenate(chosen)), cells)
    return new[new < knots[0]], new[new > knots[-1]]
