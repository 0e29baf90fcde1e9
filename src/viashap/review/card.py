"""A scorecard as a reviewer reads it: a constant, and tables of bins and points."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from viashap.evaluation.good_class import good_class
from viashap.model.exact import ScorecardModel
from viashap.model.scorecard import Scaling
from viashap.notices import InputError
from viashap.review.card_evidence import figure_names
from viashap.review.card_sections import PointsTable as PointsTable
from viashap.review.card_sections import points_tables
from viashap.review.card_tables import Tables
from viashap.settings import check_positive

_USUAL_SCALING = Scaling(base_points=600.0, base_odds=50.0, points_to_double=20.0, good=0)
_ROUNDING = 1e-6  # of a point, by which whole points miss a whole number after scaling
_BIN_NAMES = ("column", "bin", "other_column", "other_bin")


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

    model: ScorecardModel
    factor: float  # points for each unit of the raw score
    offset: float  # the points of a raw score of 0
    meaning: str
    good: int | None = None  # the position of the class that high points stand for, if there are two

    @classmethod
    def of(cls, model: ScorecardModel, good: Any, **choices: Any) -> "Card":
        """The `choices` are those of `scaling_of`."""
        classes = model.loss.description["classes"]
        is_asked = good is not None or any(choice is not None for choice in choices.values())
        if not is_asked and (classes is None or len(classes) > 2):
            return cls(model, 1.0, 0.0, f"Points are {model.outputs.quantity()}.")
        scaling = scaling_of(model, good, **choices)
        meaning = (
            f"At {scaling.base_points:g} points the odds of class {classes[scaling.good]!r} are {scaling.base_odds:g} "
            f"to 1, and they double with every {scaling.points_to_double:g} points more."
        )
        return cls(model, scaling.factor, scaling.offset, meaning, scaling.good)

    @property
    def constant(self) -> Any:
        """The points that every row starts with: a number, or (outputs,) for several classes or targets."""
        points = self.points_of(self.model.bias * self.model.scale + self.model.shift)
        return points if len(points) > 1 else float(points[0])

    @cached_property
    def is_whole(self) -> bool:
        """Whether the model is one of `with_whole_points`, and all its entries are whole numbers on this scale."""
        model = self.model
        if model.scaling is None:
            return False
        entries = [table.ravel() * model.scale * self.factor for _, table in Tables.of(model).with_points()]
        points = np.concatenate([self.offset + self.factor * (model.bias * model.scale + model.shift), *entries])
        return bool(np.abs(points - np.rint(points)).max() < _ROUNDING)

    @property
    def added_column(self) -> tuple[str, float] | None:
        """The name of the model's `offset_column`, and the points for each unit of it."""
        added = Tables.of(self.model).offset
        if added is None:
            return None
        return self.model.encoder.names[added.position], float(added.slope * self.model.scale[0] * self.factor)

    @property
    def has_multipliers(self) -> bool:
        """Whether the points are logs, as in a tariff."""
        return self.model.outputs.log_of is not None

    @property
    def point_names(self) -> list[str]:
        names = self.model.loss.output_names
        return ["points"] if len(names) == 1 else [f"points_{name}" for name in names]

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
        points = self.points_of(self.model.scores(self.model.encoder.align(X)))
        return points if points.shape[1] > 1 else points[:, 0]

    def points_of(self, raw_scores: np.ndarray) -> np.ndarray:
        """The points that raw scores stand for.

        Args:
            raw_scores: As a model's `raw_score` gives them.

        Returns:
            An array of the same shape.

        Examples:
            >>> card.points_of(model.raw_score(X)).shape
            (442,)
        """
        return self._rounded_if_whole(self.offset + self.factor * raw_scores)

    def sections(self) -> Iterator[PointsTable]:
        """Each column that has points, and then each pair."""
        for table in points_tables(self.model, self.good):
            points = self._rounded_if_whole(table.points * self.model.scale * self.factor)
            yield table._replace(points=points + 0.0)  # adding 0 turns −0 into 0

    def contrary_bins(self) -> pd.DataFrame:
        """The bins whose points run against their plain bad rate, so that a reason from one may be hard to defend.

        Such a bin costs points though its bad rate is below that of all training rows, or gains points though it is
        above. That happens where the card's other columns explain the bin's bad rate better.

        Returns:
            Their lines of `to_frame`. There are none unless the model has two classes.

        Examples:
            >>> len(card.contrary_bins())
            0
        """
        lines = self.to_frame()
        masks = [self.is_contrary(table) for table in self.sections() if table.evidence is not None]
        return lines.iloc[np.flatnonzero(np.concatenate([[False], *masks]))]  # the constant's line is the first

    def is_contrary(self, table: PointsTable) -> np.ndarray:
        """Whether each bin of one of the `sections` is among the `contrary_bins`.

        Args:
            table: The table of one column.

        Returns:
            A mask of shape (bins,).

        Examples:
            >>> card.is_contrary(next(card.sections())).tolist()
            [False, False, False, False]
        """
        assert table.evidence is not None
        return table.evidence.is_contrary(table.points[:, 0] / abs(self.factor))

    def to_frame(self) -> pd.DataFrame:
        """All the points in one table, with the evidence for each bin.

        Returns:
            One line for the constant, one for each bin of a column, and one for each two bins of a pair. A column's
                bin has its training `rows`. With two classes it has their `bad_rate`, its weight of evidence `woe`, and
                its part `iv` of the column's information value. A tariff has `exposure`, `claims`, their `rate` and
                the `multiplier`. A survival model has `events`, and any other the `mean` or each class's `share`.

        Examples:
            >>> card.to_frame().columns.tolist()
            ['column', 'bin', 'other_column', 'other_bin', 'rows', 'bad_rate', 'woe', 'iv', 'points']
        """
        names = self.point_names
        lines: list[dict[str, Any]] = [dict(zip(names, np.atleast_1d(self.constant), strict=True))]
        figures = figure_names(self.model, self.good)
        for table in self.sections():
            for at in np.ndindex(table.points.shape[:-1]):
                texts = [text for axis, i in enumerate(at) for text in (table.columns[axis], table.labels[axis][i])]
                line = dict(zip(_BIN_NAMES, texts, strict=False)) | dict(zip(names, table.points[at], strict=True))
                if table.evidence is not None:
                    line["rows"] = table.evidence.rows[at]
                    line |= {name: own[at] for name, own in table.evidence.figures.items()}
                lines.append(line)
        frame = pd.DataFrame(lines, columns=[*_BIN_NAMES, "rows", *figures, *names]).astype({"rows": "Int64"})
        if self.has_multipliers:
            frame["multiplier"] = np.exp(frame.points)
        if self.added_column is not None:
            name, points = self.added_column
            line = {"column": name, "bin": "(each unit)", "points": points}
            frame = pd.concat([frame, pd.DataFrame([line])], ignore_index=True)
        return frame

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook with the scaling, the columns' tables with their evidence, the pairs' tables and the edits.

        Args:
            path: The file to write.

        Examples:
            >>> card.to_excel("scorecard.xlsx")
        """
        from viashap.review.card_workbook import write_workbook

        write_workbook(self, path)

    def __repr__(self) -> str:
        from viashap.review.card_text import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from viashap.review.card_text import as_html

        return as_html(self)

    def _rounded_if_whole(self, points: np.ndarray) -> np.ndarray:
        return np.rint(points) if self.is_whole else points


def scaling_of(
    model: ScorecardModel, good: Any, base_points: Any = None, base_odds: Any = None, points_to_double: Any = None
) -> Scaling:
    """What is None comes from the scale on which the model's points were made whole, or else from the usual one."""
    classes = model.loss.description["classes"]
    if classes is None or len(classes) != 2:
        given = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double}
        name = next((name for name, choice in given.items() if choice is not None), "good")
        raise InputError(f"{name} is about odds, which only a model of two classes has.", parameter=name)
    scaling = model.scaling or _USUAL_SCALING
    if base_points is not None:
        if not isinstance(base_points, Real) or not math.isfinite(base_points):
            raise InputError(f"base_points must be a finite number, not {base_points!r}.", parameter="base_points")
        scaling = replace(scaling, base_points=float(base_points))
    if base_odds is not None:
        scaling = replace(scaling, base_odds=check_positive(base_odds, "base_odds"))
    if points_to_double is not None:
        scaling = replace(scaling, points_to_double=check_positive(points_to_double, "points_to_double"))
    if good is not None or model.scaling is None:
        scaling = replace(scaling, good=good_class(classes, good))
    return scaling


def shown_scale(card: Card, sections: list[PointsTable]) -> float:
    """The size whose third digit is the last that is shown of any points."""
    if card.is_whole:
        return 100.0
    largest = max((np.abs(each.points).max() for each in sections), default=1.0)
    return largest if card.factor == 1 else min(largest, abs(card.factor))


def unused_columns(card: Card, sections: list[PointsTable]) -> list[str]:
    names = card.model.encoder.names
    used = {names[part.owner] for each in sections for part in each.parts}
    if card.added_column is not None:
        used.add(card.added_column[0])
    return [name for name in names if name not in used]
