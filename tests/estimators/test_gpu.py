import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from viashap import Exact, ViaShapClassifier, load

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "params",
    [
        {"backbone": Exact(members=2), "monotonic_cst": {"age": -1}},
        {"backbone": Exact(members=2), "value_function": "marginal"},
        {"backbone": "kan"},
        {"backbone": "rbf_kan"},
        {"backbone": "mlp", "value_function": "marginal"},
        {"backbone": "wide_mlp", "value_function": "conditional"},
    ],
)
def test_a_model_fitted_on_a_gpu_scores_alike_without_one(customers, params, tmp_path, monkeypatch):
    X, y = customers[0], customers[1]["binary"]
    model = ViaShapClassifier(**params, device="cuda", max_epochs=10, random_state=0).fit(X[:500], y[:500])
    scores, values = model.decision_function(X), model.explain(X).values
    assert model.score(X[500:], y[500:]) > 0.7
    model.save(tmp_path / "m.viashap")
    pickled = pickle.dumps(model)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    for copy in load(tmp_path / "m.viashap"), pickle.loads(pickled):
        with nullcontext() if isinstance(model.backbone, Exact) else pytest.warns(UserWarning, match="on the CPU"):
            np.testing.assert_allclose(copy.decision_function(X), scores, atol=1e-4 * np.abs(scores).max())
            np.testing.assert_allclose(copy.explain(X).values, values, atol=1e-4 * np.abs(values).max())


def test_units_that_learn_on_a_gpu_are_as_good_as_on_the_cpu(customers):
    X, y = customers[0], customers[1]["multiclass"]
    models = [ViaShapClassifier(device=device, random_state=0).fit(X, y) for device in ("cuda", "cpu")]
    on_gpu, on_cpu = (model.history_.groupby("kind").val_loss.min() for model in models)
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=0.1)
    assert models[0].audit(X[:5]).passed
