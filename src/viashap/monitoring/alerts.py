"""What in a period calls for a look. An alert must be both beyond chance and large enough to matter.

Chance alone would flag a trifle in a million rows, and size alone would flag noise in a hundred.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from viashap.evaluation.calibration import level_text
from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.intervals import Z_95
from viashap.evaluation.level import Level
from viashap.evaluation.stability import LARGE_SHIFT, SOME_SHIFT, stability_index
from viashap.evaluation.wording import Ranged, percent_text
from viashap.explanation.wording import cell_text
from viashap.model.record import Validation
from viashap.monitoring.bins import (
    FAR_ABOVE_BIN,
    FAR_BELOW_BIN,
    MISSING_BIN,
    NEW_LEVEL_BIN,
    RARE_LEVELS_BIN,
    SPECIAL_BINS,
    LevelBins,
)
from viashap.monitoring.chance import index_by_chance, share_p_values, shift_p_value
from viashap.monitoring.training import ColumnProfile
from viashap.tables.columns import Quantity

# The chance of a false alert in a period, for each of the columns together, the score, the level and the measure. It
# is low, since real rows are less independent than the tests assume.
_FALSE_ALERTS = 0.002
_TESTS_A_COLUMN = 4  # They are for missing cells, new levels, far cells or other capitals, and a shift.
_LEAST_ODD_SHARE = 0.02  # of the rows, which must have gone missing, be new or lie far out
_LEAST_EFFECT = 0.15  # A shift that the customary index misses still counts, if it moves scores by this many spreads.
_LEAST_LEVEL_GAP = 0.1  # of the expected total, or of a row's usual error
_LEAST_FALL = 0.03  # of AUC, R² or the concordance
_FEWEST_EVENTS = 20  # With fewer, the interval of a measure is too rough to raise an alert.
_FEWEST_OUTCOMES = 100
_EDGE_DIGITS = 5  # These still tell 2019.5 from a year.


@dataclass(frozen=True)
class Alert:
    column: str | None  # None for one on the score or the outcomes
    effect: float  # on the raw score, or NaN if the alert is on no column
    message: str


@dataclass(frozen=True)
class Shares:
    """The shares of some bins, in training and in a period."""

    expected: np.ndarray
    training_rows: float
    actual: np.ndarray
    rows: int

    @property
    def index(self) -> float:
        return float(stability_index(self.expected, self.actual))

    @property
    def index_beyond_chance(self) -> float:
        return self.index - index_by_chance(self.expected, self.training_rows, self.rows)

    def p_value(self, bins: list[int]) -> float:
        """Of the share of these bins together."""
        expected, actual = (each[bins].sum(keepdims=True) for each in (self.expected, self.actual))
        return float(share_p_values(expected, self.training_rows, actual, self.rows)[0])

    def gain(self, bins: list[int]) -> float:
        return float(self.actual[bins].sum() - self.expected[bins].sum())


def column_message(
    profile: ColumnProfile, shares: Shares, relative_effect: float, columns: int, new_levels: list[str]
) -> str:
    """What is wrong with a column, or nothing. `relative_effect` is in spreads of the score."""
    level = _FALSE_ALERTS / (columns * _TESTS_A_COLUMN)
    far = [FAR_BELOW_BIN, FAR_ABOVE_BIN]

    def has_changed(bins: list[int], change: float) -> bool:
        return change >= _LEAST_ODD_SHARE and shares.p_value(bins) < level

    def share_text(bins: list[int]) -> str:
        return percent_text(shares.actual[bins].sum())

    sentences = []
    if has_changed([MISSING_BIN], abs(shares.gain([MISSING_BIN]))):
        usual = percent_text(shares.expected[MISSING_BIN])
        column = profile.watched.column
        what = "missing or special codes" if isinstance(column, Quantity) and column.special_codes else "missing"
        sentences.append(f"{share_text([MISSING_BIN])} of its cells are {what}, against {usual} in training.")
    if has_changed([NEW_LEVEL_BIN], shares.gain([NEW_LEVEL_BIN])):
        examples = f", such as {', '.join(map(repr, new_levels))}" if new_levels else ""
        sentences.append(
            f"{share_text([NEW_LEVEL_BIN])} of its cells are levels that the model does not know{examples}."
        )
    if has_changed(far, shares.gain(far)):
        sentences.append(f"{share_text(far)} of its cells lie far outside the training range. Has its unit changed?")
    if sentences:
        return " ".join(sentences)

    # A text's score was fitted to the training rows' own words, so new rows always spread a little differently.
    least_index = LARGE_SHIFT if profile.watched.column.kind == "text" else SOME_SHIFT
    if shares.index_beyond_chance < least_index and relative_effect < _LEAST_EFFECT:
        return ""
    expected, actual = (each[SPECIAL_BINS:] for each in (shares.expected, shares.actual))
    if len(expected) < 2 or not actual.any():
        return ""
    if shift_p_value(expected, shares.training_rows, actual, shares.rows, profile.watched.bins.is_ordered) >= level:
        return ""
    return f"Its cells have shifted, with a PSI of {shares.index:.2f}: {_shift_text(profile, shares)}."


def recased_message(share: float, rows: int, training_rows: float, columns: int) -> str:
    """Levels in other capitals score as before, but they show that the feed has changed."""
    (p_value,) = share_p_values(np.zeros(1), training_rows, np.array([share]), rows)
    if share < _LEAST_ODD_SHARE or p_value >= _FALSE_ALERTS / (columns * _TESTS_A_COLUMN):
        return ""
    return f"{percent_text(share)} of its cells are known levels in other capitals, which score as before."


def _shift_text(profile: ColumnProfile, shares: Shares) -> str:
    bins = profile.watched.bins
    if profile.watched.column.kind == "text":
        return "its words score differently"
    if isinstance(bins, LevelBins):
        most = RARE_LEVELS_BIN + np.abs(shares.actual - shares.expected)[RARE_LEVELS_BIN:].argmax()
        who = "rare levels have" if most == RARE_LEVELS_BIN else f"{bins.labels[most - RARE_LEVELS_BIN - 1]!r} has"
        actual, expected = (percent_text(each[most]) for each in (shares.actual, shares.expected))
        return f"{who} {actual} of the rows, against {expected} in training"
    # The edge at which the two distributions lie farthest apart tells most.
    expected, actual = (
        each[SPECIAL_BINS:].cumsum() / each[SPECIAL_BINS:].sum() for each in (shares.expected, shares.actual)
    )
    widest = np.abs(actual - expected)[:-1].argmax()
    edge = cell_text(float(f"{profile.edges[widest]:.{_EDGE_DIGITS}g}"))
    return f"{percent_text(actual[widest])} lie below {edge}, against {percent_text(expected[widest])} in training"


def has_score_shifted(shares: Shares, outputs: int) -> bool:
    """Neither the training rows' scores nor the held-out ones are quite like new ones, so only a large shift counts."""
    p_value = shift_p_value(shares.expected, shares.training_rows, shares.actual, shares.rows, is_ordered=True)
    return shares.index_beyond_chance >= LARGE_SHIFT and p_value < _FALSE_ALERTS / outputs


