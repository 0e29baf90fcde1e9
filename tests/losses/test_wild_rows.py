"""Which targets are refused as wild, and what becomes of large ones that are not."""

import numpy as np
import pandas as pd
import pytest

from tests.estimators.tiny import no_warning, regressor
from viashap import InputError, Quantile
from viashap.losses.exposure import Exposed
from viashap.losses.log_link import LogLink
from viashap.losses.quantile import Pinball
from viashap.losses.squared_error import SquaredError
from viashap.losses.wild_rows import WildPolicy

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=3000)})
MEAN = 1000 * np.exp(X.a.to_numpy() / 2)
COST = RNG.gamma(2, MEAN / 2)
YEARS = RNG.uniform(0.1, 1, 3000)
ONES = np.ones(3000)
QUICK = {"backbone__effort": "quick", "backbone__members": 2, "max_epochs": 4}

FITS = {
    "squared error": SquaredError.fit,
    "poisson": lambda y, weights: LogLink.fit(1, y, weights),
    "gamma": lambda y, weights: LogLink.fit(2, y, weights),
}
every_mean = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def changed(values, cells):
    values = values.copy()
    values[17 : 17 + len(cells)] = cells
    return values


@every_mean
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([99_999_999], "99,999,999 in row 17, and the other 2,999 rows.*9[78]% of the total"),
        ([3e6, 4e6], "4,000,000 in row 18, 3,000,000 in row 17, and"),
        ([1e300, 1e8], "in row 17, 100,000,000 in row 18"),
        ([99_999_999] * 150, "in row 26, as much in 140 more rows"),
    ],
)
def test_a_few_rows_that_hold_most_of_the_total_are_named(fit, cells, message):
    with pytest.raises(InputError, match=f"{message}.*wild_targets='keep'.*wild_targets='cap'") as caught:
        fit(changed(COST, cells), ONES)
    assert caught.value.row == 17 + np.argmax(cells)


def test_a_wild_target_is_found_below_the_rest_among_zeros_and_among_several():
    with pytest.raises(InputError, match="-99,999,999 in row 17"):
        SquaredError.fit(changed(COST, [-99_999_999]), ONES)
    with pytest.raises(InputError, match=r"0 in row 17.*distance from the median"):
        SquaredError.fit(changed(1e9 + COST, [0]), ONES)
    with pytest.raises(InputError, match="in row 17"):
        LogLink.fit(1.5, changed(COST * (YEARS > 0.95), [9_999_999]), ONES)
    with pytest.raises(InputError, match=r"'cost' holds.*in row 17"):
        SquaredError.fit(pd.DataFrame({"years": YEARS, "cost": changed(COST, [1e8])}), ONES)


@every_mean
def test_a_row_with_no_weight_is_not_wild(fit):
    weights = changed(ONES, [0])
    np.testing.assert_array_equal(fit(changed(COST, [1e8]), weights).units, fit(COST, weights).units)


def test_heavy_tails_and_quiet_years_are_accepted():
    """Large claims follow Pareto's law, with an index of about 1.5 in motor liability."""
    for _ in range(50):
        claims = 1000 * RNG.pareto(1.5, 3000)
        assert LogLink.fit(2, claims, ONES).mean_target == pytest.approx(claims.mean())
    three_claims = changed(0 * COST, [500, 800, 90_000])
    assert LogLink.fit(1.5, three_claims, ONES).mean_target == pytest.approx(three_claims.mean())


def test_a_fleet_is_not_wild_but_its_claims_or_its_exposure_alone_are():
    claims = RNG.poisson(YEARS).astype(float)
    fleet_claims, fleet_years = changed(claims, [80_000]), changed(YEARS, [100_000])
    assert np.exp(LogLink.fit(1, Exposed(fleet_claims, fleet_years), ONES).units[1]) == pytest.approx(0.8, abs=0.01)
    with pytest.raises(InputError, match="y holds 80,000 in row 17"):
        LogLink.fit(1, Exposed(fleet_claims, YEARS), ONES)
    with pytest.raises(InputError, match=r"exposure.* holds 100,000 in row 17"):
        LogLink.fit(1, Exposed(claims, fleet_years), ONES)


@no_warning
@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize(("cells", "choice"), [([1e6, 1.5e6], "error"), ([3e6, 4e6], "keep")])
def test_large_claims_stay_in_the_total(loss, cells, choice):
    y = changed(COST, cells)
    model = regressor(loss=loss, wild_targets=choice, **QUICK).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)
    assert np.corrcoef(model.predict(X), MEAN)[0, 1] > 0.85


@pytest.mark.filterwarnings("ignore:The target 'y' is never negative")
def test_squared_error_keeps_the_total_of_a_heavy_tail():
    y = MEAN * np.exp(2.2 * np.random.default_rng(1).normal(size=3000))
    assert regressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_a_capped_row_counts_as_the_largest_of_the_others(loss):
    model = regressor(loss=loss, wild_targets="cap", **QUICK).fit(X, changed(COST, [99_999_999]))
    corrected = regressor(loss=loss, **QUICK).fit(X, changed(COST, [COST.max()]))
    np.testing.assert_allclose(model.predict(X), corrected.predict(X), rtol=1e-3)


def test_a_rare_kind_of_row_with_huge_targets_is_learned():
    is_industrial = np.arange(3000) < 25
    y = np.where(is_industrial, 1000 * COST, COST)
    table = X.assign(is_industrial=is_industrial)
    predicted = regressor(wild_targets="keep").set_params(backbone="scorecard").fit(table, y).predict(table)
    assert predicted[is_industrial].sum() == pytest.approx(y[is_industrial].sum(), rel=0.25)


def test_a_quantile_takes_a_wild_target_as_it_is():
    model = regressor(loss=Quantile(0.5), **QUICK).fit(X, changed(COST, [1e300]))
    assert np.mean(model.predict(X) >= COST) == pytest.approx(0.5, abs=0.03)


def test_a_large_target_that_an_offset_expects_is_not_capped():
    years = changed(YEARS, [1000])
    table = X.assign(log_years=np.log(years))
    claims = RNG.poisson(years)
    predicted = regressor(loss="poisson", offset_column="log_years", **QUICK).fit(table, claims).predict(table)
    assert predicted[17] == pytest.approx(claims[17], rel=0.1)
    assert np.median(predicted / years) == pytest.approx(1, abs=0.07)


@every_mean
def test_new_rows_are_checked_as_a_fits_are_and_keep_their_total(fit):
    loss = fit(changed(COST, [1e6]), ONES)
    with pytest.raises(InputError, match="99,999,999 in row 17"):
        loss.for_update(changed(COST, [99_999_999]), ONES, WildPolicy())
    later = changed(3 * COST, [2e6])
    observed = loss.decode(loss.for_update(later, ONES, WildPolicy()).y).observed
    assert observed.sum() == pytest.approx(later.sum(), rel=1e-5)
    assert 3 * COST.max() < observed.max() < 5 * COST.max()


def test_new_rows_widen_the_range_of_a_quantile():
    loss = Pinball.at(0.9, COST, ONES).for_update(3 * COST, ONES, WildPolicy()).loss
    assert loss.prediction(np.array([-1e9, 1e9])).tolist() == [COST.min(), 3 * COST.max()]
