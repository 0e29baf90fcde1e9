"""The settings that say what stands in for an absent column."""

from dataclasses import dataclass

from viashap.settings import Settings, check_whole, check_widths


@dataclass(repr=False)
class Baseline(Settings):
    """An absent column takes its cell from one row, the model's `baseline_`."""

    name = "baseline"


@dataclass(repr=False)
class Marginal(Settings):
    """The mean of the baseline games of `background_size` training rows, which the model and its file then hold."""

    background_size: int = 100

    name = "marginal"

    def check(self) -> None:
        check_whole(self.background_size, "background_size")


@dataclass(repr=False)
class Conditional(Settings):
    """The expected score given the present columns, from a surrogate network with `hidden` widths."""

    hidden: tuple[int, ...] = (128, 128)

    name = "conditional"

    def check(self) -> None:
        check_widths(self.hidden, "hidden")


VALUE_FUNCTIONS = (Baseline, Marginal, Conditional)
