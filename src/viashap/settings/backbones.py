"""The settings of the tabular backbones."""

from dataclasses import KW_ONLY, dataclass

from viashap.settings import Settings, check_option, check_whole, check_widths
from viashap.settings.scorecard import Scorecard as Scorecard

PAPER_HIDDEN = (64, 128, 64)
PAPER_RBF_GRID = 6


@dataclass(repr=False)
class Exact(Settings):
    """Oblivious trees, a linear model and cosine units, whose Shapley values have a closed form.

    Args:
        members: Members of each kind in the ensemble. Each holds out its own share of the rows. Fewer fit faster.
        bins: The most intervals in the piecewise-linear function of a numeric column.
        effort: `"quick"` fits trees and a linear model, for a first look, and `"normal"` adds the units. `"best"` fits
            more members, and trees of three depths.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> ViaShapRegressor(Exact(members=2, effort="quick"), random_state=0).fit(X, y).explain(X).shape
        (442, 10)
    """

    _: KW_ONLY
    members: int = 6
    bins: int = 96
    effort: str = "normal"

    name = "exact"
    has_closed_form = True

    def check(self) -> None:
        check_whole(self.members, "members")
        check_whole(self.bins, "bins", least=2)
        check_option(self.effort, ("quick", "normal", "best"), "effort")


@dataclass(repr=False)
class LearnedBackbone(Settings):
    """A network that learns its own Shapley values, as in the paper. `KAN` describes the settings."""

    hidden: tuple[int, ...] = (64, 64)
    _: KW_ONLY
    embedding: str = "ramps"
    gate: bool = True
    bias: bool = True

    has_closed_form = False

    def check(self) -> None:
        check_widths(self.hidden, "hidden")
        check_option(self.embedding, ("ramps", "standard"), "embedding")
        check_option(self.gate, (True, False), "gate")
        check_option(self.bias, (True, False), "bias")


class KAN(LearnedBackbone):
    """Kolmogorov–Arnold layers of cubic B-splines, which learn their own Shapley values as in the paper.

    Args:
        hidden: The widths of the hidden layers.
        embedding: `"ramps"` learns 4 numbers a column from piecewise-linear ramps, and an absent number takes its
            median. `"standard"` is the paper's: z-scores, with the mean for an absent number, and 32 numbers a level.
        gate: Multiply each value by its column's ramp embedding, so that an absent column gets exactly 0. Only the
            baseline value function is gated.
        bias: Add the learned constant δ to the score.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import KAN, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> ViaShapRegressor(KAN(hidden=(8,)), max_epochs=1, random_state=0).fit(X, y).explain(X).shape
        (442, 10)
    """

    name = "kan"


@dataclass(repr=False, kw_only=True)
class RbfKAN(KAN):
    """The KAN with Gaussians in place of splines. It has the settings of `KAN`, and one more.

    Args:
        grid: The Gaussians of each input, at even centres from −2 to 2: 4, 6 or 8.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import RbfKAN, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> ViaShapRegressor(RbfKAN(hidden=(8,)), max_epochs=1, random_state=0).fit(X, y).explain(X).shape
        (442, 10)
    """

    grid: int = 8

    name = "rbf_kan"

    def check(self) -> None:
        super().check()
        check_option(self.grid, (4, 6, 8), "grid")


class MLP(LearnedBackbone):
    """Linear layers with batch norm and ReLU. It has the settings of `KAN`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import MLP, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> ViaShapRegressor(MLP(hidden=(8,)), max_epochs=1, random_state=0).fit(X, y).explain(X).shape
        (442, 10)
    """

    name = "mlp"


class WideMLP(LearnedBackbone):
    """The MLP, widened until it has as many weights as the KAN with the same settings.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapRegressor, WideMLP
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> ViaShapRegressor(WideMLP(hidden=(8,)), max_epochs=1, random_state=0).fit(X, y).explain(X).shape
        (442, 10)
    """

    name = "wide_mlp"


LEARNED_BACKBONES = (KAN, RbfKAN, MLP, WideMLP)
BACKBONES = (Exact, *LEARNED_BACKBONES, Scorecard)
