"""The training distribution of each column, over the rows of all ranks, in a form that holds no single row's cell.

A value that at least five rows share is an entry as it is. The rarer values are sorted and cut into runs of at least
five rows, and each run is one entry at its mean. A category's levels are in the model anyway, and keep their counts.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from viashap.fitting.neutral import AnyExactModel
from viashap.fitting.problem import Problem
from viashap.limits import MAX_COMMON_LEVELS
from viashap.tables.encoder import Encoder
from viashap.terms.reference import Population

FEWEST_ROWS = 5  # behind any number that is stored

# More entries would move no value by a thousandth of its size. A very wide table gets fewer, to bound its file.
_MOST_ENTRIES = 1024
_FEWEST_ENTRIES = 256
_ENTRIES_OF_A_TABLE = 2**18
_SAMPLED_FOR_MERGED = 4  # a sample needs more entries than runs of neighbours do, to be as close
# The parts of a column are shuffled within stretches of this many entries: enough for each hour of a day to be met,
# and few enough for a date's season to stay near its own.
_ENTRIES_A_STRETCH = 32


class Entries(NamedTuple):
    """Rows of one column, or groups of its rows."""

    places: np.ndarray  # (N, parts): the column's own place, and then those of the parts that it expands into
    weights: np.ndarray
    rows: np.ndarray  # how many rows each stands for

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: np.ndarray | slice) -> "Entries":
        return Entries(self.places[chosen], self.weights[chosen], self.rows[chosen])

    def merged(self) -> "Entries":
        """With equal places as one entry, in order."""
        if self.places.shape[1] == 1:  # which sorts ten times as fast
            places, entry = np.unique(self.places[:, 0], return_inverse=True)
            places = places[:, None]
        else:
            places, entry = np.unique(self.places, return_inverse=True, axis=0)
        rows = np.bincount(entry.ravel(), self.rows).astype(np.int64)
        return Entries(places, np.bincount(entry.ravel(), self.weights), rows)

    def one_by_one(self) -> "Entries":
        """With an entry for each row."""
        weights = (self.weights / self.rows).repeat(self.rows)
        return Entries(self.places.repeat(self.rows, 0), weights, np.ones(len(weights), np.int64))


def population_of(problem: Problem, x: np.ndarray, are_bins: bool = False) -> Population:
    """From the places `x` of this rank's rows. Each rank sums up its own first.

    If the rows of the grid `are_bins`, as in a scorecard, no run crosses an edge, so each bin keeps its weight.
    """
    owners = problem.encoder.owners
    weights = problem.population_weight
    summaries = _summaries(problem.encoder, are_bins)

    columns = []
    for owner, summarise in enumerate(summaries):
        rows = Entries(x[:, owners == owner], weights, np.ones(len(x), np.int64))
        columns.append(summarise(rows.take(weights > 0).merged()))
    ranks = problem.run.ranks.gather(columns)
    if len(ranks) > 1:
        for owner, summarise in enumerate(summaries):
            columns[owner] = summarise(Entries.joined([rank[owner] for rank in ranks]).merged())
    return _as_population(columns, owners)


def pooled(old: Population, new: Population, encoder: Encoder, are_bins: bool = False) -> Population:
    """The rows of two populations together. Both lie on one grid, and their weights count rows."""
    columns = []
    for owner, summarise in enumerate(_summaries(encoder, are_bins)):
        inner_columns = np.flatnonzero(encoder.owners == owner).tolist()
        both = []
        for population in old, new:
            places = np.transpose([population.column(inner)[0] for inner in inner_columns])
            weights = population.column(owner)[1]
            # An entry already stands for enough rows, though rows of small weight may have made it light.
            both.append(Entries(places, weights, np.rint(weights).astype(np.int64).clip(min=FEWEST_ROWS)))
        columns.append(summarise(Entries.joined(both).merged()))
    return _as_population(columns, encoder.owners)


def counting_rows(model: AnyExactModel, problem: Problem) -> AnyExactModel:
    """The model on its default reference, with each column's weights adding up to the number of training rows.

    This comes last, so that it moves no baseline.
    """
    assert model.population is not None
    weight = model.population.weight * problem.rows_per_weight()
    return replace(model, population=replace(model.population, weight=weight)).measured_from_default()


def between_rare_cells(knots: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The sorted `knots`, with each that is the cell of fewer than five rows moved into the gap beside that cell.

    A knot moves up, except the first, so the knots still span the cells. Whole numbers and dates stay on their own
    steps. Where the next step is another row's cell, the knot stays, since it then tells only what the column counts.
    """
    different, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(different) < 2:
        return knots
    is_whole = (different % 1 == 0).all() and np.abs(different).max() < 2**53
    step = float(np.gcd.reduce(np.diff(different.astype(np.int64)))) if is_whole else 0.0
    half_gaps = np.diff(different / 2)  # no difference of halves overflows

    moved = knots.copy()
    for position in np.flatnonzero(np.isin(knots, different[counts < FEWEST_ROWS])):
        cell = int(different.searchsorted(knots[position]))
        half_gap = float(-half_gaps[0] if cell == 0 else half_gaps[min(cell, len(half_gaps) - 1)])
        if step:
            moved[position] += step * math.trunc(half_gap / step)
        else:
            moved[position] = _rounded(float(knots[position]) + half_gap, within=abs(half_gap) / 2)
    return np.unique(np.where(np.isfinite(moved), moved, knots))


