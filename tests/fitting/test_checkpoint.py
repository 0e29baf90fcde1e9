"""A fit that is ended and resumed gives the model of an unbroken one."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tests.estimators.tiny import assert_same_model, classifier
from viashap import load
from viashap.fitting.checkpoint import Checkpoint

CASES = {
    "exact": {"backbone": "exact"},
    "kan": {"backbone": "kan", "value_function": "conditional"},
    "mlp": {"backbone": "mlp", "value_function": "marginal"},
    "paper": {"backbone": "paper"},
}

# One process does the imports, and forks a child for each case. The child is killed as it ends its third epoch.
KILLED_FITS = f"""
import os, signal, sys
import pandas as pd, torch._dynamo, viashap.fitting.exact, viashap.neural.fit
from tests.estimators.tiny import classifier
from viashap.fitting.checkpoint import Checkpoint

os.chdir(sys.argv[1])
X, y = pd.read_pickle("data")
write, epochs = Checkpoint.write, []
def write_twice(*arguments):
    epochs.append(1)
    write(*arguments) if len(epochs) < 3 else os.kill(os.getpid(), signal.SIGKILL)
Checkpoint.write = write_twice
for name, params in {CASES}.items():
    if not os.fork():
        classifier(**params, max_epochs=4, checkpoint=name, device="cpu").fit(X, y)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture(scope="module")
def data(customers):
    return customers[0][:200], customers[1]["binary"][:200]


@pytest.fixture(scope="module")
def killed(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    pd.to_pickle(data, folder / "data")
    command, root = [sys.executable, "-c", KILLED_FITS, folder], Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=600)
    assert result.stdout.split() == [str(-signal.SIGKILL)] * len(CASES), result.stderr
    return folder


@pytest.fixture
def writes(monkeypatch):
    stages, write = [], Checkpoint.write
    monkeypatch.setattr(
        Checkpoint, "write", lambda self, stage, state: stages.append(stage) or write(self, stage, state)
    )
    return stages


@pytest.mark.parametrize("case", CASES)
def test_a_killed_fit_resumes_to_the_unbroken_model(case, killed, data, writes):
    params = CASES[case] | {"max_epochs": 4, "device": "cpu"}
    unbroken = classifier(**params).fit(*data)
    resumed = classifier(**params, checkpoint=killed / case, n_jobs=2).fit(*data)
    assert len(writes) == unbroken.n_iter_ - 2
    assert_same_model(unbroken, resumed, data[0])
    pd.testing.assert_frame_equal(unbroken.history_, resumed.history_)


def test_a_fit_that_is_interrupted_after_every_epoch_still_ends_the_same(data, tmp_path, monkeypatch):
    unbroken, write = classifier(device="cpu").fit(*data), Checkpoint.write

    def write_and_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", write_and_stop)
    model = classifier(checkpoint=tmp_path / "c", device="cpu")
    for _ in range(unbroken.n_iter_):
        with pytest.raises(KeyboardInterrupt):
            model.fit(*data)
    assert_same_model(unbroken, model.fit(*data), data[0])


def test_a_finished_checkpoint_gives_its_model_with_no_training_and_no_seed(data, tmp_path, writes):
    first, second = (classifier(checkpoint=tmp_path / "c", random_state=None).fit(*data) for _ in range(2))
    assert len(writes) == first.n_iter_
    assert_same_model(first, second, data[0])
    first.save(tmp_path / "m")
    assert load(tmp_path / "m").checkpoint is None


def test_a_checkpoint_of_another_fit_is_refused_and_kept(data, tmp_path):
    (X, y), path = data, tmp_path / "c"
    classifier(checkpoint=path).fit(X, y)
    content = path.read_bytes()
    for params, arguments in [
        ({}, (X[1:], y[1:])),
        ({}, (X, y[::-1])),
        ({}, (X, y, X.age)),
        ({}, (X, y, None, X, y)),
        ({"random_state": 1}, data),
        ({"backbone__bins": 4}, data),
    ]:
        with pytest.raises(ValueError, match="belongs to a fit with other data, settings"):
            classifier(checkpoint=path, **params).fit(*arguments)
    assert path.read_bytes() == content


def test_a_damaged_or_foreign_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "c"
    torch.save(torch.ones(3), path)
    foreign = path.read_bytes()
    path.unlink()
    Checkpoint(path, "fit", 0).write("stage", {"weights": np.full(100, 7, np.uint8)})
    whole = path.read_bytes()
    for content in (b"", b"age,plan\n", foreign, whole[:-30], whole.replace(b"\7" * 100, b"\7" * 99 + b"\6")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is not a viashap checkpoint"):
            Checkpoint(path, "fit", 0)
        assert path.read_bytes() == content


def test_a_missing_folder_is_an_error_before_training(data, tmp_path, writes):
    with pytest.raises(FileNotFoundError, match="folder of the checkpoint"):
        classifier(checkpoint=tmp_path / "absent" / "c").fit(*data)
    assert not writes
