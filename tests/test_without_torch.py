"""Exact models and scorecards fit and serve in a process that cannot import torch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.estimators.tiny import classifier

ROOT = Path(__file__).parents[1]

SERVICE = """
import sys

from importlib.machinery import PathFinder

find_spec = PathFinder.find_spec
PathFinder.find_spec = staticmethod(lambda name, *more: None if name == "torch" else find_spec(name, *more))

import numpy as np, pandas as pd, viashap
from viashap.cli import main
from viashap.report import write_report

model, X = viashap.load("m.viashap"), pd.read_csv("rows.csv")
e = model.explain(X)
assert model.audit(X[:3]).passed and len(e.reasons(1)) == len(X)
e[0].plot.waterfall().figure.savefig("waterfall.png")
write_report(model, X, model.predict(X), "report.html")
np.savez("found.npz", e.values, model.predict_proba(X), model.explain_interactions(X, "population").values)
for command in "predict", "explain":
    assert main([command, "m.viashap", "rows.csv", "-o", f"{command}.csv"]) == 0
assert viashap.load(sys.argv[1]).n_features_in_ == 5
for backbone in viashap.Exact(members=2), "scorecard":
    assert viashap.ViaShapClassifier(backbone, max_epochs=2).fit(X, X.age > X.age.median()).audit(X[:2]).passed
for needs_torch in (
    lambda: viashap.load(sys.argv[2]),
    lambda: viashap.ViaShapClassifier("kan").fit(X, X.age > X.age.median()),
    lambda: viashap.FastShap,
    lambda: viashap.ViaShapImageClassifier,
):
    try:
        needs_torch()
    except ImportError as error:
        print(error)
"""


def test_an_exact_model_fits_and_serves_without_torch(customers, tmp_path):
    model, X = classifier().fit(customers[0], customers[1]["binary"]), customers[0][:20]
    model.save(tmp_path / "m.viashap")
    X.to_csv(tmp_path / "rows.csv", index=False)
    stored = [ROOT / f"tests/stored_models/format_1/{name}.viashap" for name in ("exact", "kan")]
    result = subprocess.run([sys.executable, "-c", SERVICE, *stored], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("pip install 'viashap[torch]'") == 4

    expected = model.explain(X).values, model.predict_proba(X), model.explain_interactions(X, "population").values
    for found, wanted in zip(np.load(tmp_path / "found.npz").values(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "explain.csv").score, model.raw_score(X), atol=1e-4)
    assert pd.read_csv(tmp_path / "predict.csv").prediction.tolist() == model.predict(X).tolist()
