"""The log loss of labels: log-odds for two classes, logits for more."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from viashap.limits import MAX_OUTPUTS
from viashap.losses.base import Array, Loss
from viashap.losses.target_cells import label_column
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.tables.cells import BOOLEAN_TWINS, FLAGS, as_level, convert, distinct

_SPELLINGS = 4  # This many are allowed for each class, before their number alone refuses the labels.
_FEW_CLASSES = 20  # So many may be meant, however few the rows are.
_PRIOR_WEIGHT = 0.01  # of each class, so that one with no weight starts at a finite logit


@dataclass(frozen=True)
class LogLoss(Loss):
    classes: np.ndarray
    name: str | None = None  # of the column that held them

    kind = "log_loss"

    def __post_init__(self) -> None:
        if self.classes.ndim != 1 or not 2 <= len(self.classes) <= MAX_OUTPUTS:
            raise ValueError("its list of classes is impossible")

    @classmethod
    def fit(cls, y: Any, n_rows: int) -> "LogLoss":
        cells, name = label_column(y, n_rows, "y", warn=True)
        labels = _different_labels(cells)
        if len(labels) > max(_FEW_CLASSES, n_rows / 2):
            message = f"y holds {len(labels):,} classes in {n_rows:,} rows."
            warn_user(ViaShapWarning(message, "If it is a quantity, use {regressor}.", parameter="y"))
        _refuse_respellings(labels)
        try:
            labels.sort()
        except TypeError:
            labels.sort(key=str)
        return cls(_as_array(labels, cells.dtype), name)

    @cached_property
    def output_names(self) -> list[Any]:
        classes = pd.Series(self.classes).tolist()  # NumPy's own list holds some times as integers
        return classes if self.is_centred else classes[1:]

    @cached_property
    def description(self) -> dict[str, Any]:
        unit = "logits" if self.is_centred else "log-odds"
        return {"classes": pd.Series(self.classes).tolist(), "output_names": self.output_names, "unit": unit}

    @property
    def target_names(self) -> list[str]:
        return [self.name] if self.name else []

    @property
    def is_centred(self) -> bool:
        return len(self.classes) > 2

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """Each label's position in `classes`. Labels are matched by value, so 1, 1.0 and "1" are the same."""
        cells, _ = label_column(y, n_rows, argument, warn=False)
        codes, unknown = convert(cells, self.number_of)
        if len(unknown):
            raise InputError(
                f"{argument} holds {cells[unknown[0]]!r} in row {unknown[0]}, which is not one of the classes "
                f"{self.classes.tolist()}.",
                row=int(unknown[0]),
                parameter=argument,
            )
        return codes.astype(np.int64)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        logits = np.log(np.bincount(y, weight, len(self.classes)) + _PRIOR_WEIGHT)
        return logits - logits.mean() if self.is_centred else np.diff(logits)

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        if self.outputs == 1:
            against = xp.where(y > 0, -scores[..., 0], scores[..., 0])
            return xp.logaddexp(xp.zeros_like(against), against)
        scores = scores - xp.amax(scores, axis=-1, keepdims=True)
        is_own = y[:, None] == xp.arange(self.outputs, device=y.device)
        return xp.log(xp.exp(scores).sum(-1)) - (scores * is_own).sum(-1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = self.link(np.asfortranarray(scores))  # NumPy is slow to reduce a short last axis that is contiguous.
        scored_classes = np.arange(len(self.classes))[-self.outputs :]
        gradient = np.subtract(chance, y[:, None] == scored_classes, order="C")
        curvature = np.multiply(chance, 1 - chance, order="C")
        return gradient, curvature

    def link(self, scores: Array, xp: Any = np) -> Array:
        if self.outputs == 1:
            return 1 / (1 + xp.exp((-scores).clip(max=80)))  # float32 would overflow soon after.
        odds = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
        return odds / odds.sum(-1)[..., None]

    def class_weights(self, class_weight: Any, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A factor for each class, from None, "balanced" or a dict."""
        factors = np.ones(len(self.classes))
        if isinstance(class_weight, str) and class_weight == "balanced":
            mass = np.bincount(codes, weights, len(self.classes))
            return np.divide(mass.sum(), len(mass) * mass, out=factors, where=mass > 0)
        if class_weight is not None and not isinstance(class_weight, Mapping):
            raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
        for label, factor in (class_weight or {}).items():
            code = self.number_of(label)
            if code is None:
                raise ValueError(f"class_weight names {label!r}, but the classes are {self.classes.tolist()}.")
            if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
                raise ValueError(f"class_weight for {label!r} is {factor!r}, and must be finite and not negative.")
            factors[code] = factor
        return factors

    def number_of(self, label: Any) -> int | None:
        if isinstance(label, str) and label in self._codes:
            return self._codes[label]
        return self._codes.get(as_level(label))

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        """A class is found by its own text first, then by its value, and last as True for 1 or False for 0."""
        codes = {as_level(label): code for code, label in enumerate(self.classes)}
        codes |= {label: code for code, label in enumerate(self.classes) if isinstance(label, str)}
        twins = {twin: codes[level] for level, twin in BOOLEAN_TWINS.items() if level in codes}
        return twins | codes


def probabilities(scores: np.ndarray) -> np.ndarray:
    """(rows, classes), from log-odds (rows,) or logits (rows, classes)."""
    return np.stack([expit(-scores), expit(scores)], 1) if scores.ndim == 1 else softmax(scores, 1)


def likeliest(scores: np.ndarray) -> np.ndarray:
    """Each row's class number, from the same scores."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)


def _as_array(labels: list[Any], given_type: np.dtype) -> np.ndarray:
    """In the type that they came in. Objects that are all numbers or all booleans become such."""
    classes = np.fromiter(labels, dtype=object)
    if given_type != np.dtype(object):
        return classes.astype(given_type)
    narrowed = pd.Series(classes, dtype=object).infer_objects().to_numpy()
    return narrowed.copy() if narrowed.dtype.kind in "biuf" else classes


def _different_labels(cells: np.ndarray) -> list[Any]:
    """One label of each class."""
    positions, different = distinct(cells)
    # The cheap refusals come first: a column of a million different numbers must not be read label by label.
    _refuse_fractions(different[: _SPELLINGS * MAX_OUTPUTS])
    count = len(different) - 1  # The last entry stands for a missing cell.
    if count < _SPELLINGS * MAX_OUTPUTS:
        different = _one_of_each_value(positions, different)
        count = len(different)
    if count < 2:
        raise ValueError(f"y holds only one class, {different[0]}, and a classifier needs at least two.")
    if count > MAX_OUTPUTS:
        raise InputError(
            f"y holds {count:,} classes, and the limit is {MAX_OUTPUTS:,}.",
            "Merge rare classes, or use {regressor} if y is a quantity.",
            parameter="y",
        )
    return different


def _refuse_fractions(labels: list[Any]) -> None:
    for label in labels:
        if isinstance(label, float | np.floating | Decimal) and not pd.isna(label) and not float(label).is_integer():
            raise InputError(
                f"Unknown label type: y holds {label}, which looks continuous.",
                "Use {regressor}, or pass the labels as text.",
                parameter="y",
            )


def _one_of_each_value(positions: np.ndarray, different: list[Any]) -> list[Any]:
    """From what `distinct` gives. Labels such as 1, 1.0 and "1" are one."""
    levels = [as_level(label) for label in different]
    is_missing = np.array([level is None for level in levels])[positions]
    if is_missing.any():
        row = int(is_missing.argmax())
        message = f"y is missing (NaN) in {is_missing.sum():,} rows, first in row {row}. Drop those rows."
        raise InputError(message, row=row, parameter="y")
    used = np.unique(positions)
    # "250" and "250.0" may be two codes. Only beside the number 250 are they its spellings.
    if all(isinstance(different[i], str) for i in used):
        return [different[i] for i in used]
    by_level = {levels[i]: different[i] for i in used}
    return list(by_level.values())


def _refuse_respellings(labels: list[Any]) -> None:
    """Labels such as "yes" and "Yes" would share one outcome between two classes, and halve its probability."""
    spellings = [" ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).rstrip(".") for label in labels]
    meanings = {word: str(truth) for pair in FLAGS for truth, word in enumerate(pair)}
    # "Y" beside "yes" and "no" is a yes. Among other letters or words, it is a class like them.
    if meanings.keys() >= set(spellings) and max(map(len, spellings)) > 1:
        spellings = [meanings[spelling] for spelling in spellings]
    first_label: dict[str, Any] = {}
    for spelling, label in sorted(zip(spellings, labels, strict=True), key=repr):
        if spelling in first_label:
            raise InputError(
                f"y has the labels {str(first_label[spelling])!r} and {str(label)!r}, which look like one class.",
                "Spell them one way. If they are two classes, give them names that differ by more than case or spaces.",
                parameter="y",
            )
        first_label[spelling] = label
