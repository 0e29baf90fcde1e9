import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from sklearn.metrics import log_loss
from torch import nn

from viashap import ViaShapClassifier, load
from viashap.neural.layers import SplineLayer
from viashap.neural.optimisers import Optimiser
from viashap.neural.published import published_weights


def small(backbone, **params):
    """A fit to labels that are noise, so that its validation loss soon stalls."""
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(60, 3)), np.arange(60) % 2
    settings = {"backbone__hidden": (8,), "shapley_loss__coalitions": 2, "random_state": 0} | params
    return ViaShapClassifier.paper(backbone, **settings).fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:]), X


def test_a_spline_trains_as_coefficients_times_a_scale_and_is_then_folded():
    layer, x = SplineLayer(4, 3), torch.linspace(-1.5, 1.5, 20).reshape(5, 4)
    knots = np.linspace(-2.2, 2.2, 12)
    bumps = [np.nan_to_num(BSpline.basis_element(knots[m : m + 5], extrapolate=False)(x)) for m in range(8)]
    with published_weights(layer, seed=0):
        weight, scale = sorted(layer.parameters(), key=lambda each: -each.numel())
        start = layer.weight.detach().reshape(3, 9, 4)
        assert start[:, :8].abs().max() <= 0.01 / 2 < start[:, 8].abs().max()

        # The same layer, written out on copies of its parameters.
        copies = [nn.Parameter(each.detach().clone()) for each in (weight.view(3, 9, 4), scale[:, 0])]

        def written_out():
            splines = torch.einsum("mbi,omi,oi->bo", torch.tensor(np.array(bumps)).float(), copies[0][:, :8], copies[1])
            return splines + nn.functional.silu(x) @ copies[0][:, 8].T

        optimiser = torch.optim.Adam([weight, scale, *copies], 0.05)
        for _ in range(10):
            optimiser.zero_grad()
            sum((output - x[:, :3].sin()).square().mean() for output in (layer(x), written_out())).backward()
            optimiser.step()
    assert type(layer) is SplineLayer
    assert list(layer.state_dict()) == ["weight"]
    torch.testing.assert_close(layer(x), written_out(), atol=1e-4, rtol=1e-4)


def test_three_classes_are_fitted_by_the_squared_error_of_their_probabilities():
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.arange(60) % 3
    model = ViaShapClassifier.paper(backbone__hidden=(8,), shapley_loss__coalitions=2, max_epochs=1, random_state=0)
    model.fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:])
    expected = np.square(model.predict_proba(X[30:]) - np.eye(3)[y[30:]]).mean()
    assert model.history_.val_prediction_loss[0] == pytest.approx(expected, rel=1e-4)


def test_the_other_published_setting_has_no_link_and_learns_a_bias():
    model, _ = small("kan", link=False, max_epochs=2)
    assert model.shapley_loss.link == "none"
    assert model.model_.network.bias.item() != 0


def test_the_rate_is_halved_as_torchs_scheduler_would(monkeypatch):
    rates, step = [], Optimiser.step
    monkeypatch.setattr(Optimiser, "step", lambda self: (step(self), rates.append(self._adam.param_groups[0]["lr"])))
    model, _ = small("mlp", learning_rate=0.05)  # one step an epoch
    optimiser, expected = torch.optim.SGD([nn.Parameter(torch.zeros(1))], 0.05), []
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=3, threshold=0)
    for loss in model.history_.val_loss:
        expected.append(optimiser.param_groups[0]["lr"])
        scheduler.step(loss)
    assert rates == expected
    assert rates[-1] <= 0.05 / 4


def test_a_published_kan_resumes_and_is_saved_as_any_other(tmp_path):
    whole, X = small("kan", learning_rate=0.05)
    assert whole.n_iter_ > 10

    def interrupt(record):
        if record["epoch"] == whole.n_iter_ - 1:
            raise KeyboardInterrupt

    resumed = ViaShapClassifier(**whole.get_params(deep=False)).set_params(checkpoint=tmp_path / "fit")
    rows = {"X": X[:30], "y": np.arange(30) % 2, "X_val": X[30:], "y_val": np.arange(30) % 2}
    with pytest.raises(KeyboardInterrupt):
        resumed.fit(**rows, callback=interrupt)
    resumed.fit(**rows).save(tmp_path / "model")
    assert resumed.history_.loss.tolist() == whole.history_.loss.tolist()
    np.testing.assert_array_equal(load(tmp_path / "model").explain(X).values, whole.explain(X).values)


def test_validation_rows_are_not_oversampled():
    X, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 10 == 0
    model = ViaShapClassifier.paper("mlp", backbone__hidden=(8,), max_epochs=1, random_state=0)
    model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    expected = log_loss(y[60:], model.predict_proba(X[60:]))
    assert model.history_.val_prediction_loss[0] == pytest.approx(expected, rel=1e-5)
