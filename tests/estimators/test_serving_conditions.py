"""Scoring as services do it: one row or millions, from threads, after a fork, from a folder that cannot be written."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

import viashap
from tests.estimators.tiny import BACKBONES, assert_same_model, classifier, regressor
from viashap import load
from viashap.model.exact import ExactModel
from viashap.tables import encoder


@pytest.fixture(scope="module", params=BACKBONES)
def model(request, customers):
    return classifier(request.param, n_jobs=2).fit(customers[0], customers[1]["multiclass"])


@pytest.fixture(scope="module")
def X(customers):
    return customers[0]


def test_a_row_gets_the_same_answer_alone_and_in_any_batch(model, X):
    scores, values = model.decision_function(X), model.explain(X).values
    for rows in (slice(0, 1), slice(5, 12), slice(None, None, -7)):
        np.testing.assert_array_equal(model.decision_function(X[rows]), scores[rows])
        np.testing.assert_array_equal(model.explain(X[rows]).values, values[rows])
    for row, cells in enumerate(X[:12].to_dict("records")):
        np.testing.assert_array_equal(model.explain(cells).values, values[row : row + 1])


def test_threads_get_the_answers_of_one(model, X):
    parts, shared = [X[start::8] for start in range(8)] * 3, pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(6) as pool:
        for part, explanation in zip(parts, pool.map(shared.explain, parts), strict=True):
            np.testing.assert_array_equal(explanation.values, model.explain(part).values)


def test_fits_and_loads_in_threads_do_not_disturb_each_other(X, tmp_path):
    def fit_and_reload(job):
        regressor(BACKBONES[job]).fit(X, X.debt).save(tmp_path / str(job))
        return load(tmp_path / str(job))

    with ThreadPoolExecutor(4) as pool:
        for backbone, loaded in zip(BACKBONES, list(pool.map(fit_and_reload, range(5))), strict=True):
            assert_same_model(loaded, regressor(backbone).fit(X, X.debt), X)


def test_children_of_a_busy_parent_give_the_same_answer(model, X, tmp_path):
    model.save(tmp_path / "m")
    loaded, expected, is_done = load(tmp_path / "m"), model.explain(X).values, threading.Event()

    def keep_busy():
        while not is_done.is_set():
            loaded.explain(X)

    def answer():
        sys.exit(0 if np.array_equal(loaded.explain(X).values, expected) else 1)

    busy = threading.Thread(target=keep_busy)
    children = [multiprocessing.get_context("fork").Process(target=answer) for _ in range(3)]
    busy.start()
    try:
        for child in children:
            child.start()
    finally:
        is_done.set()
        busy.join()
    for child in children:
        child.join(60)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_a_child_scores_though_a_thread_of_its_parent_was_filling_a_cache(X, monkeypatch):
    model = pickle.loads(pickle.dumps(regressor().fit(X, X.debt)))
    prepare, parent, has_begun, may_end = ExactModel._tables_for, os.getpid(), threading.Event(), threading.Event()

    def prepare_slowly(*arguments):
        if os.getpid() == parent:
            has_begun.set()
            may_end.wait()
        return prepare(*arguments)

    monkeypatch.setattr(ExactModel, "_tables_for", prepare_slowly)
    child = multiprocessing.get_context("fork").Process(target=model.explain, args=[X])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.explain, X)
        try:
            assert has_begun.wait(60)
            child.start()
        finally:
            may_end.set()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_child_scores_though_a_thread_of_its_parent_held_the_lock_of_threadpoolctl(model, X):
    shared = getattr(threadpoolctl.OpenBLASController, "_SHARED_STATE", None)
    if shared is None:
        pytest.skip("this threadpoolctl has no such lock")
    child = multiprocessing.get_context("fork").Process(target=model.explain, args=[X])
    with shared.lock:
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_model_set_to_a_gpu_that_is_not_here_scores_on_the_cpu(model, X, tmp_path):
    moved = pickle.loads(pickle.dumps(model)).set_params(device="cuda:99")
    moved.save(tmp_path / "m")
    for each in (load(tmp_path / "m"), pickle.loads(pickle.dumps(moved))):
        # An exact model always scores on the CPU, so it has nothing to say.
        with nullcontext() if model.backbone.name == "exact" else pytest.warns(UserWarning, match="scoring on the CPU"):
            assert_same_model(model, each, X)


def test_chunks_change_no_answer_no_row_number_and_no_count(model, X, monkeypatch):
    expected = model.explain(X)
    monkeypatch.setattr(encoder, "_CHUNK_CELLS", 5 * 128)
    np.testing.assert_array_equal(model.explain(X).values, expected.values)
    np.testing.assert_array_equal(model.explain(X).data, expected.data)
    with pytest.raises(ValueError, match="Column 'debt', row 555:"):
        model.predict(X.assign(debt=X.debt.mask(X.index == 555, np.inf)))
    with pytest.warns(UserWarning, match="600 in 'plan'") as caught:
        model.predict(X.assign(plan="new"))
    assert len(caught) == 1


def test_a_million_rows_are_encoded_and_scored_a_chunk_at_a_time(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(100, 20))
    model, batches = regressor("mlp").fit(rows, rows[:, 0]), []
    many = np.broadcast_to(rows[0], (1_000_000, 20))
    # The network is left out for speed; torch's memory is not traced anyway.
    monkeypatch.setattr(model.model_.network, "forward", lambda x: batches.append(len(x)) or x[:, :1])
    tracemalloc.start()
    try:
        model.predict(many)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(batches) == len(many) and max(batches) <= 4096
    assert peak < many.nbytes / 3


def test_an_install_and_a_home_that_cannot_be_written_work_and_gain_no_files(X, tmp_path):
    model = regressor("mlp", backbone__embedding="standard", backbone__gate=False).fit(X, X.debt)
    model.save(tmp_path / "m")
    # Permissions do not stop root. A file in the place of each cache folder stops everyone.
    package = shutil.copytree(
        Path(viashap.__file__).parent, tmp_path / "viashap", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "temporary").mkdir()
    files, row = set(tmp_path.rglob("*")), {"age": 30, "income": 2e4, "debt": 1, "plan": "pro", "region": None}
    code = f"import viashap; print(viashap.__file__, viashap.load('m').predict({row})[0], sep='\\n')"
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary"), "PATH": os.defpath}
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stderr == ""
    assert result.stdout.splitlines() == [str(package / "__init__.py"), str(model.predict(row)[0])]
    assert set(tmp_path.rglob("*")) == files
