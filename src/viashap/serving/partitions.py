"""A Dask data frame or a folder of Parquet files in, a lazy Dask data frame of scores or values out."""

import copy
import os
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.io.header import match_names
from viashap.io.options import FileOptions
from viashap.io.parquet_source import ParquetSource
from viashap.io.table_file import TableFile
from viashap.losses.target_cells import check_exposure
from viashap.notices import InputError
from viashap.serving.batches import UnseenCells, scored_batches
from viashap.serving.exposure import exposure_column
from viashap.serving.results import Tabulate, prediction_table, value_table
from viashap.tables.columns import CellError

_PART_VALUES = 2**22  # 32 MB of results


def predict_partitions(model: TabularEstimator, data: Any, *, ids: Sequence[str] = ()) -> Any:
    """The columns that `viashap predict` writes, as a lazy Dask data frame.

    `data` is a Dask data frame, whose partitions and index are kept, or the path of a Parquet file or folder, whose
    rows are then indexed by position. The columns named in `ids` are put in front. If the model was fitted
    with an exposure, the column of that name gives each row's.
    """
    return _lazily(model, data, prediction_table, ids)


def explain_partitions(model: TabularEstimator, data: Any, *, ids: Sequence[str] = (), reference: Any = None) -> Any:
    """The columns that `viashap explain` writes, as a lazy Dask data frame.

    `data` and `ids` are as in `predict_partitions`, and `reference` as in `model.explain`.
    """
    check_is_fitted(model)
    is_named = isinstance(reference, str) or (reference is None and model.model_.reference is not None)
    model = model if reference is None else copy.copy(model).set_reference(reference)
    return _lazily(model, data, partial(value_table, names_reference=is_named), ids)


def import_dask() -> Any:
    try:
        import dask.dataframe
        import dask.distributed
    except ImportError as error:
        raise ImportError("Scoring on a cluster needs Dask: pip install 'viashap[dask]'.") from error
    return dask


def shared_model(model: TabularEstimator) -> Any:
    """One node of the graph that all tasks depend on: each worker fetches it once, as does one that joins later."""
    single_threaded = copy.copy(model).set_params(n_jobs=1)  # Dask runs a task on each core
    return import_dask().delayed(single_threaded, name=f"viashap-model-{uuid.uuid4().hex}", traverse=False)


def parquet_parts(model: TabularEstimator, path: str | os.PathLike[str], ids: Sequence[str]) -> list[ParquetSource]:
    """The runs of rows that make one task each. A column that the table lacks is refused here, before any work."""
    if not Path(path).exists():
        raise FileNotFoundError(f"{path} does not exist.")
    source, names = ParquetSource.open(Path(path).resolve()), model.model_.encoder.names
    for wanted in names, ids:
        match_names(wanted, source.names, str(path))
    return source.parts(max(1, _PART_VALUES // ((len(names) + 4) * model.model_.loss.outputs)))


def part_file(part: ParquetSource) -> TableFile:
    return TableFile(part, part.files[0].fragment.path, FileOptions())


def _lazily(model: TabularEstimator, data: Any, tabulate: Tabulate, ids: Sequence[str]) -> Any:
    dask = import_dask()
    check_is_fitted(model)
    ids = [ids] if isinstance(ids, str) else list(ids)
    if isinstance(data, dask.dataframe.DataFrame):
        names = model.model_.encoder.names
        given = [str(name) for name in data.columns]
        own = names if model.model_.encoder.has_names else [str(i) for i in range(len(names))]
        features, passed = (list(data.columns[match_names(each, given, "data")]) for each in (own, ids))
        name = exposure_column(model, given, "data")
        exposure = None if name is None else data.columns[given.index(name)]
        data = data[list(dict.fromkeys([*features, *passed, *[exposure] * (name is not None)]))]
        baseline = model.model_.encoder.baseline()
        meta = tabulate(model, baseline, data._meta_nonempty[passed].iloc[:1], None).iloc[:0]
        score = partial(
            _score_frame, tabulate=tabulate, features=features, passed=passed, exposure=exposure, empty=meta
        )
        return data.map_partitions(score, shared_model(model), meta=meta)
    if not isinstance(data, str | os.PathLike):
        raise TypeError(
            f"data must be a Dask data frame or the path of a Parquet folder, not a {type(data).__name__}. For a "
            "table in memory, call the model's own predict or explain."
        )
    parts, shared = parquet_parts(model, data, ids), shared_model(model)
    score = partial(_score_part, tabulate=tabulate, ids=ids, exposure=exposure_column(model, parts[0].names, str(data)))
    meta = score(model, parts[0].rows(0, 1)).iloc[:0]
    tasks = [dask.delayed(partial(score, part=part))(shared) for part in parts]
    divisions = [*(part.start for part in parts), parts[-1].stop - 1]
    return dask.dataframe.from_delayed(tasks, meta=meta, divisions=divisions, verify_meta=False)


def _score_frame(
    frame: pd.DataFrame,
    model: TabularEstimator,
    *,
    tabulate: Tabulate,
    features: list[Any],
    passed: list[Any],
    exposure: Any,
    empty: pd.DataFrame,
) -> pd.DataFrame:
    if len(frame) == 0:
        return empty
    try:
        exposures = None if exposure is None else check_exposure(frame[exposure], len(frame))[0]
        return tabulate(model, frame[features].set_axis(model.model_.encoder.names, axis=1), frame[passed], exposures)
    except CellError as error:  # a position within some partition would not find the row
        label = frame.index[error.row : error.row + 1].tolist()[0]
        message = f"Column {error.column!r}, index {label!r}: {error.cell!r} {error.problem}"
        raise InputError(message, error.advice, error.column) from None


def _score_part(
    model: TabularEstimator, part: ParquetSource, tabulate: Tabulate, ids: Sequence[str], exposure: str | None
) -> pd.DataFrame:
    unseen = UnseenCells(model)
    table = pd.concat(scored_batches(model, part_file(part), tabulate, ids, unseen, exposure))
    unseen.warn()
    return table
