"""Proportional hazards, as Poisson regression on the event, whose exposure is the baseline hazard lived through."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viashap.limits import MAX_RESULT_CELLS
from viashap.losses.base import Array, Finish, Loss, Scored, TrainingRows
from viashap.losses.follow_up import read_follow_up
from viashap.losses.log_link import deviance_derivatives, exponential, half_deviance
from viashap.losses.risk_sets import best_slope, exposures, hazard_steps
from viashap.losses.target_cells import are_names, as_numbers
from viashap.notices import InputError

LOG_HAZARD_RATIO = "log hazard ratio"

_MOST_STEPS = 4000  # of the baseline. More times of events are rounded up to that many
_FEWEST_EVENTS = 20  # among held-out rows, for them to judge the scores
_MOST_TRAINING_ROWS = 200_000
_LEAST_EXPOSURE = 1e-12


@dataclass(frozen=True)
class Cox(Loss):
    """An encoded row is its event, its exposure, and the number of `times` at which it was at risk.

    At a fixed baseline the rows' losses are apart, so that batches and trees need no risk sets. A report takes times
    and events from `read`, risks from `predict`, and curves from `predict_survival`.
    """

    names: list[str]  # of the columns that held the time and the event
    times: np.ndarray  # (T,) of events, rising
    hazards: np.ndarray  # (2, T + 1) at a raw score of 0, as `hazard_steps` gives them

    kind = "cox"
    classes = None

    def __post_init__(self) -> None:
        if not (are_names(self.names) and len(self.names) == 2):
            raise ValueError("its list of targets is impossible")
        is_shaped = self.times.ndim == 1 and self.hazards.shape == (2, len(self.times) + 1)
        if not (
            is_shaped and (np.diff(self.times) > 0).all() and ((self.hazards >= 0) & (self.hazards < np.inf)).all()
        ):
            raise ValueError("its baseline hazard is impossible")

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray) -> "Cox":
        """With the baseline of rows that all have one risk."""
        time, event, names = read_follow_up(y, len(weights), "y")
        time, event, weights = time[weights > 0], event[weights > 0], weights[weights > 0]
        if not event.any():
            raise InputError(
                f"No row has an event: {names[1]!r} is 0 in all that have a weight. Write 1 where the event happened, "
                "and 0 where follow-up ended without it.",
                column=names[1],
                parameter="y",
            )
        times = np.unique(time[event])
        if len(times) > _MOST_STEPS:
            times = np.unique(np.quantile(time[event], np.linspace(0, 1, _MOST_STEPS), method="higher"))
        return cls(
            names, times, hazard_steps(_steps(times, time, event), event, np.ones(len(time)), weights, len(times))
        )

    @property
    def output_names(self) -> list[str]:
        return self.names[1:]

    @property
    def description(self) -> dict[str, Any]:
        return {"classes": None, "output_names": self.output_names, "unit": LOG_HAZARD_RATIO}

    @property
    def target_names(self) -> list[str]:
        return self.names

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """(rows, 2): the time, and 1 for an event or 0 for a censored row."""
        return np.stack(read_follow_up(y, n_rows, argument, self.names)[:2], 1)

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        time, event, _ = read_follow_up(y, n_rows, argument, self.names)
        return self.exposed(np.stack([event, np.zeros(n_rows), _steps(self.times, time, event)], 1))

    def exposed(self, y: np.ndarray) -> np.ndarray:
        """Encoded rows, with the exposures of this baseline."""
        step, event = _steps_and_events(y)
        # An event that comes before any that the baseline knows has lived through one step of it.
        floor = np.where(event, self.hazards[1][self.hazards[1] > 0][0], _LEAST_EXPOSURE)
        return np.stack([event, np.maximum(exposures(step, event, self.hazards), floor), step], 1).astype(np.float32)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        events, exposure = weight.astype(float) @ y[:, :2]
        return np.log([events / exposure])

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        return half_deviance(1, scores[..., 0], y, xp)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return deviance_derivatives(1, scores, y)

    def link(self, scores: Array, xp: Any = np) -> Array:
        """The hazard ratio."""
        return exponential(scores, xp)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The baseline that suits the scores, whose mean becomes 0.

        A baseline that was fixed in training holds the scores' spread back, so held-out rows set it. They also give the
        baseline if they are the fit's own, since rows that were learned from seem further apart than new ones will be.
        """
        rows, slope = training(_MOST_TRAINING_ROWS), 1.0
        centre = float(np.average(rows.scores[:, 0], weights=rows.weight))
        if held_out.y[:, 0].sum() >= _FEWEST_EVENTS:
            step, event = _steps_and_events(held_out.y)
            slope = best_slope(step, event, held_out.scores[:, 0].astype(float), held_out.weight, len(self.times))
            rows = held_out if 0.75 * len(rows.y) <= len(held_out.y) and held_out.is_of_training else rows
        risk = np.exp(slope * (rows.scores[:, 0].astype(float) - centre))
        hazards = hazard_steps(*_steps_and_events(rows.y), risk, rows.weight, len(self.times))
        return Finish(replace(self, hazards=hazards), np.array([slope]), np.array([-slope * centre]))

    def survival(self, scores: np.ndarray, times: Any) -> np.ndarray:
        """(B, T): the chance of no event up to and at each time, from raw scores (B,)."""
        numbers = as_numbers(np.atleast_1d(times))
        if numbers.ndim != 1 or not (numbers >= 0).all():
            raise InputError(
                f"times must list times of 0 or more, such as [365, 730], not {times!r}.", parameter="times"
            )
        if len(scores) * len(numbers) > MAX_RESULT_CELLS:
            raise InputError(
                f"The result would have shape {len(scores), len(numbers)}, and the limit is {MAX_RESULT_CELLS:,} "
                "numbers. Ask for fewer rows or times.",
                parameter="times",
            )
        baseline = self.hazards[0].cumsum()[self.times.searchsorted(numbers, "right")]
        return np.exp(-np.outer(exponential(scores), baseline))


def _steps(times: np.ndarray, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    return np.where(event, np.minimum(times.searchsorted(time) + 1, len(times)), times.searchsorted(time, "right"))


def _steps_and_events(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return y[:, 2].astype(np.int64), y[:, 0] > 0
