"""Values in the units of the prediction: probabilities, rates or money.

Let the raw score move in a straight line from the base b to the row's score s, with every column adding its value at an
even pace. A column's share is how far the prediction g moves on its account. With one score, that is

    value × (g(s) − g(b)) / (s − b)

so the move is shared in proportion to the values. With three or more classes a probability also depends on the other
classes' scores, and the share of column i in class k is ∫ p_k (φ_ik − Σ_j p_j φ_ij) dt along the line.

Either way the shares add up to g(s) − g(b). They are not the Shapley values of the prediction.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, exprel, softmax

from viashap.explanation.attributions import Attributions
from viashap.explanation.outputs import Output
from viashap.explanation.wording import number_text
from viashap.notices import InputError
from viashap.settings import check_option

SCORE = "score"
PREDICTION = "prediction"
PROBABILITY = "probability"

_NODES = 64  # of Gauss–Legendre quadrature, which errs by under 1e-9 while the logits move by less than 30
_SMALL_MOVE = 1e-6  # in log-odds; below it, a difference of two probabilities would be mostly rounding


def asks_for_prediction(unit: str) -> bool:
    check_option(unit, (SCORE, PREDICTION), "unit")
    return unit == PREDICTION


def prediction_unit(attributions: Attributions) -> str:
    """What the prediction is, such as "probability" or "rate"."""
    outputs = attributions.outputs
    return PROBABILITY if outputs.classes else outputs.log_of or outputs.unit


def as_prediction(batch: Attributions, output: Output) -> Output:
    """One output of a batch, with values and a base that add up to its prediction."""
    if batch.is_change:
        raise InputError(
            "These values split a difference between two models' scores, which stands for no prediction.",
            parameter="unit",
        )
    outputs = batch.outputs
    quantity = output.quantity.replace(outputs.unit, prediction_unit(batch), 1)
    if outputs.classes and len(outputs.classes) > 2:
        return replace(_of_several_classes(batch, output), quantity=quantity)

    start = output.base_values
    move = output.values.sum(1)
    if outputs.classes:
        base = expit(start)
        middle = expit(start + move / 2)
        is_small = np.abs(move) < _SMALL_MOVE
        slope = np.where(is_small, middle * (1 - middle), (expit(start + move) - base) / np.where(is_small, 1, move))
    elif outputs.log_of:
        base = np.exp(start)
        slope = base * exprel(move)
    elif batch.bounds is not None:
        least, most = batch.bounds[:, output.numbers]
        base = start.clip(least, most)
        slope = np.divide((start + move).clip(least, most) - base, move, out=np.ones(len(move)), where=move != 0)
    else:
        return output
    spread = None if output.spread is None else output.spread * slope[:, None]
    return replace(output, values=output.values * slope[:, None], base_values=base, spread=spread, quantity=quantity)


def prediction_text(number: float, unit: str, scale: float, signed: bool = False) -> str:
    """A prediction, or a move of one, with the digits that a move of the size `scale` needs."""
    if unit != PROBABILITY:
        return number_text(number, scale, signed)
    # Two digits of the move will do: 12%, 1.2% or 0.12%.
    return f"{number_text(100 * number, max(1000 * scale, 1e-3), signed)}%"


def move_text(start: float, move: float, unit: str) -> str:
    """Such as "raises the probability from 12% to 31%"."""
    verb = "raises" if move > 0 else "lowers"
    noun = "prediction" if unit.startswith("target") else unit
    end = start + move
    # Large values of opposite signs can have shares that no probability or rate could take alone.
    is_possible = noun == "prediction" or (end >= 0 and (unit != PROBABILITY or end <= 1))
    if not is_possible:
        size = prediction_text(abs(move), unit, abs(move))
        return f"{verb} the {noun} by {size.replace('%', ' points')}"
    before = prediction_text(start, unit, abs(move))
    after = prediction_text(end, unit, abs(move))
    return f"{verb} the {noun} from {before} to {after}"


def _of_several_classes(batch: Attributions, output: Output) -> Output:
    rows = np.arange(len(batch))
    move = batch.values.sum(1)
    # How the probability of each row's class moves with each class's score, on average along the line.
    slopes = np.zeros(move.shape)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
        probabilities = softmax(batch.base_values + move * (node + 1) / 2, axis=1)
        own = probabilities[rows, output.numbers] * weight / 2
        slopes -= own[:, None] * probabilities
        slopes[rows, output.numbers] += own
    return replace(
        output,
        values=np.einsum("bpo,bo->bp", batch.values, slopes),
        base_values=softmax(batch.base_values, axis=1)[rows, output.numbers],
        spread=None if output.spread is None else output.spread * slopes[rows, output.numbers, None],
    )
