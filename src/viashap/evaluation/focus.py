"""Which classes or targets a report, a watch or a comparison is on, and the cutoff that decides by them."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from viashap.evaluation.good_class import evident_good_class, good_class
from viashap.explanation.outputs import PREDICTED
from viashap.model.base import Model
from viashap.model.exact import ScorecardModel
from viashap.notices import InputError


@dataclass(frozen=True)
class Focus:
    output: Any  # the one class or target, or None for all that the model scores
    positions: list[int]  # their places among all the classes or targets
    good: Any = None  # of two classes, the other one, unless nothing shows which outcome is good

    @classmethod
    def of(cls, model: Model, output: Any, good: Any = None, decides: bool = False) -> Self:
        """Whatever `decides` to approve some rows must know the good one of two classes. `output` is the bad one."""
        outputs = model.outputs
        labels = [choice.name for choice in outputs.choices]
        if isinstance(output, str) and output == PREDICTED and output not in labels:
            message = "output must be one class for all rows. Name a class, or leave it out."
            raise InputError(message, parameter="output")
        named = None if output is None else outputs.choices.index(outputs.one(output))
        if not (model.loss.has_classes and len(labels) == 2):
            if good is not None:
                raise InputError("good names one of two classes, which this model does not have.", parameter="good")
            return cls(None, list(range(len(labels)))) if named is None else cls(labels[named], [named])

        if good is None and named is not None:
            return cls(labels[named], [named], labels[1 - named])
        if good is None and isinstance(model, ScorecardModel) and model.scaling is not None:
            good = labels[model.scaling.good]  # It was named when the points were made whole.
        if good is None and not decides and evident_good_class(labels) is None:
            return cls(None, [1])
        bad = 1 - good_class(labels, good)
        if named not in (None, bad):
            message = f"output and good both name {good!r}, but output is the bad class. Leave it out."
            raise InputError(message, parameter="output")
        return cls(labels[bad], [bad], labels[1 - bad])

    def checked_cutoff(self, cutoff: Any, is_probability: bool) -> float:
        if isinstance(cutoff, bool) or not isinstance(cutoff, Real) or not math.isfinite(cutoff):
            raise InputError(f"cutoff must be a finite number, not {cutoff!r}.", parameter="cutoff")
        if is_probability and not 0 <= float(cutoff) <= 1:
            message = f"cutoff is {cutoff}, and must be a probability from 0 to 1. For 8%, write 0.08."
            raise InputError(message, parameter="cutoff")
        if len(self.positions) > 1:
            raise InputError(
                f"A cutoff is on one class or target, and the model has {len(self.positions):,}. Name the bad one as "
                "output.",
                parameter="cutoff",
            )
        return float(cutoff)
