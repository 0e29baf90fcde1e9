"""The settings of the paper's second loss."""

from dataclasses import dataclass

from viashap.settings import Settings, check_option, check_positive, check_whole


@dataclass(repr=False, kw_only=True)
class ShapleyLoss(Settings):
    """How a learned backbone is taught its own Shapley values.

    Args:
        beta: The weight of the Shapley loss beside the prediction loss. With 0 the values are not Shapley values.
        coalitions: How many are drawn for each row and step, in complementary pairs.
        pair_difference: Penalise half the difference of a pair's residuals. Its minimum is at the same values as the
            plain residual's, but it charges the model nothing for pairwise interactions.
        efficiency: Measure each coalition from the worth of the empty one, rather than from the bias.
        link: Which losses see probabilities rather than raw scores: `"prediction"`, `"both"` or `"none"`.
            `"both"` is the loss of the paper's code, which fits three or more classes by the squared error of their
            probabilities. With `"none"`, a classifier fits its labels by the squared error of its raw scores.
        relative: Raise β while the values are small, so that a weak signal is explained as closely as a strong one.
            Only a gated network of a table does so.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ShapleyLoss, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> loss = ShapleyLoss(beta=5, coalitions=4)
        >>> model = ViaShapRegressor("mlp", shapley_loss=loss, max_epochs=1, random_state=0)
        >>> "shapley_loss" in model.fit(X, y).history_
        True
    """

    beta: float = 2.0
    coalitions: int = 2
    pair_difference: bool = True
    efficiency: bool = True
    link: str = "prediction"
    relative: bool = True

    name = "shapley_loss"

    def check(self) -> None:
        check_positive(self.beta, "beta", or_zero=True)
        check_whole(self.coalitions, "coalitions")
        check_option(self.pair_difference, (True, False), "pair_difference")
        check_option(self.efficiency, (True, False), "efficiency")
        check_option(self.link, ("prediction", "both", "none"), "link")
        check_option(self.relative, (True, False), "relative")
        if self.pair_difference and self.coalitions % 2:
            raise ValueError(f"pair_difference needs an even number of coalitions, not {self.coalitions}.")
