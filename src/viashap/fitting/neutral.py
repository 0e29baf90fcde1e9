"""What an exact model makes of an absent cell: a number that leaves the mean score as it is, or a blend of levels."""

import math
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from viashap.model.blend import DRAWS, Blend
from viashap.model.exact import ExactModel
from viashap.tables.columns import Quantity
from viashap.terms.additive import Additive
from viashap.terms.grid import ABSENT
from viashap.terms.reference import Population

AnyExactModel = TypeVar("AnyExactModel", bound=ExactModel)

_PROBES = 63  # of real cells in each column, and as many between them. Odd, so that the median is one.
_FEWEST_PROBES = 3  # the median and the two ends
_PROBED_CELLS = 2**23  # bounds the memory of the probes' effects, for very many columns or classes
_TAIL = 0.02  # of the cells at each end, which no plausible row has
# What a cell must gain, against the size of its column's usual effect, to be chosen though it is at an end, or made up.
_COST_OF_AN_END = 0.15
_COST_OF_A_MADE_UP_CELL = 0.05
_TIME_STEPS = (86_400, 3600, 60)  # seconds in a day, an hour and a minute
# With this many rows of rare levels pooled in it, the absent level has been learned as any other level has.
_FEWEST_POOLED_ROWS = 50


class _Probes(NamedTuple):
    """Places at which to try a column, first real ones and then evenly spaced ones."""

    places: np.ndarray
    costs: np.ndarray  # in plausibility


def with_neutral_baseline(
    model: AnyExactModel, population: Population, additive: np.ndarray, may_make_up_cells: bool = True
) -> AnyExactModel:
    """The model with its additive term, and with the cell that each column takes when it is absent.

    `model` has its other terms. `additive` is its additive table, or each member's, over the rows of the grid.

    1. Each number is tried at some places, and takes the plausible one whose mean effect is nearest to 0.
    2. A category of few levels scores its absent level as a blend of the known ones. See `model.blend`.
    3. A category of many levels keeps what its learners make of a new level, moved so that its mean effect is 0.
    """
    grid = model.grid
    columns = list(model.encoder.columns)
    affordable = _PROBED_CELLS // (2 * len(columns) * model.loss.outputs)
    count = int(np.clip(affordable, _FEWEST_PROBES, _PROBES)) | 1
    tried = 2 * count if may_make_up_cells else count

    places = np.full((len(columns), tried), float(ABSENT))
    costs = np.zeros((len(columns), tried))
    numbers = {
        position: column
        for position, column in enumerate(columns)
        if isinstance(column, Quantity) and column.low < column.high
    }
    for position in numbers:
        probes = _probes(*population.column(position), count)
        places[position] = probes.places[:tried]
        costs[position] = probes.costs[:tried]
    unblended = replace(model, terms=(*model.terms, Additive.of(additive, grid)), blend=Blend.of_nothing())
    effects = unblended.effects(_with_parts(model, places))

    sizes = np.linalg.norm(effects, axis=2).T
    usual_sizes = sizes[:, :count].mean(1, keepdims=True).clip(min=1e-12)
    best = (sizes / usual_sizes + costs).argmin(1)
    knots = grid.columns()
    for position, column in numbers.items():
        columns[position] = column.centred_on(_cell_at(places[position, best[position]], knots[position], column))

    blend = _blend_of(model, population)
    additive = additive.copy()
    for position in np.flatnonzero(model.encoder.level_counts).tolist():
        if position not in blend.columns and ABSENT not in population.column(position)[0]:
            additive[..., grid.start[position] + ABSENT, :] -= effects[0, position]
    terms = (*model.terms, Additive.of(additive, grid)) if additive.any() else model.terms
    return replace(model, encoder=replace(model.encoder, columns=tuple(columns)), terms=terms, blend=blend)


def _blend_of(model: ExactModel, population: Population) -> Blend:
    """Draws of each category whose absent level was not learned, if its levels are few enough for them to stand for."""
    is_expanded = np.bincount(model.owners) > 1
    generator = np.random.default_rng(0)
    columns = []
    draws = []
    for position in np.flatnonzero(model.encoder.level_counts).tolist():
        places, weights = population.column(position)
        is_known = places > ABSENT
        is_learned = weights[places == ABSENT].sum() >= _FEWEST_POOLED_ROWS
        if is_learned or is_expanded[position] or not 0 < np.count_nonzero(is_known) <= DRAWS:
            continue
        shares = weights[is_known].cumsum() / weights[is_known].sum()
        levels = places[is_known][shares.searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)]
        columns.append(position)
        draws.append(generator.permutation(levels))
    return Blend(np.array(columns, np.int64), np.array(draws, np.float32).reshape(-1, DRAWS).T)


def _with_parts(model: ExactModel, places: np.ndarray) -> np.ndarray:
    """Encoded rows from the `places` (P, probes) of the columns themselves."""
    numbers = model.encoder.absent.repeat(places.shape[1], 0)
    for position in {expansion.column for expansion in model.encoder.expansions}:
        column = model.encoder.columns[position]
        if isinstance(column, Quantity):
            knots = model.grid.columns()[position]
            numbers[:, position] = [_cell_at(place, knots, column) for place in places[position]]
    return np.hstack([places.T, model.encode(numbers)[:, len(places) :]])


def _probes(places: np.ndarray, weights: np.ndarray, count: int) -> _Probes:
    """From a column's entries in the population."""
    is_present = places > 0
    places = places[is_present].astype(float)
    weights = weights[is_present]
    if not len(places):  # the column's few cells lie in other ranks' rows, or have next to no weight
        places = weights = np.ones(1)
    shares = weights / weights.sum()
    below = shares.cumsum()
    real = places[below[:-1].searchsorted(np.linspace(_TAIL, 1 - _TAIL, count))]
    probes = np.append(real, np.linspace(real[0], real[-1], count))
    levels = np.interp(probes, places, below - shares / 2)
    costs = 2 * np.abs(levels - levels[count // 2]) * _COST_OF_AN_END
    costs[count:] += _COST_OF_A_MADE_UP_CELL
    return _Probes(probes, costs)


def _cell_at(place: float, knots: np.ndarray, column: Quantity) -> float:
    """The number at a place, with no more digits than tell it from its neighbours."""
    row = min(int(place), len(knots) - 2)
    low = float(knots[row])
    high = float(knots[row + 1])
    fraction = float(place) - row
    cell = low * (1 - fraction) + high * fraction
    if column.kind == "time":  # a date stays at its midnight, and a time on its minute
        step = next((step for step in _TIME_STEPS if not (np.diff(knots[1:]) % step).any()), 1)
        return low + round((cell - low) / step) * step
    if fraction in (0, 1) or abs(cell) > 1e300:
        return cell
    decimals = 2 - math.floor(math.log10(min(high - low, 1e300)))
    return round(cell, decimals)
