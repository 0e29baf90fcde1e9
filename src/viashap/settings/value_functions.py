"""The settings that say what stands in for an absent column."""

from dataclasses import dataclass

from viashap.settings import Settings, check_whole, check_widths


@dataclass(repr=False)
class Baseline(Settings):
    """An absent column takes its cell from one row, the model's `baseline_`."""

    name = "baseline"


@dataclass(repr=False)
class Marginal(Settings):
    """An absent column takes its cell from each of some training rows in turn, and the scores are averaged.

    Args:
        background_size: How many such rows there are. The model and its file then hold them.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, Marginal, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), value_function=Marginal(20), max_epochs=3, random_state=0)
        >>> model.fit(X, y).background_.shape
        (20, 10)
    """

    background_size: int = 100

    name = "marginal"

    def check(self) -> None:
        check_whole(self.background_size, "background_size")


@dataclass(repr=False)
class Conditional(Settings):
    """A coalition is worth the expected score given its columns, as a surrogate network estimates it.

    Only the paper's networks take it.

    Args:
        hidden: The widths of the surrogate's hidden layers.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Conditional, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor("mlp", value_function=Conditional(hidden=(16,)), max_epochs=1, random_state=0)
        >>> model.fit(X, y).explain(X).shape
        (442, 10)
    """

    hidden: tuple[int, ...] = (128, 128)

    name = "conditional"

    def check(self) -> None:
        check_widths(self.hidden, "hidden")


VALUE_FUNCTIONS = (Baseline, Marginal, Conditional)
