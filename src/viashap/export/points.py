"""The card whose points go beside a model's scores, in a query or in a file of predictions."""

import numpy as np

from viashap.evaluation.good_class import evident_good_class
from viashap.model.base import Model
from viashap.review.card import Card
from viashap.review.card_tables import is_scorecard, scorecard_of


def default_card(model: Model) -> Card | None:
    """None unless the model is a scorecard of two classes, of which it is clear which is the good one."""
    if not is_scorecard(model) or model.loss.classes is None or len(model.loss.classes) != 2:
        return None
    if evident_good_class(model.loss.classes.tolist()) is None:
        return None
    return Card.of(scorecard_of(model, "A column of points"), None)


def points_of(card: Card, scores: np.ndarray) -> np.ndarray:
    return card.offset + card.factor * scores
