"""Values with their names, as plain data. Tables, text and plots are made from this, and it knows none of them."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from viashap.model.fidelity import Fidelity
from viashap.model.outputs import Outputs
from viashap.tables.columns import Quantity


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attributions:
    """Fields that values and interaction values share. Indexing picks rows by position; an integer drops that axis."""

    values: np.ndarray
    base_values: np.ndarray
    # The cells explained: float64 if all columns are numbers, else objects with None for missing.
    data: np.ndarray
    feature_names: list[str]
    index: pd.Index  # the rows' labels
    output_names: list[Any]  # the class or target of each output; for two classes, the one explained
    unit: str  # "log-odds", "logits", "target units", "log rate", "log mean" or "log hazard ratio"
    base_name: str  # what the base value is the score of, in words
    classes: list[Any] | None = None  # None for regression
    feature_kinds: list[str] | None = None  # each "number", "time", "category", "text" or "group"
    reference_data: np.ndarray | None = None  # the cells of the reference row; None against a population
    is_one_row: bool = False
    spread: np.ndarray | None = None  # each value's standard deviation across the members, if that was asked for
    # The columns of numbers that are not shown plainly, by name: those typed as $37,053 or 09:30, and those left out.
    typed_columns: dict[str, Quantity] = field(default_factory=dict)
    is_change: bool = False  # the values split the difference between two models' raw scores
    bounds: np.ndarray | None = None  # (2, outputs): the least and the most that a quantile's prediction can be
    fidelity: Fidelity | None = None  # of learned values; exact ones have none

    def __post_init__(self) -> None:
        # In place of `data`, a function may be given that makes it. `__getattr__` calls that when it is first read.
        if callable(self.data):
            vars(self)["_make_data"] = vars(self).pop("data")

    if not TYPE_CHECKING:  # a type checker would then take any name for a field

        def __getattr__(self, name: str) -> np.ndarray:
            if name != "data" or "_make_data" not in vars(self):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault("data", self._make_data())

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
        index = self.index[[rows] if is_one_row else rows]
        return replace(self, index=index, is_one_row=is_one_row, **self._arrays_at(rows))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `values`."""
        return self.values.shape

    @property
    def outputs(self) -> Outputs:
        """The classes or targets, as the model names them."""
        return Outputs(self.output_names, self.classes, self.unit, self.is_change)

    def with_row_axis(self) -> Self:
        """Make one row a batch again.

        Returns:
            One row as a batch of one, or a batch as it is.

        Examples:
            >>> e[0].with_row_axis().shape == e[:1].shape
            True
        """
        return replace(self, is_one_row=False, **self._arrays_at(np.newaxis)) if self.is_one_row else self

    def _arrays_at(self, rows: Any) -> dict[str, Any]:
        """The fields that have an entry for each row, indexed along their first axis."""
        arrays = {name: getattr(self, name) for name in ("values", "base_values", "data", "spread")}
        return {name: np.asarray(array)[rows] for name, array in arrays.items() if array is not None}
