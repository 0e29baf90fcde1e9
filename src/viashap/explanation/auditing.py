"""The audit of a model of a table."""

from collections.abc import Callable
from typing import Any

from viashap.explanation.audit import Audit, audit_values
from viashap.explanation.explaining import explanation_fields
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import quantity_of_all
from viashap.games.enumeration import Game
from viashap.model.base import Model
from viashap.tables.table import Table

_SCORES_A_ROW = 2**15
_FEWEST_COALITIONS = 2**10
_COALITIONS_A_COLUMN = 16


def audit_model(model: Model, table: Table, max_coalitions: int | None, **options: Any) -> Audit:
    explanation, x = Explanation(**explanation_fields(model, table)), model.encoder.encode(table, model.encode)
    return audit_explanation(
        explanation, lambda rows: model.game(x[rows]), len(model.reference_numbers), max_coalitions, **options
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
    affordable = max(_SCORES_A_ROW // references, _FEWEST_COALITIONS, _COALITIONS_A_COLUMN * columns)
    return audit_values(
        game_of,
        explanation.values,
        max_coalitions=affordable if max_coalitions is None else max_coalitions,
        index=explanation.index,
        feature_names=explanation.feature_names,
        quantity=quantity_of_all(explanation),
        base_name=explanation.base_name,
        **options,
    )
