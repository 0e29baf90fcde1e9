"""What a reviewer asks of a fitted estimator of tables."""

import copy
from importlib.util import find_spec
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.explaining import ExplainingEstimator
from viashap.explanation.counterfactuals import counterfactuals
from viashap.explanation.edits import breaks_order, edited
from viashap.explanation.scorecard import Card
from viashap.explanation.scorecard_tables import scorecard_of
from viashap.explanation.shapes import Shape, position_of, shape_of
from viashap.kernels.runtime import kernel_threads
from viashap.notices import ViaShapWarning, warn_user
from viashap.tables.selection import monotone_directions


class ReviewedEstimator(ExplainingEstimator):
    def scorecard(
        self,
        base_points: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        good: Any = None,
    ) -> Card:
        """A scorecard's tables of bins and points. Print them, or call their `to_frame`, `to_excel` or `points`.

        For two classes, `base_points` (600) stand for odds of `base_odds` (50) to 1 in favour of the class `good`,
        which is `classes_[0]` by default. The odds double with every `points_to_double` (20) more. For any other
        target, points are the raw score.
        """
        check_is_fitted(self)
        scaling = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double}
        return Card.of(scorecard_of(self.model_, "A table of points"), good, **scaling)

    def shape(self, column: str | int, output: Any = None) -> Shape:
        """What a column adds to the raw score, on average over the training population. Its `plot()` draws it.

        The table has a line for each `cell`, with its `effect`, the `low` and `high` of the members' effects, and the
        count of training `rows`. A scorecard has a line for each `bin` of numbers, whose `cell` is the least in it.
        Several classes or targets follow one another, unless `output` names one.
        """
        check_is_fitted(self)
        with kernel_threads(self.n_jobs):
            return shape_of(self.model_, column, output)

    def edit(
        self, column: str | int, monotone: Any = None, effect: Any = None, note: str | None = None, output: Any = None
    ) -> Self:
        """A new model with another `shape` for one column. This one is unchanged, and the values stay exact.

        `monotone` is 1 or −1 for the nearest shape that only rises or only falls, or lists levels from the lowest
        effect to the highest. Or `effect` maps cells to their new effects. On a scorecard the edit holds in every row.
        On a full model it corrects the mean effect, and warns of that. The edit and its `note` are saved.
        """
        check_is_fitted(self)
        with kernel_threads(self.n_jobs):
            model = edited(self.model_, column, monotone, effect, note, output)
        position = position_of(model, column)
        directions = monotone_directions(getattr(self, "monotonic_cst", None), model.encoder.columns)
        if breaks_order(model, position, directions[position]):
            name = model.encoder.names[position]
            warn_user(
                ViaShapWarning(f"After this edit, {name!r} may no longer keep the order of its fit.", column=name)
            )
        return copy.deepcopy(self, {id(self.model_): model})

    @property
    def edits_(self) -> pd.DataFrame:
        """Each edit's `column`, its `change` in words, and its `note`, the oldest first."""
        check_is_fitted(self)
        return pd.DataFrame(list(getattr(self.model_, "edits", ())), columns=["column", "change", "note"])

    def counterfactual(
        self,
        row: Any,
        at_most: float | None = None,
        at_least: float | None = None,
        fixed: Any = None,
        allowed: dict[Any, Any] | None = None,
        count: int = 3,
        max_changes: int | None = None,
        output: Any = None,
    ) -> pd.DataFrame:
        """Up to `count` changed copies of a row whose prediction is `at_most` or `at_least` a threshold.

        The threshold is a probability of `classes_[1]`, or of the class `output`, or in the units of a regressor's
        `predict`. Columns in `fixed` stay as they are. `allowed` maps a column to "increase", "decrease", a range
        `(low, high)` or a list of levels. `row` is a dict or a table, whose index the result keeps.

        The result has the model's columns, then the `prediction`, the `changes` in words and their `cost`, with the
        cheapest first. A row that meets the threshold comes back unchanged. If none is found, it is empty, and a
        warning says so.
        """
        goal = {"at_most": at_most, "at_least": at_least, "output": output}
        with kernel_threads(self.n_jobs):
            return counterfactuals(*self._read(row), fixed, allowed, count, max_changes, **goal)

    def to_sql(self, table: Any, dialect: str = "duckdb", ids: Any = None, exposure: Any = None) -> str:
        """A SELECT on `table` that gives a scorecard's raw `score`, and `value_<column>` for each column.

        `dialect` is "duckdb", "postgres", "sqlite", "snowflake", "bigquery" or "spark". The columns in `ids` are
        copied to the result. Several classes or targets give `score_<class>` and `value_<class>_<column>`.
        """
        check_is_fitted(self)
        model = scorecard_of(self.model_, "SQL", ", or serve this one as ONNX, with to_onnx")
        if not find_spec("sqlglot"):
            raise ImportError("SQL export needs another package: pip install 'viashap[sql]'.")
        from viashap.export.sql import query

        return query(model, table, dialect, ids, exposure)
