import io
import re
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from tests.estimators.made_up import calls
from viashap import ViaShapClassifier, load
from viashap.cli.held_out import split_rows
from viashap.cli.roles import Roles
from viashap.cli.target import infer_task, task_reason
from viashap.cli.training_data import Examples, read_examples
from viashap.estimators import distributed
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile

FIT = "fit customers.csv -t churn --id customer"


def measure(name, result):
    return float(re.search(rf"{name} (-?\d\.\d+)", result.out)[1])


def test_fit_says_how_it_read_each_column(run, customers):
    result, X = run("fit customers.csv -t CHURN --progress"), customers[0]
    assert re.search(r"customer +category +600 levels\n", result.out)
    assert re.search(rf"income +number +[\d.]+ to [\d.]+; {X.income.isna().sum()} missing", result.out)
    assert re.search(rf"region +category +2 levels: .*; {X.region.isna().sum()} missing", result.out)
    assert "classification of 'churn'" in result.out
    assert "That is because it holds text." in result.out
    assert re.search("^warning: Column 'customer' .* left out", result.err, re.M)
    assert "epoch" in result.err
    assert load("model.viashap").classes_.tolist() == ["churn", "stay"]


def test_every_form_of_a_table_gives_one_model(run, customers):
    table = pd.read_csv("customers.csv")  # a workbook keeps 16 of its digits, which must not matter
    table.to_csv("german.csv", sep=";", decimal=",", index=False)
    table.to_excel("book.xlsx", index=False)
    Path("parts").mkdir()
    for start in (0, 300):
        table[start : start + 300].to_parquet(f"parts/{start}.parquet")
    run("fit parts -t churn --id customer")
    expected = load("model.viashap").decision_function(customers[0])
    for name in ("german.csv", "book.xlsx"):
        run(f"fit {name} -t churn --id customer")
        np.testing.assert_allclose(load("model.viashap").decision_function(customers[0]), expected, atol=1e-4)


def test_the_score_is_that_of_the_validation_file(run, customers):
    X, y = customers[0], customers[1]["regression"]
    table = X.assign(spend=y, churn=customers[1]["binary"], w=np.arange(600) % 3)
    table[:400].to_csv("early.csv", index=False)
    table[400:].iloc[:, ::-1].to_csv("late.csv", index=False, sep=";", decimal=",")

    result = run("fit early.csv -t spend --ignore churn --weight w --validation late.csv --increasing age")
    model = load("model.viashap")
    assert model.feature_names_in_.tolist() == list(X.columns)
    assert model.monotonic_cst == {"age": 1}
    weights = table.w[400:]
    assert measure("R²", result) == pytest.approx(
        r2_score(y[400:], model.predict(X[400:]), sample_weight=weights), abs=1e-4
    )

    result = run("fit early.csv -t churn --ignore spend --validation late.csv")
    scores = load("model.viashap").decision_function(table[400:])
    assert measure("AUC", result) == pytest.approx(roc_auc_score(table.churn[400:] == "stay", scores), abs=1e-4)


def test_text_reads_a_column_by_its_words(run, refused):
    rng = np.random.default_rng(0)
    mood, topic = rng.choice(["angry", "happy"], 300), rng.choice(["bill", "plan", "modem"], 300)
    X = pd.DataFrame({"note": [f"{a} {b}" for a, b in zip(mood, topic, strict=True)]})  # too few to be taken for text
    X.assign(y=np.where(mood == "angry", -1, 1) + rng.normal(size=300) / 4).to_csv("notes.csv", index=False)
    Path("new.csv").write_text("note\nso very ANGRY\nhappy again\n")

    assert re.search("note +text", run("fit notes.csv -t y --text NOTE").out)
    assert load("model.viashap").text_features == ["note"]
    angry, happy = pd.read_csv(io.StringIO(run("predict model.viashap new.csv").out)).prediction
    assert angry < -0.5 < 0.5 < happy
    assert re.search("note +category", run("fit notes.csv -t y").out)
    assert "both as text and as categorical" in refused("fit notes.csv -t y --text note --categorical note")


def test_fit_says_which_column_it_takes_for_text(run):
    X, y, _ = calls(300, 0)
    X[["note", "shop"]].assign(y=y).to_csv("calls.csv", index=False)
    assert re.search("note +text .*\n +shop +category", run("fit calls.csv -t y --effort quick").out)
    assert [column.kind for column in load("model.viashap").model_.encoder.columns] == ["text", "category"]
    assert re.search("note +category", run("fit calls.csv -t y --effort quick --categorical note").out)


