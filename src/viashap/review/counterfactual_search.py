"""The search for few, small changes to one row that reach a goal. It knows the model only by its scores.

A *plan* holds a number for each column: that of its new cell among those to try, or 0 to leave it as it is.
"""

from collections.abc import Callable

import numpy as np

Margins = Callable[[np.ndarray], np.ndarray]  # from plans (B, P) to how far past the goal each is; below 0 is short

_FIRST_CELLS, _FIRST_MOVES = 12, 200  # of each column until a plan works, or more where few columns may change
_SHORTLIST, _SHORTLISTED_CELLS, _BEAM = 8, 4, 4
_MOST_SHRINKINGS = 12


def search(margins: Margins, costs: np.ndarray, count: int, most_changes: int) -> np.ndarray:
    """Up to `count` plans that work, the cheapest first. No plan changes all the columns that a cheaper one does.

    `costs` (cells, P) is 0 in the first row, and infinite where a column has no more cells.
    """
    start = np.zeros((1, costs.shape[1]), int)
    if (short := margins(start)[0]) >= 0:
        return start
    sizes = np.isfinite(costs).sum(0)
    every = np.array(np.nonzero(np.isfinite(costs[1:]))).T + np.array([1, 0])  # moves, as (cell, column)
    cells = max(_FIRST_CELLS, _FIRST_MOVES // max(1, int(np.count_nonzero(sizes > 1))))
    spacing = -(-(sizes - 1) // cells)[every[:, 1]]
    spaced = every[((every[:, 0] - 1) % spacing == 0) | (every[:, 0] == sizes[every[:, 1]] - 1)]
    found = _grow(margins, costs, start, short, spaced, count, most_changes)
    if not len(found):
        found = _climb(margins, start[0], short, every, most_changes)
    found = _cheapest(found, costs, 2 * count)
    return _cheapest(_shrunk(margins, costs, found), costs, count)


def total_costs(plans: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return costs[plans, np.arange(costs.shape[1])].sum(1)


def _moved(plans: np.ndarray, moves: np.ndarray) -> np.ndarray:
    plans = plans.copy()
    plans[np.arange(len(plans)), moves[:, 1]] = moves[:, 0]
    return plans


def _grow(
    margins: Margins, costs: np.ndarray, beam: np.ndarray, short: float, moves: np.ndarray, count: int, most: int
) -> np.ndarray:
    """Add one column at a time to each of the few plans that come nearest."""
    found = beam[:0]
    for changes in range(min(most, _SHORTLIST)):
        parent, move = np.nonzero(beam[:, moves[:, 1]] == 0)
        if not len(parent):
            break
        plans = _moved(beam[parent], moves[move])
        reached, had_some = margins(plans), len(found) > 0
        found = _cheapest(np.concatenate([found, plans[reached >= 0]]), costs, 2 * count)
        if len(found) >= count or (had_some and changes > 1):
            break
        if not changes and len(moves) > _SHORTLIST * _SHORTLISTED_CELLS:
            moves = _shortlist(moves, reached - short, costs)
        # A plan that holds all the columns of one that works is no new way.
        is_open = (reached > short) & ~_covers(plans, found).any(1)
        order = np.flatnonzero(is_open)[np.argsort(-reached[is_open], kind="stable")]
        beam = plans[order[_first_of_each(plans[order])[:_BEAM]]]
    return found


def _shortlist(moves: np.ndarray, gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Of the columns that gain most alone, a few moves that gain more than any cheaper one."""
    best, kept = np.zeros(costs.shape[1]), [moves[:0]]
    np.maximum.at(best, moves[:, 1], gains)
    for column in np.argsort(-best, kind="stable")[: min(_SHORTLIST, np.count_nonzero(best))]:
        own = np.flatnonzero(moves[:, 1] == column)
        own = own[np.argsort(costs[moves[own, 0], column], kind="stable")]
        own = own[gains[own] > np.maximum.accumulate(np.append(0, gains[own]))[:-1]]
        kept.append(moves[own[:: -max(1, len(own) // _SHORTLISTED_CELLS)]])
    return np.concatenate(kept)


def _climb(margins: Margins, plan: np.ndarray, margin: float, moves: np.ndarray, most: int) -> np.ndarray:
    """For a hard row: take the best of all moves, again and again, for as long as one gains."""
    for _ in range(2 * len(plan)):
        own = moves if np.count_nonzero(plan) < most else moves[plan[moves[:, 1]] > 0]
        if not len(own):
            break
        plans = _moved(plan[None].repeat(len(own), 0), own)
        if (best := (reached := margins(plans)).max()) >= 0:
            return plans[reached >= 0]
        if best <= margin:
            break
        plan, margin = plans[reached.argmax()], best
    return plan[None][:0]


def _shrunk(margins: Margins, costs: np.ndarray, plans: np.ndarray) -> np.ndarray:
    """Undo or lessen one change of each plan at a time, for as long as the plan still works."""
    plans, active = plans.copy(), np.arange(len(plans))
    for _ in range(_MOST_SHRINKINGS):
        present = costs[plans[active], np.arange(costs.shape[1])]
        own, column = np.nonzero(plans[active])
        cell, change = np.nonzero(costs[:, column] < present[own, column])
        if not len(cell):
            break
        own, column = own[change], column[change]
        trials = _moved(plans[active[own]], np.stack([cell, column], 1))
        savings = np.where(margins(trials) >= 0, present[own, column] - costs[cell, column], 0)
        order = np.argsort(-savings, kind="stable")[: np.count_nonzero(savings)]
        best = order[np.unique(own[order], return_index=True)[1]]
        active = active[own[best]]
        plans[active] = trials[best]
        active = active[np.count_nonzero(plans[active], axis=1) > 1]  # all cells of a lone column have been tried
    return plans


def _cheapest(plans: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    plans = plans[np.argsort(total_costs(plans, costs), kind="stable")]
    plans = plans[_first_of_each(plans)]
    return plans[~np.tril(_covers(plans, plans), -1).any(1)][:count]


def _first_of_each(plans: np.ndarray) -> list[int]:
    """The first plan for each set of changed columns."""
    first: dict[bytes, int] = {}
    for number, columns in enumerate(plans > 0):
        first.setdefault(columns.tobytes(), number)
    return list(first.values())


def _covers(plans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(plans, others): whether a plan changes every column that the other does."""
    return ~((plans == 0) @ (others > 0).T)
