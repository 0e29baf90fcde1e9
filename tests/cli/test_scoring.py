import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from viashap import Exact, ViaShapClassifier, ViaShapRegressor, load
from viashap.io import sheet_source
from viashap.tables.encoder import Encoder

ON = "churn.viashap customers.csv"


def table(result):
    return pd.read_csv(io.StringIO(result.out), dtype={"customer": str})


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", 7 * 250)


def test_predict_writes_each_row_in_order(run, customers):
    model, X = load("churn.viashap"), customers[0]
    written = table(run(f"predict {ON} --id Customer"))
    assert list(written) == ["customer", "prediction", "probability_churn", "probability_stay"]
    assert written.customer.tolist() == [f"{number:04}" for number in range(600)]
    assert written.prediction.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(written.iloc[:, 2:], model.predict_proba(X))


def test_explain_writes_the_models_values(run, customers):
    model, X = load("churn.viashap"), customers[0]
    run(f"explain {ON} --id plan -o values.parquet")
    written = pd.read_parquet("values.parquet")
    assert written.plan.tolist() == X.plan.tolist()
    np.testing.assert_allclose(written[[f"value_{name}" for name in X]], model.explain(X).values)
    np.testing.assert_allclose(written.score, model.decision_function(X), atol=1e-5)

    X.head(3).to_csv("reference.csv", index=False)
    against, expected = table(run(f"explain {ON} --reference reference.csv")), model.explain(X, reference=X.head(3))
    np.testing.assert_allclose(against.filter(like="value_"), expected.values)
    np.testing.assert_allclose(against.base, expected.base_values)


def test_reason_codes(run, customers):
    Path("words.json").write_text(json.dumps({"age": "=Age"}))
    run(f"explain {ON} --top 2 --class churn --direction for --labels words.json -o reasons.parquet")
    written = pd.read_parquet("reasons.parquet")
    expected = load("churn.viashap").explain(customers[0]).reasons(2, output="churn", direction="for")
    assert written.row.tolist() == (expected.index + 1).tolist()
    assert written.reason.tolist() == expected.feature.replace("age", "=Age").tolist()
    np.testing.assert_allclose(written.contribution, expected.contribution)
    assert list(table(run(f"explain {ON} --top 1 --id customer")))[:3] == ["customer", "output", "rank"]


def test_reasons_can_have_their_spread(run, customers):
    expected = load("churn.viashap").explain(customers[0], spread=True).reasons(2)
    np.testing.assert_allclose(table(run(f"explain {ON} --top 2 --spread")).spread, expected.spread)


@pytest.mark.parametrize(
    ("kind", "task", "output", "predicted"),
    [
        (ViaShapClassifier, "multiclass", "mid", "prediction"),
        (ViaShapRegressor, "targets", "visits", "prediction_visits"),
    ],
)
def test_several_outputs_are_named(kind, task, output, predicted, run, customers):
    X = customers[0]
    model = kind(Exact(members=2), max_epochs=1).fit(X, customers[1][task])
    model.save("several.viashap")
    written = table(run("explain several.viashap customers.csv"))
    np.testing.assert_allclose(written[f"value_{output}_debt"], model.explain(X).to_frame()[output, "debt"])
    expected = model.predict(X).reshape(600, -1)[:, -1].tolist()
    assert written[predicted].tolist() == pytest.approx(expected, abs=1e-5)


def test_new_levels_are_counted_once_over_all_batches(run, customers):
    customers[0].assign(plan="gold").to_csv("new.csv", index=False)
    (warning,) = run("predict churn.viashap new.csv").err.splitlines()
    assert "600 in 'plan'" in warning


def test_row_is_the_place_in_the_input(run, customers):
    customers[0].head(3).reindex([0, -1, 1, 2]).to_csv("gap.csv", index=False)
    result = run("explain churn.viashap gap.csv --top 1")
    assert table(result).row.tolist() == [1, 3, 4]
    assert "left out: 1, from gap.csv, line 3" in result.err
    run("audit churn.viashap gap.csv -o audit.csv")
    assert pd.read_csv("audit.csv").row.tolist() == [1, 3, 4]


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_each_row_is_read_once(command, run, monkeypatch):
    rows, read = [], Encoder.read
    monkeypatch.setattr(Encoder, "read", lambda self, table: rows.append(table.n_rows) or read(self, table))
    run(f"{command} {ON}")
    assert sum(count for count in rows if count > 1) == 600  # loading tries the model on one row


def test_a_late_fault_names_its_place_and_leaves_no_file(refused, customers):
    X = customers[0].copy()
    X.loc[590, "debt"] = np.inf
    X.to_csv("bad.csv", index=False)
    X.to_parquet("bad.parquet")
    assert "bad.csv, line 592, column 'debt'" in refused("explain churn.viashap bad.csv -o out.csv")
    assert "bad.parquet, row 591, column 'debt'" in refused("predict churn.viashap bad.parquet -o out.csv")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict lost.viashap customers.csv", "lost.viashap does not exist"),
        ("predict churn.viashap lost.csv", "lost.csv does not exist"),
        ("predict customers.csv churn.viashap", "customers.csv"),
        (f"predict {ON} -o customers.csv", "would change the input"),
        (f"predict {ON} -o out.json", "must end in"),
        ("export churn.viashap -o m.sql", "must end in .onnx"),
        (f"predict {ON} --id nobody", "no column 'nobody'"),
        (f"predict {ON} --workers 2 -o out", "A cluster reads Parquet"),
        (f"predict {ON} --workers 2 --scheduler here", "just one of them"),
        (f"explain {ON} --class churn", "Add --top"),
        (f"explain {ON} --spread", "Add --top"),
        (f"explain {ON} --top 2 --class gone", "not 'gone'"),
        (f"explain {ON} --top 2 --labels customers.csv", "is not JSON"),
    ],
)
def test_refusals(command, message, refused):
    assert message in refused(command)


def test_an_id_may_not_take_an_outputs_name(refused, customers):
    customers[0].assign(prediction=1).to_csv("scored.csv", index=False)
    assert "two columns named 'prediction'" in refused("predict churn.viashap scored.csv --id prediction")


def test_export(run):
    onnx = pytest.importorskip("onnx")
    run("export churn.viashap")
    assert [each.name for each in onnx.load("churn.onnx").graph.input] == ["age", "income", "debt", "plan", "region"]


def test_a_reference_is_kept_by_fit_or_given_later_and_the_table_names_it(run, refused, customers):
    expected = load("churn.viashap").explain(customers[0], "population").to_frame()
    run("fit customers.csv -t churn --id customer --reference baseline -o kept.viashap")
    for command in f"explain {ON}", "explain kept.viashap customers.csv --reference population":
        written = table(run(command))
        np.testing.assert_allclose(written.value_debt, expected.debt)
        assert set(written.measured_from) == {"the training population"}
    reasons = table(run(f"explain {ON} --top 2 --exclude age --exclude plan"))
    assert set(reasons.feature) == {"income", "debt", "region"} and set(reasons.measured_from) == {
        "the training population"
    }
    from_baseline = table(run("explain kept.viashap customers.csv"))
    np.testing.assert_allclose(
        from_baseline.value_debt, load("churn.viashap").explain(customers[0], "baseline").values[:, 2]
    )
    assert set(from_baseline.measured_from) == {"the baseline row"}
    assert "measured from the training population" in run(f"audit {ON} --rows 2 --reference population").out
    assert "or the word population or baseline" in refused("fit customers.csv -t churn --reference populaton")