def test_calibration_undoes_balanced_weights(run, customers):
    X, y = customers[0], customers[1]["regression"] > 1130
    X.assign(y=y).to_csv("rare.csv", index=False)
    errors = []
    for flag in ("", "--calibrate"):
        run(f"fit rare.csv -t y --balanced --holdout 0.4 {flag}")
        errors.append(abs(load("model.viashap").predict_proba(X)[:, 1].mean() - y.mean()))
    assert errors[1] < 0.04 < errors[0]


def test_no_header_numbered_labels_and_a_checkpoint(run, customers):
    labels = np.digitize(customers[1]["regression"], [980, 1050]) * 5
    customers[0].assign(y=labels).to_csv("bare.csv", header=False, index=False)
    command = "fit bare.csv --no-header -t 6 --categorical 1 --holdout 0 --checkpoint fit.state"
    assert "held-out rows:" not in run(command).out
    first = load("model.viashap")
    assert first.classes_.tolist() == [0, 5, 10]
    assert first.explain(first.baseline_).feature_kinds[:2] == ["category", "number"]
    run(command)
    assert load("model.viashap").history_.equals(first.history_)
    assert "prediction,probability_0,probability_5" in run("predict model.viashap bare.csv --no-header").out
    assert "regression of 'column_6'" in run("fit bare.csv --no-header -t column_6 --task regression").out


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([0.0, 1.0], "classification"),
        ([1, 2, 3] * 10, "classification"),
        (["a", "b", "c"], "classification"),
        ([True, False], "classification"),
        ([0.5, 1.5] * 10, "regression"),
        ([3, 9, 27, 81], "regression"),
        (list(range(21)) * 10, "regression"),
    ],
)
def test_the_task_follows_the_target(cells, task):
    assert infer_task(pd.Series(cells, name="y")) == task


def target_of(cells, folder, task=None):
    (folder / "table.csv").write_text("x,y\n" + "".join(f"1,{cell}\n" for cell in cells))
    with TableFile.open(folder / "table.csv", ["y"], FileOptions()) as file:
        examples, task = read_examples(file, Roles("y"), task)
    return examples.y, task


@pytest.mark.parametrize(
    ("cells", "task", "reason"),
    [
        (["05", *range(10, 50)], "regression", "41 different whole numbers. If they name classes"),
        (["05", 1.5, 2.5, 3.5], "regression", "fractions"),
        (list(range(7)) * 9, "classification", "7 different whole numbers. For a count or an amount"),
        ([f"{code:02}" for code in range(40)] * 3, "classification", "40 different codes"),
        (["05", *"abcdef"], "classification", "text"),
    ],
)
def test_the_task_is_given_with_its_reason(cells, task, reason, tmp_path):
    y, chosen = target_of(cells, tmp_path)
    assert chosen == task
    assert f"because it holds {reason}" in task_reason(y, task)


@pytest.mark.parametrize("task", [None, "classification"])
def test_labels_that_are_one_number_stay_apart(task, tmp_path):
    labels = ["250", "250.0", "250.00", "401"] * 3
    assert target_of(labels, tmp_path, task)[0].tolist() == labels
    assert target_of(["250.0", "V45"], tmp_path, task)[0].tolist() == ["250.0", "V45"]
    assert target_of(["0.0", "1.0"], tmp_path, task)[0].tolist() == [0, 1]


def test_too_many_columns_are_refused_before_any_row_is_read(refused):
    Path("wide.csv").write_text(",".join(map(str, range(10_002))) + "\na ragged row\n")
    assert "10,001 columns to fit on, and the limit is 10,000" in refused("fit wide.csv -t 0")


def test_output_that_is_not_utf8(run, customers, monkeypatch):
    customers[0][["age", "plan"]].assign(年齢=customers[0].debt).to_csv("table.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii", write_through=True))
    run("fit table.csv -t age")
    assert b"R2 " in printed.getvalue()
    assert rb"\u5e74\u9f62" in printed.getvalue()


