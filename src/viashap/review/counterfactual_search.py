"""The search for few, small changes to one row that reach a goal. It knows the model only by its scores.

It looks for the plans of least total cost whose margin is at least 0. `counterfactual_moves` explains the words.

1. Of a wide table, keep the fields whose moves promise most. So the number of rows that are scored has a bound, and
   the time grows only as that of scoring one row does.
2. Grow: add one field at a time to the few plans that come nearest.
3. If no plan works, climb: give the fields their best moves, many at a time, for as long as that gains.
4. If that falls short too, add the fields that step 1 left out, the most promising first.
5. Shrink: undo or lessen changes for as long as the plan still works.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Margins = Callable[[np.ndarray], np.ndarray]  # from plans (B, fields) to how far past the goal each is

_SEARCHED_FIELDS = 32  # far more than anyone could be asked to change
# Until a plan works, each field tries only this many of its moves. Where few fields may change, they share 200.
_FIRST_MOVES_A_FIELD = 12
_FIRST_MOVES = 200
# After the first change, only a few moves of the best fields are combined, and only into the plans that came nearest.
_SHORTLISTED_FIELDS = 8
_SHORTLISTED_MOVES = 4
_BEAM = 4
# Bounds on the time for a hard row. Most rows need one or two rounds of each.
_MOST_CLIMBS = 8
_MOST_SHRINKINGS = 12


def search(
    margins: Margins, promises: Callable[[], np.ndarray], costs: np.ndarray, count: int, most_changes: int
) -> np.ndarray:
    """Up to `count` plans that work, the cheapest first. No plan changes all the fields that a cheaper one does.

    `costs` (moves, fields) is 0 in the first line, and infinite where a field has no more moves. `promises` gives a
    guess, of the same shape, at what each move gains. It is asked only for a wide table.
    """
    start = np.zeros(costs.shape[1], int)
    margin = margins(start[None])[0]
    if margin >= 0:
        return start[None]

    searched_costs = costs.copy()
    spare_moves = np.zeros((0, 2), int)
    if np.isfinite(costs[1:]).any(0).sum() > _SEARCHED_FIELDS:
        gains = np.where(np.isfinite(costs), promises(), -np.inf)
        spare_fields = np.argsort(-gains[1:].max(0), kind="stable")[_SEARCHED_FIELDS:]
        searched_costs[1:, spare_fields] = np.inf
        spare_moves = np.column_stack([gains.argmax(0)[spare_fields], spare_fields])
        spare_moves = spare_moves[spare_moves[:, 0] > 0]

    searcher = _Searcher(margins, costs, searched_costs, most_changes)
    found = searcher.grow(start, margin, count)
    if not len(found):
        found = searcher.climb(start, margin, spare_moves)
    return _cheapest(searcher.shrunk(found), costs, count)


def total_costs(plans: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return costs[plans, np.arange(costs.shape[1])].sum(1)


@dataclass(frozen=True)
class _Searcher:
    """A list of moves is an array with a line for each: the move's number, and its field."""

    margins: Margins
    costs: np.ndarray
    searched_costs: np.ndarray  # infinite also for the moves of the fields that were left out
    most_changes: int

    def grow(self, start: np.ndarray, margin: float, count: int) -> np.ndarray:
        """Twice `count` plans are kept, since some become the same when they shrink."""
        beam = start[None]
        found = beam[:0]
        moves = self._spaced_moves()
        for changes in range(1, min(self.most_changes, _SHORTLISTED_FIELDS) + 1):
            parent, move = np.nonzero(beam[:, moves[:, 1]] == 0)
            if not len(parent):
                break
            plans = _moved(beam[parent], moves[move])
            reached = self.margins(plans)
            had_some = len(found) > 0
            found = _cheapest(np.concatenate([found, plans[reached >= 0]]), self.costs, 2 * count)
            if len(found) >= count or (had_some and changes > 2):
                break
            if changes == 1 and len(moves) > _SHORTLISTED_FIELDS * _SHORTLISTED_MOVES:
                moves = self._shortlist(moves, reached - margin)
            # A plan that holds all the fields of one that works is no new way.
            is_open = (reached > margin) & ~_covers(plans, found).any(1)
            nearest = plans[is_open][np.argsort(-reached[is_open], kind="stable")]
            beam = nearest[_first_of_each(nearest)[:_BEAM]]
        return found

    def climb(self, plan: np.ndarray, margin: float, spare_moves: np.ndarray) -> np.ndarray:
        """The plans that work, if any. Each round tries every move alone, and then the best ones together."""
        moves = self._moves()
        for _ in range(_MOST_CLIMBS if len(moves) else 0):
            reached = self.margins(_moved(np.tile(plan, (len(moves), 1)), moves))
            gaining = moves[np.argsort(-reached, kind="stable")[: np.count_nonzero(reached > margin)]]
            best_of_each_field = gaining[np.sort(np.unique(gaining[:, 1], return_index=True)[1])]
            plans = self._one_after_another(plan, best_of_each_field)
            if not len(plans):
                break
            reached = self.margins(plans)
            if reached.max() >= 0:
                return plans[reached >= 0][:1]
            plan = plans[reached.argmax()]
            margin = reached.max()
        return self._first_that_works(self._one_after_another(plan, spare_moves))

    def shrunk(self, plans: np.ndarray) -> np.ndarray:
        """Each round makes the one change to each plan that saves most."""
        plans = plans.copy()
        active = np.arange(len(plans))
        is_searched = np.isfinite(self.searched_costs[1:]).any(0)
        for _ in range(_MOST_SHRINKINGS):
            plan, field = np.nonzero(plans[active] * is_searched)
            present = self.costs[plans[active[plan], field], field]
            move, change = np.nonzero(self.costs[:, field] < present)
            if not len(move):
                break
            plan = active[plan[change]]
            field = field[change]
            trials = _moved(plans[plan], np.column_stack([move, field]))
            savings = np.where(self.margins(trials) >= 0, present[change] - self.costs[move, field], 0)
            saving = np.argsort(-savings, kind="stable")[: np.count_nonzero(savings)]
            best = saving[np.unique(plan[saving], return_index=True)[1]]
            active = plan[best]
            plans[active] = trials[best]
            active = active[np.count_nonzero(plans[active], axis=1) > 1]  # all moves of a lone field have been tried
        return plans

    def _moves(self) -> np.ndarray:
        moves = np.argwhere(np.isfinite(self.searched_costs))
        return moves[moves[:, 0] > 0]

    def _spaced_moves(self) -> np.ndarray:
        """Evenly spaced moves of each field, with its first and its last."""
        moves = self._moves()
        move, field = moves.T
        counts = np.bincount(field, minlength=1)
        wanted = max(_FIRST_MOVES_A_FIELD, _FIRST_MOVES // max(1, int(np.count_nonzero(counts))))
        spacing = np.ceil(counts[field] / wanted)
        return moves[((move - 1) % spacing == 0) | (move == counts[field])]

    def _shortlist(self, moves: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Of the fields that gain most alone, a few moves that gain more than any cheaper one."""
        best = np.zeros(self.costs.shape[1])
        np.maximum.at(best, moves[:, 1], gains)
        kept = [moves[:0]]
        for field in np.argsort(-best, kind="stable")[: min(_SHORTLISTED_FIELDS, np.count_nonzero(best))]:
            own = np.flatnonzero(moves[:, 1] == field)
            own = own[np.argsort(self.costs[moves[own, 0], field], kind="stable")]
            best_cheaper = np.maximum.accumulate(np.append(0, gains[own]))[:-1]
            own = own[gains[own] > best_cheaper]
            kept.append(moves[own[:: -max(1, len(own) // _SHORTLISTED_MOVES)]])
        return np.concatenate(kept)

    def _one_after_another(self, plan: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The plan with the first move, with the first two, and so on. A move past the most changes is left out."""
        is_new = plan[moves[:, 1]] == 0
        moves = moves[~is_new | (is_new.cumsum() <= self.most_changes - np.count_nonzero(plan))]
        plans = np.tile(plan, (len(moves), 1))
        for first, (move, field) in enumerate(moves):
            plans[first:, field] = move
        return plans

    def _first_that_works(self, plans: np.ndarray) -> np.ndarray:
        """By bisection, since each plan adds a promising move to the last. Empty if the last of all falls short."""
        if not len(plans) or self.margins(plans[-1:])[0] < 0:
            return plans[:0]
        fails = -1
        works = len(plans) - 1
        while works - fails > 1:
            middle = (fails + works) // 2
            if self.margins(plans[[middle]])[0] >= 0:
                works = middle
            else:
                fails = middle
        return plans[[works]]


def _moved(plans: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Each plan with its own move."""
    plans = plans.copy()
    plans[np.arange(len(plans)), moves[:, 1]] = moves[:, 0]
    return plans


def _cheapest(plans: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    plans = plans[np.argsort(total_costs(plans, costs), kind="stable")]
    plans = plans[_first_of_each(plans)]
    covers_a_cheaper_one = np.tril(_covers(plans, plans), -1).any(1)
    return plans[~covers_a_cheaper_one][:count]


def _first_of_each(plans: np.ndarray) -> list[int]:
    """The first plan for each set of changed fields."""
    first: dict[bytes, int] = {}
    for number, fields in enumerate(plans > 0):
        first.setdefault(fields.tobytes(), number)
    return list(first.values())


def _covers(plans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(plans, others): whether a plan changes every field that the other does."""
    return ~((plans == 0) @ (others > 0).T)
