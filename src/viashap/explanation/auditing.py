"""The audit of a model of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from viashap.explanation.audit import COALITIONS_A_PLAYER, Audit, audit_values
from viashap.explanation.explaining import explanation_fields
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import quantity_of_all
from viashap.games.enumeration import Game
from viashap.games.orders import sample_orders
from viashap.model.base import Model
from viashap.settings import check_positive, check_whole
from viashap.tables.table import Table

_SCORES_A_ROW = 2**15  # which enumerates 15 columns in a fraction of a second
_FEW_REFERENCES = 32  # against more rows, too few coalitions would be affordable, so the rows are sampled too
_FEWEST_COALITIONS = 2**10  # however many rows each is scored against


def audit_model(model: Model, table: Table, max_coalitions: int | None, **options: Any) -> Audit:
    explanation = Explanation(**explanation_fields(model, table))
    x = model.encoder.encode(table, model.encode)
    references = len(model.reference_numbers)
    if model.is_on_population or (model.reference is not None and references > _FEW_REFERENCES):
        return _audit_by_orders(model, explanation, x, max_coalitions, **options)
    return audit_explanation(explanation, lambda rows: model.game(x[rows]), references, max_coalitions, **options)


def _audit_by_orders(
    model: Model,
    explanation: Explanation,
    x: np.ndarray,
    max_coalitions: int | None,
    tolerance: float,
    random_state: int | None,
) -> Audit:
    """No coalition can be scored against all of a large reference, so its rows are sampled too."""
    budget = _SCORES_A_ROW if max_coalitions is None else check_whole(max_coalitions, "max_coalitions")
    generator = np.random.default_rng(random_state)
    tolerance = check_positive(tolerance, "tolerance", or_zero=True)
    found = [
        sample_orders(model.raw_scores, row, model.draw_references, model.owners, budget, tolerance, generator)
        for row in x
    ]
    return Audit(
        values=explanation.values,
        truth=np.reshape([each.values for each in found], explanation.shape),
        std_errors=np.reshape([each.std_errors for each in found], explanation.shape),
        converged=all(each.converged.all() for each in found),
        method="sampling",
        n_coalitions=max(each.n_coalitions for each in found),
        **_names(explanation),
    )


def audit_explanation(
    explanation: Explanation,
    game_of: Callable[[slice], Game],
    references: int,
    max_coalitions: int | None,
    **options: Any,
) -> Audit:
    """Each coalition of the game is scored against `references` rows, which sets how many are affordable."""
    columns = len(explanation.feature_names)
    affordable = max(_SCORES_A_ROW // references, _FEWEST_COALITIONS, COALITIONS_A_PLAYER * columns)
    return audit_values(
        game_of,
        explanation.values,
        max_coalitions=affordable if max_coalitions is None else max_coalitions,
        **_names(explanation),
        **options,
    )


def _names(explanation: Explanation) -> dict[str, Any]:
    names = {name: getattr(explanation, name) for name in ("index", "feature_names", "base_name")}
    return names | {"quantity": quantity_of_all(explanation)}
