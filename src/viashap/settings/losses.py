"""The settings of a regressor's loss."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from viashap.notices import InputError
from viashap.settings import Settings


@dataclass(repr=False)
class Tweedie(Settings):
    """The loss for amounts that are often 0, such as a policy's total claims. The raw score is the log of the rate.

    Args:
        power: The variance grows as the mean to this power, from 1, which is the Poisson loss, to 2, which is the gamma
            loss.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, Tweedie, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), loss=Tweedie(1.3), max_epochs=3, random_state=0)
        >>> model.fit(X, (y - 150).clip(lower=0)).explain(X).unit
        'log mean'
    """

    power: float = 1.5

    name = "tweedie"

    def check(self) -> None:
        if not (_is_number(self.power) and 1 <= self.power <= 2):
            raise InputError(
                f"Tweedie's power must be from 1 (Poisson) to 2 (gamma), not {self.power!r}.", parameter="loss"
            )


@dataclass(repr=False)
class Quantile(Settings):
    """The loss for a prediction that a given share of the targets stay below.

    Args:
        q: That share, between 0 and 1. The default gives the median.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, Quantile, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), loss=Quantile(0.9), random_state=0).fit(X, y)
        >>> print(0.85 < (y <= model.predict(X)).mean() < 0.97)
        True
    """

    q: float = 0.5

    name = "quantile"

    def check(self) -> None:
        check_share(self.q, "Quantile's q", "loss")


LOSS_SETTINGS = (Tweedie, Quantile)


def checked_loss(choice: Any) -> Tweedie | Quantile | None:
    """The settings that a regressor's `loss` stands for. None is the squared error."""
    named = {
        "squared_error": None,
        "poisson": Tweedie(1),
        "gamma": Tweedie(2),
        "tweedie": Tweedie(),
        "quantile": Quantile(),
    }
    if isinstance(choice, LOSS_SETTINGS):
        choice.check()
        return choice
    if isinstance(choice, str) and choice in named:
        return named[choice]
    raise InputError(
        f"loss must be one of {', '.join(map(repr, named))}, Tweedie(power) or Quantile(q), not {choice!r}.",
        parameter="loss",
    )


def check_share(value: Any, what: str, parameter: str) -> float:
    if not (_is_number(value) and 0 < value < 1):
        raise InputError(f"{what} must be between 0 and 1, such as 0.9, not {value!r}.", parameter=parameter)
    return float(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
