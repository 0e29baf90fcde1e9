"""Terms of one kind from several learners, as one term. Each term costs a request its own calls."""

from collections.abc import Sequence

import numpy as np

from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import Grid
from viashap.terms.line import LineEnds
from viashap.terms.trees import Trees


def joined(terms: Sequence[Term], members: int) -> tuple[Term, ...]:
    """With one term for the trees of each depth, one for all the units, and one for all the ends of lines."""
    trees = [term for term in terms if isinstance(term, Trees)]
    units = [term for term in terms if isinstance(term, CosineUnits)]
    ends = [term for term in terms if isinstance(term, LineEnds)]
    others = [term for term in terms if not isinstance(term, Trees | CosineUnits | LineEnds)]
    for depth in sorted({term.depth for term in trees}):
        others.append(_joined_trees([term for term in trees if term.depth == depth], members))
    if units:
        others.append(_joined_units(units, members))
    if ends:
        others.append(_joined_ends(ends))
    return tuple(others)


def member_factors(trees: Trees, members: int) -> np.ndarray:
    """(members, trees): what each member multiplies each tree by."""
    if len(trees.member_factors):
        return trees.member_factors
    count = len(trees.leaves)
    is_own = np.arange(count) * members // count == np.arange(members)[:, None]
    return is_own * np.float32(members)


def _by_member(counts: list[int], members: int) -> np.ndarray:
    """The order that gives each member one run, where each of the parts had one run for each member."""
    member = np.concatenate([np.arange(count) * members // count for count in counts])
    return np.argsort(member, kind="stable")


def _joined_trees(terms: list[Trees], members: int) -> Trees:
    if len(terms) == 1:
        return terms[0]
    first_view = starts([len(term.view_column) for term in terms]).astype(np.int32)
    return Trees(
        view_column=np.concatenate([term.view_column for term in terms]),
        view_start=starts(np.concatenate([np.diff(term.view_start) for term in terms])),
        view_table=np.concatenate([term.view_table for term in terms]),
        split_view=np.concatenate([term.split_view + first for term, first in zip(terms, first_view, strict=False)]),
        split_threshold=np.concatenate([term.split_threshold for term in terms]),
        leaves=np.concatenate([term.leaves for term in terms]),
        member_factors=np.hstack([member_factors(term, members) for term in terms]),
    )


def _joined_units(terms: list[CosineUnits], members: int) -> CosineUnits:
    if len(terms) == 1:
        return terms[0]
    whole = CosineUnits(
        block_start=starts(np.concatenate([np.diff(term.block_start) for term in terms])),
        wire_start=starts(np.concatenate([np.diff(term.wire_start) for term in terms])),
        wire_column=np.concatenate([term.wire_column for term in terms]),
        tables=np.concatenate([term.tables for term in terms]),
        phase=np.concatenate([term.phase for term in terms]),
        readout=np.concatenate([term.readout for term in terms]),
    )
    return whole.with_blocks(_by_member([len(term.phase) for term in terms], members))


def _joined_ends(terms: list[LineEnds]) -> LineEnds:
    """A column has the same damping in each."""
    columns, first, entry = np.unique(np.concatenate([term.columns for term in terms]), True, True)
    below = np.zeros((len(columns), terms[0].slope_below.shape[1]))
    above = np.zeros_like(below)
    np.add.at(below, entry, np.concatenate([term.slope_below for term in terms]))
    np.add.at(above, entry, np.concatenate([term.slope_above for term in terms]))
    return LineEnds(columns, below, above, np.concatenate([term.damping for term in terms])[first])


def joined_tables(terms: list[Additive], grid: Grid, outputs: int, members: int) -> np.ndarray:
    """The sum of the terms' tables over the rows of the grid, or each member's sum if the members differ.

    They are added in one order for all rows, so that a sum of monotone tables stays monotone.
    """
    do_members_differ = any(len(term.deviations) for term in terms)
    tables = np.zeros((members if do_members_differ else 1, len(grid.knots), outputs))
    for term in terms:
        rows = runs(grid.start, term.columns)
        for number, table in enumerate(tables):
            table[rows] += term.of_member(number, members).table
    return tables if do_members_differ else tables[0]
