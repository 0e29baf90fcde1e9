"""Which columns earn their points: forward selection by Bayes factors, on the solver's quadratic.

1. Start from the constant and the tables that must stay.
2. For each other table, find the Bayes factor for adding it, given those that have entered. Its prior is tried at
   several scales. A column that says what another has said then has a factor of about 1.
3. Let the one enter whose evidence exceeds its cost by most, and repeat until none does.

The cost is the log of the prior odds against one more column: the number that are left over the number that have
entered, as in Scott and Berger (2010). So a first column must stand out from the luck of all the others. A column that
does so on its own is known not to be noise, and from then on needs only a little evidence that it adds anything.

No step looks at a row: the quadratic holds all that is needed.
"""

from collections.abc import Collection
from itertools import islice

import numpy as np

from viashap.fitting.scorecard.solver import Quadratic, Solver
from viashap.terms.frozen import starts

_SCALES = 4.0 ** np.arange(-4, 4)  # of the variances that a table has learned beside all the others
# These are in nats. The first two come on top of the prior odds, since a table's prior was learned from the same rows.
_COST_OF_THE_FIRST = 1.0
_COST_OF_ANOTHER = 0.5
_LEAST_COST = 0.3  # with less, columns that add nothing would enter, and held-out rows would gain little
_OUTPUTS_AT_ONCE = 16  # bounds the memory. With more, each batch of outputs chooses its own columns.


