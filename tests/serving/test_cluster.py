"""Against a real cluster of two worker processes, on loopback."""

import os
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest

from viashap import Exact, ViaShapClassifier, ViaShapRegressor
from viashap.cli import main
from viashap.serving import explain_partitions, partitions, predict_partitions
from viashap.serving.batches import UnseenCells
from viashap.serving.cluster import connect, write_partitions
from viashap.serving.results import value_table
from viashap.serving.side_columns import SideColumns

dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    with connect(None, 2) as client:
        yield client


@pytest.fixture(scope="module")
def model(customers):
    return ViaShapClassifier(Exact(members=2), max_epochs=2, random_state=0).fit(customers[0], customers[1]["binary"])


@pytest.fixture
def folder(customers, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "_PART_VALUES", 9 * 50)
    dd.from_pandas(customers[0].assign(key=range(600)), npartitions=3).to_parquet(
        tmp_path / "in", write_index=False, compute_kwargs={"scheduler": "sync"}
    )
    return tmp_path / "in"


def assert_values(table, model, X):
    np.testing.assert_array_equal(table.filter(like="value_"), model.explain(X).values)


def test_a_dask_frame_keeps_its_index_and_empty_partitions(client, model, customers):
    X = customers[0].set_axis(np.arange(600) * 10)
    data = dd.from_pandas(X.assign(key=range(600)), npartitions=6)
    lazy = explain_partitions(model, data[data.key >= 150], ids=["key"])
    table = lazy.compute()
    assert lazy.npartitions == 6
    assert lazy.dtypes.equals(table.dtypes)
    assert table.index.equals(X.index[150:])
    assert table.key.tolist() == list(range(150, 600))
    assert_values(table, model, X[150:])
    assert predict_partitions(model, data).prediction.compute().tolist() == model.predict(X).tolist()


def test_a_folder_is_scored_with_the_model_sent_once_to_each_worker(client, model, customers, folder):
    lazy = explain_partitions(model, folder)
    table = lazy.compute()
    assert lazy.npartitions == 12
    assert table.index.tolist() == list(range(600))
    assert_values(table, model, customers[0])

    (key,) = [key for key in lazy.optimize().dask if str(key).startswith("viashap-model")]
    stories = client.run(lambda dask_worker: dask_worker.state.story(key))
    arrivals = [sum(event[:2] == (key, "put-in-memory") for event in story) for story in stories.values()]
    assert max(arrivals) == 1


def test_one_process_gives_the_same_without_a_cluster(customers, folder):
    X = customers[0][["age", "debt"]]
    model = ViaShapRegressor(Exact(members=2), max_epochs=1).fit(X, customers[1]["regression"])
    for data in (folder, dd.from_pandas(X, npartitions=2)):
        np.testing.assert_array_equal(
            predict_partitions(model, data).compute(scheduler="sync").prediction, model.predict(X)
        )


def test_faults_name_the_column_and_the_row(model, customers, folder):
    X = customers[0].set_axis(np.arange(600) * 10)
    with pytest.raises(ValueError, match="Column 'debt', index 4000: inf"):
        bad = dd.from_pandas(X.assign(debt=np.where(X.index == 4000, np.inf, 0)), npartitions=3)
        predict_partitions(model, bad).compute(scheduler="sync")
    with pytest.raises(ValueError, match="no column 'age'"):
        predict_partitions(model, dd.from_pandas(X.drop(columns="age"), npartitions=1))
    with pytest.raises(TypeError, match="not a DataFrame"):
        predict_partitions(model, X)
    with pytest.raises(FileNotFoundError):
        predict_partitions(model, folder / "lost")


def test_the_command_line_joins_a_scheduler(client, model, customers, folder, capsys):
    model.save(folder.parent / "m.viashap")
    out = folder.parent / "out"
    command = ["explain", str(folder.parent / "m.viashap"), str(folder), "--id", "key", "-o", str(out)]
    command += ["--scheduler", client.scheduler.address]
    extra = customers[0].head(70).assign(plan="gold", key=range(600, 670))

    extra.assign(debt=np.inf).to_parquet(folder / "part.3.parquet")
    assert main(command) == 1
    assert "part.3.parquet, row " in capsys.readouterr().err
    assert not out.exists()

    extra.to_parquet(folder / "part.3.parquet")
    assert main(command) == 0
    assert "70 in 'plan'" in capsys.readouterr().err
    table = pd.read_parquet(out)
    assert table.key.tolist() == list(range(670))
    assert_values(table.head(600), model, customers[0])

    assert main(command) == 1
    assert "exists already" in capsys.readouterr().err


def test_the_output_is_complete_after_a_worker_dies_midway(client, model, customers, folder):
    def die_once(model, request, marker):
        if request.ids.index[0] == 300 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return value_table(model, request)

    out, marker = folder.parent / "out", folder.parent / "died"
    out.mkdir()
    write_partitions(client, model, folder, out, partial(die_once, marker=marker), SideColumns(), UnseenCells(model))
    assert marker.exists()
    assert sorted(path.name for path in out.iterdir()) == [f"part-{number:05}.parquet" for number in range(12)]
    assert_values(pd.read_parquet(out), model, customers[0])
