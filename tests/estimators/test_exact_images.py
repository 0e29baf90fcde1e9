import pickle

import numpy as np
import pytest
from PIL import Image

from tests.estimators.test_image_classifier import squares
from viashap import ExactCNN, ImageFastShap, InputError, UNet, ViaShapImageClassifier, load
from viashap.games import enumerate_shapley
from viashap.images import patches, scorer

X, y, _ = squares(320, 0)
X_new, y_new, PLACES = squares(40, 1)
SINGLES = np.arange(6).reshape(2, 3)


def small(**params):
    return ViaShapImageClassifier(ExactCNN(6), 4, crop=False, max_epochs=1, random_state=0).set_params(**params)


@pytest.fixture(scope="module")
def model():
    return small(max_epochs=6).fit(X, y)


def true_values(model, image, references, players=SINGLES):
    """Through the public scores alone, by painting each reference over the absent patches."""
    pixels = players.repeat(model.patch_size, 0).repeat(model.patch_size, 1)

    def game(present):
        kept = present[:, pixels, None]
        return np.mean([model.decision_function(np.where(kept, image, each)) for each in references], 0)

    return enumerate_shapley(game, players.max() + 1)


def test_it_learns_the_class_and_points_at_its_cause(model):
    assert model.score(X_new, y_new) > 0.95
    assert (model.explain(X_new).to_frame("predicted").to_numpy().argmax(1) == PLACES).mean() > 0.75  # chance is 1 in 6
    assert "shapley_loss" not in model.history_


def test_mixing_changes_the_fit_and_it_still_learns(model):
    mixed = small(max_epochs=6, mix=True).fit(X, y)
    assert mixed.score(X_new, y_new) > 0.95
    assert mixed.history_.prediction_loss.iloc[-1] > model.history_.prediction_loss.iloc[-1] + 0.1


def test_training_in_bfloat16_leaves_the_maps_exact(model, monkeypatch):
    monkeypatch.setattr(patches, "_HAS_MATRIX_UNITS", True)
    monkeypatch.setattr(patches, "_FEWEST_CELLS_IN_BFLOAT16", 0)
    rounded = small(max_epochs=6).fit(X, y)
    assert not np.allclose(rounded.decision_function(X_new), model.decision_function(X_new), atol=1e-3)
    assert rounded.score(X_new, y_new) > 0.95
    truth = true_values(rounded, X_new[0], [rounded.baseline_])
    np.testing.assert_allclose(rounded.explain(X_new[0]).values.reshape(6, 3), truth, atol=1e-4)


def test_maps_are_the_shapley_values(model):
    e = model.explain(X_new[:4])
    truth = [true_values(model, image, [model.baseline_]) for image in X_new[:4]]
    np.testing.assert_allclose(e.values.reshape(4, 6, 3), truth, atol=1e-4)
    np.testing.assert_allclose(e.base_values[0], model.decision_function(model.baseline_)[0], atol=1e-5)
    assert model.audit(X_new[:4]).to_frame().largest_error.max() < 1e-4


def test_it_learns_what_no_sum_over_patches_can():
    rng = np.random.default_rng(0)
    halves = rng.integers(2, size=(300, 1, 2, 1))
    images, differ = halves.repeat(4, 2) + rng.normal(0, 0.1, (300, 8, 8, 1)), halves.sum((1, 2, 3)) == 1
    model = small(max_epochs=10, backbone__width=4).fit(images[:200], differ[:200])
    assert model.score(images[200:], differ[200:]) > 0.95
    truth = true_values(model, images[0], images[1:4], np.arange(4).reshape(2, 2))
    np.testing.assert_allclose(model.explain(images[0], images[1:4]).values.ravel(), truth, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "patch_size", "flip"),
    [((5, 5, 1), 1, True), ((6, 6, 2), 2, False), ((6, 9, 1), 3, True), ((10, 5, 3), 5, True), ((20, 40, 1), 20, True)],
)
def test_any_patches_and_two_classes(shape, patch_size, flip):
    images = np.random.default_rng(0).normal(size=(33, *shape))
    model = small(patch_size=patch_size, flip=flip, backbone__width=3, batch_size=3, learning_rate=0.05)
    model.fit(images, images.mean((1, 2, 3)) > 0)
    grid = np.array(shape[:2]) // patch_size
    players = np.arange(grid.prod()).reshape(grid) % 7
    truth = true_values(model, images[0], [images[1]], players)
    assert np.abs(truth).max() > 0.01
    np.testing.assert_allclose(model.explain(images[0], images[1], players).values[0], truth, atol=1e-4)
    mirrored = model.decision_function(images[:, :, ::-1])
    assert np.allclose(mirrored, model.decision_function(images), atol=1e-5) == flip


def test_many_patches_agree_with_kernel_shap():
    model = small(patch_size=2, max_epochs=2, backbone__width=2).fit(X, y)
    audit = model.audit(X_new[0], max_coalitions=3000, tolerance=0)
    assert audit.method == "KernelSHAP"
    assert audit.r2.item() > 0.99


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("players", [SINGLES, np.array([[0, 0, 1], [2, 0, 1]])])
def test_any_images_are_a_reference_and_any_patches_a_region(model, count, players):
    e = model.explain(X_new[:2], reference=X[:count], groups=None if players is SINGLES else players)
    truth = [true_values(model, image, X[:count], players) for image in X_new[:2]]
    np.testing.assert_allclose(e.by_patch().values, truth, atol=1e-4)
    np.testing.assert_allclose(e.base_values[1], model.decision_function(X[:count]).mean(0), atol=1e-5)


