"""How close a model's values are to the true ones, in each of the ways that the study reports."""

from typing import Any

import numpy as np
import pandas as pd

from viashap import FastShap
from viashap.explanation.audit import audit_values
from viashap.games import cosine, r2, spearman
from viashap.games.enumeration import Game

MEASURES = {"cosine": cosine, "spearman": spearman, "r2": r2}
_MOST_COALITIONS = 2**13  # for each row; the truth's noise is then far below a learned model's error


def fidelity(model: Any, X: pd.DataFrame) -> dict[str, Any]:
    """The fields of a record. Each measure is that of the predicted class, as the authors report it.

    `all_classes_cosine` is the mean over the classes. `probability_cosine` takes the truth from the predicted class's
    probability, as the authors' notebooks do, and not from the raw score that the values add up to.
    """
    classifier = model.model if isinstance(model, FastShap) else model
    predicted = classifier.predict_proba(X).argmax(1)
    audit = model.audit(X, max_coalitions=_MOST_COALITIONS)
    values = _of_class(audit.values, predicted)
    truth = _of_class(audit.truth, predicted)
    means = {name: measure(values, truth).mean() for name, measure in MEASURES.items()}
    means["all_classes_cosine"] = audit.cosine.mean()
    if not classifier.model_.backbone.has_closed_form:
        probability_truth = _truth_of_probability(classifier, X, audit.values)
        means["probability_cosine"] = cosine(values, _of_class(probability_truth, predicted)).mean()
    fields = {name: round(float(mean), 5) for name, mean in means.items()}
    return fields | {"audit_rows": len(X), "converged": audit.converged}


def _of_class(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Two classes share one output, whose sign changes none of the measures."""
    return values if values.ndim == 2 else values[np.arange(len(values)), :, classes]


def _truth_of_probability(classifier: Any, X: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    model = classifier.model_
    x = model.encoder.encode(model.encoder.align(X), model.encode)

    def game_of(rows: slice) -> Game:
        game = model.game(x[rows])
        return lambda present: model.loss.link(game(present))

    return audit_values(game_of, values, max_coalitions=_MOST_COALITIONS).truth
