import numpy as np
import pandas as pd
import pytest

from tests.estimators.loans import full_model, loans, scorecard
from tests.estimators.made_up import patients, policies
from viashap import ViaShapRegressor, ViaShapSurvival
from viashap.notices import InputError

X, y, _ = loans(1000, seed=3)


def test_the_totals_are_those_of_each_band_with_its_weights():
    weight = 1.0 + X.dependents
    table = full_model().one_way(X, y, "income", bands=[50_000, 25_000], sample_weight=weight)
    band = np.where(X.income.isna(), 3, np.digitize(X.income, [25_000, 50_000]))
    assert table.band.tolist() == ["< 25000", "25000 to < 50000", "≥ 50000", "(missing)"]
    np.testing.assert_array_equal(table.rows, np.bincount(band))
    np.testing.assert_allclose(table.exposure, np.bincount(band, weight))
    np.testing.assert_allclose(table.actual, np.bincount(band, weight * y))
    np.testing.assert_allclose(table.expected, np.bincount(band, weight * full_model().predict_proba(X)[:, 1]))
    other_class = full_model().one_way(X, y, "income", bands=[25_000, 50_000], sample_weight=weight, output=0)
    np.testing.assert_allclose(other_class.actual_rate, 1 - table.actual_rate)


@pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")
def test_bands_are_even_shares_or_levels_or_the_bins_of_a_card():
    for column in "debt", "opened":
        assert full_model().one_way(X, y, column).rows.between(90, 110).tolist() == [True] * 10
    assert len(full_model().one_way(X, y, "dependents")) == 6
    levels = full_model().one_way(X.replace({"home": {"rent": "boat"}}), y, "home")
    assert levels.iloc[-1][["band", "rows"]].tolist() == ["(any other)", (X.home == "rent").sum()]
    lines = scorecard().scorecard().to_frame().query("column == 'income' and other_column.isna()")
    table = scorecard().one_way(*loans()[:2], "income")
    assert table.band.tolist() == lines.bin.tolist()
    np.testing.assert_allclose(table.actual_rate, lines.bad_rate)
    with pytest.raises(InputError, match="holds levels"):
        scorecard().one_way(X, y, "home", bands=3)


def test_a_tariff_counts_claims_over_exposure_and_keeps_special_codes_apart():
    table, years, rate = policies(1500)
    claims = np.random.default_rng(0).poisson(rate * years)
    table = pd.DataFrame(table).assign(years=years, months=np.resize([-9, 1, 2], 1500))
    model = ViaShapRegressor("scorecard", loss="poisson", exposure_column="years", special_codes={"months": [-9]})
    result = model.fit(table, claims).one_way(table, claims, "months")
    band = np.resize([2, 0, 1], 1500)
    assert result.band.tolist() == ["< 2", "≥ 2", "-9 (code)"]
    np.testing.assert_allclose(result.exposure, np.bincount(band, years))
    np.testing.assert_allclose(result.actual_rate, np.bincount(band, claims) / np.bincount(band, years))
    np.testing.assert_allclose(result.expected, np.bincount(band, model.predict(table)))

    ax = result.plot()
    actual, expected, joined = ax.lines
    np.testing.assert_array_equal(actual.get_ydata(), result.actual_rate)
    np.testing.assert_array_equal(expected.get_ydata(), result.expected_rate)
    assert len(joined.get_xdata()) == 2


def test_a_survival_model_expects_about_the_events_that_came():
    table, follow_up, _ = patients(800)
    result = ViaShapSurvival("scorecard").fit(table, follow_up).one_way(table, follow_up, 0, bands=3)
    assert result.actual.sum() == follow_up["event"].sum()
    assert result.ratio.between(0.8, 1.25).all()
