"""`model.audit`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from viashap.explanation.audit import TOLERANCE, Audit, audit_values
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import quantity_of_all
from viashap.games.enumeration import Game
from viashap.kernels.runtime import kernel_threads

if TYPE_CHECKING:
    from viashap.estimators.tabular import TabularEstimator

_SCORES_A_ROW = 2**15
_FEWEST_COALITIONS = 2**10
_COALITIONS_A_COLUMN = 16


class AuditMixin:
    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true Shapley values, found from the model's scores alone.

        The truth is exact if all 2ⁿ coalitions fit in `max_coalitions`. Otherwise KernelSHAP samples them, until its
        largest standard error is within `tolerance` of the range of a row's values. None allows 32,768 coalitions a
        row: fewer for a marginal model, which scores each against all its background rows, and more for wide tables.
        A hundred rows are usually enough.
        """
        model = cast("TabularEstimator", self)
        table = model._aligned(X)
        explanation, scorer, device = model.explain(table), model._scorer, model._scoring_device()
        x = scorer.encoder.encode(table, warn=False)
        references = 1 if scorer.background is None else len(scorer.background)
        with kernel_threads(model.n_jobs):
            return audit_explanation(
                explanation,
                lambda rows: scorer.game(x[rows], device),
                references,
                max_coalitions,
                tolerance,
                random_state,
            )


def audit_explanation(
    explanation: Explanation,
    game_of: Callable[[slice], Game],
    references: int,
    max_coalitions: int | None,
    tolerance: float,
    random_state: int | None,
) -> Audit:
    """Each coalition of the game is scored against `references` rows, which sets how many are affordable."""
    columns = len(explanation.feature_names)
    affordable = max(_SCORES_A_ROW // references, _FEWEST_COALITIONS, _COALITIONS_A_COLUMN * columns)
    return audit_values(
        game_of,
        explanation.values,
        max_coalitions=affordable if max_coalitions is None else max_coalitions,
        tolerance=tolerance,
        random_state=random_state,
        index=explanation.index,
        feature_names=explanation.feature_names,
        quantity=quantity_of_all(explanation),
        base_name=explanation.base_name,
    )
