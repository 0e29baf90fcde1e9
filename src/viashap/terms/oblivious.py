"""The questions of oblivious trees, and the leaf that their answers give each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viashap.kernels.leaf_tables import MOST_MARKS, LeafTables, Rulers, add_by_leaf, find_leaves, weigh_leaves
from viashap.terms.frozen import starts
from viashap.terms.grid import Cells
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class Questions:
    """A *view* is a function of one column: its place, or a table over its levels. Each level compares one view."""

    view_column: np.ndarray  # (V,)
    view_start: np.ndarray  # a view's first entry in `view_table`; one with no entries is the place itself
    view_table: np.ndarray
    split_view: np.ndarray  # (T, D)
    split_threshold: np.ndarray  # (T, D): bit l of a row's leaf is whether its view is above that of level l

    @property
    def split_column(self) -> np.ndarray:
        return self.view_column[self.split_view]

    def views(self, cells: Cells) -> np.ndarray:
        """(V, B)."""
        views = cells.place[self.view_column]
        has_table = np.diff(self.view_start) > 0
        views[has_table] = self.view_table[self.view_start[:-1][has_table, None] + views[has_table].astype(np.int64)]
        return views

    def leaf_numbers(self, cells: Cells) -> np.ndarray:
        """Each row's leaf in each tree: uint8 (T, B)."""
        rows = cells.place.shape[1]
        ranks = np.empty((len(self._rulers.column), rows), np.uint8)
        leaves = np.empty((len(self.split_view), rows), np.uint8)
        find_leaves(self._rulers, cells.place, ranks, leaves)
        return leaves

    def add(self, tables: LeafTables, cells: Cells, results: np.ndarray) -> None:
        """Add to `results` (B, ...), along whose other axes, flattened, the tables' targets count."""
        sums = np.zeros((results[0].size, len(results)), np.float32)
        add_by_leaf(tables, self.leaf_numbers(cells), sums)
        results += sums.T.reshape(results.shape)

    def leaf_chances(self, reference: Reference) -> np.ndarray:
        """The chance of each leaf under a reference: (T, 2^D)."""
        count, depth = self.split_view.shape
        size = 2**depth
        if reference.is_independent:
            chances = np.ones((count, size))
            weigh_leaves(
                self.split_view,
                self.split_threshold,
                reference.owners[self.split_column],
                self.views(reference.cells),
                reference.chance,
                np.count_nonzero(reference.chance, 1),
                np.empty(len(reference), np.uint32),
                np.empty(size),
                chances,
            )
            return chances
        rows = np.zeros(count * size)
        for entries in reference.parts(max(count, len(self.view_column))):
            leaves = self.leaf_numbers(reference.part(entries)) + np.arange(count)[:, None] * size
            rows += np.bincount(leaves.ravel(), minlength=count * size)
        return rows.reshape(count, size) / len(reference)

    def write_leaf_numbers(self, node: "Nodes", cells: Cells) -> str:
        """`leaf_numbers`, as ONNX nodes."""
        views = node("Gather", cells.place, self.view_column)
        if len(self.view_table):
            has_table = np.diff(self.view_start)[:, None] > 0
            entry = node("Where", has_table, node("Add", node.cast(views, np.int64), self.view_start[:-1, None]), 0)
            views = node("Where", has_table, node("Gather", self.view_table, entry), views)
        answers = node("Greater", node("Gather", views, self.split_view), self.split_threshold[..., None])
        bits = 2 ** np.arange(self.split_view.shape[1], dtype=np.float32)[:, None]
        leaves = node("ReduceSum", node("Mul", node.cast(answers, np.float32), bits), [1], keepdims=0)
        return node.cast(leaves, np.int64)

    @cached_property
    def _rulers(self) -> Rulers:
        split_ruler = np.empty(self.split_view.shape, np.int64)
        split_mark = np.empty(self.split_view.shape, np.uint8)
        columns: list[int] = []
        marks = []
        tables = []
        for view in np.unique(self.split_view):
            is_own = self.split_view == view
            thresholds, number = np.unique(self.split_threshold[is_own], return_inverse=True)
            split_ruler[is_own] = len(columns) + number // MOST_MARKS
            split_mark[is_own] = number % MOST_MARKS
            table = self.view_table[self.view_start[view] : self.view_start[view + 1]]
            for first in range(0, len(thresholds), MOST_MARKS):
                own = thresholds[first : first + MOST_MARKS]
                columns.append(self.view_column[view])
                marks.append(_as_search_tree(own))
                tables.append(own.searchsorted(table).astype(np.uint8))
        return Rulers(
            column=np.array(columns, np.int64),
            mark_start=starts(list(map(len, marks))),
            marks=np.concatenate(marks),
            table_start=starts(list(map(len, tables))),
            tables=np.concatenate(tables),
            split_ruler=split_ruler,
            split_mark=split_mark,
        )


def _as_search_tree(marks: np.ndarray) -> np.ndarray:
    """From sorted marks: the middle one, then the middle of each half, and so on."""
    depth = len(marks).bit_length()
    filled = np.full(2**depth - 1, np.inf, np.float32)
    filled[: len(marks)] = marks
    return np.concatenate([filled[2**height - 1 :: 2 ** (height + 1)] for height in reversed(range(depth))])
