"""A model's answers for some rows, as the flat tables that files and clusters hold."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from viashap.estimators.regressor import interval
from viashap.estimators.tabular import TabularEstimator
from viashap.losses.cox import Cox
from viashap.losses.log_link import LogLink
from viashap.losses.log_loss import likeliest, probabilities
from viashap.notices import InputError
from viashap.tables.table import Table

Rows: TypeAlias = pd.DataFrame | Table
Exposure: TypeAlias = np.ndarray | None
# Takes a model, rows whose index is their position in the whole input, the columns to put in front, and any exposure.
Tabulate = Callable[[TabularEstimator, Rows, pd.DataFrame, Exposure], pd.DataFrame]


def prediction_table(
    model: TabularEstimator,
    X: Rows,
    ids: pd.DataFrame,
    exposure: Exposure = None,
    coverage: float | None = None,
    times: Sequence[float] = (),
) -> pd.DataFrame:
    """`prediction` and what goes with it; `lower` and `upper` for a `coverage`; and `survival_<time>` for `times`."""
    scores, loss = model.raw_score(X), model.model_.loss
    columns = _predictions(model, scores, exposure)
    if coverage is not None:
        columns += zip(("lower", "upper"), interval(loss, columns[0][1], coverage).T, strict=True)
    if isinstance(loss, Cox) and times:
        columns += zip((f"survival_{time:.15g}" for time in times), loss.survival(scores, times).T, strict=True)
    return _table(ids, columns)


def value_table(
    model: TabularEstimator, X: Rows, ids: pd.DataFrame, exposure: Exposure = None, names_reference: bool = False
) -> pd.DataFrame:
    """The predictions, then `score`, `base` and `value_<column>`. With several outputs, each name has the output's."""
    explanation = model.explain(X)
    scores = explanation.base_values + explanation.values.sum(1)
    columns = _predictions(model, scores, exposure)
    tags = [""] if scores.ndim == 1 else [f"_{name}" for name in explanation.output_names]
    values = np.atleast_3d(explanation.values)
    for output, tag in enumerate(tags):
        columns.append((f"score{tag}", scores.reshape(len(ids), -1)[:, output]))
        columns.append((f"base{tag}", explanation.base_values.reshape(len(ids), -1)[:, output]))
        columns += [(f"value{tag}_{name}", values[:, i, output]) for i, name in enumerate(explanation.feature_names)]
    return _table(ids, columns + [("measured_from", explanation.base_name)] * names_reference)


def reason_table(
    model: TabularEstimator,
    X: Rows,
    ids: pd.DataFrame,
    exposure: Exposure = None,
    names_reference: bool = False,
    spread: bool = False,
    **choices: Any,
) -> pd.DataFrame:
    """`Explanation.reasons`. With no ids, `row` counts the input's rows from 1. The exposure is no reason."""
    ids = ids if len(ids.columns) else pd.DataFrame({"row": ids.index + 1})
    reasons = model.explain(X, spread=spread).reasons(ids=ids, **choices)
    if names_reference:
        reasons["measured_from"] = pd.array([model.model_.base_name] * len(reasons), "string")
    # A batch with no reasons must have the types of any other.
    outputs = np.asarray(getattr(model, "classes_", ""))
    return reasons.astype({"output": outputs.dtype if outputs.dtype.kind in "biuf" else object, "feature": "string"})


def _predictions(model: TabularEstimator, scores: np.ndarray, exposure: Exposure) -> list[tuple[str, Any]]:
    loss = model.model_.loss
    if isinstance(loss, Cox):
        return [("prediction", scores), ("hazard_ratio", loss.link(scores))]
    if isinstance(loss, LogLink):
        rate = loss.link(scores)
        if exposure is None and loss.exposure_name is None:
            return [("prediction", rate)]
        return [("prediction", rate if exposure is None else rate * exposure), ("rate", rate)]
    if not hasattr(model, "classes_"):
        if scores.ndim == 1:
            return [("prediction", scores)]
        return [(f"prediction_{name}", each) for name, each in zip(loss.output_names, scores.T, strict=True)]
    is_text = model.classes_.dtype.kind in "OU"
    classes = pd.array([str(label) for label in model.classes_], "string") if is_text else model.classes_
    shares = zip(model.classes_.tolist(), probabilities(scores).T, strict=True)
    return [("prediction", classes[likeliest(scores)]), *((f"probability_{label}", each) for label, each in shares)]


def _table(ids: pd.DataFrame, columns: list[tuple[str, Any]]) -> pd.DataFrame:
    columns = [*((name, cells.array) for name, cells in ids.items()), *columns]
    name, count = Counter(name for name, _ in columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"The output would have two columns named {name!r}. Rename that column of the input.")
    return pd.DataFrame(dict(columns), ids.index)
