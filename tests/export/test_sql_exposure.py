from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from tests.estimators.loans import scorecard
from tests.estimators.test_sql import engine  # noqa: F401
from viashap import InputError, ViaShapRegressor

YEARS = 'years "at" risk'


@cache
def tariff(has_exposure=True):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.integers(18, 80, 600), "area": rng.choice(["town", "country"], 600)})
    years = pd.Series(rng.uniform(0.1, 2, 600), name=YEARS)
    claims = rng.poisson(years * np.where(rows.age < 30, 2, 0.5) * np.where(rows.area == "town", 1.5, 1))
    model = ViaShapRegressor("scorecard", loss="poisson", random_state=0)
    return model.fit(rows, claims, exposure=years if has_exposure else None), rows.join(years)[:40]


def test_the_prediction_is_the_rate_times_the_exposure(engine):  # noqa: F811
    (dialect, run), (model, rows) = engine, tariff()
    result = run(rows, "t", model.to_sql("t", dialect))
    assert result.columns.tolist() == ["score", "prediction", "value_age", "value_area"]
    np.testing.assert_allclose(result.prediction, model.predict(rows, exposure=rows[YEARS]), rtol=1e-9)


def test_an_exposure_that_python_refuses_gives_no_prediction(engine):  # noqa: F811
    (dialect, run), (model, rows) = engine, tariff()
    result = run(rows[:5].assign(**{YEARS: [np.nan, np.nan, 0, -1, 2]}), "t", model.to_sql("t", dialect))
    assert result.prediction.isna().tolist() == [True, True, True, True, False]
    np.testing.assert_allclose(result.score, model.raw_score(rows[:5]), atol=1e-9)


@pytest.mark.parametrize("has_exposure", [True, False])
def test_another_column_or_one_number_can_be_the_exposure(engine, has_exposure):  # noqa: F811
    (dialect, run), (model, rows) = engine, tariff(has_exposure)
    rows = rows.rename(columns={YEARS: "term"})
    for exposure, wanted in ("term", rows.term), (0.5, 0.5):
        result = run(rows, "t", model.to_sql("t", dialect, exposure=exposure))
        np.testing.assert_allclose(result.prediction, model.predict(rows) * wanted, rtol=1e-9)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "spark"])
def test_other_dialects_parse_with_the_exposure(dialect):
    tree = sqlglot.parse_one(tariff()[0].to_sql("t", dialect), dialect)
    assert tree.selects[1].find(exp.Exp) and YEARS in {column.name for column in tree.find_all(exp.Column)}


def test_a_model_without_an_exposure_has_no_prediction_and_a_wrong_one_is_refused():
    assert "prediction" not in tariff(False)[0].to_sql("t")
    with pytest.raises(InputError, match="needs a log link"):
        scorecard().to_sql("t", exposure="years")
    with pytest.raises(InputError, match="above 0"):
        tariff()[0].to_sql("t", exposure=0)
    with pytest.raises(InputError, match="name of a column"):
        tariff()[0].to_sql("t", exposure=tariff()[1][YEARS])
