import runpy
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return runpy.run_path(str(EXAMPLES / name)), {path.name for path in folder.iterdir()}


def test_churn(tmp_path, monkeypatch):
    names, files = run("churn.py", tmp_path, monkeypatch)
    assert files == {"reasons.csv", "waterfall.png", "report.html", "churn.viashap"}
    left = names["test"].outcome == "churn"
    assert roc_auc_score(left, names["churn"]) > roc_auc_score(left, names["risk"][left.index]) - 0.03
    reasons = pd.read_csv(tmp_path / "reasons.csv")
    assert set(reasons.value[(reasons.feature == "contract") & (reasons.contribution > 0.3)]) == {"monthly"}


def test_regression(tmp_path, monkeypatch, capsys):
    names, files = run("regression.py", tmp_path, monkeypatch)
    assert files == {"bmi.png", "interactions.png"}
    test = names["X_test"], names["y_test"]
    assert names["model"].score(*test) > LinearRegression().fit(names["X_train"], names["y_train"]).score(*test) - 0.1
    assert "Passed" in capsys.readouterr().out
