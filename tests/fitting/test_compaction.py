import numpy as np
import pandas as pd
import pytest

from viashap import Exact, ViaShapClassifier, ViaShapRegressor
from viashap.fitting import exact
from viashap.fitting.compaction.selection import Selection


def test_selection_takes_the_features_that_refitting_every_choice_would():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(40, 6)) @ rng.normal(size=(6, 300)) + rng.normal(size=(40, 300))).astype(np.float32)
    target = features.T @ rng.normal(size=(40, 2))
    selection, chosen = Selection(features, target, most=8), []
    for _ in range(8):
        others = [feature for feature in range(40) if feature not in chosen]
        chosen.append(min(others, key=lambda new: np.linalg.lstsq(features[[*chosen, new]].T, target)[1].sum()))
        selection.add_best(selection.gains())
    assert selection.chosen == chosen
    weights, errors, *_ = np.linalg.lstsq(features[chosen].T, target)
    np.testing.assert_allclose(selection.weights(target), weights, atol=0.02)
    assert selection.error == pytest.approx(errors.sum() / 300 / (1 - 8 / 300) ** 2, rel=0.01)


def size(model, kind, field):
    return sum(len(getattr(term, field)) for term in model.model_.terms if term.kind == kind)


@pytest.mark.parametrize("task", ["monotone number", "three classes"])
def test_a_compact_model_is_far_smaller_and_scores_new_rows_as_the_ensemble_does(task, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 18))).add_prefix("x")
    y = np.sin(X.x0 + X.x1) + np.sign(X.x2) * (X.x3 > 0) + X.x4 + rng.normal(size=3000)
    model = ViaShapRegressor(Exact(members=4), monotonic_cst={"x4": 1}, random_state=0)
    if task == "three classes":
        model, y = ViaShapClassifier(Exact(members=4), random_state=0), np.digitize(y, [-0.7, 0.7])
    monkeypatch.setattr("viashap.fitting.ensemble.stack", lambda _, rows: np.full(rows.scores.shape[-1], 0.22))
    monkeypatch.setattr("viashap.fitting.prospects.Prospects.is_hopeless", lambda *_: False)
    compact = model.fit(X[:1500], y[:1500])
    monkeypatch.setattr(exact, "compacted", lambda candidate, _: candidate)
    whole = type(model)(**model.get_params(deep=False)).fit(X[:1500], y[:1500])

    assert 0 < size(compact, "cosine_units", "wire_column") < size(whole, "cosine_units", "wire_column") / 3
    assert 0 < size(compact, "trees", "leaves") < size(whole, "trees", "leaves") / 2
    new = X[1500:]
    assert (compact.raw_score(new) - whole.raw_score(new)).std() < 0.1 * whole.raw_score(new).std()
    spreads = [each.explain(new[:200], spread=True).spread.mean() for each in (compact, whole)]
    assert 0.6 < spreads[0] / spreads[1] < 1.4
    if task == "monotone number":
        assert (compact.predict(new.assign(x4=new.x4 + 0.05)) >= compact.predict(new) - 1e-9).all()
