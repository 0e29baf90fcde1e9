"""How two models differ over some rows, as sums that can be added up over a table's parts."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from viashap.evaluation.wording import percent_text
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import quantity_of_all
from viashap.explanation.wording import cell_text, count_text, number_text
from viashap.notices import InputError
from viashap.settings import check_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SWAPPED_IN = "in"
SWAPPED_OUT = "out"

# Each group's name, and whether the old and the new model approve it.
_GROUPS = {
    "approved by both": (True, True),
    "swapped in": (False, True),
    "swapped out": (True, False),
    "declined by both": (False, False),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Differences:
    """What a change of model does to some rows. A comparison's `summary` makes it, and `print` sums it up.

    Attributes:
        rows: How many were compared.
        cutoff: The one that was given to `compare`, or None.
        quantity: What the changes are in, in words.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> from viashap.monitoring import compare
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> old = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]], y > 200)
        >>> new = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "s5"]], y > 200)
        >>> differences = compare(old, new, X[:200], 0.3).summary() + compare(old, new, X[200:], 0.3).summary()
        >>> differences.rows
        442
    """

    rows: int
    cutoff: float | None
    quantity: str
    _names: list[str]
    _sums: np.ndarray  # (P + 1, O): of each column's change, and last of the whole change
    _square_sums: np.ndarray  # the same, of their squares
    _group_rows: np.ndarray  # in each of `_GROUPS`
    _reason_pairs: Counter[tuple[str, str]]  # the old and the new top reason of the rows that get one

    @classmethod
    def of(cls, change: Explanation, decisions: pd.DataFrame, cutoff: float | None) -> Self:
        values = change.values.reshape(len(change), len(change.feature_names), len(change.output_names))
        whole = change.base_values.reshape(len(change), values.shape[2]) + values.sum(1)
        changes = np.concatenate([values, whole[:, None]], axis=1)
        group_rows = np.zeros(len(_GROUPS), dtype=int)
        if cutoff is not None:
            for number, (old, new) in enumerate(_GROUPS.values()):
                group_rows[number] = ((decisions.old_approved == old) & (decisions.new_approved == new)).sum()
            decisions = decisions[~decisions.old_approved & ~decisions.new_approved]
        return cls(
            rows=len(change),
            cutoff=cutoff,
            quantity=quantity_of_all(change),
            _names=change.feature_names,
            _sums=changes.sum(0),
            _square_sums=np.square(changes).sum(0),
            _group_rows=group_rows,
            _reason_pairs=Counter(zip(decisions.old_reason.tolist(), decisions.new_reason.tolist(), strict=True)),
        )

    def __add__(self, other: Self) -> Self:
        if (self._names, self.cutoff, self.quantity) != (other._names, other.cutoff, other.quantity):
            raise InputError("Only summaries of the same two models, at the same cutoff, can be added.")
        return replace(
            self,
            rows=self.rows + other.rows,
            _sums=self._sums + other._sums,
            _square_sums=self._square_sums + other._square_sums,
            _group_rows=self._group_rows + other._group_rows,
            _reason_pairs=self._reason_pairs + other._reason_pairs,
        )

    @property
    def columns(self) -> pd.DataFrame:
        """For each column, the `spread` of its change of value, the largest first. One output adds its `mean`.

        The spread is the standard deviation over the rows, and says how differently the models treat the column. A
        change that all rows share may come from the references alone, and then the base takes it back.
        """
        table = pd.DataFrame({"spread": self._spreads[:-1]}, pd.Index(self._names, name="column"))
        if self._sums.shape[1] == 1:
            table["mean"] = self._sums[:-1, 0] / self.rows
        return table.sort_values("spread", ascending=False, kind="stable")

    @property
    def spread(self) -> float:
        """The standard deviation of the rows' changes of raw score."""
        return float(self._spreads[-1])

    @property
    def swaps(self) -> pd.DataFrame:
        """The `rows` and the `share` that both models approve, that only one does, and that both decline.

        It has no lines if there is no cutoff.
        """
        table = pd.DataFrame({"rows": self._group_rows}, pd.Index(list(_GROUPS), name="group"))
        table["share"] = table["rows"] / self.rows
        return table[:0] if self.cutoff is None else table

    @property
    def reasons(self) -> pd.DataFrame:
        """The `rows` with each `old_reason` and `new_reason`. With a cutoff, only those that both models decline."""
        lines = sorted(self._reason_pairs.items(), key=lambda line: (-line[1], line[0]))
        return pd.DataFrame([(*pair, rows) for pair, rows in lines], columns=["old_reason", "new_reason", "rows"])

    @property
    def changed_reasons(self) -> float:
        """The share of the rows of `reasons` whose top reason changes. It is NaN if there are none."""
        changed = sum(rows for (old, new), rows in self._reason_pairs.items() if old != new)
        return changed / self._reason_pairs.total() if self._reason_pairs else np.nan

    def plot(self, ax: "Axes | None" = None, *, top: int = 12) -> "Axes":
        """Draw the spread of each column's change of value.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            top: The most columns to draw.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> len(differences.plot().patches)
            3
        """
        from viashap.monitoring.plots import plot_spreads  # Scoring must not load matplotlib.

        return plot_spreads(self.columns["spread"].head(check_whole(top, "top")), self.quantity, ax)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the summary, its tables and its plot as one page that loads nothing.

        Args:
            path: The file to write. If writing fails, an earlier file of that name is left whole.

        Examples:
            >>> differences.to_html("comparison.html")
        """
        from viashap.monitoring.differences_page import write_differences

        write_differences(self, self._sentences(), path)

    def __repr__(self) -> str:
        return "\n".join(self._sentences().values())

    @property
    def _spreads(self) -> np.ndarray:
        variances = self._square_sums / self.rows - np.square(self._sums / self.rows)
        return np.sqrt(variances.clip(min=0).mean(1))

    def _sentences(self) -> dict[str, str]:
        spreads = self.columns["spread"]
        mean = float(self._sums[-1, 0] / self.rows)
        scale = max(self.spread, abs(mean))
        scores = f"Over {count_text(self.rows, 'row')}, the {self.quantity} has "
        if self._sums.shape[1] == 1:
            scores += f"a mean of {number_text(mean, scale, signed=True)} and "
        scores += f"a spread of {number_text(self.spread, scale)}."
        if spreads.iloc[0] > 0:
            scores += f" The models differ most in {spreads.index[0]}, by {number_text(spreads.iloc[0], scale)}."
        sentences = {"Scores": scores}
        whose = "the rows"
        if self.cutoff is not None:
            both, swapped_in, swapped_out, neither = self._group_rows
            old_rate, new_rate = (percent_text((both + each) / self.rows) for each in (swapped_out, swapped_in))
            sentences["Decisions"] = (
                f"At a cutoff of {cell_text(self.cutoff)}, approvals go from {old_rate} to {new_rate}, with "
                f"{count_text(swapped_in, 'row')} swapped in and {swapped_out:,} swapped out."
            )
            whose = f"the {count_text(neither, 'row')} that both models decline"
        if self._reason_pairs:
            sentences["Reasons"] = f"The top reason changes for {percent_text(self.changed_reasons)} of {whose}."
        return sentences