def level_message(forecast: Forecast, level: Level, training_rows: float, outputs: int) -> str:
    """What is wrong with the total of the predictions, or nothing."""
    # The model's own level was learned from a sample too.
    standard_errors = level.standard_errors / math.sqrt(1 + level.rows / training_rows)
    if not abs(standard_errors) > ndtri(1 - _FALSE_ALERTS / outputs / 2):
        return ""
    least_gap = _LEAST_LEVEL_GAP * math.sqrt(level.variance * level.rows)
    if level.model_variance > 0:  # The outcomes are counts or costs, and so their ratio has a meaning.
        least_gap = min(least_gap, _LEAST_LEVEL_GAP * level.expected)
    if abs(level.actual - level.expected) < least_gap:
        return ""
    return (
        f"The level is off. For {forecast.name}, the model {level_text(forecast, level)}, on the {level.rows:,} rows "
        "whose outcome is known."
    )


def measure_message(forecast: Forecast, levels: list[Level], validation: Validation) -> str:
    """How the fit's own measure has fallen, or nothing. A loss is left out, since it moves with the level."""
    name = validation.measure
    if name not in forecast.kinds or forecast.kinds[name].better < 0:
        return ""
    # The variance of a count is about its number of events, or of non-events if those are fewer.
    has_few_events = 0 < sum(level.model_variance for level in levels) < _FEWEST_EVENTS
    if has_few_events or len(forecast.predicted) < _FEWEST_OUTCOMES:
        return ""
    now = forecast.quick_estimates[name]
    error = math.hypot(now.value - now.low, validation.score - validation.low) / Z_95
    fall = validation.score - now.value
    # The fit chose its stack on the held-out rows, so their score is a little high, and a small fall is no news.
    if not fall - _LEAST_FALL > ndtri(1 - _FALSE_ALERTS) * error:
        return ""
    return f"{name} has fallen to {Ranged.of(now)}, from {validation.score:.4f} on the fit's held-out rows."
