"""Tables of errors, on errors whose distribution is known."""

import numpy as np
import pytest
from scipy import stats

from viashap import InputError
from viashap.losses.base import Scored
from viashap.losses.intervals import error_bounds, error_table
from viashap.losses.log_link import LogLink
from viashap.losses.quantile import Pinball
from viashap.losses.squared_error import SquaredError

RNG = np.random.default_rng(0)
SCORES = np.linspace(0, 1, 50)


@pytest.mark.parametrize(("rows", "coverage"), [(60, 0.9), (3000, 0.99), (3000, 0.998), (20_000, 0.9997)])
def test_a_high_coverage_is_met_though_the_errors_have_heavy_tails_and_grow(rows, coverage):
    missed = []
    for _ in range(int(400 / (rows * (1 - coverage))) // 3):
        scores = RNG.uniform(size=rows)
        table = error_table(scores, (1 + scores) * RNG.standard_t(4, rows), np.ones(rows))
        low, high = error_bounds(table, SCORES, coverage).T / (1 + SCORES)
        missed.append(np.mean(stats.t.cdf(low, 4) + stats.t.sf(high, 4)))
    assert 0.6 < np.mean(missed) / (1 - coverage) < 1.25


def test_a_few_heavy_rows_back_no_more_than_their_number():
    weight = np.where(np.arange(1000) < 10, 1e6, 1.0)
    with pytest.raises(InputError, match="those of 10"):
        error_bounds(error_table(RNG.normal(size=1000), RNG.normal(size=1000), weight), SCORES, 0.9)


def finished_forward(loss, y, predictions):
    """The loss, once it has seen these predictions of later rows. On its own rows it is right."""
    scale, shift = loss.units
    ones = np.ones(len(y))

    def scored(values, **kind):
        raw = np.log(values) if loss.has_log_link else values
        return Scored((raw[:, None] - shift) / scale, loss.encode(y, len(y)), ones, **kind)

    return loss.finished(scored(predictions, is_forward=True), lambda most: scored(y))


@pytest.mark.parametrize(
    "fit",
    [SquaredError.fit, lambda y, ones: LogLink.fit(2, y, ones), lambda y, ones: Pinball.at(0.5, y, ones)],
    ids=["squared error", "gamma", "median"],
)
def test_the_next_period_is_covered_whichever_way_it_leans(fit):
    predictions = RNG.uniform(95, 105, 2000)
    noise = RNG.normal(size=2000)
    y = predictions + 3 + noise
    loss, _, shift = finished_forward(fit(y, np.ones(2000)), y, predictions)
    assert shift == pytest.approx(loss.units[1])
    low, high = loss.interval(predictions, 0.9).T
    for lean in 3, -3:
        later = predictions + lean + noise
        assert np.mean((low <= later) & (later <= high)) == pytest.approx(0.9, abs=0.06)


def test_a_trend_may_carry_a_quantile_past_the_range_but_not_past_a_limit():
    y = RNG.uniform(50, 110, 1000)
    for targets, expected in (y, [0, 500]), (y.clip(max=100), [0, 100]):
        loss = finished_forward(Pinball.at(0.9, targets, np.ones(1000)), targets, y).loss
        assert loss.prediction(np.array([-500.0, 500.0])).tolist() == expected
