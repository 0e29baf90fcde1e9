"""What a fit records of its training cells: their counts, and a neutral one of each column."""

import numpy as np
import pandas as pd
import pytest

from viashap import Exact, ViaShapRegressor
from viashap.fitting.population import Entries, _of_bins, between_rare_cells, pooled
from viashap.terms.reference import Population

RNG = np.random.default_rng(0)
X = pd.DataFrame({"children": RNG.integers(4, size=300), "owns": RNG.integers(2, size=300), "debt": RNG.random(300)})
Y = X.children + 2 * X.owns + X.debt


@pytest.mark.parametrize("backbone", [Exact(members=1, effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_rows_are_counted_though_copies_are_merged_and_not_if_they_weigh_nothing(backbone):
    rows = np.tile(np.arange(300), 3)
    model = ViaShapRegressor(backbone, max_epochs=2).fit(X.iloc[rows], Y.iloc[rows], rows < 200)
    assert model.shape("children").rows.tolist() == (3 * np.bincount(X.children[:200])).tolist()


def test_a_scorecards_baseline_holds_cells_that_rows_have():
    baseline = ViaShapRegressor("scorecard", random_state=0).fit(X, Y).baseline_
    assert baseline.children[0] in range(4)
    assert baseline.owns[0] in range(2)


def test_no_entry_stands_for_fewer_than_five_rows_and_common_values_stay_as_they_are():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {
            "salary": np.where(rng.random(600) < 0.2, -9, rng.lognormal(10, 1, 600)),
            "seen": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(10**8, size=600), "s"),
            "visits": np.append(rng.integers(3, size=598), [40, 41]),
        }
    )
    model = ViaShapRegressor(Exact(members=1, effort="quick"), max_epochs=2, time_column=None)
    inner = model.fit(rows, rng.normal(size=600)).model_
    assert len(inner.owners) > 3 and inner.population.weight.min() > 4.999
    x = inner.encode(inner.read(model._read(rows)[1]))
    for position in 0, 1:
        places, counts = np.unique(x[:, position], return_counts=True)
        assert not np.isin(inner.population.column(position)[0], places[counts < 5]).any()
    places, weights = inner.population.column(0)
    assert (inner.grid.numbers(places, 0)[0], weights[0]) == (-9, pytest.approx((rows.salary == -9).sum()))
    assert inner.grid.numbers(inner.population.column(2)[0], 2).tolist() == [0, 1, 2]


def test_made_up_dates_keep_the_hours_and_weekdays_of_the_real_ones():
    times = pd.Series(pd.date_range("2021-01-01", periods=9000, freq="h"))
    rows = pd.DataFrame({"when": times[times.dt.day_of_week < 6]})
    y = 10.0 * rows.when.dt.hour.isin([8, 17]) + 5.0 * (rows.when.dt.day_of_week == 5)
    model = ViaShapRegressor(Exact(members=1, effort="quick"), time_column=None, random_state=0).fit(rows, y)
    assert model.score(rows, y) > 0.9
    assert model.explain(rows[:1]).base_values[0] == pytest.approx(model.predict(rows).mean(), abs=0.1)


def test_two_populations_pool_into_one_with_the_rows_of_both_and_no_more_entries_than_a_fit_has():
    model = ViaShapRegressor(Exact(members=1, effort="quick"), max_epochs=2).fit(X, Y).model_
    old = model.population
    debts = np.linspace(1, 2, 3000, dtype=np.float32)
    new = Population.of([old.column(0), old.column(1), (debts, np.full(3000, 5.0))])
    both = pooled(old, new, model.encoder)
    np.testing.assert_allclose(both.column(0)[1], 2 * np.bincount(X.children))
    places, weights = both.column(2)
    assert len(places) <= 1024 and weights.sum() == pytest.approx(15_300)
    assert places @ weights == pytest.approx(np.dot(*old.column(2)) + 1.5 * 15_000)


def test_a_bin_keeps_its_weight_and_one_of_few_rows_stands_at_its_knot():
    places = np.concatenate([1 + RNG.random(23), 3 + RNG.random(2), np.zeros(1)]).astype(np.float32)
    entries = _of_bins(Entries(places[:, None], np.ones(26), np.ones(26, int)).merged(), most=256)
    assert np.bincount(entries.places[:, 0].astype(int), entries.weights).tolist() == [1, 23, 0, 2]
    assert not np.isin(entries.places[1:], places).any()


@pytest.mark.parametrize("unit", [1e-300, 1, 1e300])
def test_knots_move_off_the_cells_of_single_rows_and_still_span_them(unit):
    cells = np.concatenate([RNG.normal(size=200), np.zeros(5), [np.nan]]) * unit
    knots = np.union1d(np.nanquantile(cells, np.linspace(0, 1, 9), method="nearest"), [0])
    moved = between_rare_cells(knots, cells)
    assert np.intersect1d(moved, cells).tolist() == [0]
    assert moved[0] < knots[0] and moved[-1] > knots[-1]
    assert np.abs(np.sort(cells).searchsorted(moved) - np.sort(cells).searchsorted(knots)).max() <= 1
