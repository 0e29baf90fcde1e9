"""What one column does to the score, on average over the training population."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from viashap.explanation.wording import cell_text
from viashap.model.base import Model
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.notices import InputError
from viashap.review.card_edges import written_edges
from viashap.review.card_tables import bin_text, bins_by_kind, is_edge, knots_of, row_weights
from viashap.tables.columns import Category, Column, Text
from viashap.tables.expansions.special_codes import SpecialCodes
from viashap.tables.selection import select_columns
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import ABSENT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PROBES_AT_ONCE = 64  # each gives the effects of all columns, which bounds the memory for a wide table
_ROUNDING = 5e-7  # of a sum of a few float32 tables, relative to its size


class Shape(pd.DataFrame):
    """A pandas table of one column's effect, with a line for each cell. A model's `shape` makes it.

    It has the `cell`, its `effect` on the raw score, the `low` and `high` of the members' effects, and the count of
    training `rows`. A scorecard has a line for each `bin` of numbers, whose `cell` is the least in it. Under a log link
    the `multiplier` is the factor that the effect stands for. Several classes or targets add the column `output`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> shape = model.shape("bmi")
        >>> shape.columns.tolist()
        ['cell', 'effect', 'low', 'high', 'rows']
    """

    _metadata: ClassVar[list[str]] = ["_column", "_quantity", "_codes"]
    _column: str
    _quantity: str
    _codes: tuple[float, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the effect with its band, above the count of training rows.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> shape.plot().get_ylabel()
            "effect, in units of 'target'"
        """
        from viashap.plots.shapes import plot_shape

        return plot_shape(pd.DataFrame(self), self._column, self._quantity, self._codes, ax)


class _Codes(NamedTuple):
    """A column's special codes, which an inner column of their own tells apart."""

    cells: np.ndarray
    part: int  # that inner column
    rows: np.ndarray  # of its part of the grid
    probes: np.ndarray

    @classmethod
    def of(cls, model: ExactModel, position: int, first_probe: int) -> "_Codes | None":
        part = len(model.encoder.columns)
        for expansion in model.encoder.expansions:
            if isinstance(expansion, SpecialCodes) and expansion.column == position:
                numbers = np.arange(len(expansion.codes))
                return cls(expansion.codes, part, ABSENT + 1 + numbers, first_probe + numbers)
            part += expansion.count
        return None


