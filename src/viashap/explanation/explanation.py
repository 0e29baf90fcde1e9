"""The result of `explain`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viashap.explanation.outputs import multiplied, one_output, quantity_of_all
from viashap.explanation.printing import Printable
from viashap.explanation.reasons import reason_table
from viashap.explanation.shap_export import shap_explanation
from viashap.notices import InputError

if TYPE_CHECKING:
    from viashap.explanation.plots.accessors import ExplanationPlots


class Explanation(Printable):
    """Shapley values, such that `base_values + values.sum(1)` is the raw score.

    `values` is (rows, features) and `base_values` (rows,). Both gain a last axis for three or more classes, or for
    several targets.

    Wherever a method takes `output`, it is a class or a target by name, or "predicted" for each row's own class.
    """

    def to_frame(self, output: Any = None) -> pd.DataFrame:
        """The values, with the rows' index. With several outputs, the columns are (output, feature) pairs."""
        batch = self.with_row_axis()
        if output is not None:
            chosen = one_output(batch, output)
            frame = pd.DataFrame(chosen.values, batch.index, pd.Index(self.feature_names, name=chosen.quantity))
        elif batch.values.ndim == 2:
            frame = pd.DataFrame(batch.values, batch.index, pd.Index(self.feature_names, name=quantity_of_all(self)))
        else:
            columns = pd.MultiIndex.from_product([self.output_names, self.feature_names], names=["output", "feature"])
            frame = pd.DataFrame(
                batch.values.transpose(0, 2, 1).reshape(len(batch), len(columns)), batch.index, columns
            )
        frame.attrs |= {"unit": self.unit, "measured_from": self.base_name}
        return frame

    def multipliers(self) -> pd.DataFrame:
        """Under a log link, a table whose every row multiplies to the rate: `base`, and then a factor for each column.

        The base is the rate of the reference. For a survival model, the product is the hazard ratio.
        """
        if not multiplied(self):
            raise InputError(
                f"These values add up, in {self.unit}, and are no factors. Use to_frame(), or fit a regressor with "
                "loss='poisson', 'gamma' or 'tweedie'."
            )
        frame, base = np.exp(self.to_frame()), "base"
        while base in self.feature_names:
            base += "_"
        frame.insert(0, base, np.exp(self.with_row_axis().base_values))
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
    ) -> pd.DataFrame:
        """Each row's strongest reasons, one a line, under that row's index.

        The columns are `output`, `rank`, `feature`, `value`, `reference`, `contribution` and `unit`. A row has fewer
        than `top` lines if fewer of its values point in the direction asked for.
        `attrs["measured_from"]` names the reference. Under a log link two more follow: the `multiplier`, and a `text`
        such as "young driver × 1.42".

        Parameters
        ----------
        output
            By default `classes_[1]` of two classes, each row's predicted class of more, and every regression target.
        direction : {"both", "for", "against"}
            The largest values of either sign, those that raise the output, or those that lower it.
        labels : dict
            Your wording for any of the features. It is added as the column `reason`.
        ids : a column or table with one entry a row
            Taken by position, and put in front.
        exclude : names
            Features that are never given as a reason. The next strongest take their places.
        """
        return reason_table(self, top, output, direction, labels, ids, exclude)

    def to_shap(self, output: Any = None) -> Any:
        """A `shap.Explanation`, for shap's plots. They call the base E[f(X)], whatever `base_name` says it is."""
        return shap_explanation(self, output)

    @property
    def plot(self) -> "ExplanationPlots":
        """`waterfall`, `bar`, `beeswarm` and `dependence`. Each takes and returns a matplotlib Axes."""
        from viashap.explanation.plots.accessors import ExplanationPlots  # scoring must not load matplotlib

        return ExplanationPlots(self)