def test_held_out_rows_are_apart_and_training_keeps_every_class():
    y = pd.Series(["a"] * 50 + ["b"] * 10 + ["c"])
    train, held = split_rows(Examples(y.to_frame(), y), 0.2, 0, by_class=True)
    assert held.y.value_counts().to_dict() == {"a": 10, "b": 2}
    assert sorted([*train.y.index, *held.y.index]) == list(range(61))
    with pytest.warns(UserWarning, match="too few rows"):
        assert split_rows(train.take(slice(4)), 0.2, 0, by_class=True)[1] is None


@pytest.mark.parametrize(
    ("contents", "flags", "message"),
    [
        ("x,y\n1,a\n2,b\n3,\n", "", "line 4: this row has no 'y'"),
        ("x,y\n1,0\n2,NA\n3,1\n4,?\n", "", "line 3: this row has no 'y', nor have 1 later rows"),
        ("x,y\n1,2.5\n2,high\n", "--task regression", "line 3, column 'y': 'high' is not a number"),
        ("x,w,y\n1,1,a\n2,-1,b\n", "--weight w", "line 3, column 'w': -1.0 is no weight"),
        ("x,y\n1,2024-01-01\n2,2024-02-01\n", "", "holds dates"),
        ("y\na\nb\n", "", "no column to predict 'y' from"),
        ("x,y\n1,a\n2,a\n", "--holdout 0", "only one class"),
        ("x,y\n1,0.5\n2,1.5\n", "--balanced --holdout 0", "are for classification"),
        ("x,y\n1,a\n2,b\n", "--increasing x --decreasing x --holdout 0", "both --increasing and --decreasing"),
        ("x,y\n1,a\n2,b\n", "--set patience --holdout 0", "NAME=VALUE"),
        ("x,y\n1,a\n2,b\n", "--set optimizer=sgd --holdout 0", "optimizer must be one of"),
        ("x,y\n1,a\n2,b\n", "--calibrate --holdout 0", "--calibrate needs rows"),
        ("x,y\n1,a\n2,b\n", "-o table.csv", "would change the input"),
        ("x,y\n1,a\n2,b\n", "-o nowhere/m.viashap", "its folder does not exist"),
        ("x,y\n1,a\n2,b\n", "-o .", "it is a folder"),
    ],
)
def test_what_cannot_be_fitted_is_refused(contents, flags, message, refused):
    Path("table.csv").write_text(contents)
    assert message in refused(f"fit table.csv -t y {flags}")


@pytest.mark.parametrize("rank", [0, 1])
def test_under_torchrun_each_rank_reads_its_share_and_one_saves(rank, run, refused, monkeypatch):
    table, shares = pd.read_csv("customers.csv"), []
    table.to_parquet("customers.parquet", row_group_size=250)

    def fit_alone(model, read_share):
        shares.extend(read_share(each, 7) for each in range(7))
        model.fit(*shares[rank][:2])
        return rank == 0

    monkeypatch.setattr(distributed, "fit_distributed", fit_alone)
    monkeypatch.setenv("WORLD_SIZE", "7")
    monkeypatch.setenv("RANK", str(rank))
    result = run("fit customers.parquet -t churn --id customer")
    assert {len(X) for X, *_ in shares} == {85, 86}
    assert pd.concat(X for X, *_ in shares).debt.tolist() == table.debt.tolist()
    assert pd.concat(y for _, y, *_ in shares).tolist() == table.churn.tolist()
    assert Path("model.viashap").exists() == bool(result.out) == (rank == 0)
    assert "needs Parquet" in refused(FIT)
    assert "--weight does not work" in refused("fit customers.parquet -t churn --weight age")


def test_the_rows_of_a_subject_are_held_out_together(run, customers):
    X = customers[0].assign(patient=np.arange(600) % 97, churn=customers[1]["binary"])
    X.to_csv("visits.csv", index=False)
    run("fit visits.csv -t churn --groups Patient")
    assert "patient" not in load("model.viashap").feature_names_in_
    rest, held = split_rows(Examples(X, X.churn, groups=X.patient), 0.2, seed=0, by_class=True)
    assert 100 < len(held.y) < 130 and not set(rest.X.patient) & set(held.X.patient)


