"""A scorecard as a reviewer reads it: a constant, and tables of bins and points."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viashap.explanation.wording import count_text, number_text
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card_tables import Bin, Tables, bin_text, row_weights
from viashap.review.shapes import chosen_outputs, quantity_text
from viashap.settings import check_positive
from viashap.tables.table import Table

_SCALING = {"base_points": 600.0, "base_odds": 50.0, "points_to_double": 20.0}


class PointsTable(NamedTuple):
    """The table of one column or of a pair."""

    columns: tuple[str, ...]
    bins: tuple[list[Bin], ...]
    labels: tuple[list[str], ...]
    points: np.ndarray  # (bins, O) or (bins, bins, O)
    rows: np.ndarray | None  # of the training rows in each bin of one column

    def grids(self, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """A pair's title and points (bins, bins), for each of the outputs' `names`."""
        for name, points in zip(names, np.moveaxis(self.points, -1, 0), strict=True):
            yield f"{self.columns[0]} (down) with {self.columns[1]} (across)" + f": {name}" * (len(names) > 1), points


@dataclass(frozen=True, repr=False)
class Card:
    """A scorecard's tables. A row's points are the `constant`, plus one entry from each table.

    A model's `scorecard` makes it, and `print` shows it whole.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Scorecard, ViaShapClassifier
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapClassifier(Scorecard(pairs=0, bins=4), random_state=0).fit(X[["bmi", "bp"]], y > 200)
        >>> card = model.scorecard(base_points=500)
        >>> print(card)
        Scorecard of 2 columns and 0 pairs
        At 500 points the odds of class False are 50 to 1, and they double with every 20 points more.
        ...
    """

    model: ExactModel
    factor: float  # points for each unit of the raw score
    offset: float  # the points of a raw score of 0
    meaning: str

    @classmethod
    def of(cls, model: ExactModel, good: Any, **scaling: Any) -> "Card":
        classes, given = model.loss.description["classes"], {k: v for k, v in scaling.items() if v is not None}
        if classes is None or len(classes) > 2:
            if given or good is not None:
                name = next(iter(given), "good")
                raise InputError(f"{name} is about odds, which only a model of two classes has.", parameter=name)
            return cls(model, 1.0, 0.0, f"Points are {quantity_text(model, chosen_outputs(model, None))}.")
        points, odds, double = ((_SCALING | given)[name] for name in _SCALING)
        if not isinstance(points, Real) or not math.isfinite(points):
            raise InputError(f"base_points must be a finite number, not {points!r}.", parameter="base_points")
        odds, double = check_positive(odds, "base_odds"), check_positive(double, "points_to_double")
        (output,) = chosen_outputs(model, classes[0] if good is None else good, "good")
        meaning = (
            f"At {float(points):g} points the odds of class {output.name!r} are {odds:g} to 1, "
            f"and they double with every {double:g} points more."
        )
        return cls(model, output.sign * double / math.log(2), float(points) - double * math.log2(odds), meaning)

    @property
    def constant(self) -> Any:
        """The points that every row starts with: a number, or (outputs,) for several classes or targets."""
        points = self.offset + self.factor * (self.model.bias * self.model.scale + self.model.shift)
        return points if len(points) > 1 else float(points[0])

    def points(self, X: Any) -> np.ndarray:
        """Each row's total.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,), or (rows, outputs) for three or more classes or for several targets.

        Examples:
            >>> card.points(X).shape
            (442,)
        """
        table: Table = self.model.encoder.align(X)
        points = self.offset + self.factor * self.model.scores(table)
        return points if points.shape[1] > 1 else points[:, 0]

    def sections(self) -> Iterator[PointsTable]:
        """Each column that has points, and then each pair."""
        tables, columns = Tables.of(self.model), self.model.encoder.columns
        for positions, table in tables.with_points():
            bins = tuple(tables.bins(p, table.swapaxes(0, axis)) for axis, p in enumerate(positions))
            labels = tuple([bin_text(columns[p], each) for each in own] for p, own in zip(positions, bins, strict=True))
            points = table[np.ix_(*([each.rows[0] for each in own] for own in bins))] * self.model.scale * self.factor
            weights = row_weights(self.model, positions[0])
            rows = np.rint([weights[each.rows].sum() for each in bins[0]]).astype(int) if len(bins) == 1 else None
            yield PointsTable(tuple(columns[p].name for p in positions), bins, labels, points + 0.0, rows)

    @property
    def point_names(self) -> list[str]:
        names = self.model.loss.output_names
        return ["points"] if len(names) == 1 else [f"points_{name}" for name in names]

    def to_frame(self) -> pd.DataFrame:
        """All the points in one table.

        Returns:
            One line for the constant, one for each bin of a column, and one for each two bins of a pair.

        Examples:
            >>> card.to_frame().columns.tolist()
            ['column', 'bin', 'other_column', 'other_bin', 'rows', 'points']
        """
        lines = [[None] * 5 + np.atleast_1d(self.constant).tolist()]
        for each in self.sections():
            for at in np.ndindex(each.points.shape[:-1]):
                names = [
                    text for name, own, i in zip(each.columns, each.labels, at, strict=True) for text in (name, own[i])
                ]
                rest = [None] * 3 if each.rows is None else [None, None, each.rows[at]]
                lines.append([*names, *rest][:5] + each.points[at].tolist())
        frame = pd.DataFrame(lines, columns=["column", "bin", "other_column", "other_bin", "rows", *self.point_names])
        return frame.astype({"rows": "Int64"})

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook with the scaling, the columns' tables, the pairs' tables and the edits.

        Args:
            path: The file to write.

        Examples:
            >>> card.to_excel("scorecard.xlsx")
        """
        from viashap.review.card_workbook import write_workbook

        write_workbook(self, path)

    def __repr__(self) -> str:
        lines, tables = self._shown()
        return "\n\n".join(["\n".join(lines), *(f"{title}\n{_aligned(table)}" for title, table in tables)])

    def _repr_html_(self) -> str:
        lines, tables = self._shown()
        parts = (f"<h4>{escape(title)}</h4>{table.to_html(border=0, index=False)}" for title, table in tables)
        with pd.option_context("display.max_colwidth", None):
            return f"<p>{'<br>'.join(map(escape, lines))}</p>{''.join(parts)}"

    def _shown(self) -> tuple[list[str], list[tuple[str, pd.DataFrame]]]:
        sections, names, tables = list(self.sections()), self.point_names, []
        scale, unused = shown_scale(self, sections), unused_columns(self, sections)
        text = np.vectorize(lambda points: number_text(points, scale, signed=True), otypes=[object])
        for each in sections:
            if each.rows is not None:
                cells = np.column_stack([each.labels[0], [f"{count:,}" for count in each.rows], text(each.points)])
                tables.append((each.columns[0], pd.DataFrame(cells, columns=["bin", "rows", *names])))
                continue
            for title, points in each.grids(names):
                cells = np.column_stack([each.labels[0], text(points)])
                tables.append((title, pd.DataFrame(cells, columns=["bin", *each.labels[1]])))
        pairs, used = sum(each.rows is None for each in sections), len(self.model.encoder.names) - len(unused)
        start = ", ".join(number_text(points, scale) for points in np.atleast_1d(self.constant))
        lines = [
            f"Scorecard of {count_text(used, 'column')} and {count_text(pairs, 'pair')}",
            self.meaning,
            f"A row starts with {start} points, and adds one entry from each table.",
        ]
        if unused:
            lines.append(f"No points: {', '.join(unused)}")
        for edit in self.model.edits:
            lines.append(
                f"Edit of {edit['column']}: {edit['change']}" + (f" Note: {edit['note']}" if edit["note"] else "")
            )
        return lines, tables


def shown_scale(card: Card, sections: list[PointsTable]) -> float:
    """The size whose third digit is the last that is shown of any points."""
    largest = max((np.abs(each.points).max() for each in sections), default=1.0)
    return largest if card.factor == 1 else min(largest, abs(card.factor))


def unused_columns(card: Card, sections: list[PointsTable]) -> list[str]:
    used = {name for each in sections for name in each.columns}
    return [name for name in card.model.encoder.names if name not in used]


def _aligned(table: pd.DataFrame) -> str:
    """Labels to the left and numbers to the right. A very long label does not push all the others' numbers away."""
    lines = [[" ".join(str(cell).split()) for cell in line] for line in [table.columns, *table.to_numpy()]]
    widths = [min(60, max(map(len, cells))) for cells in zip(*lines, strict=True)]
    return "\n".join("  ".join(["", line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines)
