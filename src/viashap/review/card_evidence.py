"""The evidence for a column's bins: what became of the training rows in each, whatever their other columns were."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from viashap.model.exact import ScorecardModel
from viashap.review.card_tables import row_weights

_LEAST_EFFECT = 0.02  # in log-odds, which is half a point on the usual scale. A smaller one is no reason for anything.


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for each bin. A figure is NaN where the bin has too few rows to give one."""

    rows: np.ndarray
    figures: dict[str, np.ndarray] = field(default_factory=dict)  # by their names in `Card.to_frame`

    @classmethod
    def of(cls, model: ScorecardModel, bins: list[tuple[int, np.ndarray]], good: int | None) -> Self:
        """Each of the `bins` is an inner column, and some of its rows of the grid."""
        counts = model.counts
        if counts is None:
            return cls(np.rint([row_weights(model, inner)[rows].sum() for inner, rows in bins]).astype(int))
        grid_rows = [model.grid.start[inner] + rows for inner, rows in bins]
        rows = np.rint([counts.rows[own].sum() for own in grid_rows]).astype(int)
        exposure = np.array([counts.exposure[own].sum() for own in grid_rows])
        outcomes = np.array([counts.outcomes[own].sum(0) for own in grid_rows])
        outcomes[exposure == 0] = exposure[exposure == 0] = np.nan
        if good is not None:
            return cls(rows, _of_two_classes(outcomes, counts.totals, good))
        return cls(rows, _of_amounts(model, exposure, outcomes))

    @property
    def information_value(self) -> float | None:
        return float(np.nansum(self.figures["iv"])) if "iv" in self.figures else None

    def is_contrary(self, log_odds_of_good: np.ndarray) -> np.ndarray:
        """Whether each bin is better than the mean by its effect and worse by its bad rate, or the reverse."""
        if "woe" not in self.figures:
            return np.zeros(len(self.rows), dtype=bool)
        effects = log_odds_of_good - self.rows @ log_odds_of_good / max(self.rows.sum(), 1)
        # A bin with rows of only one class has no weight of evidence, but it has a direction.
        direction = np.where(np.isnan(self.figures["woe"]), 0.5 - self.figures["bad_rate"], self.figures["woe"])
        return (np.abs(effects) > _LEAST_EFFECT) & (effects * direction < 0)


def figure_names(model: ScorecardModel, good: int | None) -> list[str]:
    return list(Evidence.of(model, [(0, np.zeros(1, int))], good).figures)


def _of_two_classes(outcomes: np.ndarray, totals: np.ndarray, good: int) -> dict[str, np.ndarray]:
    """The weight of evidence is the log of the bin's share of the good rows over its share of the bad ones."""
    bad = 1 - good
    shares = np.where(outcomes > 0, outcomes, np.nan) / totals
    woe = np.log(shares[:, good] / shares[:, bad])
    return {"bad_rate": outcomes[:, bad] / outcomes.sum(1), "woe": woe, "iv": (shares[:, good] - shares[:, bad]) * woe}


def _of_amounts(model: ScorecardModel, exposure: np.ndarray, outcomes: np.ndarray) -> dict[str, np.ndarray]:
    loss = model.loss
    if loss.is_survival:
        return {"events": outcomes[:, 0]}
    if loss.has_log_link:
        return {"exposure": exposure, "claims": outcomes[:, 0], "rate": outcomes[:, 0] / exposure}
    if loss.outputs == 1 and not loss.has_classes:
        return {"mean": outcomes[:, 0] / exposure}
    noun = "share" if loss.has_classes else "mean"
    scored = outcomes.T[-loss.outputs :]  # of two classes, only the second has a score
    return {f"{noun}_{name}": own / exposure for name, own in zip(loss.output_names, scored, strict=True)}
