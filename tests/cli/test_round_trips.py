"""A table that a frame library wrote scores as it does in memory, row for row."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viashap import Exact, ViaShapRegressor
from viashap.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LEVELS = ["007", "7", "NA", "1,2", 'a "b"', "two\nlines", "é;|\tx", "2024-01-02", " padded"]
CELLS = {
    "amount": (pa.float64(), st.floats(-2000, 2000) | st.sampled_from([1.234, 1e-7, 1e300])),
    "count, all": (pa.int64(), st.integers(-5000, 5000)),
    "level": (pa.string(), st.sampled_from(LEVELS)),
    "flag": (pa.bool_(), st.booleans()),
    "day": (pa.date32(), st.dates(dt.date(1990, 1, 1), dt.date(2040, 1, 1))),
    "time": (pa.timestamp("us"), st.integers(0, 2 * 10**9).map(lambda seconds: seconds * 10**6)),
}
ROWS = st.lists(st.tuples(*(cells | st.none() for _, cells in CELLS.values())), min_size=1, max_size=8)
WRITERS = {
    "pandas.csv": lambda t, path: t.to_pandas().to_csv(path, index=False),
    "pandas.tsv.zip": lambda t, path: t.to_pandas().to_csv(path, index=False, sep="\t", lineterminator="\r\n"),
    "pandas.xlsx": lambda t, path: t.to_pandas().to_excel(path, index=False),
    "pandas.parquet": lambda t, path: t.to_pandas().astype({"level": "category"}).to_parquet(path),
    "pandas.feather": lambda t, path: t.to_pandas().to_feather(path),
    "polars.csv": lambda t, path: pl.from_arrow(t).write_csv(path),
    "polars.xlsx": lambda t, path: pl.from_arrow(t).write_excel(path),
    "polars.parquet": lambda t, path: pl.from_arrow(t).write_parquet(path),
    "polars.arrow": lambda t, path: pl.from_arrow(t).write_ipc(path),
    "arrow.csv": pyarrow.csv.write_csv,
    "arrow": lambda t, path: pq.write_table(t, path, row_group_size=3),
    "folder": lambda t, path: pq.write_to_dataset(t, path, partition_cols=["level", "count, all"]),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model in which every column counts, and its file."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("model") / "m.viashap"
    numbers = rng.uniform(-1, 1, (6, 200))
    times = pd.to_datetime(1e9 + 1e9 * numbers[4:].ravel(), unit="s").to_numpy().reshape(2, -1)
    columns = [2000 * numbers[0], 5000 * numbers[1], rng.choice(LEVELS, 200), numbers[3] > 0, *times]
    X = pd.DataFrame(dict(zip(CELLS, columns, strict=True)))
    model = ViaShapRegressor(Exact(members=1), max_epochs=2, random_state=0)
    model.fit(X, numbers.sum(0) + X.level.map(LEVELS.index)).save(path)
    return model, path


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(rows=ROWS)
def test_a_written_table_scores_as_in_memory(name, saved, tmp_path_factory, rows):
    (model, model_path), folder = saved, tmp_path_factory.mktemp("trip")
    columns = [pa.array(cells, kind) for cells, (kind, _) in zip(zip(*rows, strict=True), CELLS.values(), strict=True)]
    table = pa.table([*columns, [f"{row:03}" for row in range(len(rows))]], [*CELLS, "id"])
    WRITERS[name](table, folder / name)
    assert main(["predict", str(model_path), str(folder / name), "--id", "id", "-o", str(folder / "out.pq")]) == 0
    scored = pd.read_parquet(folder / "out.pq")
    scored = scored.sort_values("id") if name == "folder" else scored
    assert scored.id.tolist() == table["id"].to_pylist()
    np.testing.assert_allclose(scored.prediction, model.predict(table), rtol=1e-6)