def test_a_set_reference_is_followed_and_saved(model, tmp_path):
    Image.fromarray(X[0]).save(tmp_path / "reference.png")
    pickle.loads(pickle.dumps(model)).set_reference(tmp_path / "reference.png").save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.backbone.get_params() == {"width": 6}
    np.testing.assert_array_equal(loaded.explain(X_new).values, model.explain(X_new, X[0]).values)
    np.testing.assert_array_equal(loaded.explain(X_new, X[1]).values, model.explain(X_new, X[1]).values)
    audit = loaded.audit(X_new[0], output="red")
    np.testing.assert_allclose(audit.truth[0], true_values(model, X_new[0], [X[0]])[:, 2], atol=1e-4)
    assert "from the reference image" in repr(audit)
    assert loaded.curves(X_new).inclusion["ViaSHAP"][0] == (model.predict(X_new) == model.predict(X[0])).mean()

    rival = ImageFastShap(loaded, width=2, max_epochs=1).fit(X[:20]).explain(X_new[0])
    assert rival.base_name == "an image of the mean colour"
    np.testing.assert_array_equal(loaded.set_reference(None).explain(X_new).values, model.explain(X_new).values)


@pytest.mark.parametrize(
    "left",
    [[(0, 0), (1, 0)], [0, 3], ["patch (0, 0)", "patch (1, 0)"], SINGLES % 3 == 0, np.argwhere(SINGLES % 3 == 0)],
)
def test_regions_by_name(model, left):
    e = model.explain(X_new[:2], groups={"left": left})
    assert e.feature_names == ["left", "patch (0, 1)", "patch (0, 2)", "patch (1, 1)", "patch (1, 2)"]
    np.testing.assert_array_equal(e.values, model.explain(X_new[:2], groups=[[0, 1, 2], [0, 3, 4]]).values)


def test_regions_print_plot_and_export(model, tmp_path):
    e = model.explain(X_new[:2], groups=[["$a$", "$a$", "b"], ["$a$", "$a$", "b"]])
    assert "$a$" in repr(e) and "$a$" in repr(e[0])
    assert set(e.reasons().feature) == {"$a$", "b"}
    np.testing.assert_allclose(e.by_patch().data[:, 1], X_new[:2, :, 8:].mean((1, 2, 3)))
    ax = e[1].plot.map(output="red")
    np.testing.assert_array_equal(ax.images[1].get_array(), e.values[1, [[0, 0, 1]] * 2, 2])
    np.testing.assert_array_equal(ax.collections[0].get_segments(), [[(8, 0), (8, 4)], [(8, 4), (8, 8)]])
    e.plot.gallery().savefig(tmp_path / "gallery.png")
    pytest.importorskip("shap")
    np.testing.assert_allclose(e.to_shap().values[:, :, :8].sum((1, 2, 3)), e.values[:, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.zeros((3, 2))}, "each of the 2 × 3 patches"),
        ({"groups": [[0, 1, None]] * 2}, "each of the 2 × 3 patches"),
        ({"groups": {"a": [(2, 0)]}}, r"\(2, 0\), which is not a patch.*to \(1, 2\)"),
        ({"groups": {"a": (0, 1)}}, r"as \[\(0, 1\)\]"),
        ({"groups": {"a": [0], "b": [(0, 0)]}}, r"patch \(0, 0\) twice"),
        ({"groups": {"a": []}}, "has no patches"),
        ({"groups": {"a": np.ones((8, 12), bool)}}, r"mask of shape \(8, 12\)"),
        ({"groups": {"patch (0, 1)": [0]}}, "name of a patch outside it"),
        ({"reference": X[:101]}, "the limit is 100"),
        ({"reference": X[0, :, :8]}, "reference has shape"),
        ({"reference": X[0] / 255}, r"reference \* 255"),
    ],
)
def test_wrong_regions_and_references(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.explain(X_new[0], **options)


def test_learned_maps_have_one_reference_and_no_regions():
    learned = small(backbone=UNet(2)).fit(X[:9], y[:9])
    for options in {"reference": X[0]}, {"groups": SINGLES}:
        with pytest.raises(InputError, match="needs backbone='exact'"):
            learned.explain(X_new, **options)


def test_wrong_settings():
    with pytest.raises(InputError, match="1,296 patches"):
        small(patch_size=1).fit(np.zeros((2, 36, 36)), [0, 1])
    with pytest.raises(InputError, match="batch_size must be a whole number of at least 3"):
        small(batch_size=2).fit(X, y)
    with pytest.raises(InputError, match="The paper's backbone"):
        ViaShapImageClassifier.paper("exact")


def test_batches_do_not_change_the_answer(model, monkeypatch):
    whole = model.explain(X_new, X[:3]).values
    monkeypatch.setitem(scorer._BATCH_PIXELS, "cpu", 2 * 8 * 12)
    np.testing.assert_allclose(model.explain(X_new, X[:3]).values, whole, atol=1e-5)


def test_two_blank_images_are_enough_to_fit():
    model = ViaShapImageClassifier("exact", 4, max_epochs=1).fit(np.zeros((2, 8, 8)), [0, 1])
    np.testing.assert_allclose(model.explain(np.zeros((8, 8))).values, 0, atol=1e-4)


@pytest.mark.gpu
def test_a_model_from_the_gpu_has_exact_maps():
    model = small(max_epochs=6, device="cuda").fit(X, y)
    assert model.score(X_new, y_new) > 0.95
    assert model.audit(X_new[:4]).to_frame().largest_error.max() < 1e-2
