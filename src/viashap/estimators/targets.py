"""Labels and regression targets: checked, numbered, weighted, and mapped to and from a network's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from viashap.estimators.target_cells import label_column, target_columns
from viashap.limits import MAX_OUTPUTS
from viashap.notices import warn_user
from viashap.tables.cells import BOOLEAN_TWINS, as_level, convert, distinct
from viashap.tables.inference import centre_and_scale
from viashap.training.losses import Task

_TARGET_REACH = 200  # deviations; one wild target would otherwise be the whole of the squared error
_WILD_SHARE = 0.01  # more of the rows than this are no accident, however far out they lie
_PLACEHOLDER_REACH = 1e6  # deviations; such a target is no measurement, and tells at most a direction
_SPELLINGS = 4  # allowed for each class, before their number alone refuses the labels


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray
    name: str | None = None  # of the column that held them

    @classmethod
    def fit(cls, y: Any, n_rows: int) -> "Labels":
        cells, name = label_column(y, n_rows, "y", warn=True)
        labels = _different_labels(cells)
        if len(labels) > max(20, n_rows / 2):
            warn_user(f"y holds {len(labels):,} classes in {n_rows:,} rows. If it is a quantity, use ViaShapRegressor.")
        try:
            labels.sort()
        except TypeError:
            labels.sort(key=str)
        classes = np.fromiter(labels, dtype=object)
        if cells.dtype != object:
            return cls(classes.astype(cells.dtype), name)
        narrowed = pd.Series(classes, dtype=object).infer_objects().to_numpy()
        return cls(narrowed.copy() if narrowed.dtype.kind in "biuf" else classes, name)

    @property
    def task(self) -> Task:
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def has_output_axis(self) -> bool:
        return self.outputs > 1

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of an explanation that say what is explained."""
        classes = pd.Series(self.classes).tolist()  # NumPy's own list holds some times as integers
        return {
            "classes": classes,
            "output_names": classes[-self.outputs :],
            "unit": "log-odds" if self.task == "binary" else "logits",
        }

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """Each label's position in `classes`. Labels are matched by value, so 1, 1.0 and "1" are the same."""
        cells, _ = label_column(y, n_rows, argument, warn=False)
        codes, unknown = convert(cells, self._code)
        if len(unknown):
            raise ValueError(
                f"{argument} holds {cells[unknown[0]]!r} in row {unknown[0]}, which is not one of the classes "
                f"{self.classes.tolist()}."
            )
        return codes.astype(np.int64)

    def class_weights(self, class_weight: Any, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A factor for each class, from None, "balanced" or a dict."""
        factors = np.ones(len(self.classes))
        if isinstance(class_weight, str) and class_weight == "balanced":
            mass = np.bincount(codes, weights, len(self.classes))
            return np.divide(mass.sum(), len(mass) * mass, out=factors, where=mass > 0)
        if class_weight is not None and not isinstance(class_weight, Mapping):
            raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
        for label, factor in (class_weight or {}).items():
            code = self._code(label)
            if code is None:
                raise ValueError(f"class_weight names {label!r}, but the classes are {self.classes.tolist()}.")
            if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
                raise ValueError(f"class_weight for {label!r} is {factor!r}, and must be finite and not negative.")
            factors[code] = factor
        return factors

    def _code(self, label: Any) -> int | None:
        return self._codes.get(as_level(label))

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        codes = {as_level(label): code for code, label in enumerate(self.classes)}
        return {twin: codes[level] for level, twin in BOOLEAN_TWINS.items() if level in codes} | codes


@dataclass(frozen=True)
class Quantities:
    """Regression targets. Networks learn (y − centre) / scale."""

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    has_names: bool = False

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray) -> "Quantities":
        numbers, names = target_columns(y, len(weights), "y")
        if numbers.shape[1] > MAX_OUTPUTS:
            raise ValueError(
                f"y has {numbers.shape[1]:,} targets, and the limit is {MAX_OUTPUTS:,}. Fit several models."
            )
        plain = ["y"] if numbers.shape[1] == 1 else [f"y{i}" for i in range(numbers.shape[1])]
        used = weights > 0
        columns = zip(numbers[used].T, names or plain, strict=True)
        centre, scale = np.transpose([_typical(values, weights[used], name) for values, name in columns])
        return cls(names or plain, centre, scale, names is not None)

    @property
    def task(self) -> Task:
        return "regression"

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def has_output_axis(self) -> bool:
        return self.outputs > 1

    @cached_property
    def description(self) -> dict[str, Any]:
        return {"classes": None, "output_names": self.names, "unit": "target units"}

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """(rows, targets) in their own units, and in the model's order."""
        numbers, names = target_columns(y, n_rows, argument)
        if numbers.shape[1] != self.outputs:
            raise ValueError(f"{argument} has {numbers.shape[1]} targets, but the model has {self.outputs}.")
        if self.has_names and names is not None and self.outputs > 1:
            if set(names) != set(self.names):
                raise ValueError(f"{argument} has the targets {names}, but the model has {self.names}.")
            return numbers[:, [names.index(name) for name in self.names]]
        return numbers

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (self.read(y, n_rows, argument) - self.centre) / np.where(self.scale > 0, self.scale, np.inf)
        reach = np.where(np.abs(scaled) > _PLACEHOLDER_REACH, 1, _TARGET_REACH)
        return scaled.clip(-reach, reach).astype(np.float32)


Target = Labels | Quantities


def _different_labels(cells: np.ndarray) -> list[Any]:
    positions, different = distinct(cells)
    # The cheap refusals come first: a column of a million different numbers must not be read label by label.
    for label in different[: _SPELLINGS * MAX_OUTPUTS]:
        if isinstance(label, float | np.floating | Decimal) and not pd.isna(label) and not float(label).is_integer():
            raise ValueError(
                f"Unknown label type: y holds {label}, which looks continuous. Use ViaShapRegressor, or pass the "
                "labels as text."
            )
    count = len(different) - 1
    if count < _SPELLINGS * MAX_OUTPUTS:
        levels = [as_level(label) for label in different]
        rows = np.flatnonzero(np.array([level is None for level in levels])[positions])
        if len(rows):
            raise ValueError(f"y is missing (NaN) in {len(rows):,} rows, first in row {rows[0]}. Drop those rows.")
        different = list({levels[i]: different[i] for i in np.unique(positions)}.values())
        count = len(different)
    if count < 2:
        raise ValueError(f"y holds only one class, {different[0]}, and a classifier needs at least two.")
    if count > MAX_OUTPUTS:
        raise ValueError(
            f"y holds {count:,} classes, and the limit is {MAX_OUTPUTS:,}. Merge rare classes, or use "
            "ViaShapRegressor if y is a quantity."
        )
    return different


def _typical(values: np.ndarray, weights: np.ndarray, name: str) -> tuple[float, float]:
    """A target's centre and scale. A constant has nothing to explain: a scale of 0 makes every value 0."""
    centre, scale, low, high = centre_and_scale(values, weights)
    if low == high:
        return centre, 0.0
    is_wild = np.abs(values / 2 - centre / 2) / _TARGET_REACH > scale / 2
    if is_wild.sum() > 1 and weights[is_wild].sum() > _WILD_SHARE * weights.sum():
        largest = np.abs(values).max()  # the unit, so that no square overflows
        mean = np.average(values / largest, weights=weights)
        return mean * largest, np.sqrt(np.average((values / largest - mean) ** 2, weights=weights)) * largest
    if is_wild.any():
        warn_user(
            f"The target {name!r} is over {_TARGET_REACH} deviations from its usual values in {is_wild.sum():,} rows, "
            f"such as {values[is_wild][0]:g}. They are capped in training, so predictions leave out most of their "
            "effect. Correct them, or fit a transformed target."
        )
    return centre, scale
