"""A scorecard's special codes, offset and calendar, in SQL."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.engines import in_duckdb
from tests.estimators.test_sql import engine  # noqa: F401
from viashap import Scorecard, ViaShapRegressor
from viashap.review.card_tables import Tables

pytestmark = pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")


@cache
def shop():
    """Its card has a table for each kind of part, and a pair of two parts of one date."""
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2022-01-01", tz="Europe/Paris") + pd.to_timedelta(rng.integers(730 * 24, size=3000), "h")
    X = pd.DataFrame({"at": at, "old": rng.normal(size=3000), "rate": rng.integers(1, 10, 3000) / 10})
    X["months"] = rng.choice([-9, 999.9, *range(10)], 3000)
    is_weekend, is_open = at.day_of_week >= 5, (at.hour >= 9) & (at.hour < 18)
    y = X.old + 2 * is_weekend + is_open * (1 + 3 * is_weekend) + (at.day > 25) + (at.month > 9) + 5 * X.rate
    y += np.select([X.months == -9, X.months > 99], [2, -1], X.months / 5) + rng.normal(size=3000) / 4
    roles = {"offset_column": "old", "special_codes": {"months": [-9, 999.9, 77]}, "time_column": None}
    model = ViaShapRegressor(Scorecard(bins=10), random_state=0, **roles).fit(X, y)
    rows = X[:300].assign(id=np.arange(300))
    rows.loc[:2, "months"] = [77, np.nan, -5]
    rows.loc[3, "at"] = None
    rows.loc[4:5, "old"] = [40, -40]
    return model, rows


def test_the_query_gives_the_scores_and_values_of_python(engine):  # noqa: F811
    (dialect, run), (model, rows) = engine, shop()
    owners = model.model_.owners
    assert any(owners[a] == owners[b] for a, b in Tables.of(model.model_).pairs)
    # The reference changes only the numbers in the query, so each engine takes one.
    reference = {"duckdb": "population", "sqlite": "baseline", "postgres": rows[10:60]}[dialect]
    model = copy.copy(model).set_reference(reference)
    on_the_clock = rows.assign(at=rows["at"].dt.tz_localize(None))
    result = run(on_the_clock, "t", model.to_sql("t", dialect, ids="id")).sort_values("id")
    # Python holds the offset's cells as float32.
    np.testing.assert_allclose(result.score, model.raw_score(on_the_clock), atol=1e-4)
    np.testing.assert_allclose(result.filter(like="value_"), model.explain(on_the_clock).values, atol=1e-4)


def test_float32_cells_stay_in_their_bins():
    model, rows = shop()
    single = rows.astype({"rate": "float32", "months": "float32"})
    result = in_duckdb(single, "t", model.to_sql("t", ids="id")).sort_values("id")
    np.testing.assert_allclose(result.score, model.raw_score(rows), atol=1e-4)
