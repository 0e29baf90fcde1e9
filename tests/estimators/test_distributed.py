"""Real ranks on loopback, started by torchrun."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.estimators.made_up import calls, patients, policies
from viashap import Exact, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival, load
from viashap.estimators.distributed import fit_distributed

TORCHRUN = [
    sys.executable,
    *["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"],
]
ENVIRONMENT = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}

# Every rank saves its models, and one share is so small that it has neither enough batches nor validation rows.
SCRIPT = """
import os, sys
from pathlib import Path
import pandas as pd
from torch import distributed
from viashap import KAN, Exact, ViaShapClassifier, ViaShapRegressor
from viashap.estimators.distributed import fit_distributed
from viashap.fitting.checkpoint import Checkpoint

rank, rows = int(os.environ["RANK"]), pd.read_parquet("rows.parquet")
share = rows[:3] if rank else rows[3:]
Path(f"pid{rank}").write_text(str(os.getpid()))
distributed.init_process_group("gloo")

if sys.argv[1] == "stall":
    write = Checkpoint.write
    def write_then_stall(self, stage, state):
        write(self, stage, state)
        if len(state["progress"]["history"]) == 3:
            Path("stalled").touch()
            os.read(os.pipe()[0], 1)
    Checkpoint.write = write_then_stall

cases = {"resumed": (KAN((16,)), "fit.checkpoint"), "kan": (KAN((16,)), None)}
cases |= dict.fromkeys(["exact", "restored"], (Exact(members=2), "exact.checkpoint"))
for name, (backbone, checkpoint) in cases.items():
    model = ViaShapClassifier(backbone, max_epochs=12, batch_size=16, random_state=0, checkpoint=checkpoint)
    fit_distributed(model, lambda rank, ranks: (share.drop(columns="y"), share.y, share.index % 250))
    model.save(f"{name}{rank}.viashap")

