"""An axis of logs, read as the numbers or the factors that they stand for."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from viashap.explanation.wording import shorten

_TICKS = 6
_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


class _RoundNumbers(Locator):
    """Ticks at the logs of round numbers."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        low, high = np.sort(self.axis.get_view_interval()).clip(-600, 600)
        if high - low < 1.1:
            ticks = np.asarray(MaxNLocator(_TICKS, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high)))
            return np.log(ticks[ticks > 0]).tolist()
        decades = np.arange(np.floor(low / np.log(10)), np.ceil(high / np.log(10)) + 1) * np.log(10)
        for steps in _STEPS:
            ticks = np.add.outer(decades, np.log(steps)).ravel()
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            if len(ticks) <= _TICKS + 2:
                break
        return ticks[:: 1 + len(ticks) // (_TICKS + 3)].tolist()


def label_exponentials(axis: Axis, as_factors: bool = True) -> None:
    """The data stay logs, so that equal lengths are equal factors."""
    axis.set_major_locator(_RoundNumbers())
    prefix = "× " if as_factors else ""
    axis.set_major_formatter(FuncFormatter(lambda log, _: f"{prefix}{np.exp(min(log, 700)):,.8g}"))


def multiplier_on(quantity: str, width: int = 50, gap: str = " ") -> str:
    """`quantity` is a log, such as "log rate of 'claims'"."""
    return f"multiplier on the{gap}{shorten(quantity.removeprefix('log '), width)}"