def _rounded(number: float, within: float) -> float:
    if not within or not abs(number) < 1e305:
        return number
    return round(number, -math.floor(math.log10(within)))


def _as_population(columns: list[Entries], owners: np.ndarray) -> Population:
    inner_columns = []
    for inner, owner in enumerate(owners):
        part = np.count_nonzero(owners[:inner] == owner)
        inner_columns.append((columns[owner].places[:, part], columns[owner].weights))
    return Population.of(inner_columns)


def _summaries(encoder: Encoder, are_bins: bool) -> list[Callable[[Entries], Entries]]:
    """For each column, the function that sums up its different cells."""
    most = int(np.clip(_ENTRIES_OF_A_TABLE // len(encoder.owners), _FEWEST_ENTRIES, _MOST_ENTRIES))
    of_numbers = partial(_of_bins if are_bins else _of_numbers, most=most)
    return [
        partial(_of_levels, most=most, is_wide=levels > MAX_COMMON_LEVELS + 1) if levels else of_numbers
        for levels in encoder.level_counts
    ]


def _of_levels(entries: Entries, most: int, is_wide: bool) -> Entries:
    """A category, or free text. The parts of a level are the level's own, and those of a text belong to one row."""
    is_text = len(np.unique(entries.places[:, 0])) < len(entries.places)
    if is_text:
        return _of_numbers(entries, most)
    most_levels = most * _SAMPLED_FOR_MERGED
    return _sampled(entries, most_levels) if is_wide and len(entries.rows) > most_levels else entries


def _of_numbers(entries: Entries, most: int, rows_a_run: int | None = None) -> Entries:
    """Common values and missing cells as they are, and the rest in runs. There are at most about 2 × `most` entries."""
    if rows_a_run is None:
        rows_a_run = _rows_a_run(entries, most)
    is_kept = (entries.rows >= rows_a_run) | (entries.places[:, 0] == 0)
    kept = entries.take(is_kept)
    rare = entries.take(~is_kept).one_by_one()
    if not len(rare.rows):
        return kept
    common = np.flatnonzero(kept.places[:, 0] > 0)
    if len(rare.rows) < FEWEST_ROWS and len(common):
        # They are too few for a run, so each counts as the nearest common value.
        nearest = common[np.abs(rare.places[:, :1] - kept.places[common, 0]).argmin(1)]
        runs = rare._replace(places=kept.places[nearest])
    elif entries.places.shape[1] == 1:
        runs = _in_runs(rare, rows_a_run)
    else:
        runs = _with_parts_apart(rare, rows_a_run)
    return Entries.joined([kept, runs]).merged()


def _of_bins(entries: Entries, most: int) -> Entries:
    """As `_of_numbers`, within each row of the grid. One with too few rows for a run stands at its own knot."""
    rows_a_run = _rows_a_run(entries, most)
    bins = np.floor(entries.places[:, 0])
    parts = []
    for knot in np.unique(bins):
        own = entries.take(bins == knot)
        if own.rows.sum() < FEWEST_ROWS:
            parts.append(own._replace(places=np.floor(own.places)))
        else:
            parts.append(_of_numbers(own, most, rows_a_run))
    return Entries.joined(parts).merged()


def _rows_a_run(entries: Entries, most: int) -> int:
    if len(entries.rows) <= most:
        return FEWEST_ROWS
    return max(FEWEST_ROWS, -(-int(entries.rows.sum()) // most))


def _run_starts(rows: int, rows_a_run: int) -> np.ndarray:
    """Where each run begins. None is shorter than `rows_a_run`, unless all the rows together are."""
    count = max(1, rows // rows_a_run)
    return np.arange(count) * rows // count


def _in_runs(rows: Entries, rows_a_run: int) -> Entries:
    first = _run_starts(len(rows.rows), rows_a_run)
    weights = np.add.reduceat(rows.weights, first)
    means = np.add.reduceat(rows.places[:, 0] * rows.weights, first) / weights
    return Entries(means[:, None].astype(np.float32), weights, np.add.reduceat(rows.rows, first))


def _with_parts_apart(rows: Entries, rows_a_run: int) -> Entries:
    """Made-up entries for a column with parts, such as a date with its weekday and its hour.

    The mean of five neighbouring dates would have no weekday, and an hour near noon. So within each stretch of rows,
    each part is sorted and summed up on its own, and the parts are then paired at random.
    """
    generator = np.random.default_rng(0)
    # The rows are in the order of their own place. A text's only tells that it is present, so its first score decides.
    stretches = np.split(np.arange(len(rows.rows)), _run_starts(len(rows.rows), rows_a_run * _ENTRIES_A_STRETCH)[1:])
    parts = []
    for stretch in stretches:
        own = rows.take(stretch)
        counts = np.diff(_run_starts(len(stretch), rows_a_run), append=len(stretch))
        places = [generator.permutation(_typical(part, own.weights, len(counts), generator)) for part in own.places.T]
        parts.append(Entries(np.transpose(places), np.full(len(counts), own.weights.sum() / len(counts)), counts))
    return Entries.joined(parts)


def _typical(places: np.ndarray, weights: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """`count` places that stand for equal shares of the weight. Each is a knot, or the mean of five neighbours."""
    order = np.argsort(places, kind="stable")
    places = places[order]
    drawn = _one_in_each_share(weights[order], count, generator)
    width = min(FEWEST_ROWS, len(places))
    first = np.clip(drawn - width // 2, 0, len(places) - width)
    means = places[first[:, None] + np.arange(width)].mean(1, dtype=float)
    is_of_knots = (places % 1 == 0).all()
    return places[drawn] if is_of_knots else means.astype(np.float32)


def _sampled(entries: Entries, most: int) -> Entries:
    """At most `most` of very many levels, each with the weight of the draws that fell on it."""
    drawn = _one_in_each_share(entries.weights, most, np.random.default_rng(0))
    weights = np.bincount(drawn, minlength=len(entries.weights)) * entries.weights.sum() / most
    return entries._replace(weights=weights).take(weights > 0)


def _one_in_each_share(weights: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """One position from each of `count` equal shares of the weight. Evenly spaced ones could all be one weekday."""
    marks = (np.arange(count) + generator.random(count)) / count * weights.sum()
    return weights.cumsum()[:-1].searchsorted(marks)
