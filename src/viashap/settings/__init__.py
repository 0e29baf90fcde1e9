"""The base of the small objects that hold an estimator's nested settings."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from viashap.notices import InputError


class Settings(BaseEstimator):
    """Holds no weights. As a `BaseEstimator`, it lets a grid search reach `backbone__hidden`."""

    name: ClassVar[str]

    def check(self) -> None:
        """Refuse a wrong setting."""


def choose(choice: Any, options: tuple[type[Settings], ...], argument: str) -> Any:
    """The settings object for a name, or the object itself."""
    if isinstance(choice, options):
        return choice
    for option in options:
        if isinstance(choice, str) and choice == option.name:
            return option()
    names = ", ".join(repr(option.name) for option in options)
    raise InputError(
        f"{argument} must be one of {names}, or a matching settings object, not {choice!r}.", parameter=argument
    )


def check_whole(value: Any, argument: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{argument} must be a whole number of at least {least}, not {value!r}.", parameter=argument)
    return int(value)


def check_positive(value: Any, argument: str, *, or_zero: bool = False) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (0 < float(value) < np.inf or (or_zero and value == 0))
    ):
        raise InputError(
            f"{argument} must be a finite number above 0{', or 0' if or_zero else ''}, not {value!r}.",
            parameter=argument,
        )
    return float(value)


def check_option(value: Any, options: tuple[Any, ...], argument: str) -> None:
    if not np.isscalar(value) or value not in options:
        raise InputError(
            f"{argument} must be one of {', '.join(map(repr, options))}, not {value!r}.", parameter=argument
        )


def check_widths(widths: Any, argument: str) -> tuple[int, ...]:
    if not np.iterable(widths) or not list(widths):
        raise InputError(
            f"{argument} must list at least one width, such as (64, 64), not {widths!r}.", parameter=argument
        )
    return tuple(check_whole(width, f"Each width in {argument}") for width in widths)
