"""`model.audit`."""

from typing import TYPE_CHECKING, Any, cast

from viashap.explanation.audit import TOLERANCE, Audit, audit_values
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
        scorer, device = model._scorer, model._scoring_device()
        if max_coalitions is None:
            references = 1 if scorer.background is None else len(scorer.background)
            max_coalitions = affordable_coalitions(len(scorer.encoder.columns), references)
        with kernel_threads(model.n_jobs):
            values, _, cells = scorer.values(table, device=device)
            return audit_values(
                lambda rows: scorer.game(scorer.encoder.scale(cells[rows]), device),
                values if model._target.has_output_axis else values[..., 0],
                max_coalitions=max_coalitions,
                tolerance=tolerance,
                random_state=random_state,
                index=table.index,
                feature_names=list(scorer.encoder.names),
            )


def affordable_coalitions(columns: int, references: int) -> int:
    """For one row, if each coalition is scored against `references` rows."""
    return max(_SCORES_A_ROW // references, _FEWEST_COALITIONS, _COALITIONS_A_COLUMN * columns)
