"""What a reviewer asks of a fitted estimator of tables."""

import copy
from importlib.util import find_spec
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.explaining import ExplainingEstimator
from viashap.kernels.runtime import kernel_threads
from viashap.notices import ViaShapWarning, warn_user
from viashap.review.card import Card
from viashap.review.card_tables import scorecard_of
from viashap.review.counterfactuals import counterfactuals
from viashap.review.edits import breaks_order, edited
from viashap.review.shapes import Shape, position_of, shape_of
from viashap.tables.selection import monotone_directions


class ReviewedEstimator(ExplainingEstimator):
    def scorecard(
        self,
        base_points: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        good: Any = None,
    ) -> Card:
        """The tables of bins and points of a model with `backbone="scorecard"`.

        The arguments are for two classes. For any other target, points are the raw score.

        Args:
            base_points: The points that stand for the base odds, 600 by default.
            base_odds: The odds in favour of the class `good` at the base points, 50 to 1 by default.
            points_to_double: The odds double with this many points more, 20 by default.
            good: The class that high points stand for, `classes_[0]` by default.

        Returns:
            The card. Print it, or call its `to_frame`, `to_excel` or `points`.

        Examples:
            >>> card = model.set_params(backbone="scorecard").fit(X, y).scorecard()
            >>> card.points(X).shape
            (500,)
        """
        check_is_fitted(self)
        scaling = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double}
        return Card.of(scorecard_of(self.model_, "A table of points"), good, **scaling)

    def shape(self, column: str | int, output: Any = None) -> Shape:
        """What a column adds to the raw score, on average over the training population.

        Args:
            column: A name or a position.
            output: One class or target. By default several follow one another in the table.

        Returns:
            A table with a line for each `cell`, whose `plot()` draws it. `Shape` describes its columns.

        Examples:
            >>> shape = model.shape("home")
            >>> sorted(shape.cell), int(shape.rows.sum())
            (['own', 'rent'], 500)
        """
        check_is_fitted(self)
        with kernel_threads(self.n_jobs):
            return shape_of(self.model_, column, output)

    def edit(
        self, column: str | int, monotone: Any = None, effect: Any = None, note: str | None = None, output: Any = None
    ) -> Self:
        """Give one column another `shape`. The values stay exact.

        On a scorecard the edit holds in every row. On the default model it corrects the mean effect, and warns of that.

        Args:
            column: A name or a position.
            monotone: 1 or −1 for the nearest shape that only rises or only falls, or a list of levels from the lowest
                effect to the highest.
            effect: In place of `monotone`, maps cells to their new effects, in the units of the raw score.
            note: Why the edit was made. It is saved with the model, and shown in the report.
            output: The class or target to edit, if there are several.

        Returns:
            A new model. This one is unchanged.

        Examples:
            >>> model = model.set_params(backbone="scorecard").fit(X, y)
            >>> edited = model.edit("debt", monotone=1, note="More debt never lowers the risk.")
            >>> edited.shape("debt").effect.is_monotonic_increasing
            True
            >>> edited.edit("home", effect={"own": 0.0, "rent": 0.1}).edits_.column.tolist()
            ['debt', 'home']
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
        """A table with each edit's `column`, its `change` in words, and its `note`, the oldest first."""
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
        """The few smallest changes that carry a row's prediction across a threshold.

        A row that meets the threshold comes back unchanged. If no way is found, the table is empty, and a warning says
        so.

        Args:
            row: A dict, or a table of shape (rows, features), whose index the result keeps.
            at_most: The threshold: a probability of `classes_[1]`, or else in the units of `predict`.
            at_least: In place of `at_most`, a threshold to rise to.
            fixed: Columns that stay as they are.
            allowed: Maps a column to `"increase"`, `"decrease"`, a range `(low, high)` or a list of levels.
            count: The most counterfactuals for a row.
            max_changes: The most columns that one may change.
            output: The class or target that the threshold is about.

        Returns:
            A table of changed rows, the cheapest first. It has the model's columns, and then the `prediction`, the
                `changes` in words and their `cost`.

        Examples:
            >>> ways = model.counterfactual({"age": 50, "debt": 0.9, "home": "rent"}, at_most=0.4, fixed=["age"])
            >>> ways.columns.tolist()
            ['age', 'debt', 'home', 'prediction', 'changes', 'cost']
            >>> print(ways.debt.iloc[0] < 0.9, ways.prediction.iloc[0] <= 0.4)
            True True
        """
        goal = {"at_most": at_most, "at_least": at_least, "output": output}
        with kernel_threads(self.n_jobs):
            return counterfactuals(*self._read(row), fixed, allowed, count, max_changes, **goal)

    def to_sql(self, table: Any, dialect: str = "duckdb", ids: Any = None, exposure: Any = None) -> str:
        """A scorecard as one SELECT, which gives the raw `score`, and `value_<column>` for each column.

        Several classes or targets give `score_<class>` and `value_<class>_<column>`. With an exposure the query also
        gives the `prediction`, which is `EXP(score)` times the exposure, or NULL where that is missing or not above 0.

        Args:
            table: The name of the table to read, such as `"risk.applicants"`, or a list of its parts.
            dialect: `"duckdb"`, `"postgres"`, `"sqlite"`, `"snowflake"`, `"bigquery"` or `"spark"`.
            ids: Columns to copy to the result.
            exposure: Under a log link, the name of the column of exposures, or one number for all rows. The default is
                the name that the exposure had in `fit`, or `"exposure"` if it had none.

        Returns:
            The text of the query.

        Examples:
            >>> import sqlite3
            >>> query = model.set_params(backbone="scorecard").fit(X, y).to_sql("people", dialect="sqlite")
            >>> warehouse = sqlite3.connect(":memory:")
            >>> X.to_sql("people", warehouse)
            500
            >>> np.allclose(pd.read_sql(query, warehouse).score, model.raw_score(X))
            True
            >>> warehouse.close()
        """
        check_is_fitted(self)
        model = scorecard_of(self.model_, "SQL", ", or serve this one as ONNX, with to_onnx")
        if not find_spec("sqlglot"):
            raise ImportError("SQL export needs another package: pip install 'viashap[sql]'.")
        from viashap.export.sql import query

        return query(model, table, dialect, ids, exposure)
