"""Every model that learns its values audits itself at the end of its fit, and says what it found."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression

import viashap
from tests.estimators.tiny import regressor
from viashap.games import cosine, enumerate_shapley
from viashap.report import write_report

X = np.random.default_rng(0).normal(size=(400, 4))
Y = X[:, 0] + X[:, 1] * X[:, 2]
DIGITS, LABELS = load_digits(n_class=3, return_X_y=True)
DIGITS = DIGITS[:80].reshape(80, 8, 8) / 16
LABELS = LABELS[:80]


@pytest.fixture(scope="module")
def poor():
    model = regressor("mlp", backbone__gate=False, shapley_loss__beta=0)
    return model.fit(X[:380], Y[:380], X_val=X[380:], y_val=Y[380:])


def test_the_figure_is_that_of_an_enumeration_of_the_held_out_rows(poor):
    baseline = np.asarray(poor.baseline_, float)
    truth = [
        enumerate_shapley(lambda present, row=row: poor.predict(np.where(present, row, baseline)), 4) for row in X[380:]
    ]
    expected = cosine(poor.explain(X[380:]).values, truth).mean()
    assert expected < 0.9
    assert poor.fidelity_.cosine == pytest.approx(expected, abs=1e-4)
    assert (poor.fidelity_.rows, poor.fidelity_.is_held_out, poor.fidelity_.passed) == (20, True, False)


def test_poor_values_are_not_called_shapley_values_anywhere(poor, tmp_path):
    poor.save(tmp_path / "model.viashap")
    model = viashap.load(tmp_path / "model.viashap")
    sentence = str(poor.fidelity_)
    assert f"not Shapley values: cosine {poor.fidelity_.cosine:.2f}" in sentence
    e = model.explain(X[:30])
    plots = [e[0].plot.waterfall(), e.plot.bar(), e.plot.beeswarm(), e.plot.dependence("x0")]
    texts = [repr(e), repr(e[0]), e._repr_html_(), e.to_frame().attrs["fidelity"], e.reasons().attrs["fidelity"]]
    assert all(sentence in text for text in [*texts, *(ax.get_xlabel() for ax in plots)])
    write_report(model, X, Y, tmp_path / "report.html")
    assert sentence in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_good_values_pass_and_exact_ones_need_no_figure():
    learned = regressor("kan", max_epochs=10).fit(X, X[:, 0] - X[:, 1])
    assert str(learned.fidelity_).startswith("Learned Shapley values, with a cosine of")
    assert regressor().fit(X, Y).fidelity_ is None


def test_with_no_held_out_rows_it_says_that_it_took_training_rows():
    assert "32 training rows" in str(regressor("mlp", validation_fraction=None).fit(X, Y).fidelity_)


def test_fastshap_is_judged_against_the_known_values_of_a_linear_model():
    weights = np.array([1.0, -2, 3, 0.5])
    model = LinearRegression().fit(X, X @ weights)
    explainer = viashap.FastShap(model, reference=np.zeros((1, 4)), coalitions=2, max_epochs=1, random_state=0)
    e = explainer.fit(X[:380], X_val=X[380:]).explain(X[380:])
    assert explainer.fidelity_.cosine == pytest.approx(cosine(e.values, X[380:] * weights).mean(), abs=1e-4)
    assert e.fidelity == explainer.fidelity_


def test_learned_maps_keep_the_audit_of_their_held_out_images(tmp_path):
    model = viashap.ViaShapImageClassifier(viashap.UNet(width=2), patch_size=4, max_epochs=1, random_state=0)
    model.fit(DIGITS[:78], LABELS[:78], X_val=DIGITS[78:], y_val=LABELS[78:]).save(tmp_path / "model.viashap")
    assert model.fidelity_.cosine == pytest.approx(model.audit(DIGITS[78:]).cosine.mean(), abs=1e-5)
    e = viashap.load(tmp_path / "model.viashap").explain(DIGITS[:2])
    assert e.fidelity == model.fidelity_
    assert e.plot.gallery().get_supxlabel().replace("\n", " ") == str(e.fidelity)
    assert e[0].plot.map().texts[0].get_text().replace("\n", " ") == str(e.fidelity)

    rival = viashap.ImageFastShap(model, width=2, max_epochs=1, random_state=0).fit(DIGITS)
    assert rival.explain(DIGITS[:2]).fidelity == rival.fidelity_ != model.fidelity_


def test_the_default_maps_are_exact():
    model = viashap.ViaShapImageClassifier(max_epochs=1, random_state=0).fit(DIGITS, LABELS)
    e = model.explain(DIGITS[:1])
    assert e.values.shape == (1, 4, 4, 3)
    assert e.fidelity is None
    assert model.audit(DIGITS[:1], max_coalitions=1024).r2.min() > 0.999
