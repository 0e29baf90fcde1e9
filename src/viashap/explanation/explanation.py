"""The result of `explain`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viashap.explanation.outputs import multiplied
from viashap.explanation.printing import Printable
from viashap.explanation.reasons import reason_table
from viashap.explanation.shap_export import shap_explanation
from viashap.explanation.value_table import value_table
from viashap.explanation.wording import unused_name
from viashap.notices import InputError

if TYPE_CHECKING:
    from viashap.plots.accessors import ExplanationPlots


class Explanation(Printable):
    """Shapley values, such that `base_values + values.sum(1)` is the raw score. A model's `explain` makes them.

    `e[i]` is one row, whose arrays have no axis of rows, and `e[rows]` is some rows, by position. Wherever a method
    takes `output`, it is a class or a target by name, or `"predicted"` for each row's own class. The example of each
    method goes on from the one here.

    Attributes:
        values: Of shape (rows, features), with a last axis for three or more classes or for several targets.
        base_values: The raw score that the values are measured from, of shape (rows,), with the same last axis.
        spread: Each value's standard deviation across the members, shaped as `values`. It is None unless `explain`
            was given `spread=True`.
        data: The cells explained, of shape (rows, features).
        feature_names: The columns' names, or those of their groups.
        feature_kinds: Each is `"number"`, `"time"`, `"category"`, `"text"` or `"group"`.
        index: The rows' labels.
        output_names: The class or target of each output. Of two classes, it holds the one explained.
        classes: All the classes, or None for a regression.
        unit: Of the raw score, such as `"log-odds"` or `"log rate"`.
        base_name: What the base is the score of, in words.
        reference_data: The cells of the reference, of shape (features,), if it is one row. Otherwise None.
        is_one_row: Whether the arrays have no axis of rows.
        fidelity: For a model that learns its values, how close its own audit found them to the true ones. Values that
            failed it are not Shapley values. It is None for exact values.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> e = model.explain(X)
        >>> e.values.shape, e.base_values.shape, e[0].values.shape
        ((442, 10), (442,), (10,))
    """

    def to_frame(self, output: Any = None, *, unit: str = "score") -> pd.DataFrame:
        """The values as a table, with the rows' index.

        Args:
            output: One class or target. By default, several outputs give a column for each output and feature.
            unit: `"score"` gives the Shapley values of the raw score. `"prediction"` shares the move from the base's
                probability, rate or amount to the row's in proportion to them. Those shares are not the Shapley values
                of the prediction.

        Returns:
            A table of shape (rows, features), or (rows, outputs × features). Its `attrs` name the `unit`, and what it
                is `measured_from`. In the prediction's units they also hold the `base`: one number, or one for each
                class or target.

        Examples:
            >>> e.to_frame().columns.tolist()[:3]
            ['age', 'sex', 'bmi']
            >>> shares = e.to_frame(unit="prediction")
            >>> print(abs(shares.attrs["base"] + shares.sum(axis=1) - model.predict(X)).max() < 1e-3)
            True
        """
        return value_table(self, output, unit)

    def multipliers(self) -> pd.DataFrame:
        """Under a log link, the values as a tariff gives them: a base rate, and a factor for each column.

        Returns:
            A table of shape (rows, 1 + features), whose first column is `base`, the rate of the reference. Each row
                multiplies to its rate, or for a survival model to its hazard ratio.

        Examples:
            >>> import numpy as np
            >>> factors = model.set_params(loss="gamma").fit(X, y).explain(X).multipliers()
            >>> np.allclose(factors.prod(axis=1), model.predict(X))
            True
        """
        if not multiplied(self):
            raise InputError(
                f"These values add up, in {self.unit}, and are no factors. Use to_frame(), or fit a regressor with "
                "loss='poisson', 'gamma' or 'tweedie'."
            )
        frame = np.exp(self.to_frame())
        frame.insert(0, unused_name("base", self.feature_names), np.exp(self.with_row_axis().base_values))
        frame.attrs = {"unit": multiplied(self), "measured_from": self.base_name}
        return frame.rename_axis(columns=None)

    def reasons(
        self,
        top: int = 4,
        *,
        output: Any = None,
        direction: str = "both",
        labels: Mapping[Any, str] | None = None,
        ids: Any = None,
        exclude: Any = None,
        unit: str = "score",
    ) -> pd.DataFrame:
        """Each row's strongest reasons, one a line, under that row's index.

        Args:
            top: The most reasons for a row. It has fewer if fewer of its values point in the direction asked for.
            output: By default `classes_[1]` of two classes, each row's predicted class of more, and every target.
            direction: `"both"` takes the largest values of either sign, `"for"` those that raise the output, and
                `"against"` those that lower it.
            labels: Maps any of the features to your wording, which is added as the column `reason`.
            ids: A column or a table with one entry for each row. It is taken by position, and put in front.
            exclude: Features that are never given as a reason. The next strongest take their places. This is unfit
                for a notice of adverse action, which may leave out no principal reason.
            unit: `"prediction"` gives each contribution as `to_frame` does, with the `base` that it starts from and a
                `text` such as "debt = 0.9 raises the probability from 12% to 31%".

        Returns:
            A table with the columns `output`, `rank`, `feature`, `value`, `reference`, `contribution` and `unit`, whose
                `attrs["measured_from"]` names the reference. An explanation with a `spread` adds that column. A log
                link adds the `multiplier`, and a `text` such as "young driver × 1.42".

        Examples:
            >>> e[0].reasons(top=2, labels={"bmi": "Body mass"})["rank"].tolist()
            [1, 2]
            >>> model.explain(X[:1], spread=True).reasons().columns.tolist()
            ['output', 'rank', 'feature', 'value', 'reference', 'contribution', 'spread', 'unit']
        """
        return reason_table(self, top, output, direction, labels, ids, exclude, unit)

    def to_shap(self, output: Any = None) -> Any:
        """The values as shap's own type, for its plots. They call the base E[f(X)], whatever `base_name` says it is.

        Args:
            output: One class or target. By default all are kept.

        Returns:
            A `shap.Explanation` of shape (rows, features), with a last axis for several outputs.

        Examples:
            >>> e.to_shap().shape
            (442, 10)
        """
        return shap_explanation(self, output)

    @property
    def plot(self) -> "ExplanationPlots":
        """`waterfall`, `bar`, `beeswarm` and `dependence`. Each takes and returns a matplotlib Axes."""
        from viashap.plots.accessors import ExplanationPlots  # scoring must not load matplotlib

        return ExplanationPlots(self)
