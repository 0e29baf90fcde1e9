"""A folder of Parquet files scored into another, on a Dask cluster. The output is complete, or absent."""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from viashap.estimators.tabular import TabularEstimator
from viashap.io.parquet_source import ParquetSource
from viashap.io.writer import write_table
from viashap.serving.batches import UnseenCells, scored_batches
from viashap.serving.partitions import import_dask, parquet_parts, part_file, shared_model
from viashap.serving.results import Tabulate
from viashap.serving.side_columns import SideColumns


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """A client of the cluster at `scheduler`, or of `workers` new processes that only this machine can reach."""
    dask = import_dask()
    if scheduler is not None:
        with dask.distributed.Client(scheduler) as client:
            yield client
        return
    # A task's error reaches the caller, who reports it once. Workers would also print it, with its traceback.
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        dask.config.set({"distributed.nanny.environ": {"PYTHONWARNINGS": "ignore::UserWarning"}}),
        dask.distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as cluster,
        dask.distributed.Client(cluster) as client,
    ):
        yield client


def write_partitions(
    client: Any,
    model: TabularEstimator,
    data: Path,
    folder: Path,
    tabulate: Tabulate,
    side: SideColumns,
    unseen: UnseenCells,
) -> None:
    """The files' names sort in the order of the input's rows. Workers must see both paths as this process does."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists already. Remove it, or name a new folder.")
    dask = import_dask()
    parts = parquet_parts(model, data)
    shared = shared_model(model)
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name[:100]}.{uuid.uuid4().hex[:8]}")
    digits = max(5, len(str(len(parts))))
    paths = [draft / f"part-{number:0{digits}}.parquet" for number in range(len(parts))]
    write = partial(_write_part, tabulate=tabulate, side=side)
    tasks = [
        dask.delayed(partial(write, part=part, path=path))(shared) for part, path in zip(parts, paths, strict=True)
    ]
    draft.mkdir()
    futures = []
    try:
        futures = client.compute(tasks)
        finished = dask.distributed.as_completed(futures, with_results=True, loop=client.loop)
        for future, counts in tqdm(finished, total=len(parts), unit=" parts", disable=None, delay=1, leave=False):
            unseen.add(counts if future.status == "finished" else future.result())
            future.release()  # else it would be written again if its worker were lost
        for leftover in set(draft.iterdir()) - set(paths):  # from a worker that died as it wrote
            leftover.unlink(missing_ok=True)
        if folder.exists():
            folder.rmdir()  # Windows renames nothing over a folder, even an empty one
        draft.replace(folder)
    finally:
        if draft.exists():
            client.cancel(futures)
            shutil.rmtree(draft, ignore_errors=True)


def _write_part(
    model: TabularEstimator, part: ParquetSource, path: Path, tabulate: Tabulate, side: SideColumns
) -> np.ndarray:
    unseen = UnseenCells(model)
    write_table(scored_batches(model, part_file(part), tabulate, side, unseen), path)
    return unseen.counts
