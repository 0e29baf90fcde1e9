"""A model's answers for some rows, as the flat tables that files and clusters hold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viashap.estimators.regressor import intervals_of
from viashap.estimators.tabular import TabularEstimator
from viashap.explanation.explanation import Explanation
from viashap.export.points import default_card
from viashap.losses.log_loss import likeliest, probabilities
from viashap.notices import InputError
from viashap.review.card import Card
from viashap.tables.table import Table

Columns = list[tuple[str, Any]]


@dataclass(frozen=True)
class Request:
    """Rows to score."""

    X: Table  # with the model's columns, in its order
    ids: pd.DataFrame  # the columns to put in front, whose index the result keeps
    exposure: np.ndarray | None = None
    after: Any = None  # for a survival model, the time that each row has lasted, or one time for all


Tabulate = Callable[[TabularEstimator, Request], pd.DataFrame]


def prediction_table(
    model: TabularEstimator,
    request: Request,
    card: Card | None = None,
    coverage: float | None = None,
    times: Sequence[float | str] = (),
    median: bool = False,
) -> pd.DataFrame:
    """`prediction` and what goes with it; `lower` and `upper` for a `coverage`; and `survival_<time>` for `times`."""
    scores = model.raw_score(request.X)
    loss = model.model_.loss
    columns = _predictions(model, scores, request.exposure, card)
    if coverage is not None:
        bounds = intervals_of(model.model_, request.X, scores, request.exposure, coverage)
        columns += zip(("lower", "upper"), bounds.T, strict=True)
    if times:
        names = [f"survival_{time}" if isinstance(time, str) else f"survival_{time:.15g}" for time in times]
        columns += zip(names, loss.survival(scores, np.array(times, object), request.after).T, strict=True)
    if median:
        columns.append(("median_time", loss.median_time(scores, request.after)))
    return flat_table(request.ids, columns)


def value_table(model: TabularEstimator, request: Request) -> pd.DataFrame:
    """The predictions, then the `value_columns`, and last what those are measured from."""
    explanation = model.explain(request.X)
    scores = explanation.base_values + explanation.values.sum(1)
    predictions = _predictions(model, scores, request.exposure, None)
    reference = ("measured_from", _repeated(explanation.base_name, len(scores)))
    return flat_table(request.ids, [*predictions, *value_columns(explanation), reference])


def value_columns(explanation: Explanation) -> Columns:
    """`score`, `base` and `value_<column>`. With several outputs, each name has the output's."""
    values = np.atleast_3d(explanation.values)
    bases = explanation.base_values.reshape(len(values), -1)
    scores = bases + values.sum(1)
    tags = [""] if explanation.values.ndim == 2 else [f"_{name}" for name in explanation.output_names]
    columns: Columns = []
    for output, tag in enumerate(tags):
        columns.append((f"score{tag}", scores[:, output]))
        columns.append((f"base{tag}", bases[:, output]))
        columns += [(f"value{tag}_{name}", values[:, i, output]) for i, name in enumerate(explanation.feature_names)]
    return columns


def reason_table(model: TabularEstimator, request: Request, spread: bool = False, **choices: Any) -> pd.DataFrame:
    """`Explanation.reasons`. With no ids, `row` counts the input's rows from 1."""
    ids = request.ids if len(request.ids.columns) else pd.DataFrame({"row": request.ids.index + 1})
    reasons = model.explain(request.X, spread=spread).reasons(ids=ids, **choices)
    reasons["measured_from"] = _repeated(model.model_.base_name, len(reasons))
    # A batch with no reasons must have the types of any other.
    outputs = np.asarray(getattr(model, "classes_", ""))
    return reasons.astype({"output": outputs.dtype if outputs.dtype.kind in "biuf" else object, "feature": "string"})


def _predictions(
    model: TabularEstimator, scores: np.ndarray, exposure: np.ndarray | None, card: Card | None
) -> Columns:
    card = default_card(model.model_) if card is None else card
    points = [] if card is None else [("points", _points(card, scores))]
    loss = model.model_.loss
    if loss.classes is not None:
        return [*_class_predictions(loss.classes, scores), *points]
    if loss.is_survival:
        return [("prediction", scores), ("hazard_ratio", loss.prediction(scores)), *points]
    predicted = loss.prediction(scores, exposure)
    if predicted.ndim > 1:
        return [(f"prediction_{name}", each) for name, each in zip(loss.output_names, predicted.T, strict=True)]
    rate = [] if exposure is None else [("rate", loss.prediction(scores))]
    return [("prediction", predicted), *rate, *points]


def _points(card: Card, scores: np.ndarray) -> np.ndarray:
    points = card.points_of(scores)
    return points.astype(np.int64) if card.is_whole else points


def _class_predictions(classes: np.ndarray, scores: np.ndarray) -> Columns:
    is_text = classes.dtype.kind in "OU"
    labels = pd.array([str(label) for label in classes], "string") if is_text else classes
    shares = zip(classes.tolist(), probabilities(scores).T, strict=True)
    return [("prediction", labels[likeliest(scores)]), *((f"probability_{label}", each) for label, each in shares)]


def _repeated(text: str, rows: int) -> Any:
    return pd.array([text], "string").repeat(rows)


def flat_table(ids: pd.DataFrame, results: Columns) -> pd.DataFrame:
    columns = [*((name, cells.array) for name, cells in ids.items()), *results]
    name, count = Counter(name for name, _ in columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"The output would have two columns named {name!r}. Rename that column of the input.")
    return pd.DataFrame(dict(columns), ids.index)