@dataclass(frozen=True)
class Probes:
    """The cells at which a column's effect is told: its levels, a scorecard's bins, or the knots of a full model."""

    model: ExactModel
    position: int
    of_row: np.ndarray  # the probe of each of the column's rows of the grid, or −1 where no training cell lies
    cells: np.ndarray  # as numbers: those in order, then any special codes, and last any missing cell
    weights: np.ndarray  # of the training rows
    codes: _Codes | None = None

    @classmethod
    def of(cls, model: ExactModel, position: int) -> "Probes":
        column = model.encoder.columns[position]
        knots = knots_of(model, position)
        weights = row_weights(model, position)
        is_first = np.ones(len(knots), bool)  # whether each row of the grid begins a probe
        if isinstance(column, Category):
            is_first = weights > 0
            is_first[ABSENT + 1 : ABSENT + 1 + len(column.levels)] = True
        elif has_bins(model, position) or column.low == column.high:
            is_first[2:] = is_edge(knots)[2:]
            if column.ends:
                knots[1] = column.ends[0]
        is_first[0] = False

        of_row = is_first.cumsum() - 1
        if isinstance(column, Category):
            of_row[~is_first] = -1
        cells = written_edges(knots[is_first]) if has_bins(model, position) else knots[is_first]
        by_probe = np.bincount(of_row + 1, weights, len(cells) + 1)[1:]
        missing_weight = weights[0]

        codes = _Codes.of(model, position, first_probe=len(cells))
        if codes is not None:
            cells = np.append(cells, codes.cells)
            by_probe = np.append(by_probe, row_weights(model, codes.part)[codes.rows])
            missing_weight -= by_probe[codes.probes].sum()
        if column.has_missing:
            of_row[0] = len(cells)
            cells = np.append(cells, np.nan)
            by_probe = np.append(by_probe, missing_weight)
        return cls(model, position, of_row, cells, by_probe, codes)

    @property
    def column(self) -> Column:
        return self.model.encoder.columns[self.position]

    @property
    def is_in_range(self) -> np.ndarray:
        """Whether each probe of a column of numbers has a place in the column's order."""
        is_in_range = ~np.isnan(self.cells)
        if self.codes is not None:
            is_in_range[self.codes.probes] = False
        return is_in_range

    @property
    def is_blended(self) -> np.ndarray:
        """Whether each probe is an absent level that has no effect of its own, and follows the known levels."""
        return (self.cells == 0) & (self.position in self.model.blend.columns)

    def by_row(self, by_probe: np.ndarray) -> np.ndarray:
        """A table over the column's rows of the grid, from one over the probes."""
        return np.where(self.of_row[:, None] >= 0, by_probe[self.of_row], 0)

    def code_terms(self, by_probe: np.ndarray) -> list[Term]:
        """A term that adds `by_probe` to the special codes, beside one that adds `by_row` to the column itself."""
        if self.codes is None:
            return []
        table = np.zeros((self.model.grid.sizes[self.codes.part], by_probe.shape[1]))
        # To the column itself a code is missing, so it has already moved with the missing cell.
        table[self.codes.rows] = by_probe[self.codes.probes] - self.by_row(by_probe)[0]
        return column_terms(self.codes.part, table)

    def effects(self, model: ExactModel) -> np.ndarray:
        """(probes, O), before `scale`. Their mean over the training rows is 0, until an edit by hand moves it."""
        numbers = model.encoder.absent.repeat(len(self.cells), 0)
        # The other columns play no part in this one's effect, and a known level costs less than an absent one.
        numbers[:, model.blend.columns] = 1
        numbers[:, self.position] = self.cells
        parts = np.array_split(numbers, 1 + len(numbers) // _PROBES_AT_ONCE)
        effects = np.concatenate([model.effects(model.encode(part))[:, self.position] for part in parts])
        for edit in model.edits:
            if edit.column == self.column.name:
                effects += edit.moved_mean
        return effects


def shape_of(model: Model, column: Any, output: Any) -> Shape:
    model = with_population(model, "shape")
    probes = Probes.of(model, position_of(model, column))
    outputs = model.outputs.each(output)
    effects = np.apply_along_axis(_with_ties, 0, probes.effects(model))
    # The model's own effects come first, so that the band holds them.
    band = np.array([effects, *map(probes.effects, model.members())]) * model.scale

    tables = []
    for chosen in outputs:
        table = _shape_table(probes, chosen.sign * band[..., chosen.number])
        if len(outputs) > 1:
            table["output"] = [chosen.name] * len(table)
        tables.append(table)
    shape = Shape(pd.concat(tables, ignore_index=True))
    shape._column = probes.column.name
    shape._quantity = model.outputs.quantity(outputs)
    shape._codes = () if probes.codes is None else tuple(probes.codes.cells)
    return shape


def _shape_table(probes: Probes, band: np.ndarray) -> pd.DataFrame:
    """From one output's effects (1 + members, probes)."""
    model = probes.model
    column = probes.column
    table = pd.DataFrame(
        {
            "cell": column.write(probes.cells),
            "effect": band[0] + 0.0,  # which turns −0.0 into 0.0
            "low": band.min(0),
            "high": band.max(0),
            "rows": np.rint(probes.weights).astype(int),
        }
    )
    if model.outputs.log_of:
        table["multiplier"] = np.exp(table.effect)
    if has_bins(model, probes.position):
        ranges = [each for each in bins_by_kind(model, probes.position, probes.of_row) if not np.isnan(each.low)]
        texts = [bin_text(column, each._replace(has_missing=False)) for each in ranges]
        table["bin"] = [*texts, *map(cell_text, probes.cells[~probes.is_in_range])]
    return table


def _with_ties(effects: np.ndarray) -> np.ndarray:
    """Effects that differ only by the rounding of float32 tables become equal, so that a flat stretch is flat."""
    ordered = np.sort(effects)
    firsts = ordered[np.diff(ordered, prepend=-np.inf) > _ROUNDING * np.abs(effects).max()]
    return firsts[firsts.searchsorted(effects, "right") - 1]


def has_bins(model: ExactModel, position: int) -> bool:
    """Whether a column of numbers is scored by bins. Even in a scorecard, an offset is a line."""
    column = model.encoder.columns[position]
    return isinstance(model, ScorecardModel) and not isinstance(column, Category) and not is_offset(model, position)


def is_offset(model: ExactModel, position: int) -> bool:
    return model.record is not None and model.record.offset_column == model.encoder.names[position]


def column_terms(position: int, table: np.ndarray) -> list[Term]:
    """A term with one inner column's table, unless that is all 0."""
    if not table.any():
        return []
    return [Additive(np.array([position]), np.zeros(1, np.int64), table=table.astype(np.float32))]


def with_population(model: Model, feature: str) -> ExactModel:
    if not isinstance(model, ExactModel):
        raise InputError(
            f"{feature} needs backbone='exact' or 'scorecard'. The {model.backbone.name!r} backbone keeps no record of "
            "its training cells.",
            parameter="backbone",
        )
    if model.population is None:
        raise InputError(
            f"{feature} needs the training population, and this model comes from a file of format 1, which holds no "
            "population.",
            "Fit it again.",
        )
    return model


def position_of(model: Model, column: Any) -> int:
    positions = [] if pd.api.types.is_list_like(column) else select_columns(column, model.encoder.names, "column")
    if len(positions) != 1:
        raise InputError(f"column must be one column's name or position, not {column!r}.", parameter="column")
    if isinstance(own := model.encoder.columns[positions[0]], Text):
        raise InputError(
            f"Column {own.name!r} is free text, which has no list of cells to show or edit.", column=own.name
        )
    return positions[0]
