import numpy as np
import pandas as pd
import pytest
import sqlglot

from tests.estimators.loans import loans, scorecard
from tests.estimators.test_onnx_export import run as run_onnx
from tests.estimators.test_sql import engine  # noqa: F401
from viashap import ViaShapClassifier

ROWS = loans()[0][:300].assign(id=np.arange(300))
WORDING = {"debt": "Debts are too high", "home": 'It\'s the "home"; -- 100%'}


def assert_same_reasons(result, model, rows, top, **choices):
    reasons = model.explain(rows).reasons(top=top, **choices)
    wanted = reasons.pivot(columns="rank", values="reason" if "labels" in choices else "feature")
    wanted = wanted.reindex(index=rows.index, columns=range(1, top + 1))
    given = result.sort_values("id")[[f"reason_{rank}" for rank in range(1, top + 1)]]
    assert given.astype(object).fillna("").to_numpy().tolist() == wanted.astype(object).fillna("").to_numpy().tolist()


@pytest.mark.parametrize(
    "choices",
    [
        {"top": 4},
        {"top": 4, "direction": "for", "labels": WORDING},
        {"top": 9, "direction": "against", "output": 0, "exclude": "age"},
    ],
)
def test_the_reasons_are_those_of_python(engine, choices):  # noqa: F811
    dialect, run = engine
    result = run(ROWS, "t", scorecard().to_sql("t", dialect, ids="id", **choices))
    assert_same_reasons(result, scorecard(), ROWS, **choices)


def test_points_follow_the_card_and_need_a_good_class(engine):  # noqa: F811
    (dialect, run), (X, y, _) = engine, loans(1000)
    model = ViaShapClassifier("scorecard", random_state=0).fit(X, np.where(y, "default", "repaid"))
    card = model.scorecard(base_points=500, points_to_double=40, good="repaid")
    result = run(ROWS, "t", model.to_sql("t", dialect, ids="id", card=card)).sort_values("id")
    np.testing.assert_allclose(result.points, card.points(ROWS), atol=1e-7)
    assert "points" not in run(ROWS, "t", model.to_sql("t", dialect))


def test_several_classes_have_a_probability_each_and_reasons_for_one(engine, customers):  # noqa: F811
    (dialect, run), (table, targets) = engine, customers
    model = ViaShapClassifier("scorecard", random_state=0).fit(table, targets["multiclass"])
    rows = table.assign(id=table.index)
    result = run(rows, "t", model.to_sql("t", dialect, ids="id", top=2, output="low")).sort_values("id")
    shares = result[[f"probability_{label}" for label in model.classes_]]
    np.testing.assert_allclose(shares, model.predict_proba(table), atol=1e-9)
    assert_same_reasons(result, model, rows, 2, output="low")


def test_a_card_with_no_points_has_no_reasons(engine):  # noqa: F811
    dialect, run = engine
    rows = pd.DataFrame({"x": np.ones(100)})
    model = ViaShapClassifier("scorecard", random_state=0).fit(rows, np.arange(100) < 25)
    result = run(rows, "t", model.to_sql("t", dialect, top=2))
    np.testing.assert_allclose(result.probability, model.predict_proba(rows)[:, 1])
    assert result[["reason_1", "reason_2"]].isna().all(axis=None)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "spark"])
def test_other_dialects_parse_with_the_reasons(dialect):
    tree = sqlglot.parse_one(scorecard().to_sql("t", dialect, top=2), dialect)
    assert tree.named_selects[-4:] == ["probability", "points", "reason_1", "reason_2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": WORDING}, "Add top"),
        ({"top": 0}, "top must be"),
        ({"top": 2, "labels": {"wage": "Pay"}}, "labels names 'wage'"),
        ({"card": 600}, "card must be"),
    ],
)
def test_choices_that_make_no_sense_say_why(arguments, message):
    with pytest.raises(ValueError, match=message):
        scorecard().to_sql("t", **arguments)


def test_whole_points_are_the_same_in_python_in_sql_and_in_onnx(engine, tmp_path):  # noqa: F811
    (dialect, run), model = engine, scorecard().with_whole_points(base_points=500)
    points = model.scorecard().points(ROWS)
    result = run(ROWS, "t", model.to_sql("t", dialect, ids="id", top=3)).sort_values("id")
    assert result.points.dtype.kind == "i"
    assert result.points.tolist() == points.tolist()
    assert_same_reasons(result, model, ROWS, 3)
    model.set_reference("baseline")  # from which many values tie
    assert_same_reasons(run(ROWS, "t", model.to_sql("t", dialect, ids="id", top=6)), model, ROWS, 6)
    if dialect == "duckdb":
        model.to_onnx(path := tmp_path / "card.onnx")
        (in_onnx,) = run_onnx(path, ROWS[model.feature_names_in_].astype({"has_card": str}), outputs=["points"])
        assert in_onnx.tolist() == points.tolist()
