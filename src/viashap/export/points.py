"""The card whose points go beside a model's scores: in a query, in a graph, or in a file of predictions."""

from viashap.evaluation.good_class import evident_good_class
from viashap.model.base import Model
from viashap.model.exact import ScorecardModel
from viashap.review.card import Card


def default_card(model: Model) -> Card | None:
    """None unless the model is a scorecard of two classes, of which it is clear which is the good one."""
    classes = model.loss.description["classes"]
    if not isinstance(model, ScorecardModel) or classes is None or len(classes) != 2:
        return None
    if model.scaling is None and evident_good_class(classes) is None:
        return None
    return Card.of(model, None)
