"""The baseline of an exact model: the row whose every cell leaves the population's mean score as it is."""

import math
from dataclasses import replace

import numpy as np

from viashap.model.exact import ExactModel
from viashap.tables.columns import Quantity
from viashap.terms.additive import Additive
from viashap.terms.grid import ABSENT
from viashap.terms.reference import Population

_PROBES = 63  # of real cells in each column, and as many between them. Odd, so that the median is one.
_TAIL = 0.02  # of the cells at each end, which no plausible row has
_PROBED_CELLS = 2**23
# What a cell must gain, against the size of its column's usual effect, to be chosen though it is at an end, or made up.
_COST_OF_AN_END, _COST_OF_A_MADE_UP_CELL = 0.15, 0.05
_TIME_STEPS = (86_400, 3600, 60)


def with_neutral_baseline(
    model: ExactModel, population: Population, additive: np.ndarray, may_make_up_cells: bool = True
) -> ExactModel:
    """`model` has its other terms; `additive` is its additive table, or each member's, over the rows of the grid."""
    grid, columns = model.grid, list(model.encoder.columns)
    count = int(np.clip(_PROBED_CELLS // (2 * len(columns) * model.loss.outputs), 3, _PROBES)) | 1
    places, costs = np.full((len(columns), 2 * count), float(ABSENT)), np.zeros((len(columns), 2 * count))
    numeric = [
        position for position, column in enumerate(columns) if isinstance(column, Quantity) and column.low < column.high
    ]
    for position in numeric:
        places[position], costs[position] = _probes(*population.column(position), count)
    if not may_make_up_cells:
        places, costs = places[:, :count], costs[:, :count]
    effects = replace(model, terms=(*model.terms, Additive.of(additive, grid))).effects(_with_parts(model, places))

    sizes = np.linalg.norm(effects, axis=2).T
    chosen = (sizes / sizes[:, :count].mean(1, keepdims=True).clip(min=1e-12) + costs).argmin(1)
    for position in numeric:
        column, knots = columns[position], grid.knots[grid.start[position] : grid.start[position + 1]]
        assert isinstance(column, Quantity)
        columns[position] = column.centred_on(_cell_at(places[position, chosen[position]], knots, column))
    # No training row tells what the absent level means, unless rare levels were pooled there. It is made neutral.
    additive = additive.copy()
    for position in np.flatnonzero(model.encoder.level_counts).tolist():
        if ABSENT not in population.column(position)[0]:
            additive[..., grid.start[position] + ABSENT, :] -= effects[0, position]
    terms = (*model.terms, Additive.of(additive, grid)) if additive.any() else model.terms
    return replace(model, encoder=replace(model.encoder, columns=tuple(columns)), terms=terms)


def _with_parts(model: ExactModel, places: np.ndarray) -> np.ndarray:
    """Encoded rows from the `places` (P, probes) of the columns themselves."""
    numbers = model.encoder.absent.repeat(places.shape[1], 0)
    for position in {each.column for each in model.encoder.expansions}:
        if isinstance(column := model.encoder.columns[position], Quantity):
            knots = model.grid.columns()[position]
            numbers[:, position] = [_cell_at(place, knots, column) for place in places[position]]
    return np.hstack([places.T, model.encode(numbers)[:, len(places) :]])


def _probes(place: np.ndarray, weight: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Places to try, first real ones and then evenly spaced ones, and what each costs in plausibility."""
    place, weight = place[place > 0].astype(float), weight[place > 0]
    if not len(place):  # the column's few cells lie in other ranks' rows, or have next to no weight
        place, weight = np.ones(1), np.ones(1)
    below = weight.cumsum() / weight.sum()
    real = place[below[:-1].searchsorted(np.linspace(_TAIL, 1 - _TAIL, count))]
    probes = np.append(real, np.linspace(real[0], real[-1], count))
    levels = np.interp(probes, place, below - weight / weight.sum() / 2)
    costs = 2 * np.abs(levels - levels[count // 2]) * _COST_OF_AN_END
    return probes, costs + np.repeat([0, _COST_OF_A_MADE_UP_CELL], count)


def _cell_at(place: float, knots: np.ndarray, column: Quantity) -> float:
    """The number at a place, with no more digits than tell it from its neighbours."""
    row = min(int(place), len(knots) - 2)
    low, high, fraction = float(knots[row]), float(knots[row + 1]), float(place) - row
    cell, decimals = low * (1 - fraction) + high * fraction, 2 - math.floor(math.log10(min(high - low, 1e300)))
    if column.kind == "time":  # a date stays at its midnight, and a time on its minute
        step = next((step for step in _TIME_STEPS if not (np.diff(knots[1:]) % step).any()), 1)
        return low + round((cell - low) / step) * step
    return cell if fraction in (0, 1) or abs(cell) > 1e300 else round(cell, decimals)
