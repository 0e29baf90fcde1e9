"""How well rates and risks fit, as their fields measure it. All arrays are (rows,), and a weight is optional."""

import numpy as np
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance


def deviance(
    power: float,
    y: np.ndarray,
    rate: np.ndarray,
    exposure: np.ndarray | None = None,
    weight: np.ndarray | None = None,
) -> float:
    """The mean Tweedie deviance of `y` / `exposure` from the predicted `rate`, each row counted by its exposure."""
    exposure = np.ones(len(y)) if exposure is None else exposure
    mass = exposure if weight is None else exposure * weight
    return float(mean_tweedie_deviance(y / exposure, rate, power=power, sample_weight=mass))


def gini(
    y: np.ndarray, rate: np.ndarray, exposure: np.ndarray | None = None, weight: np.ndarray | None = None
) -> float:
    """Twice the area between the diagonal and the share of `y` against the share of exposure, by rising `rate`.

    It is 0 for a constant, and NaN if `y` is all 0.
    """
    weight = np.ones(len(y)) if weight is None else weight
    ranks = np.unique(rate, return_inverse=True)[1]  # equal rates are one step, so the rows' order does not count
    mass = weight if exposure is None else exposure * weight
    return lorenz_gini(np.bincount(ranks, y * weight), np.bincount(ranks, mass))


def lorenz_gini(losses: np.ndarray, mass: np.ndarray) -> float:
    """`gini`, from the total and the exposure at each different rate, in rising order."""
    if not losses.any():
        return np.nan
    return float(1 - (2 * losses.cumsum() - losses) @ mass / (losses.sum() * mass.sum()))


def quantile(cells: np.ndarray, levels: np.ndarray | float, weight: np.ndarray) -> np.ndarray:
    """For each level, the lowest cell with at least that share of the weight at or below it."""
    order = np.argsort(cells, kind="stable")
    rising = weight[order].cumsum()
    # A sum of weights may fall short of the share that it stands for, in its last digit.
    wanted = np.multiply(levels, rising[-1] * (1 - 1e-12))
    return cells[order][rising.searchsorted(wanted)]


def pinball(q: float, y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(mean_pinball_loss(y, predicted, alpha=q, sample_weight=weight))


def concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray, weight: np.ndarray | None = None) -> float:
    """Harrell's C: of the pairs in which one row is known to have had its event first, the share where it is riskier.

    Equal risks count a half, and a pair weighs the product of its weights. It is NaN if there is no such pair.
    """
    event = event > 0
    weight = np.ones(len(time)) if weight is None else weight
    # A row that is censored at the time of an event has outlived it.
    moment = 2 * np.unique(time, return_inverse=True)[1] + ~event
    ranks = np.unique(risk, return_inverse=True)[1]

    def pairs_within(group: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> float:
        """The weight of the pairs, in one group, of an `earlier` row's event and a `later` row that outlives it."""
        span = int(moment.max()) + 1
        key = group * span + moment
        earlier = earlier & event
        order = np.argsort(key[later])
        keys = key[later][order]
        sums = np.append(0, weight[later][order].cumsum())
        ends = keys.searchsorted((group[earlier] + 1) * span)
        return float(weight[earlier] @ (sums[ends] - sums[keys.searchsorted(key[earlier], "right")]))

    everyone = np.ones(len(time), dtype=bool)
    pairs = pairs_within(np.zeros_like(ranks), everyone, everyone)
    ordered = pairs_within(ranks, everyone, everyone) / 2
    # Two different ranks share their leading bits, and then the higher has a 1.
    for bit in range(int(ranks.max()).bit_length()):
        is_high = (ranks >> bit) & 1 > 0
        ordered += pairs_within(ranks >> bit + 1, is_high, ~is_high)
    return ordered / pairs if pairs else np.nan


def kaplan_meier(time: np.ndarray, event: np.ndarray, at: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """The share of rows with no event up to and at each of the times `at`, with censored rows allowed for."""
    weight = np.ones(len(time)) if weight is None else weight
    times, step = np.unique(time, return_inverse=True)
    at_risk = np.bincount(step, weight)[::-1].cumsum()[::-1]
    hazard = np.bincount(step, weight * (event > 0)) / np.where(at_risk > 0, at_risk, 1)
    return np.append(1, (1 - hazard).cumprod())[times.searchsorted(at, "right")]


def risk_groups(risk: np.ndarray, mass: np.ndarray, count: int) -> np.ndarray:
    """Each row's group, from 0 by rising `risk`: at most `count`, of about equal `mass`. Equal risks stay together."""
    ranks = np.unique(risk, return_inverse=True)[1]
    shares = np.bincount(ranks, mass) / mass.sum()
    groups = ((shares.cumsum() - shares / 2) * count).astype(int).clip(max=count - 1)
    return np.unique(groups, return_inverse=True)[1][ranks]
