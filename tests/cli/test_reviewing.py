from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from viashap import Exact, ViaShapClassifier, ViaShapRegressor, load, report
from viashap.io import sheet_source


def test_audit_draws_from_the_whole_file(run, monkeypatch):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", 700)
    assert "30 of 30 rows are close" in run("audit churn.viashap customers.csv --rows 30 -o audit.csv").out
    written = pd.read_csv("audit.csv")
    assert written.row.is_unique
    assert written.row.min() < 150 < 450 < written.row.max()
    assert written.cosine.min() > 0.999


def test_a_failed_audit_has_a_status_of_its_own(run, monkeypatch):
    true_audit = ViaShapClassifier.audit

    def backwards(model, X):
        audit = true_audit(model, X)
        return replace(audit, values=-audit.values)

    monkeypatch.setattr(ViaShapClassifier, "audit", backwards)
    assert "0 of 3 rows are close" in run("audit churn.viashap customers.csv --rows 3 -o audit.csv", status=3).out
    assert len(pd.read_csv("audit.csv")) == 3


def test_report_finds_the_target_that_fit_was_given(run, customers):
    table = pd.read_csv("customers.csv").assign(branch=np.where(np.arange(600) % 2, "<script>", "Leeds"))
    table.to_csv("test.csv", index=False)
    run("report churn.viashap test.csv --segment Branch --compare customers.csv")
    page = Path("report.html").read_text(encoding="utf-8")
    auc = roc_auc_score(table.churn == "stay", load("churn.viashap").decision_function(customers[0]))
    assert f"{auc:.4f}" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_regressors_target_is_read_as_numbers(run, refused, customers, monkeypatch):
    X, y = customers[0], customers[1]["regression"]
    ViaShapRegressor(Exact(members=2), max_epochs=1).fit(X, y).save("spend.viashap")
    X.assign(spend=y).to_csv("spend.csv", sep=";", decimal=",", index=False)
    assert "--target" in refused("report spend.viashap spend.csv")
    assert "once for each" in refused("report spend.viashap spend.csv -t spend -t age")
    given = []
    monkeypatch.setattr(report, "write_report", lambda model, X, y, *_, **__: given.append(y))
    run("report spend.viashap spend.csv -t spend")
    assert given[0].tolist() == pytest.approx(y)


def test_an_unknown_label_is_named_with_its_line(refused):
    Path("test.csv").write_text(Path("customers.csv").read_text() + "0600,30,,0,pro,north,maybe\n")
    assert "line 602, column 'churn': 'maybe' is not one of" in refused("report churn.viashap test.csv")
