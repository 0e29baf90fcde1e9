import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score

from tests.report.pages import drawn_text, facts, fit, numbers, page_of, plain, table_with, titles, value
from viashap import MLP, ViaShapClassifier, ViaShapRegressor
from viashap.report import write_report

MARKUP = "<script>document.title='ran'</script><img src=/asked>"


@pytest.fixture(scope="module")
def churn(customers, tmp_path_factory):
    X = (
        customers[0][["age", "income", "plan"]]
        .replace({"plan": {"plus": MARKUP}})
        .rename(columns={"age": "<b>年齢$x$"})
    )
    y = customers[1]["binary"]
    model, path = fit(X, y), tmp_path_factory.mktemp("report") / "report.html"
    X = X.assign(branch=customers[0].region).set_axis(np.arange(600)[::-1] // 2)
    later = X.assign(income=X.income * 2)
    review = {"protected": "plan", "cutoff": 0.4, "challenger": model}
    write_report(model, X, pd.Series(y), path, segment="branch", compare=later, output="churn", **review)
    return model, X, y, later, path, path.read_text(encoding="utf-8")


def test_every_section_is_there_and_names_the_class_asked_for(churn):
    page = churn[-1]
    assert titles(page) == [
        "Summary and sign-off",
        "Model",
        "Data",
        "Performance and calibration",
        "Challenger",
        "Decisions at the cutoff",
        "Fairness: plan",
        "By segment: branch",
        "Drift",
        "Importance",
        "Each column's effect",
        "Audit",
        "Example rows",
    ]
    assert "Passed" in page
    assert "log-odds of 'churn'" in drawn_text(page)
    assert "Effect of <b>年齢$x$" in drawn_text(page)


def test_the_figures_are_those_of_the_models_own_predictions(churn):
    model, X, y, _, _, page = churn
    p = model.predict_proba(X)[:, 0]
    found = table_with(page, "Measure").Value
    assert float(found["AUC"]) == pytest.approx(roc_auc_score(y == "churn", p), abs=1e-4)
    assert float(found["Observed rate"]) == pytest.approx((y == "churn").mean(), abs=1e-4)
    low, high = numbers(table_with(page, "Measure")["95% interval"]["AUC"])
    assert low < float(found["AUC"]) < high
    assert value(table_with(page, "Cutoff")["Approval rate"]["Model"]) == pytest.approx((p <= 0.4).mean(), abs=1e-4)
    assert set(table_with(page, "Ahead").Ahead) == {"", "neither"}
    by_branch = table_with(page, "Segment")
    for label, rows in {"north": X.branch == "north", "(missing)": X.branch.isna()}.items():
        assert by_branch.Rows[label] == str(rows.sum())
        assert value(by_branch.AUC[label]) == pytest.approx(roc_auc_score(y[rows] == "churn", p[rows]), abs=1e-4)
    assert table_with(page, "Missing").Missing["income"] == f"{X.income.isna().mean():.1%}"


def test_drift_finds_the_column_that_changed_and_how_far_it_moved_the_score(churn):
    model, X, _, later, _, page = churn
    change = model.decision_function(X).mean() - model.decision_function(later).mean()
    columns = table_with(page, "Move in log-odds of 'churn'")
    moves = columns.iloc[:, -1].astype(float)
    assert columns.Reading.tolist() == ["large shift", "stable", "stable"]
    assert columns.index[0] == moves.abs().idxmax() == "income"
    assert moves.sum() == pytest.approx(change, abs=0.02)
    assert float(table_with(page, "Change").Change.iloc[0]) == pytest.approx(change, abs=0.01)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_every_picture_runs_nothing_and_asks_for_nothing(churn, tmp_path):
    *_, path, page = churn
    shutil.copy(path, tmp_path)
    (tmp_path / "frame.html").write_text(
        """<link rel=icon href="data:,"><iframe src=report.html width=700 onload="
        const page = this.contentDocument, shown = [...page.images].filter(image => image.naturalWidth > 300);
        const overflows = page.documentElement.scrollWidth > page.documentElement.clientWidth;
        document.body.textContent = [page.title, shown.length, page.scripts.length, overflows].join('|')"></iframe>"""
    )
    asked = []

    class Files(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/frame.html"
        command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", address]
        try:
            seen = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        finally:
            server.shutdown()
    assert f"Model report|{page.count('data:image/svg')}|0|false" in seen
    assert asked == ["/frame.html", "/report.html"]


def test_nothing_in_the_page_is_markup_of_the_users_or_an_address(churn):
    page = churn[-1]
    assert not re.search(r"<script|<b>|url\(|@import", page)
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "&lt;script&gt;" in page


def test_three_classes_of_a_learned_marginal_model(customers, tmp_path):
    X, y = customers[0][["age", "plan"]], customers[1]["multiclass"]
    model = fit(X, y, backbone=MLP(hidden=(8,)), value_function="marginal", max_epochs=1)
    page = page_of(model, X.assign(truth=y), y, segment="truth", compare=X[:50], challenger=model)
    area = roc_auc_score(y, model.predict_proba(X), multi_class="ovr", average="weighted")
    assert value(table_with(page, "Measure").Value["AUC"]) == pytest.approx(area, abs=1e-4)
    assert re.findall(r"<caption>For &#39;(\w+)&#39;, on", page) == ["high", "low", "mid"]
    assert table_with(page, "Segment").AUC.tolist() == ["–"] * 3
    write_report(model, X[:5], None, tmp_path / "r.html")
    assert "background rows" in drawn_text((tmp_path / "r.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize("task", ["regression", "targets"])
def test_a_regression_on_a_bare_array(customers, tmp_path, task):
    X, y = customers[0][["age"]].to_numpy(), customers[1][task]
    model = fit(X, y, ViaShapRegressor)
    page = page_of(model, X, y, segment=0, protected=X[:, 0] > 60, challenger=LinearRegression().fit(X, y))
    found = re.findall(r'<td>R²</td><td class="number">(.*?)</td>', page)
    assert [value(plain(each)) for each in found] == pytest.approx(
        r2_score(y, model.predict(X), multioutput="raw_values"), abs=1e-4
    )
    assert "The mean score of 'True' differs from that of 'False'" in facts(page)["Fairness: protected"]
    if task == "targets":
        write_report(model, X[:5], y[:5], tmp_path / "r.html")
        assert "units of 'visits'" in drawn_text((tmp_path / "r.html").read_text(encoding="utf-8"))


def test_one_row_with_no_outcome(churn, tmp_path):
    model, X = churn[:2]
    write_report(model, X.iloc[0].to_dict() | {"income": None}, None, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert titles(page)[2:5] == ["Data", "Predictions", "Importance"]
    assert "Gini" not in re.sub(r"base64,[^\"]+", "", page)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"segment": "shop"}, ValueError, "segment names 'shop'"),
        ({"y": ["churn"]}, ValueError, "each of the 600 rows"),
        ({"compare": {"income": 1}}, ValueError, "In the table to compare: X lacks"),
        ({"output": "predicted"}, ValueError, "one class for all rows"),
        ({"model": ViaShapClassifier()}, NotFittedError, "not fitted"),
        ({"model": "m.viashap"}, TypeError, "not a str"),
    ],
)
def test_bad_input_leaves_the_old_file_whole(churn, tmp_path, arguments, error, message):
    path = tmp_path / "r.html"
    path.write_text("old")
    with pytest.raises(error, match=message):
        write_report(**{"model": churn[0], "X": churn[1], "y": churn[2], "path": path} | arguments)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
