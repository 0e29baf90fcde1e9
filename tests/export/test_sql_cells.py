"""A table may hold a column in any of its engine's types."""

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from tests.estimators.test_sql import engine  # noqa: F401
from viashap import InputError, ViaShapRegressor

pytestmark = pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")


def card_of(cells, **params):
    """A scorecard of the one column `x`, in which each of the cells has a score of its own."""
    X = pd.DataFrame({"x": list(cells) * 60})
    y = np.tile(10.0 * np.arange(len(cells)), 60) + np.random.default_rng(0).normal(scale=0.1, size=len(X))
    model = ViaShapRegressor("scorecard", random_state=0, **params).fit(X, y)
    assert np.diff(model.predict(X[: len(cells)])).min() > 5
    return model


def scores(engine, model, cells, kind=None):  # noqa: F811
    """Of the cells, once they are cast to the SQL type `kind`."""
    dialect, run = engine
    rows = pd.DataFrame({"id": range(len(cells)), "x": cells})
    query = model.to_sql("typed", dialect, ids="id")
    column = "x" if kind is None else f"CAST(x AS {kind})"
    result = run(rows, "t", f"WITH typed AS (SELECT id, {column} AS x FROM t) SELECT * FROM ({query}) AS scored")
    return result.sort_values("id").score.to_numpy()


def expected(model, cells):
    return model.raw_score(pd.DataFrame({"x": cells}))


@pytest.mark.parametrize("kind", ["DECIMAL(18, 3)", "DOUBLE PRECISION", "REAL"])
def test_levels_that_are_numbers_are_compared_as_numbers(engine, kind):  # noqa: F811
    levels = [0.7, 1.0, 2.5, -1.25, 10_010_001.0]
    model, cells = card_of(levels, categorical_features=["x"]), [*levels, 2.51, np.nan]
    np.testing.assert_allclose(scores(engine, model, cells, kind), expected(model, cells), atol=1e-9)


def test_a_level_that_was_typed_with_its_zeros_is_found_in_a_column_of_decimals(engine):  # noqa: F811
    model = card_of(["2.50", "1.25", "7.50"], categorical_features=["x"])
    result = scores(engine, model, [2.5, 1.25, 7.5], "DECIMAL(18, 3)")
    np.testing.assert_allclose(result, expected(model, ["2.50", "1.25", "7.50"]), atol=1e-9)


def test_text_that_looks_like_a_number_stays_text(engine):  # noqa: F811
    levels = ["1.1", "1.10", "7", "2.5", "${user}", "9007199254740993", "9007199254740992"]
    model, cells = card_of(levels, categorical_features=["x"]), [*levels, "007", "2.50", "1.100"]
    np.testing.assert_allclose(scores(engine, model, cells), expected(model, cells), atol=1e-9)


@pytest.mark.parametrize("levels", [["A", "BB", "CCCC"], ["A   ", "BB  ", "CCCC"]])
def test_the_padding_of_a_char_column_does_not_matter(engine, levels):  # noqa: F811
    model = card_of(levels)
    np.testing.assert_allclose(scores(engine, model, levels, "CHAR(4)"), expected(model, levels), atol=1e-9)


def test_among_numbers_blank_text_is_missing_and_a_word_is_an_error(engine):  # noqa: F811
    model, cells = card_of([np.nan, 1, 2, 3]), ["", "  ", "NA", "?", None, " 2 ", "3e0", "1.0"]
    np.testing.assert_allclose(scores(engine, model, cells), expected(model, cells), atol=1e-9)
    for word in "$5", "12 kg":
        with pytest.raises(Exception, match=word.replace("$", r"\$")):
            scores(engine, model, ["1", word])


def test_spark_finds_no_variable_to_expand():
    model = card_of(["${user}", "a${env:HOME}b${c}", "$"])
    query = model.to_sql("t", "spark", top=1, labels={"x": "${x}"})
    assert "${" not in query
    joined = {
        "".join(each.name for each in call.expressions)
        for call in sqlglot.parse_one(query, "spark").find_all(exp.Concat)
    }
    assert {"${user}", "a${env:HOME}b${c}", "${x}"} <= joined
    with pytest.raises(InputError, match="would read a variable"):
        model.to_sql("t", "spark", ids="${id}")


def test_a_query_past_the_engines_columns_is_refused_and_one_within_them_runs(engine):  # noqa: F811
    (dialect, run), model = engine, card_of([1, 2, 3])
    most = {"postgres": 1664, "sqlite": 2000}.get(dialect)
    if most is None:
        pytest.skip("DuckDB has no limit")
    with pytest.raises(InputError, match=f"allows {most:,}"):
        model.to_sql("t", dialect, ids=[f"id{number}" for number in range(most - 1)])
    rows = pd.DataFrame({"x": [1.0]} | {f"id{number}": ["a"] for number in range(1500)})
    assert run(rows, "t", model.to_sql("t", dialect, ids=rows.columns[1:])).shape == (1, 1502)


@pytest.mark.parametrize(
    "cells",
    [
        ["($1,200.50)", "-$3", "$999", "$1,234", "$1,234,567.5"],
        ["0.5%", "5.6%", "14.90 %"],
        ["12,5 €", "999 €", "1.234,5 €"],
        ["00:00", "09:30", "09:30:40", "17:05"],
    ],
)
def test_typed_amounts_and_times_of_day_are_the_numbers_that_python_reads(engine, cells):  # noqa: F811
    model = card_of(cells)
    numbers = model.model_.encoder.columns[0].read(np.array(cells, object))
    for given in [*cells, "", None], [*numbers, np.nan, np.nan]:
        np.testing.assert_allclose(scores(engine, model, given), expected(model, [*cells, "", None]), atol=1e-9)


def test_a_time_with_no_zone_is_on_the_models_clock(engine):  # noqa: F811
    texts = ["2023-01-10 08:00", "2023-01-10 09:00", "2023-07-10 08:00", "2023-07-10 09:00", "2023-07-10 10:00"]
    local = pd.to_datetime(texts).tz_localize("America/New_York")
    model = card_of(local, time_column=None)
    wanted = expected(model, local)
    np.testing.assert_allclose(scores(engine, model, local.tz_localize(None)), wanted, atol=1e-9)
    with_offsets = [time.isoformat() for time in local.tz_convert("Asia/Tokyo")]
    kind = None if engine[0] == "sqlite" else "TIMESTAMPTZ"
    np.testing.assert_allclose(scores(engine, model, with_offsets, kind), wanted, atol=1e-9)
