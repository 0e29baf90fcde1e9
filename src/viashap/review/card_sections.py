"""The tables that a card prints: one for each column or part of a calendar, and one for each pair."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from viashap.model.exact import ScorecardModel
from viashap.review.card_evidence import Evidence
from viashap.review.card_parts import CELL, SPECIAL_CODES, Part, parts_of
from viashap.review.card_tables import Bin, Tables, bin_text, bins_by_kind, kinds_of_rows
from viashap.terms.grid import ABSENT


class PointsTable(NamedTuple):
    """The table of one column or of a pair."""

    parts: tuple[Part, ...]
    bins: tuple[list[Bin], ...]
    labels: tuple[list[str], ...]
    points: np.ndarray  # (bins, O) or (bins, bins, O)
    evidence: Evidence | None = None  # of one column

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(part.column.name for part in self.parts)

    @property
    def rows(self) -> np.ndarray | None:
        """Of the training rows in each bin of one column."""
        return None if self.evidence is None else self.evidence.rows

    def grids(self, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """A pair's title and points (bins, bins), for each of the outputs' `names`."""
        title = f"{self.columns[0]} (down) with {self.columns[1]} (across)"
        for name, points in zip(names, np.moveaxis(self.points, -1, 0), strict=True):
            yield (f"{title}: {name}" if len(names) > 1 else title), points


def points_tables(model: ScorecardModel, good: int | None) -> Iterator[PointsTable]:
    """Before the model's `scale`. The parts of a column's calendar follow the column."""
    tables = Tables.of(model)
    parts = parts_of(model.encoder)
    code_parts = {part.owner: inner for inner, part in enumerate(parts) if part.role == SPECIAL_CODES}
    for inner in np.argsort(model.owners, kind="stable").tolist():
        code_part = code_parts.get(inner)
        has_points = tables.columns[inner].any() or (code_part is not None and tables.columns[code_part].any())
        if has_points and parts[inner].role != SPECIAL_CODES:
            yield _column_table(model, tables, parts[inner], inner, code_part, good)
    for pair, table in tables.pairs.items():
        sides = tuple(parts[inner] for inner in pair)
        bins = tuple(tables.bins(inner, table.swapaxes(0, axis)) for axis, inner in enumerate(pair))
        points = table[np.ix_(*([each.rows[0] for each in own] for own in bins))]
        yield PointsTable(sides, bins, tuple(map(_labels, sides, bins)), points)


def column_bins(model: ScorecardModel, inner: int, table: np.ndarray) -> list[Bin]:
    """Those that the column's own `table` tells apart, or that the card's owner gave. Levels are in the fit's order."""
    if model.counts is None:
        return bins_by_kind(model, inner, kinds_of_rows(table))
    numbers = model.counts.bins[model.grid.start[inner] : model.grid.start[inner + 1]]
    if model.counts.is_given[inner]:
        table = np.column_stack([table, numbers])
    bins = bins_by_kind(model, inner, kinds_of_rows(table))
    if inner < len(model.encoder.columns) and model.encoder.level_counts[inner]:
        bins.sort(key=lambda own: numbers[own.rows[0]] if own.levels else np.inf)
    return bins


def _column_table(
    model: ScorecardModel, tables: Tables, part: Part, inner: int, code_part: int | None, good: int | None
) -> PointsTable:
    table = tables.columns[inner]
    bins = column_bins(model, inner, table)
    counted = [(inner, own.rows) for own in bins]
    points = [table[own.rows[0]] for own in bins]
    if code_part is not None and part.role == CELL:
        # To the column's own table a code is a missing cell. Here each has a line, with its two entries added up.
        of_codes = tables.columns[code_part]
        points = [own + of_codes[ABSENT] for own in points]
        code_bins = tables.bins(code_part, of_codes)[:-1]
        if code_bins and bins[-1].has_missing:
            bins[-1] = bins[-1]._replace(codes=bins[-1].codes[len(code_bins) :])
        elif code_bins:
            del bins[-1], counted[-1], points[-1]
        bins += code_bins
        counted += [(code_part, own.rows) for own in code_bins]
        points += [table[0] + of_codes[own.rows[0]] for own in code_bins]
    return PointsTable((part,), (bins,), (_labels(part, bins),), np.array(points), Evidence.of(model, counted, good))


def _labels(part: Part, bins: list[Bin]) -> list[str]:
    return [bin_text(part.column, own, part.role) for own in bins]
