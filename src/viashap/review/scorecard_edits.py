"""The terms that make an edit of a scorecard hold in every row, whatever the pairs that its column is in.

Each pair's table has a mean of 0 along either side, and keeps it. So the column's own table is its whole mean effect.
The edit appends terms that cancel the column's tables to the last bit, and then others that take their place.
"""

from typing import NamedTuple

import numpy as np

from viashap.model.exact import ExactModel
from viashap.model.outputs import Chosen
from viashap.review.card_tables import Tables, row_weights
from viashap.review.shapes import Probes, column_terms
from viashap.terms.base import Term
from viashap.terms.pair_tables import PairTables

LEAST_WEIGHT = 1e-9  # of a probe, so that a mean over cells that no row had is still defined
# The pairs may take this much of the column's own rise at an edge. The rest outweighs the rounding of float32.
_SHARE_OF_A_RISE = 0.999
_ROUNDING = 1e-6

Pairs = dict[tuple[int, int], np.ndarray]


class Change(NamedTuple):
    """What an edit asks of one output of a column. Effects are (probes, O), before the model's `scale`."""

    before: np.ndarray
    after: np.ndarray
    words: str
    order: tuple[int, ...] = ()  # the probes along which the effect may not fall
    by_hand: tuple[int, ...] = ()  # the probes whose effect was given


def scorecard_terms(probes: Probes, chosen: Chosen, change: Change) -> list[Term]:
    model = probes.model
    position = probes.position
    tables = Tables.of(model)
    old = tables.columns[position]
    moves = probes.by_row(change.after - change.before)
    if np.count_nonzero(model.owners == position) > 1:  # the tables of its parts hold some of the effect, and stay
        new = old + moves
    else:
        new = np.where(moves != 0, probes.by_row(change.after), old)

    old_pairs = {pair: table for pair, table in tables.pairs.items() if position in pair}
    new_pairs = {pair: table.copy() for pair, table in old_pairs.items()}
    # The classes' scores sum to 0, so a pair is changed alike for all of them.
    outputs = range(model.loss.outputs) if model.loss.is_centred else [chosen.number]
    edited_columns = {edit.column for edit in model.edits}
    views = []  # of the new pairs' tables, each with the column's rows along its first axis
    for pair, table in new_pairs.items():
        side = pair.index(position)
        if model.encoder.names[model.owners[pair[1 - side]]] in edited_columns:
            table[..., outputs] = 0  # any other change to it could undo the edit of its other column
        views += [table.swapaxes(0, side)[..., output] for output in outputs]

    if change.order:
        _hold_order(new[:, chosen.number], views, probes, np.array(change.order))
    if change.by_hand:
        _clear_rows(views, np.isin(probes.of_row, change.by_hand), row_weights(model, position))
    return [
        *column_terms(position, -old),
        *_pair_terms(model, {pair: -table for pair, table in old_pairs.items()}),
        *column_terms(position, new),
        *_pair_terms(model, new_pairs),
    ]


def own_effects(probes: Probes) -> np.ndarray:
    """(probes, O): the effects without those of the column's parts, such as a date's weekday, which has no order."""
    table = Tables.of(probes.model).columns[probes.position]
    effects = np.zeros((len(probes.cells), table.shape[1]))
    has_probe = probes.of_row >= 0
    effects[probes.of_row[has_probe]] = table[has_probe]
    return effects


def _hold_order(own: np.ndarray, views: list[np.ndarray], probes: Probes, order: np.ndarray) -> None:
    """Shrink the pairs' steps at each edge, until their worst cases together cannot outweigh the column's own rise."""
    rows = np.array([np.flatnonzero(probes.of_row == probe)[0] for probe in order])
    # The entries that were kept and those that were changed are rounded apart, which could leave a tiny fall.
    rising = np.maximum.accumulate(own[rows].astype(np.float32))
    for probe, height in zip(order, rising, strict=True):
        own[probes.of_row == probe] = height

    rises = np.diff(own[rows])
    steps = [np.diff(view[rows], axis=0) for view in views]
    worst_falls = np.zeros(len(rises))
    for step in steps:
        worst_falls -= step.min(1, initial=0)
    allowed = (_SHARE_OF_A_RISE * rises - _ROUNDING).clip(min=0)
    kept = np.divide(allowed, worst_falls, out=np.ones(len(rises)), where=worst_falls > allowed)

    for view, step in zip(views, steps, strict=True):
        heights = np.vstack([np.zeros(view.shape[1]), (step * kept[:, None]).cumsum(0)])
        heights += np.average(view[rows] - heights, 0, probes.weights[order] + LEAST_WEIGHT)
        for probe, height in zip(order, heights, strict=True):
            view[probes.of_row == probe] = height


def _clear_rows(views: list[np.ndarray], is_set: np.ndarray, weights: np.ndarray) -> None:
    """Take the cells whose effect was given out of the pairs, and bring each pair's mean back to 0."""
    for view in views:
        view[is_set] = 0
    for view in views:
        is_free = view.any(1)  # cells that an earlier edit has set stay as they are
        view[is_free] -= weights @ view / max(weights[is_free].sum(), LEAST_WEIGHT)


def _pair_terms(model: ExactModel, pairs: Pairs) -> list[Term]:
    pairs = {pair: table for pair, table in pairs.items() if table.any()}
    if not pairs:
        return []
    flat = np.concatenate([table.reshape(-1, table.shape[-1]) for table in pairs.values()])
    keys = np.flatnonzero(flat.any(1))
    return [PairTables.of(np.array(list(pairs)), model.grid, keys, flat[keys])]
