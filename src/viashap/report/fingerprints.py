"""SHA-256 digests that tie a signed page to one model and one set of rows."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.model.base import Model
from viashap.model.tagged_json import encode_json


def model_fingerprint(model: Model) -> str:
    """Of all that a model's file holds of the fitted model, its reference and edits included."""
    state, arrays = model.to_file()
    return _digest(json.loads(encode_json(state)), arrays)


def data_fingerprint(explanation: Explanation, **beside: np.ndarray | None) -> str:
    """Of the cells as the model read them, so that neither the frame library nor the types of columns matter."""
    columns = (read_column(explanation, position) for position in range(len(explanation.feature_names)))
    arrays = {name: array for name, array in beside.items() if array is not None}
    return _digest(list(map(column_fingerprint, columns)), arrays)


def column_fingerprint(column: ShownColumn) -> str:
    places = np.argsort(np.argsort(np.array(column.levels, dtype=object)))
    cells = column.numbers
    if column.kind == "category":
        cells = np.append(places, np.nan)[np.nan_to_num(cells, nan=-1).astype(int)]
    return _digest([column.name, sorted(column.levels)], {"cells": cells})


def groups_fingerprint(groups: Mapping[str, np.ndarray]) -> str:
    return _digest([], groups)


def _digest(text: Iterable[Any], arrays: Mapping[str, np.ndarray]) -> str:
    shapes = {name: np.shape(array) for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([text, shapes], sort_keys=True).encode())
    for name in sorted(arrays):
        numbers = np.asarray(arrays[name], dtype=float)
        digest.update(np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8").tobytes())  # one NaN, and one 0
    return digest.hexdigest()
