"""What two columns do to the score together, on average over the training population."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from viashap.explanation.wording import cell_text
from viashap.model.base import Model
from viashap.notices import InputError
from viashap.review.card_tables import bin_text, bins_by_kind
from viashap.review.shapes import Probes, has_bins, position_of, with_population
from viashap.tables.columns import Category

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELLS = 24  # along a side, unless it is a scorecard's bins. More could not be told apart in a plot.
_CELLS_AT_ONCE = 2**20  # bounds the memory for a wide table, since each probe gives the effects of all columns


class PairShape(pd.DataFrame):
    """A pandas table of two columns' effect, with a line for each two of their cells. A model's `shape` makes it.

    It has the first column's `cell` and the `other_cell`, and their labels `bin` and `other_bin`. The `effect` is what
    the two add to the raw score together, and the `interaction` is what is left of that without the effect of each
    alone. Under a log link the `multiplier` is the factor that the effect stands for.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Scorecard, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Scorecard(pairs=[("bmi", "bp")]), random_state=0).fit(X, y)
        >>> shape = model.shape(("bmi", "bp"))
        >>> shape.columns.tolist()
        ['cell', 'other_cell', 'bin', 'other_bin', 'effect', 'interaction']
    """

    _metadata: ClassVar[list[str]] = ["_names", "_quantity", "_sizes"]
    _names: tuple[str, str]
    _quantity: str
    _sizes: tuple[int, int]

    def plot(self, ax: "Axes | None" = None, *, interaction: bool = False) -> "Axes":
        """Draw the effect as a grid of colours.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            interaction: Draw the interaction alone.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> shape.plot(interaction=True).get_ylabel()
            'bmi'
        """
        from viashap.plots.pair_shape import plot_pair_shape

        part = "interaction" if interaction else "effect"
        _, across = self._sizes
        labels = (self.bin.iloc[::across].tolist(), self.other_bin.iloc[:across].tolist())
        heights = self[part].to_numpy().reshape(self._sizes)
        return plot_pair_shape(heights, self._names, labels, part, self._quantity, ax)


class _Side(NamedTuple):
    cells: np.ndarray
    labels: np.ndarray
    effects: np.ndarray  # (cells, O), of the column alone


def pair_shape_of(model: Model, columns: Sequence[Any], output: Any) -> PairShape:
    model = with_population(model, "shape")
    positions = [position_of(model, column) for column in columns]
    if len(positions) != 2 or positions[0] == positions[1]:
        raise InputError(f"column must be one column, or two different ones, not {columns!r}.", parameter="column")
    chosen = model.outputs.one(output)
    first, second = (Probes.of(model, position) for position in positions)
    down = _side(first)
    across = _side(second)
    line, entry = np.indices((len(down.cells), len(across.cells))).reshape(2, -1)

    numbers = model.encoder.absent.repeat(len(line), 0)
    numbers[:, model.blend.columns] = 1  # the other columns play no part, and a known level costs least
    numbers[:, first.position] = down.cells[line]
    numbers[:, second.position] = across.cells[entry]
    parts = np.array_split(numbers, 1 + numbers.size * model.loss.outputs // _CELLS_AT_ONCE)
    joint = np.concatenate([model.joint_effects(model.encode(part), *positions) for part in parts if len(part)])
    for edit in model.edits:
        if edit.column in (first.column.name, second.column.name):
            joint += edit.moved_mean

    factor = chosen.sign * model.scale[chosen.number]
    effect = joint[:, chosen.number]
    alone = down.effects[line, chosen.number] + across.effects[entry, chosen.number]
    shape = PairShape(
        {
            "cell": first.column.write(down.cells[line]),
            "other_cell": second.column.write(across.cells[entry]),
            "bin": down.labels[line],
            "other_bin": across.labels[entry],
            "effect": factor * effect + 0.0,  # adding 0 turns −0 into 0
            "interaction": factor * (effect - alone) + 0.0,
        }
    )
    if model.outputs.log_of:
        shape["multiplier"] = np.exp(shape.effect)
    shape._names = (first.column.name, second.column.name)
    shape._quantity = model.outputs.quantity([chosen])
    shape._sizes = (len(down.cells), len(across.cells))
    return shape


def _side(probes: Probes) -> _Side:
    """All of a scorecard's bins, or else the commonest levels, or numbers that are evenly spaced by rank."""
    model = probes.model
    column = probes.column
    labels = [cell_text(cell) for cell in pd.Series(column.write(probes.cells))]
    kept = np.arange(len(labels))
    if has_bins(model, probes.position):
        ranges = [own for own in bins_by_kind(model, probes.position, probes.of_row) if not np.isnan(own.low)]
        labels[: len(ranges)] = [bin_text(column, own._replace(has_missing=False, codes=())) for own in ranges]
    elif isinstance(column, Category):
        kept = np.sort(np.argsort(-probes.weights, kind="stable")[:_MOST_CELLS])
    else:
        ordered = np.flatnonzero(probes.is_in_range)
        spaced = ordered[np.unique(np.linspace(0, len(ordered) - 1, _MOST_CELLS).round().astype(int))]
        kept = np.append(spaced, np.flatnonzero(~probes.is_in_range))
    return _Side(probes.cells[kept], np.array(labels, dtype=object)[kept], probes.effects(model)[kept])
