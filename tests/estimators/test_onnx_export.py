import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import viashap
from benchmarks.engines import in_sqlite
from tests.estimators.made_up import policies
from viashap import KAN, Exact, Marginal, RbfKAN, ViaShapClassifier, ViaShapRegressor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")

SMALL = Exact(members=2)
CASES = {
    "exact, several targets": (ViaShapRegressor(SMALL), "targets"),
    "exact, marginal": (ViaShapClassifier(SMALL, value_function=Marginal(background_size=3)), "multiclass"),
    "exact, monotone": (ViaShapRegressor(SMALL, monotonic_cst={"age": 1}), "regression"),
    "kan": (ViaShapClassifier(KAN((8, 8))), "multiclass"),
    "rbf_kan, marginal": (ViaShapRegressor(RbfKAN((8,)), value_function=Marginal(background_size=3)), "regression"),
    "the paper's wide_mlp": (ViaShapClassifier.paper("wide_mlp", backbone__hidden=(8,)), "binary"),
}


def run(path, X, names=None, outputs=("score", "values")):
    session = onnxruntime.InferenceSession(path)
    inputs = {}
    for given, (_, cells) in zip(session.get_inputs(), X.items(), strict=True):
        if cells.dtype.kind == "M":
            cells = (pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        is_text = given.type == "tensor(string)"
        inputs[given.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
    assert list(inputs) == (names or list(X.columns))
    return session.run(list(outputs), inputs)


def assert_same(model, path, X, names=None):
    score, values = run(path, X, names)
    expected = model.explain(X).values
    assert values.shape == expected.shape
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    raw = getattr(model, "decision_function", model.predict)(X)
    np.testing.assert_allclose(score, raw, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.fixture(scope="module")
def awkward(customers):
    """New levels, first missing values, blank text and numbers far out of range."""
    X = pd.concat([customers[0]] * 2, ignore_index=True).head(1000)
    X.loc[::7, "plan"], X.loc[1::7, "plan"], X.loc[::5, "region"] = "new", None, " \xa0"
    X.loc[::11, "age"], X.loc[1::11, "debt"], X.loc[2::11, "income"] = np.nan, 1e300, -1e9
    return X


@pytest.fixture(scope="module")
def exported(customers, tmp_path_factory):
    X, y = customers[0], customers[1]["binary"]
    model = ViaShapClassifier(SMALL, max_epochs=2, random_state=0).fit(X, y).calibrate(X, y)
    model.to_onnx(path := tmp_path_factory.mktemp("onnx") / "model.onnx")
    return model, path


@pytest.mark.parametrize("case", CASES)
def test_the_graph_gives_what_python_gives(case, customers, awkward, tmp_path):
    model, task = CASES[case]
    model.set_params(max_epochs=1, random_state=0).fit(customers[0], customers[1][task])
    model.to_onnx(path := tmp_path / "model.onnx")
    onnx.checker.check_model(path)
    assert_same(model, path, awkward)
    assert_same(model, path, awkward.head(1))
    for folder in (Path(viashap.__file__).parent, Path(np.__file__).parents[1]):
        assert os.fsencode(folder) not in path.read_bytes()


def test_a_calibrated_model_takes_any_number_of_rows(exported, awkward):
    for rows in (1, 2, 257):
        assert_same(*exported, awkward.head(rows))
    assert [each.shape for each in run(exported[1], awkward.head(0))] == [(0,), (0, 5)]


def test_an_infinity_spoils_its_own_row_and_no_other(exported, customers):
    score, values = run(exported[1], customers[0].head(3).assign(debt=[0, np.inf, 1]))
    assert np.isnan(score).tolist() == np.isnan(values).all(1).tolist() == [False, True, False]


def test_a_wide_table_with_dates_codes_and_clashing_names(tmp_path):
    rng = np.random.default_rng(0)
    odd = {
        "score": 1.7e9 + rng.normal(size=200),
        "score_": rng.choice(["10", "20"], 200),
        "values": rng.choice(["True", "False"], 200),
        "viashap/1": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=200), "D"),
        "a.b": np.ones(200),
        "a b": [None] * 200,
    }
    X = pd.DataFrame(odd | {f"é{i}": rng.normal(size=200) for i in range(21)})
    y = 1e6 + X["score"] - 1.7e9 + (X["score_"] == "10") * X["é0"] + (X["values"] == "True")
    model = ViaShapRegressor(SMALL, categorical_features=["score_"], max_epochs=2, random_state=0).fit(X, y)
    model.to_onnx(path := tmp_path / "model.onnx")
    X.loc[:9, "score_"], X.loc[:9, "values"] = "10.0", "true"
    assert_same(model, path, X, ["score__", "score_", "values_", *X.columns[3:]])


def test_the_example_serves_without_torch_or_viashap(exported):
    model, path = exported
    row = {"age": 41, "income": None, "debt": 0.5, "plan": "pro", "region": None}
    barred = "sys.modules.update(dict.fromkeys(['torch', 'viashap', 'pandas', 'onnx']))"
    script = f"import runpy, sys; {barred}; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", script, Path(__file__).parents[2] / "examples" / "serve_onnx.py", path]
    answer = json.loads(subprocess.run(command, input=json.dumps(row), text=True, capture_output=True).stdout)
    expected = model.explain(row)
    assert (answer["of"], answer["unit"]) == (["stay"], "log-odds")
    assert answer["base"] == pytest.approx(expected.base_values[0])
    assert answer["values"] == pytest.approx(dict(zip(row, expected.values[0], strict=True)), abs=1e-5)


