import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from viashap import ImageFastShap, ResNet18, ShapleyLoss, UNet, ViaShapImageClassifier, load, plot_history
from viashap.games import cosine, enumerate_shapley
from viashap.images import scorer
from viashap.neural import loop

ROOT = Path(__file__).parents[2]
COLOURS = np.array(["red", "green", "$blue$"])


def squares(count, seed, classes=3):
    """Noisy images of 2 × 3 patches. One patch, at `places`, has the colour that is the label."""
    rng = np.random.default_rng(seed)
    X = rng.integers(70, 130, (count, 8, 12, 3), dtype=np.uint8)
    colours, places = rng.integers(classes, size=count), rng.integers(6, size=count)
    for image, colour, (row, column) in zip(X, colours, zip(*np.divmod(places * 4, 12), strict=True), strict=True):
        image[4 * row : 4 * row + 4, column : column + 4, colour] = 250
    return X, COLOURS[colours], places


X, y, _ = squares(320, 0)
X_new, y_new, PLACES = squares(40, 1)


def small(**params):
    return ViaShapImageClassifier(UNet(4), 4, crop=False, max_epochs=1, random_state=0).set_params(**params)


@pytest.fixture(scope="module")
def model():
    return small(max_epochs=10).fit(X, y)


@pytest.fixture(scope="module")
def binary():
    return small(max_epochs=6).fit(*squares(240, 0, classes=2)[:2])


def true_values(model, image):
    """Through the public scores alone, by painting the baseline over absent patches."""

    def game(present):
        kept = present.reshape(-1, 2, 3, 1).repeat(4, 1).repeat(4, 2)
        return model.decision_function(np.where(kept, image, model.baseline_))

    return enumerate_shapley(game, 6)


def test_it_learns_the_class_and_points_at_its_cause(model):
    assert model.score(X_new, y_new) > 0.95
    e = model.explain(X_new)
    assert e.values.shape == (40, 2, 3, 3)
    assert (e.to_frame("predicted").to_numpy().argmax(1) == PLACES).mean() > 0.9
    assert e[0].reasons(1).feature.item() == f"patch ({PLACES[0] // 3}, {PLACES[0] % 3})"
    np.testing.assert_allclose(e.base_values + e.values.sum((1, 2)), model.decision_function(X_new), atol=1e-4)
    assert np.median(model.predict_proba(X_new).max(1)) > 0.95  # label smoothing alone stops at 0.93


def test_maps_are_the_shapley_values_and_the_audit_agrees(model):
    truth = np.array([true_values(model, image) for image in X_new[:8]])
    assert cosine(model.explain(X_new[:8]).values.reshape(8, 6, 3), truth).mean() > 0.97
    predicted = model.predict_proba(X_new[:8]).argmax(1)
    np.testing.assert_allclose(model.audit(X_new[:8]).truth, truth[np.arange(8), :, predicted], atol=1e-4)


def test_the_shapley_loss_is_what_makes_them_so(model):
    twin = small(max_epochs=10, shapley_loss__beta=0).fit(X, y)
    assert twin.audit(X_new[:8]).r2.mean() < model.audit(X_new[:8]).r2.mean() - 0.1


def test_two_classes_have_one_map_of_log_odds(binary):
    images = squares(20, 2, classes=2)[0]
    assert binary.explain(images).values.shape == (20, 2, 3)
    assert binary.decision_function(images).shape == (20,)
    audit = binary.audit(images[0], output=binary.classes_[0])
    np.testing.assert_allclose(audit.truth[0], -true_values(binary, images[0]), atol=1e-4)
    areas = binary.curves(images).areas
    assert areas.inclusion["ViaSHAP"] > areas.inclusion["random"]


def test_curves_match_a_count_by_hand(model):
    e = model.explain(X_new)
    curves = model.curves(X_new, {"reversed": -e.values})
    best = e.to_frame("predicted").to_numpy().argmax(1)
    kept = (best[:, None] == np.arange(6)).reshape(-1, 2, 3, 1).repeat(4, 1).repeat(4, 2)
    for frame, mask in [(curves.inclusion, kept), (curves.exclusion, ~kept)]:
        agrees = model.predict(np.where(mask, X_new, model.baseline_)) == model.predict(X_new)
        assert frame["ViaSHAP"][1 / 6] == agrees.mean()
    assert curves.areas.inclusion.sort_values().index.tolist() == ["reversed", "random", "ViaSHAP"]
    assert curves.areas.exclusion.sort_values().index.tolist() == ["ViaSHAP", "random", "reversed"]
    assert "reversed" in repr(curves)
    assert len(curves.plot("exclusion").lines) == 3
    named = model.curves(X_new, {"a long rival": e})
    assert named.plot().get_legend().texts[1].get_text() == f"a long rival ({named.areas.inclusion.iloc[1]:.3f})"
    with pytest.raises(ValueError, match=r"'short' must be finite and of shape \(40, 2, 3, 3\)"):
        model.curves(X_new, {"short": e[:3]})
    with pytest.raises(ValueError, match="is taken"):
        model.curves(X_new, {"random": e})