X, y = (each[2000:] if rank else each[:2000] for each in pd.read_pickle("calls.pickle"))
model = ViaShapRegressor(Exact(members=1), max_epochs=4, random_state=0)
fit_distributed(model, lambda rank, ranks: (X, y))
model.save(f"calls{rank}.viashap")
"""


@pytest.fixture(scope="module")
def folder(customers, tmp_path_factory):
    """After a job whose second rank was killed midway, and the same job started again."""
    folder = tmp_path_factory.mktemp("ranks")
    rows = customers[0].assign(y=customers[1]["binary"])[:500]
    rows.loc[0, ["plan", "debt"]] = "legacy", np.nan  # seen by the small share alone
    rows.to_parquet(folder / "rows.parquet")
    pd.to_pickle(calls(4000, 0)[:2], folder / "calls.pickle")
    (folder / "job.py").write_text(SCRIPT)

    with subprocess.Popen(
        [*TORCHRUN, "job.py", "stall"], cwd=folder, env=ENVIRONMENT, stderr=subprocess.DEVNULL
    ) as job:
        while job.poll() is None and not (folder / "stalled").exists():
            time.sleep(0.1)
        assert job.poll() is None
        os.kill(int((folder / "pid1").read_text()), signal.SIGKILL)
        assert job.wait(120) != 0
    assert not list(folder.glob("*.viashap"))
    subprocess.run([*TORCHRUN, "job.py", "finish"], cwd=folder, env=ENVIRONMENT, check=True, timeout=400)
    return folder


@pytest.mark.parametrize("name", ["kan", "exact"])
def test_uneven_ranks_end_with_one_good_model(folder, customers, name):
    X, y = customers[0][500:], customers[1]["binary"][500:]
    first, second = (load(folder / f"{name}{rank}.viashap") for rank in (0, 1))
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))
    pd.testing.assert_frame_equal(first.history_, second.history_)
    assert first.score(X, y) > 0.8
    assert first.explain(X.assign(plan="legacy", debt=np.nan)).to_frame()[["plan", "debt"]].to_numpy().all()


@pytest.mark.parametrize("names", [("resumed", "kan"), ("restored", "exact")], ids=["after a rank dies", "with trees"])
def test_a_job_resumes(folder, customers, names):
    resumed, unbroken = (load(folder / f"{name}0.viashap").decision_function(customers[0]) for name in names)
    np.testing.assert_array_equal(resumed, unbroken)


@pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")
def test_ranks_learn_dates_text_and_many_levels_as_one(folder):
    X, _, parts = calls(600, 1, "2031-01-01")
    first, second = (load(folder / f"calls{rank}.viashap") for rank in (0, 1))
    values = first.explain(X).to_frame()
    pd.testing.assert_frame_equal(values, second.explain(X).to_frame(), check_exact=True)
    assert [each.kind for each in first.model_.encoder.expansions] == ["calendar", "lexicon", "level_scores"]
    for name in "when", "note", "street":
        assert np.corrcoef(values[name], parts[name])[0, 1] > 0.75
    assert first.shape("shop").rows.sum() == 4000


def test_the_command_line_under_torchrun(customers, tmp_path):
    X, y = customers[0], customers[1]["regression"]
    Path(tmp_path / "data").mkdir()
    for number, rows in enumerate([slice(0, 100), slice(100, 150), slice(150, 500)]):
        X.assign(y=y)[rows].to_parquet(tmp_path / "data" / f"{number}.parquet")
    command = [
        "-m",
        "viashap",
        "fit",
        "data",
        "--target",
        "y",
        "--backbone",
        "mlp",
        "--max-epochs",
        "15",
        "-o",
        "m.viashap",
    ]
    subprocess.run([*TORCHRUN, *command], cwd=tmp_path, env=ENVIRONMENT, check=True, timeout=400)
    assert load(tmp_path / "m.viashap").score(X[500:], y[500:]) > 0.6


@pytest.fixture
def one_rank(tmp_path):
    from torch import distributed

    distributed.init_process_group("gloo", f"file://{tmp_path}/meeting", rank=0, world_size=1)
    yield
    distributed.destroy_process_group()


def test_one_rank_fits_the_model_of_a_plain_fit(customers, one_rank):
    X, y = customers[0], customers[1]["multiclass"]
    plain, shared = (
        ViaShapClassifier("mlp", class_weight="balanced", max_epochs=2, random_state=0, device="cpu") for _ in range(2)
    )
    assert fit_distributed(shared, lambda rank, ranks: (X, y))
    np.testing.assert_allclose(shared.decision_function(X), plain.fit(X, y).decision_function(X), atol=1e-3)


def test_one_rank_fits_the_tariff_and_the_curves_of_a_plain_fit(one_rank):
    settings = {"backbone": Exact(members=2, effort="quick"), "max_epochs": 2, "random_state": 0, "device": "cpu"}
    X, years, rate = policies(500)
    claims, shared = np.random.default_rng(0).poisson(rate * years), ViaShapRegressor(loss="poisson", **settings)
    fit_distributed(shared, lambda rank, ranks: (X, claims, None, years))
    plain = ViaShapRegressor(loss="poisson", **settings).fit(X, claims, exposure=years)
    np.testing.assert_allclose(shared.predict(X), plain.predict(X), rtol=1e-3)

    (X, y, _), shared = patients(500), ViaShapSurvival(**settings)
    fit_distributed(shared, lambda rank, ranks: (X, y))
    plain = ViaShapSurvival(**settings).fit(X, y)
    np.testing.assert_allclose(shared.predict_survival(X, [1]), plain.predict_survival(X, [1]), atol=1e-3)


def test_a_rank_with_no_rows_is_an_error(customers, one_rank):
    with pytest.raises(ValueError, match="Rank 0 has no rows"):
        fit_distributed(ViaShapClassifier(device="cpu"), lambda rank, ranks: (customers[0][:0], []))
