"""What Cox's model needs of the rows that are at risk at each time. Ties are shared out as Efron proposed."""

import numpy as np
from scipy.optimize import brentq

_SLOPES = (0.5, 2.0)


def hazard_steps(step: np.ndarray, event: np.ndarray, risk: np.ndarray, weight: np.ndarray, steps: int) -> np.ndarray:
    """(2, steps + 1): the baseline hazard of each step for a row that outlives it, and for one with its event there.

    A row is at risk up to its `step`, from 1 to `steps`, or 0 if it left before any event. Without ties, both are
    Breslow's estimate. Of d tied events, the l-th is taken to happen when l / d of each of them has left.
    """
    mass, tied = (np.bincount(step, each, steps + 1) for each in (weight * risk, weight * risk * event))
    at_risk, counts = mass[::-1].cumsum()[::-1], np.bincount(step[event], minlength=steps + 1)
    at = np.repeat(np.arange(steps + 1), counts)
    gone = (np.arange(len(at)) - (counts.cumsum() - counts)[at]) / counts[at]
    hazard = np.bincount(step, weight * event, steps + 1)[at] / counts[at] / (at_risk[at] - gone * tied[at])
    return np.stack([np.bincount(at, each, steps + 1) for each in (hazard, hazard * (1 - gone))])


def exposures(step: np.ndarray, event: np.ndarray, hazards: np.ndarray) -> np.ndarray:
    """The baseline hazard that each row has lived through."""
    return (hazards[0].cumsum() - hazards[0])[step] + hazards[event.astype(int), step]


def best_slope(step: np.ndarray, event: np.ndarray, scores: np.ndarray, weight: np.ndarray, steps: int) -> float:
    """The factor on `scores` with the highest partial likelihood, drawn toward 1 as if by one more event."""
    scores = scores - np.average(scores, weights=weight)

    def gradient(slope: float) -> float:
        risk = np.exp(slope * scores)
        expected = risk * exposures(step, event, hazard_steps(step, event, risk, weight, steps))
        return float((weight * scores) @ (expected - event)) + slope - 1

    low, high = _SLOPES
    return low if gradient(low) >= 0 else high if gradient(high) <= 0 else brentq(gradient, low, high, xtol=1e-4)
