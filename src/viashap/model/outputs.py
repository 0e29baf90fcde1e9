"""The classes or targets that a model scores, and the one way to choose among them by name."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from viashap.losses.base import Loss
from viashap.losses.cox import LOG_HAZARD_RATIO
from viashap.losses.log_link import LOG_MEAN, LOG_RATE
from viashap.notices import InputError
from viashap.tables.cells import as_level
from viashap.tables.selection import some


class Chosen(NamedTuple):
    """A class or a target, whose score is `sign` times the model's output of this `number`."""

    name: Any
    number: int
    sign: int = 1  # the log-odds of the first of two classes are minus the model's one score


@dataclass(frozen=True)
class Outputs:
    """What a model's raw scores are about."""

    names: list[Any]  # the class or target of each score; of two classes, the second
    classes: list[Any] | None  # None unless the target is a label
    unit: str  # of the raw score, such as "log-odds"
    is_change: bool = False  # the scores are differences between two models' scores

    @classmethod
    def of(cls, loss: Loss) -> Self:
        description = loss.description
        return cls(description["output_names"], description["classes"], description["unit"])

    @property
    def scored(self) -> list[Chosen]:
        """One for each of the model's scores."""
        return [Chosen(name, number) for number, name in enumerate(self.names)]

    @property
    def choices(self) -> list[Chosen]:
        """All that can be named: every class, or every target."""
        if self.classes is not None and len(self.classes) == 2:
            return [Chosen(self.classes[0], 0, sign=-1), Chosen(self.classes[1], 0)]
        return self.scored

    @property
    def log_of(self) -> str | None:
        """What the raw score is the log of, such as "rate". Each value then stands for a factor on it."""
        if self.unit in (LOG_RATE, LOG_MEAN, LOG_HAZARD_RATIO) and not self.is_change:
            return self.unit.removeprefix("log ")
        return None

    def find(self, name: Any) -> Chosen | None:
        """The output of that name. Failing that, the one that is written alike, as 1 and "1.0" are."""
        if pd.api.types.is_list_like(name):
            return None
        for choice in self.choices:
            if choice.name == name:
                return choice
        for choice in self.choices:
            if as_level(choice.name) == as_level(name):
                return choice
        return None

    def each(self, name: Any, argument: str = "output") -> list[Chosen]:
        """The output that is named, or with None all that the model scores."""
        if name is None:
            return self.scored
        found = self.find(name)
        if found is None:
            names = some([choice.name for choice in self.choices])
            raise InputError(f"{argument} must be one of {names}, not {name!r}.", parameter=argument)
        return [found]

    def one(self, name: Any, argument: str = "output") -> Chosen:
        """The output that is named. None will do if the model has only one score."""
        found = self.each(name, argument)
        if len(found) > 1:
            raise InputError(f"This model has several outputs. Name one of {some(self.names)}.", parameter=argument)
        return found[0]

    def quantity(self, chosen: list[Chosen] | None = None) -> str:
        """What the scores of some outputs are, or of all, in words: "log-odds of 'churn'"."""
        chosen = self.scored if chosen is None else chosen
        if len(chosen) == 1:
            return self.quantity_of(repr(chosen[0].name))
        noun = "classes" if self.classes else "targets"
        return self.quantity_of(f"each of {len(chosen)} {noun}")

    def quantity_of(self, subject: str) -> str:
        quantity = f"{self.unit.removeprefix('target ')} of {subject}"
        return f"change in {quantity}" if self.is_change else quantity