def test_subjects_reach_a_fit_that_has_validation_rows(run, customers):
    X = customers[0].assign(patient=np.arange(600) % 97, churn=customers[1]["binary"])
    X[:500].to_csv("visits.csv", index=False)
    X[500:].to_csv("later.csv", index=False)
    with patch.object(ViaShapClassifier, "fit", autospec=True, side_effect=ViaShapClassifier.fit) as fit:
        run("fit visits.csv -t churn --groups patient --validation later.csv")
    assert fit.call_args.kwargs["groups"].tolist() == X.patient[:500].tolist()


def test_fit_learns_from_all_rows_and_says_how_it_judged_itself(run, customers):
    result, model = run(FIT), load("model.viashap")
    assert model.model_.record.rows == 600
    assert f"Held-out score: {model.validation_}." in result.out
    assert re.search(r"AUC 0\.\d+ \(95% interval 0\.\d+ to 0\.\d+\) on \d+ rows held out at random", result.out)
    assert re.search(r"On 1(19|20) held-out rows: AUC", run(f"{FIT} --holdout 0.2").out)
    assert load("model.viashap").model_.record.rows in (480, 481)


def test_an_id_that_repeats_tells_the_subjects(run, customers):
    patient = pd.Series([f"p{number % 97}" for number in range(600)]).mask(np.arange(600) < 5)
    ids = {"visit": range(600), "patient": patient, "ward": np.arange(600) % 11, "wave": np.arange(600) % 3}
    customers[0].assign(**ids, churn=customers[1]["binary"]).to_csv("visits.csv", index=False)
    with patch.object(ViaShapClassifier, "fit", autospec=True, side_effect=ViaShapClassifier.fit) as fit:
        result = run("fit visits.csv -t churn --id visit --id ward --id patient --id wave")
        groups = fit.call_args.kwargs["groups"]
        run("fit visits.csv -t churn --id visit --id wave --ignore patient --ignore ward")
        assert fit.call_args.kwargs["groups"] is None
    assert groups[5:].tolist() == patient[5:].tolist()
    assert groups.nunique() == 97 + 5
    assert "Rows with the same 'patient' are held out together" in result.out
    assert "rows of held-out subjects" in result.out


def test_a_time_column_judges_the_fit_on_later_rows(run, customers):
    table = customers[0].assign(year=2000 + np.arange(600) % 20, spend=customers[1]["regression"])
    table.to_csv("years.csv", index=False)
    assert "later rows, by 'year'." in run("fit years.csv -t spend --time-column YEAR").out
    result = run("fit years.csv -t spend --time-column year --holdout 0.25")
    latest = table[table.year >= 2015]
    assert f"On 150 held-out rows: R² {load('model.viashap').score(latest, latest.spend):.4f}" in result.out
    run("fit years.csv -t spend --time-column none")
    assert load("model.viashap").time_column is None


@pytest.mark.parametrize("typed", ["${:,.0f}", "{:.0f}%", "{:.0f} €"])
def test_a_target_may_be_money_or_a_percentage(typed, tmp_path):
    for numbers in np.arange(995, 1030), np.arange(30) % 3 * 500:  # few different amounts are still no classes
        y, task = target_of([f'"{typed.format(number)}"' for number in numbers], tmp_path)
        assert task == "regression"
        assert y.tolist() == numbers.tolist()
        assert "--task classification" in task_reason(y, task)


def test_an_offset_codes_and_interactions_reach_the_fit(run, refused, customers):
    X, rng = customers[0], np.random.default_rng(0)
    table = X[["age", "debt"]].assign(old=rng.normal(size=600), months=rng.choice([-9, 1, 2, 3, 999], 600))
    y = table.old + X.debt * X.age / 50 + 5 * (table.months == -9) + table.months % 999 / 10
    table.assign(y=y).to_csv("table.csv", index=False)
    flags = "--offset Old --special-codes months=-9,999 --increasing months --interactions age,months"
    run(f"fit table.csv -t y --effort quick {flags}")
    model = load("model.viashap")
    np.testing.assert_allclose(model.predict(table.assign(old=table.old + 1)), model.predict(table) + 1, atol=1e-4)
    assert (model.predict(table.assign(months=-9)) > model.predict(table.assign(months=3))).all()
    assert not model.explain_interactions(table[:20]).values[:, 0, 1].any()
    assert "as in --special-codes months=-9,999" in refused("fit table.csv -t y --special-codes months")
    assert "Add --backbone scorecard" in refused("fit table.csv -t y --cuts age=30")