def test_an_unfitted_model_or_a_missing_package_is_refused(exported, tmp_path, monkeypatch):
    with pytest.raises(NotFittedError):
        ViaShapClassifier().to_onnx(tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ImportError, match=r"viashap\[onnx\]"):
        exported[0].to_onnx(tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_one_long_note_does_not_pad_all_the_others(tmp_path):
    rng = np.random.default_rng(0)
    words = np.array(["paid", "late", "early", "called", "moved", "house", "again", "never"])
    X = pd.DataFrame({"note": [" ".join(rng.choice(words, 6)) for _ in range(1000)]})
    model = ViaShapRegressor(SMALL, text_features=["note"], max_epochs=1, random_state=0)
    model.fit(X, X.note.str.count("late") - 1).to_onnx(path := tmp_path / "model.onnx")
    X.loc[500, "note"] = "paid late " * 5000
    for rows in slice(495, 503), slice(490, 509):
        assert_same(model, path, X[rows])
    assert run(path, X[:0])[0].shape == (0,)

    script = """if True:
        import json, re, sys, numpy, onnxruntime
        onnxruntime.InferenceSession(sys.argv[1]).run(None, {"note": numpy.array(json.load(sys.stdin), object)})
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    notes = json.dumps(X.note.tolist())
    peak = subprocess.run([sys.executable, "-c", script, path], input=notes, text=True, capture_output=True, check=True)
    assert int(peak.stdout) < 500_000, "kilobytes; padding 1,000 notes to 50,000 letters takes over 3 GB"


def test_a_quantile_stays_within_its_targets_range_in_onnx_and_in_sql(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(1500), "b": rng.random(1500)})
    cost = np.maximum(0, 100 * (X.a + X.b - 1) + rng.normal(size=1500))
    model = ViaShapRegressor(viashap.Scorecard(pairs=0), loss=viashap.Quantile(0.5), random_state=0).fit(X, cost)
    assert model.raw_score(X).min() < 0 == model.predict(X).min()
    model.to_onnx(path := tmp_path / "model.onnx")
    np.testing.assert_allclose(run(path, X, outputs=["prediction"])[0], model.predict(X), atol=1e-3)
    np.testing.assert_allclose(in_sqlite(X, "t", model.to_sql("t", "sqlite")).prediction, model.predict(X), atol=1e-6)


def test_the_graph_of_a_model_with_an_exposure_column_requires_it(tmp_path):
    X, years, rate = policies(300)
    X = X.assign(years=years)
    model = ViaShapRegressor("scorecard", loss="poisson", exposure_column="years", random_state=0)
    model.fit(X, np.random.default_rng(0).poisson(rate * years)).to_onnx(path := tmp_path / "model.onnx")
    np.testing.assert_allclose(run(path, X, outputs=["prediction"])[0], model.predict(X), rtol=1e-4)
    with pytest.raises(ValueError, match="years"):
        onnxruntime.InferenceSession(path).run(None, {"age": np.ones(1), "area": np.array(["town"], object)})


def test_the_example_reads_a_bare_time_on_the_models_clock(tmp_path):
    at = pd.date_range("2024-01-01", periods=1000, freq="7h", tz="America/New_York")
    model = ViaShapRegressor("scorecard", time_column=None).fit(pd.DataFrame({"at": at}), 1.0 * (at.hour >= 12))
    model.to_onnx(path := tmp_path / "model.onnx")
    server = runpy.run_path(str(Path(__file__).parents[2] / "examples/serve_onnx.py"))["Model"](path)
    answers = server.explain([{"at": "2024-06-05 11:00"}, {"at": "2024-06-05 13:00"}, {"at": "2024-06-05 13:00Z"}])
    assert [answer["score"] for answer in answers] == pytest.approx([0, 1, 0], abs=0.05)


def test_a_card_with_no_tables_is_its_constant(tmp_path):
    X = pd.DataFrame({"x": np.arange(200) % 2 / 2, "level": ["a"] * 200})
    model = ViaShapClassifier("scorecard", random_state=0).fit(X, np.arange(200) < 50)
    assert not model.model_.terms
    model.to_onnx(path := tmp_path / "model.onnx")
    score, values = run(path, X)
    np.testing.assert_allclose(score, np.log(50 / 150), atol=1e-2)
    assert not values.any()
    with pytest.warns(UserWarning, match="No counterfactual"):
        assert model.counterfactual(X[:1], at_most=0.1).empty
