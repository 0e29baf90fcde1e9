import copy
import os
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from benchmarks.engines import in_duckdb, in_sqlite, postgres_programs, postgres_server
from tests.estimators.loans import ODD_LEVELS, full_model, loans
from viashap import ViaShapClassifier, ViaShapRegressor
from viashap.notices import InputError

pytestmark = pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")

NAMES = {"age": 'age "in" years`', "debt": "score", "home": "home; --%s", "has_card": "select"}


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def engine(request):
    if request.param != "postgres":
        yield request.param, {"duckdb": in_duckdb, "sqlite": in_sqlite}[request.param]
    elif postgres_programs() is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    else:
        with postgres_server(postgres_programs()) as run:
            yield "postgres", run


@cache
def awkward():
    """A scorecard with awkward names and levels, and rows with every edge, new levels and missing cells."""
    X, y, _ = loans()
    X = X.assign(dependents=X.dependents.astype("category"), home=X.home.mask(X.index % 9 == 0)).rename(columns=NAMES)
    model = ViaShapClassifier("scorecard").fit(X, y).edit("score", monotone=1).calibrate(X[:500], y[:500])
    rows = X[:400].astype({"dependents": float, NAMES["age"]: float})
    for step, name in enumerate(rows.columns.drop("select"), 5):
        rows[name] = rows[name].mask(rows.index % step == 0)
    rows.loc[:5, NAMES["home"]] = ["boat", "", " ", "Rent", "rent ", "<absent>"]
    rows.loc[6:8, ["dependents", "income"]] = [[17, 1e300], [2.5, -1e300], [-1, 0]]
    for name in "income", "score", "opened":
        edges = model.shape(name).cell.dropna()
        below = edges - pd.Timedelta(1, "s") if name == "opened" else np.nextafter(edges, -np.inf)
        rows.loc[100 : 99 + 2 * len(edges), name] = [*edges, *below]
    return model, rows.assign(id=np.arange(400))


@pytest.mark.parametrize("reference", ["baseline", "population", "rows"])
def test_the_query_gives_the_scores_and_values_of_python(engine, reference):
    (dialect, run), (model, rows) = engine, awkward()
    model = copy.copy(model).set_reference(rows[:50] if reference == "rows" else reference)
    result = run(rows, "new loans", model.to_sql("new loans", dialect, ids="id")).sort_values("id")
    values = [f"value_{name}" for name in model.feature_names_in_]
    assert result.columns.tolist() == ["id", "score", *values, "probability", "points"]
    np.testing.assert_allclose(result.probability, model.predict_proba(rows)[:, 1], atol=1e-9)
    np.testing.assert_allclose(result.points, model.scorecard().points(rows), atol=1e-7)
    np.testing.assert_allclose(result.score, model.raw_score(rows), atol=1e-9)
    np.testing.assert_allclose(result[values], model.explain(rows).values, atol=1e-9)


def test_several_targets_have_their_names(engine, customers):
    (dialect, run), (table, targets) = engine, customers
    model = ViaShapRegressor("scorecard").fit(table, targets["targets"])
    result = run(table, "t", model.to_sql("t", dialect))
    np.testing.assert_allclose(result[["score_spend", "score_visits"]], model.predict(table), atol=1e-9)
    np.testing.assert_allclose(result.value_visits_debt, model.explain(table).values[:, 2, 1], atol=1e-9)


def test_sqlite_reads_numbers_that_it_holds_as_text_and_misses_no_column():
    model, rows = awkward()
    rows = rows.assign(income=rows.income.round().map(str).replace("nan", ""))
    query = model.to_sql("t", "sqlite")
    np.testing.assert_allclose(in_sqlite(rows, "t", query).score, model.raw_score(rows), atol=1e-9)
    with pytest.raises(Exception, match="no such column"):
        in_sqlite(rows.drop(columns="income"), "t", query)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "spark"])
def test_other_dialects_parse_with_names_and_levels_whole(dialect):
    (tree,) = sqlglot.parse(awkward()[0].to_sql("risk.loans", dialect), dialect)
    assert tree.named_selects[:2] == ["score", f"value_{NAMES['age']}"]
    assert ["risk", "loans"] in [[part.name for part in table.parts] for table in tree.find_all(exp.Table)]
    assert set(ODD_LEVELS) <= {literal.this for literal in tree.find_all(exp.Literal)}


def test_what_cannot_be_a_query_says_why():
    model = awkward()[0]
    with pytest.raises(InputError, match=r"backbone='scorecard'.*to_onnx"):
        full_model().to_sql("t")
    with pytest.raises(InputError, match="dialect must be one of"):
        model.to_sql("t", "oracle")
    with pytest.raises(InputError, match="table must be a name"):
        model.to_sql("")
    with pytest.raises(InputError, match="cannot tell apart"):
        model.to_sql("t", ids=["Score"])
