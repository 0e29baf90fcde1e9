"""A file gives back the model that was saved, or an error that names it."""

import hashlib
import json
import multiprocessing
import os
import pickle
import re
import resource
import shutil
import signal
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from tests.estimators.tiny import assert_same_model, classifier, every_backbone, regressor
from viashap import load
from viashap.model import file as model_file
from viashap.model.file import ModelFileError, read_model_file
from viashap.model.tagged_json import decode_json, encode_json


@pytest.fixture(scope="module")
def X(customers):
    return customers[0][:100]


@pytest.fixture(scope="module")
def files(X, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    classifier(value_function="marginal", validation_fraction=None).fit(X, X.debt > 0).save(folder / "exact")
    regressor("mlp", value_function="conditional").fit(X, X.debt).save(folder / "mlp")
    regressor("mlp", backbone__hidden=(1,), max_epochs=1).fit([[0], [1]], [0, 1]).save(folder / "smallest")
    store = Path(__file__).parents[1] / "stored_models"
    shutil.copy(store / "format_1/exact.viashap", folder / "format_1")
    for name in "calls", "poisson", "scorecard", "survival":
        shutil.copy(store / f"format_2/{name}.viashap", folder / name)
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "churn.viashap"


def assert_refused(path, reason=""):
    with pytest.raises(ModelFileError, match=f"^{re.escape(str(path))} .*{reason}"):
        load(path)


def assert_round_trip(model, X, path):
    model.save(path)
    loaded = load(path)
    assert_same_model(model, loaded, X)
    np.testing.assert_array_equal(loaded.explain(X).base_values, model.explain(X).base_values)
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    assert (repr(loaded), vars(loaded).keys()) == (repr(model), vars(model).keys())
    return loaded


@every_backbone
@pytest.mark.parametrize("value_function", ["baseline", "marginal"])
def test_a_reload_changes_nothing(backbone, value_function, X, path):
    model = regressor(backbone, value_function=value_function).fit(X, X[["age", "debt"]])
    rows = {"baseline": "baseline_", "marginal": "background_"}[value_function]
    pd.testing.assert_frame_equal(getattr(assert_round_trip(model, X, path), rows), getattr(model, rows))


@pytest.mark.parametrize("model", [classifier("paper"), classifier("kan", value_function="conditional")], ids=repr)
def test_a_reload_keeps_a_calibrated_model(model, X, path):
    assert_round_trip(model.fit(X, X.plan).calibrate(X, X.plan), X, path)


def test_levels_and_settings_that_json_lacks_survive(X, path):
    odd = X.assign(
        band=pd.cut(X.age, [0, 40.5, 100]),
        price=[Decimal(row % 3) / 10 for row in range(100)],
        seen=pd.date_range("2024-03-30", periods=4, tz="Europe/Stockholm").repeat(25),
    )
    y = pd.cut(X.debt, [-9, 0, 9])
    settings = {"max_epochs": np.int64(2), "learning_rate": np.float32(0.5), "backbone__members": np.uint8(1)}
    model = classifier(categorical_features=pd.Index(["price", "seen"]), class_weight={y[0]: np.float64(2)}, **settings)
    model.fit(odd, y).save(path)
    assert_same_model(model, load(path), odd)
    assert_same_model(model, load(path).fit(odd, y), odd)


@pytest.mark.parametrize(
    "value",
    [
        {"$": "decimal", "value": "1"},
        {1: (2, [3.5, float("inf")]), None: b"\xff"},
        pd.Timestamp("2024-10-27 02:30:00.123456789+02:00").tz_convert("Europe/Stockholm"),
        pd.Timedelta(1),
        pd.Interval(pd.Timestamp("2024"), pd.Timestamp("2025"), "left"),
        np.array([["a", "bc"]]),
        "\ud800",
    ],
    ids=ascii,
)
def test_tagged_json_gives_back_the_value_and_its_type(value):
    assert repr(decode_json(encode_json(value), {})) == repr(value)


def test_a_file_cut_or_changed_at_any_byte_is_refused(files, path):
    content = (files / "smallest").read_bytes()
    path.write_bytes(content)
    with path.open("r+b", buffering=0) as file:
        for place, byte in enumerate(content):
            for changed in (byte ^ 1, byte ^ 0x80, byte):
                os.pwrite(file.fileno(), bytes([changed]), place)
                if changed != byte:
                    assert_refused(path)
        assert load(path).n_features_in_ == 1
        for size in [len(content) + 1, *reversed(range(len(content)))]:
            file.truncate(size)
            assert_refused(path)


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_foreign_files_are_refused_and_run_no_code(path, tmp_path):
    foreign = (
        b"age,plan\n30,pro\n",
        safetensors.numpy.save({"w": np.ones(2)}),
        pickle.dumps(RunsCode(tmp_path / "x")),
    )
    for content in foreign:
        path.write_bytes(content)
        assert_refused(path, "is not a viashap model file")
    assert not (tmp_path / "x").exists()
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent")


def test_a_newer_format_asks_for_an_upgrade(files, path, monkeypatch):
    model = load(files / "smallest")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        model.save(path)
    assert_refused(path, "format version 99.*Upgrade")


def write_signed(path, header, tensors, edit=lambda content: content, version=2):
    """From the documented format alone, as another author could."""
    metadata = {"viashap_format": str(version), "model": json.dumps(header), "sha256": "0" * 64}
    content = edit(safetensors.numpy.save(tensors, metadata))
    path.write_bytes(content.replace(b"0" * 64, hashlib.sha256(content).hexdigest().encode(), 1))


def opened(path):
    _, text, tensors = read_model_file(path)
    return json.loads(text), tensors


def test_the_documented_format_is_the_format(files, path, X):
    write_signed(path, *opened(files / "exact"))
    assert_same_model(load(files / "exact"), load(path), X)
    write_signed(path, *opened(files / "exact"), edit=lambda content: content[:-4])
    assert_refused(path, "tensors that do not match")


@pytest.mark.parametrize(
    ("model", "place", "value", "reason"),
    [
        ("exact", "estimator", "os.system", "os.system"),
        ("exact", "params/n_jobs", {"$": "eval", "value": "1"}, "eval"),
        ("exact", "params/n_jobs", {"$": "array", "value": ["V999999999", [0], [1]]}, "too large"),
        ("exact", "params/n_jobs", {"$": "array", "value": ["U", ["x" * 10**4, *"x" * 10**4], [-1]]}, "too large"),
        ("exact", "state/terms/0", "splines", "splines"),
        ("exact", "state/loss", "hinge", "hinge"),
        ("format_1", "state/grid_sizes/0", 10**12, "should be"),
        ("format_1", "state/grid_sizes/0", -5, "grid sizes"),
        ("format_1", "state/grid_sizes", [3], "should be"),
        ("format_1", "state/block_columns/0/0", 5, "out of bounds"),
        ("format_1", "state/block_columns/0/0", -1, "units' columns"),
        ("format_1", "state/block_columns/0", [], "block of units"),
        ("format_1", "state/block_columns/0", [0] * 10**5, "block of units"),
        ("mlp", "state/grid_sizes/0", 10**12, "larger network"),
        ("mlp", "state/grid_sizes/0", -5, "two knots"),
        ("mlp", "state/grid_sizes/0", 4.0, "grid sizes"),
        ("exact", "state/encoder/columns", [], "no columns"),
        ("exact", "state/encoder/columns/0/name", "debt", "two of one name"),
        ("exact", "state/encoder/columns/0/scale", 0, "impossible description"),
        ("exact", "state/encoder/columns/0/low", float("nan"), "impossible description"),
        ("exact", "state/encoder/columns/0/ends/value", [0, 99, 0, 99], "too many values"),
        ("exact", "state/encoder/columns/0/ends/value/1", 9**500, "too large"),
        ("exact", "state/encoder/columns/0/is_duration", [1], "impossible description"),
        ("calls", "state/expansions/1/usual_length", [0], "lexicon is impossible"),
        ("calls", "state/expansions/1/usual_length", 1e308, "lexicon is impossible"),
        ("scorecard", "state/encoder/columns/1/levels", [], "list of levels"),
        ("scorecard", "state/edits/0/moved_mean", None, "edit"),
        ("poisson", "state/target/exposure_name", [], "targets"),
        ("survival", "state/target/names", {"a": 1, "b": 2}, "targets"),
        ("mlp", "state/target/names", {"a": 1}, "targets"),
        ("exact", "state/encoder/columns/3/levels", [1], "impossible description"),
        ("exact", "state/encoder/columns/3/levels", ["pro"], "background"),
        ("exact", "state/encoder/columns/3/levels/value/0", "\ud800", "not valid Unicode"),
        ("exact", "state/encoder/columns/0/name", "a\udc80", "not valid Unicode"),
        ("scorecard", "state/edits/0/note", "\ud800", "not valid Unicode"),
        ("exact", "state/target/classes/value", ["<i8", [1], [1]], "classes"),
        ("exact", "state/target/classes/value", ["<i8", [1, 2, 3], [3]], "scale or shift"),
        ("exact", "state/backbone", "exact", "backbone"),
        ("exact", "state/value_function/value", ["conditional", {}], "value function"),
        ("mlp", "state/backbone/value/1/hidden", [10**9], "larger network"),
        ("mlp", "state/backbone/value/1/hidden", [9], "should be"),
        ("mlp", "state/backbone/value/1/hidden", [8] * 10**5, "number of layers"),
        ("mlp", "state/value_function/value/1/hidden", [10**6, 10**6], "larger network"),
        ("mlp", "state/target/names", ["a", "b"], "targets"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_a_signed_header_with_impossible_sizes_is_refused(files, path, model, place, value, reason):
    header, tensors = opened(files / model)
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("/"))
    holder = header
    for key in parents:
        holder = holder[key]
    holder[last] = value
    write_signed(path, header, tensors, version=1 if model == "format_1" else 2)
    assert_refused(path, reason)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("cosine_units.tables", lambda tensor: tensor[:-1], "should be"),
        ("cosine_units.tables", np.float64, "should be"),
        ("cosine_units.readout", lambda tensor: tensor + np.inf, "not finite"),
        ("cosine_units.wire_start", lambda tensor: tensor[::-1], "table of units"),
        ("trees.split_view", lambda tensor: tensor + 99, "list of splits"),
        ("trees.view_start", lambda tensor: tensor * 2, "table of a view"),
        ("trees.leaves", lambda tensor: tensor[:, :-1], "should be"),
        ("additive.columns", lambda tensor: tensor - 9, "additive columns"),
        ("population.place", lambda tensor: tensor + 99, "population"),
        ("grid.knots", np.zeros_like, "order of knots"),
        ("grid.knots", lambda tensor: np.append(tensor[:-1], 1e30), "knots for 'region'"),
        ("grid.knots", lambda tensor: np.append([0, -1e30], tensor[2:]), "knots for 'age'"),
        ("importances", lambda tensor: tensor * np.nan, "importances"),
        ("blend.places", lambda tensor: tensor + 99, "blend of levels"),
        ("blend.columns", lambda tensor: tensor + 99, "blend of levels"),
        ("background", lambda tensor: tensor[:, :1], "background"),
        ("background", lambda tensor: tensor[:0], "background"),
        ("scale", lambda tensor: tensor + np.inf, "scale or shift"),
    ],
)
def test_a_signed_file_with_impossible_tensors_is_refused(files, path, name, change, reason):
    header, tensors = opened(files / "exact")
    owner, _, field = name.partition(".")
    name = f"terms.{header['state']['terms'].index(owner)}.{field}" if owner in header["state"]["terms"] else name
    write_signed(path, header, tensors | {name: np.ascontiguousarray(change(tensors[name]))})
    assert_refused(path, reason)


@pytest.mark.parametrize("model", ["exact", "mlp", "scorecard"])
def test_a_signed_file_without_importances_is_refused(files, path, model):
    header, tensors = opened(files / model)
    del tensors["importances"]
    write_signed(path, header, tensors)
    assert_refused(path, "importances")


def test_a_model_of_format_1_can_be_saved_again_and_keeps_its_reference(files, path):
    model = load(files / "format_1")
    assert_round_trip(model, model.baseline_.iloc[[0] * 3].assign(age=[25, 40, 65]), path)
    for stored in load(path), load(files / "poisson"):
        assert stored.set_reference(None).model_.base_name == "the baseline row"


def test_a_full_disk_leaves_the_earlier_file_whole(files, path):
    path.write_bytes(earlier := (files / "smallest").read_bytes())
    model, limits = load(files / "exact"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=re.escape(str(path))):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]


def test_a_save_that_is_ended_midway_leaves_the_earlier_file_whole(files, path):
    path.write_bytes(earlier := (files / "smallest").read_bytes())
    model = load(files / "exact")

    def save_and_die_at_the_thousandth_byte():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        model.save(path)

    child = multiprocessing.get_context("fork").Process(target=save_and_die_at_the_thousandth_byte)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == -signal.SIGXFSZ
    assert path.read_bytes() == earlier


def test_a_label_that_no_file_can_hold_is_an_error_before_anything_is_written(X, path):
    path.write_text("earlier")
    model = classifier().fit(X, np.array([object(), object()] * 50))
    with pytest.raises(TypeError, match=r"cannot hold .* Use text or numbers"):
        model.save(path)
    assert path.read_text() == "earlier"
