"""What one column does to the score, on average over the training population."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from viashap.explanation.outputs import logged
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card_tables import bin_text, bins_by_kind, is_edge, is_scorecard, knots_of, row_weights
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, Text
from viashap.tables.selection import select_columns, some

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    _metadata: ClassVar[list[str]] = ["_column", "_quantity"]
    _column: str
    _quantity: str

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

        return plot_shape(pd.DataFrame(self), self._column, self._quantity, ax)


class Chosen(NamedTuple):
    """A class or target. The log-odds of the first of two classes are minus the model's one score."""

    name: Any
    number: int
    sign: int = 1


@dataclass(frozen=True)
class Probes:
    """The cells at which a column's effect is told: its levels, a scorecard's bins, or the knots of a full model."""

    model: ExactModel
    position: int
    of_row: np.ndarray  # the probe of each of the column's rows of the grid, or −1 where no training cell lies
    cells: np.ndarray  # as numbers
    weights: np.ndarray  # of the training rows

    @classmethod
    def of(cls, model: ExactModel, position: int) -> "Probes":
        column, knots = model.encoder.columns[position], knots_of(model, position)
        weights, is_first = row_weights(model, position), np.ones(len(knots), bool)
        if isinstance(column, Category):
            is_first = weights > 0
            is_first[2 : len(column.levels) + 2] = True
        elif is_scorecard(model) or column.low == column.high:
            is_first[2:] = is_edge(knots)[2:]
            knots[1] = column.ends[0] if column.ends else knots[1]
        is_first[0] = False
        of_row = np.where(is_first | (not isinstance(column, Category)), is_first.cumsum() - 1, -1)
        cells = knots[is_first]
        if column.has_missing:
            of_row[0], cells = len(cells), np.append(cells, np.nan)
        return cls(model, position, of_row, cells, np.bincount(of_row + 1, weights, len(cells) + 1)[1:])

    def effects(self, model: ExactModel) -> np.ndarray:
        """(probes, O), before `scale`. Their mean over the training rows is 0, until an edit by hand moves it."""
        numbers = model.encoder.absent.repeat(len(self.cells), 0)
        numbers[:, self.position] = self.cells
        name, parts = model.encoder.names[self.position], np.array_split(numbers, 1 + len(numbers) // 64)
        moved = sum(np.array(edit.get("moved_mean", 0), float) for edit in model.edits if edit["column"] == name)
        return np.concatenate([model.effects(model.encode(part))[:, self.position] for part in parts]) + moved


def shape_of(model: Model, column: Any, output: Any) -> Shape:
    model = with_population(model, "shape")
    probes, outputs = Probes.of(model, position_of(model, column)), chosen_outputs(model, output)
    effects = np.apply_along_axis(_with_ties, 0, probes.effects(model)) * model.scale
    members = [effects, *(probes.effects(member) * model.scale for member in model.members())]
    own, tables = model.encoder.columns[probes.position], []
    for each in outputs:
        band = each.sign * np.array(members)[..., each.number]
        table = {"cell": own.write(probes.cells), "effect": band[0] + 0.0, "low": band.min(0), "high": band.max(0)}
        table["rows"] = np.rint(probes.weights).astype(int)
        if logged(model.loss.description["unit"]):
            table["multiplier"] = np.exp(table["effect"])
        if is_scorecard(model) and not isinstance(own, Category):
            bins = bins_by_kind(model, probes.position, probes.of_row)
            table["bin"] = [bin_text(own, each._replace(has_missing=bool(np.isnan(each.low)))) for each in bins]
        tables.append(pd.DataFrame(table | ({"output": [each.name] * len(effects)} if len(outputs) > 1 else {})))
    shape = Shape(pd.concat(tables, ignore_index=True))
    shape._column, shape._quantity = own.name, quantity_text(model, outputs)
    return shape


def _with_ties(effects: np.ndarray) -> np.ndarray:
    """Effects that differ only by the rounding of float32 tables become equal, so that a flat stretch is flat."""
    ordered = np.sort(effects)
    firsts = ordered[np.diff(ordered, prepend=-np.inf) > 5e-7 * np.abs(effects).max()]
    return firsts[firsts.searchsorted(effects, "right") - 1]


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


def chosen_outputs(model: Model, output: Any, argument: str = "output") -> list[Chosen]:
    """The class or target that is named, or with None all that the model scores."""
    outputs = [Chosen(name, number) for number, name in enumerate(model.loss.output_names)]
    if output is None:
        return outputs
    if len(classes := model.loss.description["classes"] or []) == 2:
        outputs = [Chosen(classes[0], 0, -1), *outputs]
    if not pd.api.types.is_list_like(output):
        for is_same in (lambda name: name == output), (lambda name: as_level(name) == as_level(output)):
            if found := [each for each in outputs if is_same(each.name)]:
                return found[:1]
    names = some([each.name for each in outputs])
    raise InputError(f"{argument} must be one of {names}, not {output!r}.", parameter=argument)


def one_chosen_output(model: Model, output: Any) -> Chosen:
    if len(outputs := chosen_outputs(model, output)) > 1:
        names = some([each.name for each in outputs])
        raise InputError(f"This model has several outputs. Name one of {names}.", parameter="output")
    return outputs[0]


def quantity_text(model: Model, outputs: list[Chosen]) -> str:
    """What the scores are, in words."""
    unit, has_classes = model.loss.description["unit"].removeprefix("target "), model.loss.classes is not None
    return f"{unit} of {repr(outputs[0].name) if len(outputs) == 1 else 'each class' if has_classes else 'each target'}"
