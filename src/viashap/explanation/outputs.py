"""An explanation's values for one class or target, as tables and plots take them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from viashap.explanation.attributions import Attributions
from viashap.model.outputs import Chosen
from viashap.notices import InputError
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
    numbers: np.ndarray  # of each row's output among the model's scores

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
    outputs = batch.outputs
    choices = outputs.choices
    numbers = np.array([choice.number for choice in choices])
    signs = np.array([choice.sign for choice in choices])

    chosen = _chosen(batch, output)
    if chosen is None:
        picked = (raw_scores(batch)[:, numbers] * signs).argmax(1)
    else:
        picked = np.full(len(batch), choices.index(chosen))
    labels = np.fromiter((choice.name for choice in choices), dtype=object)[picked]
    subject = "each row's predicted class" if chosen is None and len(batch) > 1 else repr(labels[0])

    def of_picked(array: np.ndarray) -> np.ndarray:
        return array if batch.base_values.ndim == 1 else array[np.arange(len(batch)), ..., numbers[picked]]

    def signed(array: np.ndarray) -> np.ndarray:
        # Adding 0 turns −0.0 into 0.0.
        return array * signs[picked].reshape(-1, *[1] * (array.ndim - 1)) + 0.0

    return Output(
        values=signed(of_picked(batch.values)),
        base_values=signed(of_picked(batch.base_values)),
        labels=labels,
        quantity=outputs.quantity_of(subject),
        spread=None if batch.spread is None else of_picked(batch.spread),
        numbers=numbers[picked],
    )


def each_output(attributions: Attributions, output: Any = None) -> list[Output]:
    """The output asked for, or with None all that the model has."""
    names = attributions.output_names if output is None else [output]
    return [one_output(attributions, name) for name in names]


def raw_scores(batch: Attributions) -> np.ndarray:
    """(rows, outputs): what the base and the values add up to."""
    base = batch.base_values.reshape(len(batch), -1)
    return base + batch.values.reshape(len(batch), -1, base.shape[1]).sum(1)


def quantity_of_all(attributions: Attributions) -> str:
    """What all the outputs are, in words."""
    return attributions.outputs.quantity()


def multiplied(attributions: Attributions) -> str | None:
    """If the score is the log of something, such as "rate", that word. Each value then stands for a factor on it."""
    return attributions.outputs.log_of


def _chosen(attributions: Attributions, output: Any) -> Chosen | None:
    """None stands for each row's predicted class."""
    outputs = attributions.outputs
    if output is None:
        return None if outputs.classes and len(outputs.classes) > 2 else outputs.scored[0]
    found = outputs.find(output)
    if found is not None:
        return found
    if outputs.classes and isinstance(output, str) and output == PREDICTED:
        return None
    allowed = f"{PREDICTED!r} or one of the classes" if outputs.classes else "one of the targets"
    names = some([choice.name for choice in outputs.choices])
    raise InputError(f"output must be {allowed} {names}, not {output!r}.", parameter="output")
