"""Models small enough to fit hundreds of times, one for each backbone."""

import numpy as np
import pytest

from viashap import KAN, MLP, Exact, RbfKAN, ViaShapClassifier, ViaShapRegressor, WideMLP

LEARNED = {"kan": KAN, "rbf_kan": RbfKAN, "mlp": MLP, "wide_mlp": WideMLP}
BACKBONES = ["exact", *LEARNED]

every_backbone = pytest.mark.parametrize("backbone", BACKBONES)
both_trainers = pytest.mark.parametrize("backbone", ["exact", "mlp"])
no_warning = pytest.mark.filterwarnings("error")


def classifier(backbone="exact", **params):
    return _tiny(ViaShapClassifier, backbone, params)


def regressor(backbone="exact", **params):
    return _tiny(ViaShapRegressor, backbone, params)


def _tiny(kind, backbone, params):
    params = {"max_epochs": 2, "random_state": 0} | params
    if backbone == "paper":
        return kind.paper("kan", backbone__hidden=(8,), shapley_loss__coalitions=2, **params)
    return kind(Exact(members=1, bins=8) if backbone == "exact" else LEARNED[backbone]((8,))).set_params(**params)


def raw(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def assert_same_model(first, second, X, second_X=None):
    """To the last bit, in scores and in values."""
    second_X = X if second_X is None else second_X
    assert np.ptp(raw(first, X)) > 0, "a constant model would equal any other"
    np.testing.assert_array_equal(raw(first, X), raw(second, second_X))
    np.testing.assert_array_equal(first.explain(X).values, second.explain(second_X).values)
