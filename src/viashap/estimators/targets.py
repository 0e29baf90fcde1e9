"""Labels and regression targets: checked, numbered, weighted, and mapped to and from a network's outputs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from viashap.limits import MAX_OUTPUTS
from viashap.tables.cells import as_level, as_number, convert, distinct
from viashap.tables.inference import centre_and_scale
from viashap.training.losses import Task


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray

    @classmethod
    def fit(cls, y: Any, n_rows: int) -> "Labels":
        cells = _label_column(y, n_rows, "y", warn=True)
        positions, different = distinct(cells)
        _refuse_missing([as_level(label) is None for label in different], positions, "y")
        labels = {as_level(different[i]): different[i] for i in np.unique(positions)}.values()
        for label in labels:
            if isinstance(label, float | np.floating) and not float(label).is_integer():
                raise ValueError(
                    f"Unknown label type: y holds {label}, which looks continuous. Use ViaShapRegressor, or pass "
                    "the labels as text."
                )
        if len(labels) < 2:
            raise ValueError(f"y holds only one class, {next(iter(labels))}, and a classifier needs at least two.")
        if len(labels) > MAX_OUTPUTS:
            raise ValueError(
                f"y holds {len(labels):,} classes, and the limit is {MAX_OUTPUTS:,}. Merge rare classes, or use "
                "ViaShapRegressor if y is a quantity."
            )
        is_mixed = len({isinstance(label, str) for label in labels}) > 1
        classes = np.fromiter(sorted(labels, key=str if is_mixed else None), dtype=object)
        if cells.dtype != object:
            return cls(classes.astype(cells.dtype))
        narrowed = pd.Series(classes, dtype=object).infer_objects().to_numpy()
        return cls(narrowed.copy() if narrowed.dtype.kind in "biuf" else classes)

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
        classes = self.classes.tolist()
        return {
            "classes": classes,
            "output_names": classes[-self.outputs :],
            "unit": "log-odds" if self.task == "binary" else "logits",
        }

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """Each label's position in `classes`. Labels are matched by value, so 1, 1.0 and "1" are the same."""
        cells = _label_column(y, n_rows, argument, warn=False)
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
            if not 0 <= factor < np.inf:
                raise ValueError(f"class_weight for {label!r} is {factor}, and must be finite and not negative.")
            factors[code] = factor
        return factors

    def _code(self, label: Any) -> int | None:
        level = as_level(label)
        return self._codes.get(
            level, self._codes.get({"True": "1", "False": "0", "1": "True", "0": "False"}.get(level or ""))
        )

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {as_level(label): code for code, label in enumerate(self.classes)}


@dataclass(frozen=True)
class Quantities:
    """Regression targets. Networks learn (y − centre) / scale."""

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    has_names: bool = False

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray) -> "Quantities":
        numbers, names = _target_columns(y, len(weights), "y")
        if numbers.shape[1] > MAX_OUTPUTS:
            raise ValueError(
                f"y has {numbers.shape[1]:,} targets, and the limit is {MAX_OUTPUTS:,}. Fit several models."
            )
        used = weights > 0
        centre, scale, low, high = np.transpose([centre_and_scale(c[used], weights[used]) for c in numbers.T])
        plain = ["y"] if numbers.shape[1] == 1 else [f"y{i}" for i in range(numbers.shape[1])]
        # A constant target has nothing to explain: a scale of 0 makes every value 0.
        return cls(names or plain, centre, np.where(low < high, scale, 0), names is not None)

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
        numbers, names = _target_columns(y, n_rows, argument)
        if numbers.shape[1] != self.outputs:
            raise ValueError(f"{argument} has {numbers.shape[1]} targets, but the model has {self.outputs}.")
        if self.has_names and names is not None and self.outputs > 1:
            if set(names) != set(self.names):
                raise ValueError(f"{argument} has the targets {names}, but the model has {self.names}.")
            return numbers[:, [names.index(name) for name in self.names]]
        return numbers

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        scaled = (self.read(y, n_rows, argument) - self.centre) / np.where(self.scale > 0, self.scale, np.inf)
        return scaled.clip(-_TARGET_REACH, _TARGET_REACH).astype(np.float32)


Target = Labels | Quantities

_TARGET_REACH = 200  # deviations; one wild target would otherwise be the whole of the squared error


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=float)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one number for each of the {n_rows} rows, not shape {weights.shape}."
        )
    wrong = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(wrong):
        raise ValueError(
            f"sample_weight is {weights[wrong[0]]} in row {wrong[0]}, and must be finite and not negative."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. At least one weight must be above zero.")
    return weights


def _as_columns(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, list[str] | None]:
    if y is None:
        raise ValueError(f"This estimator requires {argument} to be passed, but the target {argument} is None.")
    if scipy.sparse.issparse(y):
        raise ValueError(f"{argument} is a sparse matrix. Pass it dense, with {argument}.toarray().")
    native = nw.from_native(y, pass_through=True, allow_series=True)
    y = native.to_pandas() if isinstance(native, nw.DataFrame | nw.Series) else y
    names = None
    if isinstance(y, pd.DataFrame):
        names = [str(name) for name in y.columns]
    elif isinstance(y, pd.Series) and y.name not in (None, ""):
        names = [str(y.name)]
    cells = np.asarray(y)
    if cells.dtype.kind == "U" and isinstance(y, list | tuple) and not all(isinstance(each, str) for each in y):
        cells = np.asarray(y, dtype=object)  # NumPy would turn a NaN among text into the label "nan"
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    if cells.ndim not in (1, 2) or len(cells) != n_rows or cells.size == 0:
        raise ValueError(f"{argument} must have one entry for each of the {n_rows} rows, but has shape {cells.shape}.")
    return cells, names


def _label_column(y: Any, n_rows: int, argument: str, warn: bool) -> np.ndarray:
    cells, _ = _as_columns(y, n_rows, argument)
    if cells.ndim == 2 and cells.shape[1] > 1:
        raise ValueError(
            f"{argument} should be a 1d array of labels, but has shape {cells.shape}. Fit a model for each."
        )
    if cells.ndim == 2 and warn:
        message = "A column-vector y was passed when a 1d array was expected. It is read as one column of labels."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    return cells.reshape(n_rows)


def _target_columns(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, list[str] | None]:
    cells, names = _as_columns(y, n_rows, argument)
    cells = cells.reshape(n_rows, -1)
    numbers = (
        cells.astype(float) if cells.dtype.kind in "fiub" else convert(cells.ravel(), as_number)[0].reshape(cells.shape)
    )
    for row, column in np.argwhere(~np.isfinite(numbers))[:1]:
        raise ValueError(
            f"{argument} holds {cells[row, column]} in row {row}. Targets must be numbers, with no NaN or infinity: "
            "drop such rows, or use ViaShapClassifier for labels."
        )
    return numbers, names


def _refuse_missing(is_missing: list[bool], positions: np.ndarray, argument: str) -> None:
    rows = np.flatnonzero(np.array(is_missing)[positions])
    if len(rows):
        raise ValueError(f"{argument} is missing (NaN) in {len(rows):,} rows, first in row {rows[0]}. Drop those rows.")
