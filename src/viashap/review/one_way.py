"""A one-way analysis: what happened and what the model expected, in each band of one column."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from viashap.evaluation.measures import quantile
from viashap.evaluation.outcomes import Outcomes
from viashap.explanation.wording import MISSING
from viashap.losses.target_cells import check_weights
from viashap.model.base import Model
from viashap.model.exact import ScorecardModel
from viashap.notices import InputError
from viashap.review.card_edges import stored_edges
from viashap.review.card_sections import column_bins
from viashap.review.card_tables import OTHER, Bin, Tables, bin_text
from viashap.review.shapes import position_of
from viashap.settings import check_whole
from viashap.settings.scorecard import is_list
from viashap.tables.columns import Category, Quantity
from viashap.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BANDS = 10
_EDGE_DIGITS = 3  # of an edge that is found, unless that would make two edges one
_DAY = 86_400


class OneWay(pd.DataFrame):
    """A pandas table with a line for each `band` of one column. A model's `one_way` makes it.

    It has the band's `rows`, their `exposure`, and the `actual` and the `expected` total. The `actual_rate` and the
    `expected_rate` are those over the exposure. Their `ratio` has a 95% interval from `low` to `high`.

    The exposure is the weight of the rows, times their own exposure or the time that they were followed. The total
    counts the rows of a class, or the events, or sums the target. For a quantile it counts the rows that are covered.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> table = ViaShapRegressor("scorecard", random_state=0).fit(X, y).one_way(X, y, "age", bands=[40, 60])
        >>> table.band.tolist()
        ['< 40', '40 to < 60', '≥ 60']
    """

    _metadata: ClassVar[list[str]] = ["_column", "_outcome", "_is_ordered"]
    _column: str
    _outcome: str
    _is_ordered: np.ndarray

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the actual and the expected rate, above the exposure.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> table.plot().get_xlabel()
            'age'
        """
        from viashap.plots.one_way import plot_one_way

        return plot_one_way(pd.DataFrame(self), self._column, self._outcome, self._is_ordered, ax)


class _Band(NamedTuple):
    label: str
    has_row: np.ndarray
    is_ordered: bool = False


def one_way(
    model: Model, table: Table, X: Any, y: Any, column: Any, bands: Any, exposure: Any, sample_weight: Any, output: Any
) -> OneWay:
    """`table` has the model's columns of `X`, which may also hold the exposure."""
    position = position_of(model, column)
    chosen = model.outputs.one(output)
    outcomes = Outcomes(
        model.loss,
        observed=model.loss.read(y, table.n_rows),
        exposure=model.loss.exposures(X, exposure),
        weight=check_weights(sample_weight, table.n_rows),
        chosen=[model.outputs.choices.index(chosen)],
    )
    (forecast,) = outcomes.of_scores(model.scores(table)).each

    described = model.encoder.columns[position]
    cells = described.read(table.columns[position])
    if isinstance(described, Category):
        found = _levels(described, cells, bands)
    else:
        found = _ranges(described, cells, _edges(model, position, described, cells, forecast.mass, bands))
    found.append(_Band(MISSING, np.isnan(cells)))
    found = [band for band in found if band.has_row.any()]

    lines = []
    for band in found:
        level = forecast.take(band.has_row).level
        assert level is not None
        line = {"band": band.label, "rows": level.rows, "exposure": level.mass}
        line |= {"actual": level.actual, "expected": level.expected}
        line |= {"actual_rate": level.actual_rate, "expected_rate": level.expected_rate}
        lines.append(line | {"ratio": level.ratio.value, "low": level.ratio.low, "high": level.ratio.high})
    result = OneWay(lines)
    result._column = described.name
    result._outcome = _outcome_text(model, forecast.name)
    result._is_ordered = np.array([band.is_ordered for band in found])
    return result


def _outcome_text(model: Model, name: str) -> str:
    loss = model.loss
    if loss.is_survival:
        return "events for each unit of time"
    if loss.q is not None:
        return f"share of {name} at or below the prediction"
    if loss.has_classes:
        return f"share of {name}"
    return f"mean {name}" if loss.exposure_name is None else f"{name} for each unit of exposure"


def _levels(column: Category, codes: np.ndarray, bands: Any) -> list[_Band]:
    if bands is not None:
        message = f"bands cuts a column of numbers, and {column.name!r} holds levels, each of which is a band."
        raise InputError(message, column=column.name, parameter="bands")
    present = np.unique(codes[codes > 0]).astype(int)
    return [*(_Band(column.levels[code - 1], codes == code) for code in present), _Band(OTHER, codes <= 0)]


def _ranges(column: Quantity, cells: np.ndarray, edges: np.ndarray) -> list[_Band]:
    """And then a band for each special code."""
    is_number = ~column.is_special(cells)
    no_rows = np.zeros(0, int)
    found = []
    for low, high in zip([-np.inf, *edges], [*edges, np.inf], strict=True):
        has_row = is_number & (cells >= low) & (cells < high)
        found.append(_Band(bin_text(column, Bin(no_rows, low, high)), has_row, is_ordered=True))
    for code in sorted(column.special_codes):
        found.append(_Band(bin_text(column, Bin(no_rows, codes=(code,))), cells == code))
    return found


def _edges(
    model: Model, position: int, column: Quantity, cells: np.ndarray, mass: np.ndarray, bands: Any
) -> np.ndarray:
    """Those that are given, or a scorecard's own, or else those of bands with about equal exposure."""
    if is_list(bands):
        edges = column.read(np.array(list(bands), dtype=object))
        if np.isnan(edges).any():
            raise InputError("bands has a missing edge. Missing cells always have their own band.", parameter="bands")
        return stored_edges(np.unique(edges))
    if bands is None and isinstance(model, ScorecardModel):
        bins = column_bins(model, position, Tables.of(model).columns[position])
        edges = np.array([own.low for own in bins if np.isfinite(own.low)])
        if len(edges):
            return edges

    count = _BANDS if bands is None else check_whole(bands, "bands")
    is_number = ~np.isnan(cells) & ~column.is_special(cells)
    numbers = cells[is_number]
    different = np.unique(numbers)
    if len(different) <= count:
        return different[1:]
    # An edge is the least number above a quantile, so that a value which many rows share ends its band.
    quantiles = quantile(numbers, np.arange(1, count) / count, mass[is_number])
    edges = different[np.unique(different.searchsorted(quantiles, "right").clip(max=len(different) - 1))]
    if column.kind == "time" or column.is_duration:
        rounded = edges // _DAY * _DAY
    else:
        rounded = np.array([float(f"{edge:.{_EDGE_DIGITS}g}") for edge in edges])
    # Rounding may not leave a band empty.
    is_harmless = (np.diff(different.searchsorted(rounded), prepend=0, append=len(different)) > 0).all()
    return stored_edges(rounded if is_harmless else edges)
