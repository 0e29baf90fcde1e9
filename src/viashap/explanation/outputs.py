"""Which class or target a table or plot is about."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viashap.explanation.attributions import Attributions
from viashap.losses.cox import LOG_HAZARD_RATIO
from viashap.losses.log_link import LOG_MEAN, LOG_RATE
from viashap.tables.cells import as_level
from viashap.tables.selection import some

PREDICTED = "predicted"


@dataclass(frozen=True)
class Output:
    """Attributions with a row axis and no output axis."""

    values: np.ndarray
    base_values: np.ndarray
    labels: np.ndarray  # each row's class or target
    quantity: str  # what the values add up to, in words: "log-odds of 'churn'"
    spread: np.ndarray | None

    @property
    def scores(self) -> np.ndarray:
        return self.base_values + self.values.reshape(len(self.values), -1).sum(1)


def one_output(attributions: Attributions, output: Any = None) -> Output:
    """A class or target by name, or each row's "predicted" class.

    None is `classes_[1]` of two classes, the predicted class of more, and the first target of a regression.
    """
    batch = attributions.with_row_axis()
    if len(batch) == 0:
        raise ValueError("This explanation has no rows: at least one is needed.")
    names = batch.classes or batch.output_names
    values, base = batch.values, batch.base_values
    if base.ndim == 1:
        values, base = values[..., None], base[..., None]
    if len(names) > base.shape[1]:  # the log-odds of one of two classes are minus those of the other
        values, base = np.concatenate([0 - values, values], -1), np.concatenate([0 - base, base], -1)

    rows, position = np.arange(len(batch)), _position(batch, output)
    if position is None:
        chosen = (base + values.sum(tuple(range(1, values.ndim - 1)))).argmax(1)
    else:
        chosen = np.full(len(batch), position)
    labels = np.fromiter(names, dtype=object)[chosen]
    subject = "each row's predicted class" if position is None and len(batch) > 1 else repr(labels[0])
    spread = batch.spread if batch.spread is None or batch.base_values.ndim == 1 else batch.spread[rows, ..., chosen]
    return Output(values[rows, ..., chosen], base[rows, chosen], labels, _quantity(batch, subject), spread)


def each_output(attributions: Attributions, output: Any = None) -> list[Output]:
    """The output asked for, or with None all that the model has."""
    return [one_output(attributions, name) for name in (attributions.output_names if output is None else [output])]


def quantity_of_all(attributions: Attributions) -> str:
    """What all the outputs are, in words."""
    names = attributions.output_names
    several = f"each of {len(names)} {'classes' if attributions.classes else 'targets'}"
    return _quantity(attributions, repr(names[0]) if len(names) == 1 else several)


def multiplied(attributions: Attributions) -> str | None:
    """If the score is the log of something, such as "rate", that word. Each value then stands for a factor on it."""
    return logged(attributions.unit)


def logged(unit: str) -> str | None:
    """What a `unit` is the log of, if anything."""
    return unit.removeprefix("log ") if unit in (LOG_RATE, LOG_MEAN, LOG_HAZARD_RATIO) else None


def _quantity(attributions: Attributions, subject: str) -> str:
    return f"{attributions.unit if attributions.classes or multiplied(attributions) else 'units'} of {subject}"


def _position(attributions: Attributions, output: Any) -> int | None:
    """The place among the classes or targets; None for the predicted class."""
    classes = attributions.classes
    if output is None:
        return 0 if not classes else 1 if len(classes) == 2 else None
    names = classes or attributions.output_names
    if not isinstance(output, list | tuple | dict | set | np.ndarray):
        for position, name in enumerate(names):
            if name == output or as_level(name) == as_level(output):
                return position
        if classes and output == PREDICTED:
            return None
    choices = f"{PREDICTED!r} or one of the classes" if classes else "one of the targets"
    raise ValueError(f"output must be {choices} {some(names)}, not {output!r}.")