def test_fastshap_learns_the_values_and_leaves_the_model_alone(model):
    before = model.decision_function(X_new)
    fastshap = ImageFastShap(model, width=4, max_epochs=6, random_state=0).fit(X)
    assert fastshap.audit(X_new[:8]).cosine.mean() > 0.9
    e = fastshap.explain(X_new)
    np.testing.assert_allclose(e.base_values + e.values.sum((1, 2)), before, atol=1e-4)
    np.testing.assert_array_equal(model.decision_function(X_new), before)
    with pytest.raises(TypeError, match="must be a ViaShapImageClassifier"):
        ImageFastShap(len).fit(X)


def test_plots_draw_the_class_asked_for(model, tmp_path):
    e = model.explain(X_new[:2])
    ax = Figure().add_subplot()
    assert e[1].plot.map(ax, output="$blue$") is ax
    np.testing.assert_array_equal(ax.images[1].get_array(), e.values[1, ..., 0])
    assert ax.images[1].colorbar.vmax == -ax.images[1].colorbar.vmin == np.abs(e.values[1, ..., 0]).max()
    gallery = e.plot.gallery(["predicted", "red"])
    np.testing.assert_array_equal(gallery.axes[5].images[1].get_array(), e.values[1, ..., 2])
    gallery.savefig(tmp_path / "gallery.png")
    with pytest.raises(ValueError, match="draws one image"):
        e.plot.map()
    with pytest.raises(ValueError, match="Pick rows"):
        e.plot.gallery(["red"] * 100)


def test_shap_draws_the_export(model, binary):
    shap, pyplot = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    e = model.explain(X_new[:2])
    np.testing.assert_allclose(e.to_shap().values[:, 4:, :4].sum((1, 2, 3)), e.values[:, 1, 0])
    for exported, maps in [(e.to_shap(), 6), (e[0].to_shap("red"), 1), (binary.explain(X_new[:2]).to_shap(), 2)]:
        shap.image_plot(exported, show=False)
        assert sum(len(ax.images) == 2 for ax in pyplot.gcf().axes) == maps
        pyplot.close()


def test_a_folder_gives_the_model_that_its_array_gives(tmp_path):
    order = np.argsort(y[:30], kind="stable")
    for number, position in enumerate(order):
        (tmp_path / y[position]).mkdir(exist_ok=True)
        Image.fromarray(X[position]).save(tmp_path / y[position] / f"{number:02}.png")
    from_files = small(image_size=(8, 12)).fit(tmp_path, X_val=tmp_path)
    from_array = small().fit(X[order], y[order], X_val=X[order], y_val=y[order])
    e = from_files.explain(tmp_path)
    np.testing.assert_array_equal(e.values, from_array.explain(X[order]).values)
    np.testing.assert_array_equal(e.data, X[order])
    assert e.index[0] == str(tmp_path / "$blue$" / "00.png")
    assert from_files.score(tmp_path) == from_array.score(X[order], y[order])


def test_batches_do_not_change_the_answer(model, monkeypatch):
    whole = model.explain(X_new[:5]).values
    np.testing.assert_allclose(model.explain(X_new[0]).values, whole[:1], atol=1e-5)
    monkeypatch.setitem(scorer._BATCH_PIXELS, "cpu", 2 * 8 * 12)
    np.testing.assert_allclose(model.explain(X_new[:5].astype(float)).values, whole, atol=1e-5)
    monkeypatch.setattr(scorer, "MAX_RESULT_CELLS", 100)
    with pytest.raises(ValueError, match="Explain fewer images"):
        model.explain(X_new)


