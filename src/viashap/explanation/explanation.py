"""The result of `explain`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attributions:
    """Fields that values and interaction values share. Indexing picks rows by position; an integer drops that axis."""

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray  # the cells explained: float64 if all columns are numbers, else objects with None for missing
    feature_names: list[str]
    index: pd.Index  # the rows' labels
    output_names: list[Any]  # the class or target of each output; for two classes, the one explained
    unit: str  # "log-odds", "logits" or "target units"
    base_name: str  # what the base value is the score of, in words
    classes: list[Any] | None = None  # None for regression
    feature_kinds: list[str] | None = None  # each "number", "time", "category" or "group"
    reference_data: np.ndarray | None = None  # the cells of the reference row; None against a population
    is_one_row: bool = False

    def __len__(self) -> int:
        if self.is_one_row:
            raise TypeError("This explanation is of one row, and has no length.")
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        if self.is_one_row or isinstance(rows, tuple | str):
            raise IndexError(
                "An explanation is indexed by row position alone. For columns, use .values or .to_frame()."
            )
        rows = np.asarray(rows) if isinstance(rows, pd.Series) else rows
        is_one_row = isinstance(rows, int | np.integer)
        return replace(
            self,
            values=self.values[rows],
            base_values=self.base_values[rows],
            data=self.data[rows],
            index=self.index[[rows] if is_one_row else rows],
            is_one_row=is_one_row,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def with_row_axis(self) -> Self:
        """One row as a batch of one; a batch as it is."""
        if not self.is_one_row:
            return self
        arrays = {name: np.asarray(getattr(self, name))[None] for name in ("values", "base_values", "data")}
        return replace(self, is_one_row=False, **arrays)  # type: ignore[arg-type]


class Explanation(Attributions):
    """Shapley values, such that `base_values + values.sum(1)` is the raw score.

    `values` is (rows, features) and `base_values` (rows,). Both gain a last axis for three or more classes, or for
    several targets.
    """

    def to_frame(self) -> pd.DataFrame:
        """The values, with the rows' index. With several outputs, the columns are (output, feature) pairs."""
        batch = self.with_row_axis()
        if batch.values.ndim == 2:
            return pd.DataFrame(batch.values, batch.index, self.feature_names)
        columns = pd.MultiIndex.from_product([self.output_names, self.feature_names], names=["output", "feature"])
        return pd.DataFrame(batch.values.transpose(0, 2, 1).reshape(len(batch), -1), batch.index, columns)
