"""From the tally of a period to its figures and its alerts."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.intervals import Estimate
from viashap.evaluation.outcomes import Forecasts
from viashap.explanation.wording import number_text
from viashap.monitoring import alerts
from viashap.monitoring.alerts import Alert, Shares
from viashap.monitoring.tally import Tally
from viashap.monitoring.training import SCORE_LEVELS


@dataclass(frozen=True)
class WatchedOutput:
    label: object  # the class or the target
    score: int  # its place among the raw scores
    sign: int  # −1 for the first of two classes, whose log-odds are minus the raw score
    quantity: str  # such as "log-odds of 'default'"
    noun: str  # what its prediction is, such as "probability"


@dataclass(frozen=True, eq=False)
class Findings:
    """An array has an entry for each watched output, along its last axis."""

    period: str
    tally: Tally
    outputs: list[WatchedOutput]

    @property
    def column_names(self) -> list[str]:
        return self.tally.training.model.encoder.names

    @property
    def score_spreads(self) -> np.ndarray:
        return np.abs(self._watched(self.tally.training.score_spread))

    @cached_property
    def moves(self) -> np.ndarray:
        """(P, outputs)."""
        return self._watched(self.tally.moves)

    @property
    def mean_scores(self) -> np.ndarray:
        return self._watched(self.tally.training.mean_score) + self.moves.sum(0)

    @property
    def mean_predictions(self) -> np.ndarray:
        return self.tally.prediction_sums / self.tally.rows

    @cached_property
    def column_shares(self) -> list[Shares]:
        training = self.tally.training
        shares = map(self.tally.column_shares, range(len(training.columns)))
        return [
            Shares(profile.expected(actual), training.rows, actual, self.tally.rows)
            for profile, actual in zip(training.columns, shares, strict=True)
        ]

    @cached_property
    def effects(self) -> np.ndarray:
        """(P, outputs)."""
        pairs = zip(self.tally.training.columns, self.column_shares, strict=True)
        return np.abs(self._watched(np.array([profile.effect(shares.actual) for profile, shares in pairs])))

    @cached_property
    def score_shares(self) -> list[Shares] | None:
        """Against the training rows' own scores or their held-out ones, whichever are nearer. None in an older file.

        A model that has learned its rows by heart scores them unlike new ones, while a held-out score comes from only
        some of the members. New rows from the same source lie between the two.
        """
        record = self.tally.training.model.record
        if record is None:
            return None
        expected = np.diff(SCORE_LEVELS, prepend=0, append=1)
        found = []
        for output in self.outputs:
            sources = self.tally.score_shares[:, output.score]
            candidates = (Shares(expected, record.scored_rows, actual, self.tally.rows) for actual in sources)
            found.append(min(candidates, key=lambda shares: shares.index))
        return found

    @property
    def score_indices(self) -> np.ndarray:
        if self.score_shares is None:
            return np.full(len(self.outputs), np.nan)
        return np.array([shares.index for shares in self.score_shares])

    @cached_property
    def forecasts(self) -> Forecasts | None:
        """Of the sample of rows with an outcome, if there are any."""
        if not self.tally.judged:
            return None
        (judged,) = self.tally.judged
        return self.tally.outcomes_of(judged).of_scores(judged.scores)

    @cached_property
    def measures(self) -> dict[str, Estimate]:
        """The leading measures of the field. Of several targets, each has its own."""
        if self.forecasts is None:
            return {}
        if self.forecasts.together is not None or len(self.outputs) == 1:
            return _leading(self.forecasts.overall)
        return {
            f"{name}_{output.label}": estimate
            for output, forecast in zip(self.outputs, self.forecasts.each, strict=True)
            for name, estimate in _leading(forecast).items()
        }

    def first_measure(self, output: int) -> str:
        """The name in `measures` of the one that leads, for a watched output."""
        assert self.forecasts is not None
        name = self.forecasts.overall.leading[0]
        return name if name in self.measures else f"{name}_{self.outputs[output].label}"

    @cached_property
    def alerts(self) -> list[Alert]:
        messages = [*self._score_messages(), *self._outcome_messages()]
        return self._column_alerts() + [Alert(None, math.nan, message) for message in messages if message]

    def _column_alerts(self) -> list[Alert]:
        training = self.tally.training
        spread = self.score_spreads
        relative = np.divide(self.effects, spread, out=np.zeros_like(self.effects), where=spread > 0).max(1)
        found = []
        # A column that told no two training rows apart, such as one that was left out, is not read.
        for position in np.flatnonzero(training.model.encoder.varies).tolist():
            profile = training.columns[position]
            shares = self.column_shares[position]
            new_levels = self.tally.common_new_levels(position)
            message = alerts.column_message(profile, shares, relative[position], len(training.columns), new_levels)
            if not message:
                recased = self.tally.recased_rows[position] / shares.rows
                message = alerts.recased_message(recased, shares.rows, training.rows, len(training.columns))
            if message:
                found.append(Alert(profile.watched.column.name, float(self.effects[position].mean()), message))
        return sorted(found, key=lambda alert: -alert.effect)

    def _score_messages(self) -> list[str]:
        messages = []
        for number, shares in enumerate(self.score_shares or []):
            if alerts.has_score_shifted(shares, len(self.outputs)):
                moves = self.moves[:, number]
                largest = np.abs(moves).argmax()
                whole, part = (number_text(each, abs(moves[largest]), True) for each in (moves.sum(), moves[largest]))
                messages.append(
                    f"The score has shifted, with a PSI of {shares.index:.2f}. Its mean has moved by {whole}, in "
                    f"{self.outputs[number].quantity}, of which {self.column_names[largest]} gives {part}."
                )
        return messages

    def _outcome_messages(self) -> list[str]:
        if self.forecasts is None:
            return []
        training = self.tally.training
        messages = [
            alerts.level_message(forecast, level, training.rows, len(self.outputs))
            for forecast, level in zip(self.forecasts.each, self.tally.levels, strict=True)
        ]
        record = training.model.record
        # The fit's own score is of all classes together, or of its only output.
        whole = self.forecasts.each[0] if training.model.loss.outputs == 1 else self.forecasts.together
        if record is not None and record.validation is not None and whole is not None:
            messages.append(alerts.measure_message(whole, self.tally.levels, record.validation))
        return messages

    def _watched(self, figures: np.ndarray) -> np.ndarray:
        """From the raw scores' axis, which is the last, to that of the watched outputs."""
        return figures[..., [each.score for each in self.outputs]] * [each.sign for each in self.outputs]


def _leading(forecast: Forecast) -> dict[str, Estimate]:
    return {name: forecast.quick_estimates[name] for name in forecast.leading}