def test_saving_and_pickling_keep_the_maps(model, tmp_path):
    model.save(tmp_path / "m.viashap")
    for copy in (load(tmp_path / "m.viashap"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.explain(X_new).values, model.explain(X_new).values)
        np.testing.assert_array_equal(copy.predict(X_new), model.predict(X_new))


@pytest.mark.parametrize("warm_up_epochs", [0, 1, 3])
def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path, monkeypatch, warm_up_epochs):
    resumed = small(max_epochs=2, warm_up_epochs=warm_up_epochs, crop=True, checkpoint=tmp_path / "fit")
    state = torch.get_rng_state()
    unbroken = clone(resumed).set_params(checkpoint=None).fit(X[:40], y[:40])
    assert torch.equal(torch.get_rng_state(), state)
    judge = loop._judge_epoch

    def interrupt(progress, *others):
        if len(progress.history) == 2:
            raise KeyboardInterrupt
        judge(progress, *others)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_judge_epoch", interrupt)
        resumed.fit(X[:40], y[:40])
    with pytest.raises(NotFittedError):
        resumed.predict(X)
    np.testing.assert_array_equal(resumed.fit(X[:40], y[:40]).explain(X_new).values, unbroken.explain(X_new).values)


def test_warm_up_epochs_teach_the_class_and_the_others_the_maps(tmp_path):
    warmed = small(warm_up_epochs=8, max_epochs=2).fit(X, y)
    assert warmed.history_.epoch.tolist() == list(range(1, 11))
    assert warmed.history_.shapley_loss.isna().tolist() == [True] * 8 + [False] * 2
    assert warmed.history_.prediction_loss[8] < small(max_epochs=2).fit(X, y).history_.prediction_loss[0] / 2
    assert warmed.audit(X_new[:8]).cosine.mean() > 0.9
    warmed.save(tmp_path / "model")
    assert load(tmp_path / "model").history_.equals(warmed.history_)
    assert plot_history(warmed.history_).get_xlim()[1] >= 10


def test_weights_of_zero_drop_images_and_class_weights_are_sample_weights():
    def scores(count, sample_weight=None, **params):
        return small(**params).fit(X[:count], y[:count], sample_weight).decision_function(X_new)

    np.testing.assert_array_equal(scores(40, np.arange(40) < 30), scores(30))
    np.testing.assert_array_equal(scores(30, class_weight={"red": 3}), scores(30, np.where(y[:30] == "red", 3, 1)))
    assert not np.array_equal(scores(30, class_weight={"red": 3}), scores(30))


@pytest.mark.parametrize("backbone", ["resnet18", "resnet50", "unet"])
def test_the_published_setting_has_no_gate(backbone):
    model = ViaShapImageClassifier.paper(backbone, backbone__width=2, max_epochs=1).fit(X[:9, ..., 0] / 255, y[:9])
    assert (model.shapley_loss.beta, model.shapley_loss.coalitions) == (8, 4)
    e = model.explain(model.baseline_)
    assert e.values.shape == (1, 4, 6, 3)
    assert e.values.any()
    assert not e.base_values.any()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"patch_size": 3}, r"8 × 12 pixels.*one of \[1, 2, 4\]"),
        ({"patch_size": 0}, "patch_size must be a whole number"),
        ({"backbone": "vgg"}, "'resnet18', 'resnet50', 'unet'"),
        ({"backbone": ResNet18(0)}, "width must be"),
        ({"image_size": (8, 12, 3)}, "image_size must be"),
        ({"warm_up_epochs": -1}, "warm_up_epochs must be a whole number of at least 0"),
        ({"flip": "no"}, "flip must be"),
        ({"shapley_loss": ShapleyLoss(link="none")}, "without the plain head, link"),
    ],
)
def test_wrong_settings(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(X, y)


def test_wrong_data(model):
    with pytest.raises(ValueError, match=r"X \* 255"):
        model.predict(X / 255)
    with pytest.raises(ValueError, match="requires y"):
        small().fit(X)
    with pytest.raises(ValueError, match="y_val needs X_val"):
        small().fit(X, y, y_val=y)


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "examples" / "images.py"))
    assert example["model"].score(example["X_test"], example["y_test"]) > 0.9
    assert example["audit"].to_frame().largest_error.max() < 1e-4
    assert (tmp_path / "digits.png").exists()


@pytest.mark.gpu
def test_a_model_from_the_gpu_scores_alike_on_the_cpu():
    model = small(max_epochs=10, device="cuda").fit(X, y)
    on_gpu = model.explain(X_new).values
    assert model.score(X_new, y_new) > 0.95
    np.testing.assert_allclose(model.set_params(device="cpu").explain(X_new).values, on_gpu, atol=0.02)
