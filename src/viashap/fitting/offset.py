"""The terms through which a column is added to the raw score as it is."""

import numpy as np

from viashap.fitting.problem import Problem
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import Grid
from viashap.terms.line import LineEnds


def offset_terms(problem: Problem, grid: Grid) -> tuple[Term, ...]:
    """A line of slope 1 in the raw score, which never levels off. There are none without an offset."""
    column = problem.offset
    if column is None:
        return ()
    scale, _ = problem.loss.units
    knots = grid.columns()[column][1:]
    table = np.zeros((len(grid.knots), 1))
    table[grid.start[column] + 1 : grid.start[column + 1], 0] = knots / scale
    slope = ((knots[-1] - knots[0]) / scale)[None]
    return Additive.of(table, grid), LineEnds(np.array([column]), slope, slope, damping=np.zeros(1))
