"""Which numbers a counterfactual may give a column: those that training rows had, or could well have had."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viashap.model.exact import ExactModel, ScorecardModel
from viashap.review.card_edges import written_edges
from viashap.review.card_tables import is_edge, knots_of
from viashap.tables.columns import Quantity

_DAY = 86_400
_QUANTILES = 50  # tried in the default model, whose score can change anywhere
# The population joins neighbouring cells into light runs. An entry with more rows than both of these is one value
# that many rows share, such as a code or a step of a scale.
_SHARED_ROWS = 12
_SHARED_FRACTION = 1 / 128
_WIDE_GAP = 8  # times as wide as both gaps beside it, which is rare among cells that are spread evenly
_DISTANCE_WEIGHT = 0.1  # without it, the far end of a long tail would be as cheap as its start
_MOST_DIGITS = 15  # that a float holds exactly


@dataclass(frozen=True)
class SeenNumbers:
    """A column's training cells, as far as the population tells them."""

    cells: np.ndarray  # in order, from the least to the greatest
    ranks: np.ndarray  # of each cell, from 0 to 1: mostly the share of the rows below it
    is_empty_gap: np.ndarray  # whether training had nothing between each cell and the next
    unit: float  # of which all cells seem to be whole multiples, or 0

    @classmethod
    def of(cls, model: ExactModel, position: int, column: Quantity) -> Self | None:
        """None if the column had no numbers."""
        assert model.population is not None
        places, weights = model.population.column(position)
        is_number = (places > 0) & ~column.is_special(model.grid.numbers(places, position))
        if column.ends is None or not is_number.any():
            return None
        places = places[is_number]
        weights = weights[is_number]
        knots = knots_of(model, position)[1:]
        unit = _unit(column, knots)

        is_shared = weights > max(_SHARED_ROWS, _SHARED_FRACTION * weights.sum())
        cells = model.grid.numbers(places, position)
        cells[is_shared] = _shortest_at(places[is_shared], cells[is_shared], knots)
        is_rounded = np.ones(len(cells), bool) if unit else ~is_shared
        rounded = np.where(is_rounded, _rounded(cells, column, unit), cells)
        # The model's own ends lie outside the rows, to hide them. So the first and last runs are rounded inward.
        for end, inward in (cells.argmin(), np.ceil), (cells.argmax(), np.floor):
            if not is_shared[end]:
                rounded[end] = _rounded(cells[[end]], column, unit, inward)[0]

        cells, entry = np.unique(rounded.clip(rounded[cells.argmin()], rounded[cells.argmax()]), return_inverse=True)
        weights = np.bincount(entry, weights)
        is_shared = np.bincount(entry, is_shared) > 0
        is_empty_gap = is_shared[:-1] | is_shared[1:] | _is_wide(np.diff(cells / 2))
        return cls(cells, _ranks(cells, weights), is_empty_gap, unit)

    def distances(self, start: float, ends: np.ndarray) -> np.ndarray:
        """About the share of the training rows that lie between `start` and each of the `ends`."""
        return np.abs(np.interp(ends, self.cells, self.ranks) - np.interp(start, self.cells, self.ranks))

    def possible(self, numbers: np.ndarray) -> np.ndarray:
        """The numbers in order. Each one that lies in an empty gap gives way to the cells on both sides of it."""
        numbers = numbers.clip(self.cells[0], self.cells[-1])
        above = self.cells.searchsorted(numbers)
        is_stray = np.append(False, self.is_empty_gap)[above] & (self.cells[above] != numbers)
        sides = [self.cells[above[is_stray] - 1], self.cells[above[is_stray]]]
        return np.unique(np.concatenate([numbers[~is_stray], *sides])) + 0.0  # adding 0 turns −0 into 0


def numbers_to_try(model: ExactModel, position: int, column: Quantity, seen: SeenNumbers) -> np.ndarray:
    knots = knots_of(model, position)[1:]
    if isinstance(model, ScorecardModel):
        return seen.possible(_beside_edges(written_edges(knots[is_edge(knots)]), column, seen))
    quantiles = np.interp(np.linspace(0, 1, _QUANTILES + 1), seen.ranks, seen.cells)
    return seen.possible(_rounded(np.concatenate([knots, quantiles]), column, seen.unit))


def _beside_edges(edges: np.ndarray, column: Quantity, seen: SeenNumbers) -> np.ndarray:
    """A scorecard's score changes only at an edge, so the nearest cells on both sides of each will do."""
    widths = np.diff(edges, prepend=seen.cells[0])
    sizes = np.where(edges == 0, 1, np.abs(edges))
    steps = seen.unit or _last_digits(np.minimum(sizes, widths), 1)
    in_place_of_missing = [column.centre] if column.has_missing or not len(edges) else []
    numbers = np.concatenate([edges, _tidy(edges - steps), in_place_of_missing])
    return _rounded(numbers, column, seen.unit) if seen.unit else numbers


def _unit(column: Quantity, knots: np.ndarray) -> float:
    assert column.ends is not None
    # The knot just below a scorecard's edge is made up, and so are those of a constant column.
    real = np.array(column.ends)
    if column.ends[0] < column.ends[1]:
        real = np.append(real, knots[~np.roll(is_edge(knots), -1)])
    if column.kind == "time" or column.is_duration:
        return 1 if (real % _DAY).any() else _DAY
    return 0 if (real % 1).any() else 1


def _ranks(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    below = (weights.cumsum() - weights / 2) / weights.sum()
    distance = cells / 2 - cells[0] / 2  # halves, so that no difference of huge numbers overflows
    return (1 - _DISTANCE_WEIGHT) * below + _DISTANCE_WEIGHT * distance / (distance[-1] or 1)


def _is_wide(gaps: np.ndarray) -> np.ndarray:
    padded = np.pad(gaps, 1)
    return gaps / _WIDE_GAP > np.maximum(padded[:-2], padded[2:])


def _shortest_at(places: np.ndarray, numbers: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A place is only a float32, so 1.25 may come back as 1.2500001. This gives the shortest number at each place."""
    shortest = numbers
    for more in reversed(range(_MOST_DIGITS)):
        steps = _last_digits(np.abs(numbers), more)
        shorter = np.round(numbers / steps) * steps
        its_places = np.interp(shorter, knots, np.arange(len(knots)) + 1, left=np.nan, right=np.nan)
        is_same = np.abs(its_places - places) <= np.spacing(places)
        shortest = np.where(is_same, shorter, shortest)
    return _tidy(shortest)


def _rounded(numbers: np.ndarray, column: Quantity, unit: float, rounding: np.ufunc = np.rint) -> np.ndarray:
    """To whole units, or else to three digits. A column whose spread is small beside its size keeps more."""
    if unit:
        return rounding(numbers / unit) * unit
    steps = _last_digits(np.minimum(np.abs(numbers), column.scale), 2)
    return _tidy(rounding(numbers / steps) * steps)


def _last_digits(sizes: np.ndarray, more: int) -> np.ndarray:
    """The power of ten that lies `more` digits below the first of each size."""
    return 10.0 ** (np.floor(np.log10(sizes.clip(1e-290, 1e300))) - more)


def _tidy(numbers: np.ndarray) -> np.ndarray:
    """Without the noise that arithmetic leaves in the last digits: 0.3, and not 0.30000000000000004."""
    return np.array([float(f"{number:.{_MOST_DIGITS}g}") for number in numbers.tolist()])