def select_tables(
    solver: Solver,
    owners: np.ndarray,
    required: Collection[int],
    twins: dict[int, set[int]],
    tried: int,
    most_owners: int | None,
) -> list[int]:
    """The inner columns that keep their tables, the clearest first.

    The solver has only the constant and tables of single columns. They were screened from `tried` columns.
    """
    quadratics = solver.quadratics()
    batches = -(-solver.loss.outputs // _OUTPUTS_AT_ONCE)
    evidence = dict.fromkeys(required, np.inf)
    for batch in range(batches):
        outputs = slice(batch * _OUTPUTS_AT_ONCE, (batch + 1) * _OUTPUTS_AT_ONCE)
        remainder = _Remainder(solver, list(islice(quadratics, _OUTPUTS_AT_ONCE)), outputs)
        for column, own in _forward_path(remainder, owners, required, twins, tried * batches, most_owners).items():
            evidence[column] = evidence.get(column, 0.0) + own

    # Batches of outputs may have chosen too many between them, or one twin each.
    chosen: list[int] = []
    for column in sorted(evidence, key=lambda column: -evidence[column]):
        if column in required or _may_join(column, chosen, owners, twins, most_owners):
            chosen.append(column)
    return chosen


def _forward_path(
    remainder: "_Remainder",
    owners: np.ndarray,
    required: Collection[int],
    twins: dict[int, set[int]],
    tried: int,
    most_owners: int | None,
) -> dict[int, float]:
    """The log of each column's Bayes factor when it entered, in the order of entry."""
    is_clear = {each: remainder.evidence(each, is_alone=True).max() > _cost(0, tried) for each in remainder.waiting}
    entered = list(required)
    for column in entered:
        remainder.enter(column, scale=1.0)
    path: dict[int, float] = {}
    while True:
        candidates = [column for column in remainder.waiting if _may_join(column, entered, owners, twins, most_owners)]
        if not candidates:
            return path
        evidence = np.array([remainder.evidence(column) for column in candidates])
        # A part of a calendar is only a guess at what might matter, so the columns before it do not lower its cost.
        is_own = owners[candidates] == candidates
        costs = np.where(is_own, _cost(len(path), tried), _cost(0, tried))
        costs[[is_clear[column] for column in candidates]] = _LEAST_COST
        margins = evidence.max(1) - costs
        if margins.max() <= 0:
            return path
        best = margins.argmax()
        path[candidates[best]] = float(evidence[best].max())
        entered.append(candidates[best])
        remainder.enter(candidates[best], _SCALES[evidence[best].argmax()])


def _cost(entered: int, tried: int) -> float:
    log_odds_against = np.log((tried - entered) / (entered + 1))
    return max(log_odds_against + (_COST_OF_ANOTHER if entered else _COST_OF_THE_FIRST), _LEAST_COST)


def _may_join(
    column: int, entered: list[int], owners: np.ndarray, twins: dict[int, set[int]], most_owners: int | None
) -> bool:
    has_room = most_owners is None or len(set(owners[[column, *entered]].tolist())) <= most_owners
    return has_room and twins[column].isdisjoint(entered)


class _Remainder:
    """The curvature and the slope that are left for each waiting table, once the entered ones have been fitted.

    It is a block Cholesky factorisation whose order is chosen as it goes. Weights are in units of their priors'
    deviations, and each array has the outputs on its first axis.
    """

    def __init__(self, solver: Solver, quadratics: list[Quadratic], outputs: slice) -> None:
        noise = solver.noise[outputs]
        self._unexplained = np.minimum(noise / solver.first_noise[outputs], 1)[:, None, None]
        size = len(quadratics[0].penalty)
        self._curvature = np.empty((len(quadratics), size, size))
        self._slope = np.empty((len(quadratics), size, 1))
        for output, quadratic in enumerate(quadratics):
            matrix = np.tril(quadratic.matrix) + np.tril(quadratic.matrix, -1).T
            deviations = quadratic.penalty**-0.5
            self._curvature[output] = deviations[:, None] * matrix * deviations - np.eye(size)
            self._slope[output, :, 0] = deviations * (matrix @ quadratic.minimum) / np.sqrt(noise[output])
        self._factor = np.empty(self._curvature.shape)
        self._rank = 0  # the rows of the factor that are filled

        first = starts([len(table.weights) for table in solver.tables])
        self._weights = {}
        self._design_effects = {}
        for number, table in enumerate(solver.tables[1:], 1):
            (column,) = table.design.columns
            self._weights[column] = slice(first[number], first[number + 1])
            self._design_effects[column] = solver.design_effect(table)
        self._blocks = {column: self._curvature[:, own, own].copy() for column, own in self._weights.items()}
        self._fit(slice(0, 1), scale=1.0)

    @property
    def waiting(self) -> list[int]:
        return list(self._blocks)

    def evidence(self, column: int, is_alone: bool = False) -> np.ndarray:
        """The log of the Bayes factor for adding the column's table, at each of the scales.

        If it `is_alone`, what the other columns explain counts as noise too.
        """
        curvatures, axes = np.linalg.eigh(self._blocks[column])
        slopes = axes.swapaxes(1, 2) @ self._slope[:, self._weights[column]]
        growth = 1 + curvatures.clip(min=0)[..., None] * _SCALES
        gains = slopes**2 / self._design_effects[column] * _SCALES / growth
        if is_alone:
            gains *= self._unexplained
        return (gains - np.log(growth)).sum((0, 1)) / 2

    def enter(self, column: int, scale: float) -> None:
        del self._blocks[column]
        self._fit(self._weights[column], scale)

    def _fit(self, own: slice, scale: float) -> None:
        earlier = self._factor[:, : self._rank]
        crossings = self._curvature[:, own] - earlier[:, :, own].swapaxes(1, 2) @ earlier
        curvatures, axes = np.linalg.eigh(crossings[:, :, own])
        inverse_root = axes.swapaxes(1, 2) / np.sqrt(curvatures.clip(min=0) + 1 / scale)[..., None]
        rows = inverse_root @ crossings
        self._factor[:, self._rank : self._rank + rows.shape[1]] = rows
        self._rank += rows.shape[1]
        self._slope -= rows.swapaxes(1, 2) @ (inverse_root @ self._slope[:, own])
        for column, block in self._blocks.items():
            shared = rows[:, :, self._weights[column]]
            block -= shared.swapaxes(1, 2) @ shared
