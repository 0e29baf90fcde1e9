import numpy as np
import pytest

from viashap import MLP, Exact, ViaShapClassifier, plot_history


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def learned(customers):
    return ViaShapClassifier(MLP(hidden=(8,)), max_epochs=3, random_state=0).fit(customers[0], customers[1]["binary"])


def test_the_audit_plot_sets_the_models_values_against_the_truth(learned, customers):
    audit = learned.audit(customers[0][:6])
    ax = audit.plot()
    pairs = zip(audit.truth.ravel(), audit.values.ravel(), strict=True)
    assert sorted(map(tuple, ax.collections[0].get_offsets())) == sorted(pairs)
    assert f"mean cosine {audit.cosine.mean():.4f}" in ax.get_title("left")
    assert "the baseline row" in ax.get_title("left")
    assert "log-odds of 'stay'" in ax.get_xlabel()


def test_a_learned_backbone_has_a_curve_for_each_loss(learned):
    ax, history = plot_history(learned.history_), learned.history_
    assert legend(ax)[:2] == ["prediction loss", "Shapley loss"]
    curves = [list(line.get_ydata()) for line in ax.lines]
    for name in ("prediction_loss", "val_prediction_loss", "shapley_loss", "val_shapley_loss"):
        assert history[name].tolist() in curves
    assert list(ax.lines[2].get_xdata()) == [history.epoch[np.argmin(history.val_loss)]]


def test_the_exact_backbone_has_a_curve_for_each_kind_even_with_no_held_out_rows(customers):
    model = ViaShapClassifier(Exact(members=1), max_epochs=2, validation_fraction=None, random_state=0)
    history = model.fit(customers[0], customers[1]["binary"]).history_
    ax = plot_history(history)
    assert legend(ax) == [*history.kind.unique(), "epoch kept"]
    assert ax._repr_png_().startswith(b"\x89PNG")
