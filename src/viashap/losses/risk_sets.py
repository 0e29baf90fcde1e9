"""What Cox's model needs of the rows that are at risk at each time. Ties are shared out as Efron proposed."""

import numpy as np
from scipy.optimize import brentq

# Training leaves the scores' spread about right. A factor outside this range would be the held-out rows' noise.
_LEAST_SLOPE = 0.5
_MOST_SLOPE = 2.0


def hazard_steps(step: np.ndarray, event: np.ndarray, risk: np.ndarray, weight: np.ndarray, steps: int) -> np.ndarray:
    """(2, steps + 1): the baseline hazard of each step for a row that outlives it, and for one with its event there.

    A row is at risk up to its `step`, from 1 to `steps`, or 0 if it left before any event. Without ties, both are
    Breslow's estimate. Of d tied events, the l-th is taken to happen when l / d of each of them has left.
    """
    size = steps + 1
    leaving_risk = np.bincount(step, weight * risk, size)
    total_risk = leaving_risk[::-1].cumsum()[::-1]
    tied_risk = np.bincount(step, weight * risk * event, size)
    tied_weight = np.bincount(step, weight * event, size)
    tied_count = np.bincount(step[event], minlength=size)

    # From here on there is an entry for each event, in the order of their steps.
    own_step = np.repeat(np.arange(size), tied_count)
    earlier_events = tied_count.cumsum() - tied_count
    share_gone = (np.arange(len(own_step)) - earlier_events[own_step]) / tied_count[own_step]
    risk_left = total_risk[own_step] - share_gone * tied_risk[own_step]
    hazard = tied_weight[own_step] / tied_count[own_step] / risk_left

    outlived = np.bincount(own_step, hazard, size)
    until_event = np.bincount(own_step, hazard * (1 - share_gone), size)
    return np.stack([outlived, until_event])


def exposures(step: np.ndarray, event: np.ndarray, hazards: np.ndarray) -> np.ndarray:
    """The baseline hazard that each row has lived through."""
    before_step = hazards[0].cumsum() - hazards[0]
    return before_step[step] + hazards[event.astype(int), step]


def best_slope(step: np.ndarray, event: np.ndarray, scores: np.ndarray, weight: np.ndarray, steps: int) -> float:
    """The factor on `scores` with the highest partial likelihood, drawn toward 1 as if by one more event."""
    scores = scores - np.average(scores, weights=weight)

    def gradient(slope: float) -> float:
        risk = np.exp(slope * scores)
        expected = risk * exposures(step, event, hazard_steps(step, event, risk, weight, steps))
        return float((weight * scores) @ (expected - event)) + slope - 1

    if gradient(_LEAST_SLOPE) >= 0:
        return _LEAST_SLOPE
    if gradient(_MOST_SLOPE) <= 0:
        return _MOST_SLOPE
    return brentq(gradient, _LEAST_SLOPE, _MOST_SLOPE, xtol=1e-4)
