"""The change in the mean raw score between two tables, split exactly among the columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from viashap.evaluation.intervals import LEAST_ROWS, Z_95
from viashap.model.base import Model
from viashap.notices import InputError
from viashap.settings import check_whole
from viashap.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Change(pd.Series):
    """Each column's part of a change in the mean raw score: a Series by column, which sums to the change.

    A model's `explain_change` makes it. With several classes or targets, its index is the output and then the column.
    Whatever is computed from it is a plain Series.

    Attributes:
        intervals: A table with the same index, and the columns `change`, `low` and `high`. The 95% interval says how
            far a part might differ on other samples of as many rows, for the same model.
        total: The same three figures for the whole change, with a row for each output.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor("scorecard", random_state=0).fit(X[["bmi", "bp"]], y)
        >>> change = model.explain_change(X, X.assign(bmi=X.bmi + 3))
        >>> change.idxmax(), change.intervals.columns.tolist()
        ('bmi', ['change', 'low', 'high'])
    """

    _metadata: ClassVar[list[str]] = ["_name", "intervals", "total"]  # pandas pickles these.
    intervals: pd.DataFrame
    total: pd.DataFrame

    def plot(self, ax: "Axes | None" = None, *, output: Any = None, top: int = 12) -> "Axes":
        """Draw the largest parts, each with its interval.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: One of several classes or targets. By default it is the one that changed most.
            top: How many columns get a bar of their own. The others share one.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> change.plot().figure.savefig("change.png")
        """
        from viashap.plots.moves import plot_moves  # Scoring must not load matplotlib.

        parts = self.intervals
        quantity = str(self.name)
        if output is not None and output not in self.total.index:
            raise InputError(f"output must be one of {self.total.index.tolist()}, not {output!r}.", parameter="output")
        if len(self.total) > 1:
            output = self.total.change.abs().idxmax() if output is None else output
            parts = parts.xs(output)
            quantity = f"{quantity}: {output!r}"
        return plot_moves(
            parts.change.to_numpy(),
            parts.index.tolist(),
            "What moved the mean score by",
            f"{quantity}; lines are 95% intervals",
            reaches=(parts.high - parts.change).to_numpy(),
            ax=ax,
            top=check_whole(top, "top"),
        )


@dataclass(frozen=True)
class _Means:
    """The mean value of each column, and in a last row the mean of their sum. Arrays are (P + 1, O)."""

    mean: np.ndarray
    variance: np.ndarray  # of the mean; NaN for too few rows

    @classmethod
    def of(cls, model: Model, table: Table) -> Self:
        """The table is explained in parts, so that its values need not fit in memory."""
        sums = np.zeros((len(model.encoder.columns) + 1, model.loss.outputs))
        squares = np.zeros_like(sums)
        for _, numbers in model.encoder.chunks(table):
            for part in np.array_split(numbers, min(model.loss.outputs, len(numbers))):
                values = model.values(model.encode(part))
                values = np.concatenate([values, values.sum(1, keepdims=True)], axis=1)
                sums += values.sum(0)
                squares += np.square(values).sum(0)
        rows = table.n_rows
        mean = sums / rows
        if rows < LEAST_ROWS:
            return cls(mean, np.full_like(mean, np.nan))
        return cls(mean, np.maximum(squares / rows - np.square(mean), 0) / (rows - 1))


def explain_change(model: Model, then: Table, now: Table, output: Any = None) -> Change:
    """Both aligned tables have one base, so the changes of the mean values add up to that of the score."""
    outputs = model.outputs.each(output)
    before = _Means.of(model, then)
    after = _Means.of(model, now)
    numbers = [each.number for each in outputs]
    change = (after.mean - before.mean)[:, numbers] * [each.sign for each in outputs]
    reach = Z_95 * np.sqrt(before.variance + after.variance)[:, numbers]

    labels = pd.Index([each.name for each in outputs], name="output")
    index = pd.Index(model.encoder.names, name="column")
    if len(outputs) > 1:
        index = pd.MultiIndex.from_product([labels, index])
    found = Change(change[:-1].T.ravel(), index, name=f"change in mean {model.outputs.quantity(outputs)}")
    found.intervals = _with_ends(found.to_numpy(), reach[:-1].T.ravel(), index)
    found.total = _with_ends(change[-1], reach[-1], labels)
    return found


def _with_ends(change: np.ndarray, reach: np.ndarray, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"change": change, "low": change - reach, "high": change + reach}, index)
