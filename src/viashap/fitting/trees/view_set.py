"""All the views of one fit of trees, laid out for the kernels."""

from dataclasses import dataclass

import numpy as np

from viashap.fitting.ranks import Ranks
from viashap.fitting.splits.split import Rows
from viashap.fitting.trees.views import View, level_view, needs_statistic, number_view, statistic_view
from viashap.losses.base import Loss


@dataclass(frozen=True)
class TreeColumns:
    sizes: np.ndarray  # places lie in [0, size − 1]
    is_category: np.ndarray
    directions: np.ndarray  # 1 or −1 where the score may only rise or fall with the place
    interaction_sets: list[np.ndarray]  # masks; a tree splits on the columns of one. A column in none is not seen.


class ViewSet:
    """Views that all members share, and then each member's own statistics of levels.

    A view of flags is searched as one, but has a *table* for each flag. A stored tree names tables, not views.
    """

    def __init__(self, views: list[View], of_member: list[np.ndarray], directions: np.ndarray, rows: int) -> None:
        self.of_member = of_member  # the numbers of the views that each member may split on
        self.columns = np.array([view.column for view in views], np.int64)
        self.widths = np.array([view.width for view in views], np.int64)
        self.directions = directions[self.columns].astype(np.float32)
        self.is_constrained = bool(self.directions.any())
        self.gaps = np.array([view.gaps for view in views])
        self.first_table = np.cumsum([0] + [len(view.tables) for view in views])
        self.table_column = np.repeat(self.columns, np.diff(self.first_table))
        self.table_start, self.tables = end_to_end([table for view in views for table in view.tables])
        self.bins = np.empty((len(views), rows), np.uint8)
        for row in reversed(self.bins):
            row[:] = views.pop().bins  # freed one by one, so that they are never held twice

    @property
    def is_flags(self) -> np.ndarray:
        return np.diff(self.first_table) > 1


def common_views(
    columns: TreeColumns, x: np.ndarray, shared_x: np.ndarray, ranks: Ranks
) -> tuple[list[View], list[int]]:
    """The views that need no target, and the categories that have so many levels that they need a statistic too."""
    views = []
    with_many_levels = []
    for column in np.flatnonzero(np.any(columns.interaction_sets, axis=0)).tolist():
        places = np.ascontiguousarray(x[:, column])
        if not columns.is_category[column]:
            views.append(number_view(column, places, np.ascontiguousarray(shared_x[:, column])))
            continue
        levels = places.astype(np.int32)
        counts = ranks.add_up(np.bincount(levels, minlength=columns.sizes[column]))
        views.append(level_view(column, levels, counts))
        if needs_statistic(counts):
            with_many_levels.append(column)
    return views, with_many_levels


def statistic_views(
    sizes: dict[int, int], rows: Rows, loss: Loss, turn: slice, order: np.ndarray, ranks: Ranks
) -> list[View]:
    """One member's statistics of the columns in `sizes`. The `rows` that it holds out have a weight of 0.

    With many outputs, each member has statistics for its `turn` of them, counted from the heaviest.
    """
    gradient, curvature = loss.derivatives(np.array(rows.start), rows.y)
    # The curvature of an average row, so that a level's mass counts in rows.
    total = ranks.add_up((curvature * rows.weight[:, None]).sum(0, dtype=np.float64))
    typical = total / ranks.add_up(np.array([len(rows.y)]))[0] + 1e-30
    heaviest_first = np.argsort(-typical, kind="stable")
    views = []
    for output in heaviest_first.take(range(turn.start, turn.stop), mode="wrap"):
        terms = np.stack([-gradient[:, output], curvature[:, output]]) * (rows.weight / typical[output])
        for column, size in sizes.items():
            views.append(statistic_view(column, rows.x[:, column].astype(np.int32), size, terms, order, ranks.add_up))
    return views


def end_to_end(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each table starts, and all of them in one array."""
    return np.cumsum([0, *map(len, tables)], dtype=np.int64), np.concatenate([np.zeros(0, np.float32), *tables])
