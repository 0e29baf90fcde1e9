"""A Dask data frame or a folder of Parquet files in, a lazy Dask data frame of scores or values out."""

import copy
import os
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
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
from viashap.serving.results import Request, Tabulate, prediction_table, value_table
from viashap.serving.side_columns import SideColumns, Source, find_exposure
from viashap.tables.columns import CellError
from viashap.tables.table import as_table

_PART_VALUES = 2**22  # 32 MB of results
_OTHER_RESULTS = 4  # beside the values: the prediction, its probability, the score and the base


def predict_partitions(model: TabularEstimator, data: Any, *, ids: Sequence[str] = (), exposure: Source = None) -> Any:
    """The columns that `viashap predict` writes, as a lazy Dask data frame.

    `data` is a Dask data frame, whose partitions and index are kept, or the path of a Parquet file or folder, whose
    rows are then indexed by position. The columns named in `ids` are put in front. If the model was fitted with an
    exposure, the column of that name gives each row's, unless `exposure` names another or is one number for all.
    """
    check_is_fitted(model)
    return _lazily(model, data, prediction_table, ids, exposure)


def explain_partitions(
    model: TabularEstimator, data: Any, *, ids: Sequence[str] = (), reference: Any = None, exposure: Source = None
) -> Any:
    """The columns that `viashap explain` writes, as a lazy Dask data frame.

    `data`, `ids` and `exposure` are as in `predict_partitions`, and `reference` as in `model.explain`.
    """
    check_is_fitted(model)
    model = model if reference is None else copy.copy(model).set_reference(reference)
    return _lazily(model, data, value_table, ids, exposure)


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


def parquet_parts(model: TabularEstimator, path: str | os.PathLike[str]) -> list[ParquetSource]:
    """The runs of rows that make one task each. A column that the table lacks is refused here, before any work."""
    if not Path(path).exists():
        raise FileNotFoundError(f"{path} does not exist.")
    source = ParquetSource.open(Path(path).resolve())
    names = model.model_.encoder.names
    match_names(names, source.names, str(path))
    results_a_row = (len(names) + _OTHER_RESULTS) * model.model_.loss.outputs
    return source.parts(max(1, _PART_VALUES // results_a_row))


def part_file(part: ParquetSource) -> TableFile:
    return TableFile(part, part.files[0].fragment.path, FileOptions())


def _lazily(model: TabularEstimator, data: Any, tabulate: Tabulate, ids: Sequence[str], exposure: Source) -> Any:
    dask = import_dask()
    if isinstance(data, dask.dataframe.DataFrame):
        side = _side_columns(model, [str(name) for name in data.columns], "data", ids, exposure)
        return _of_frame(model, data, tabulate, side)
    if not isinstance(data, str | os.PathLike):
        raise TypeError(
            f"data must be a Dask data frame or the path of a Parquet folder, not a {type(data).__name__}. For a "
            "table in memory, call the model's own predict or explain."
        )
    parts = parquet_parts(model, data)
    score = partial(_score_part, tabulate=tabulate, side=_side_columns(model, parts[0].names, str(data), ids, exposure))
    empty = score(model, parts[0].rows(0, 1)).iloc[:0]
    shared = shared_model(model)
    tasks = [dask.delayed(partial(score, part=part))(shared) for part in parts]
    divisions = [*(part.start for part in parts), parts[-1].stop - 1]
    return dask.dataframe.from_delayed(tasks, meta=empty, divisions=divisions, verify_meta=False)


def _side_columns(
    model: TabularEstimator, names: list[str], source: str, ids: Sequence[str], exposure: Source
) -> SideColumns:
    positions = match_names([ids] if isinstance(ids, str) else [str(name) for name in ids], names, source)
    return SideColumns(
        ids=tuple(dict.fromkeys(names[position] for position in positions)),
        exposure=find_exposure(model.model_.loss, names, source, exposure, "exposure="),
    )


def _of_frame(model: TabularEstimator, data: Any, tabulate: Tabulate, side: SideColumns) -> Any:
    encoder = model.model_.encoder
    labels = {str(label): label for label in data.columns}
    own = encoder.names if encoder.has_names else [str(position) for position in range(len(encoder.names))]
    features = list(data.columns[match_names(own, list(labels), "data")])
    ids = [labels[name] for name in side.ids]
    data = data[list(dict.fromkeys([*features, *(labels[name] for name in side.names)]))]

    # Dask must know the types of the result, so one made-up row is scored.
    exposure = None if side.exposure is None else np.ones(1)
    trial = Request(as_table(encoder.baseline()), data._meta_nonempty[ids].iloc[:1], exposure)
    empty = tabulate(model, trial).iloc[:0]
    score = partial(_score_frame, tabulate=tabulate, features=features, ids=ids, exposure=side.exposure, empty=empty)
    return data.map_partitions(score, shared_model(model), meta=empty)


def _score_frame(
    frame: pd.DataFrame,
    model: TabularEstimator,
    *,
    tabulate: Tabulate,
    features: list[Any],
    ids: list[Any],
    exposure: Any,
    empty: pd.DataFrame,
) -> pd.DataFrame:
    if len(frame) == 0:
        return empty
    X = as_table(frame[features].set_axis(model.model_.encoder.names, axis=1))
    cells = frame.rename(columns=str)[exposure] if isinstance(exposure, str) else exposure
    try:
        exposures = None if cells is None else check_exposure(cells, len(frame))[0]
        return tabulate(model, Request(X, frame[ids], exposures))
    except CellError as error:  # a position within some partition would not find the row
        label = frame.index[error.row : error.row + 1].tolist()[0]
        message = f"Column {error.column!r}, index {label!r}: {error.cell!r} {error.problem}"
        raise InputError(message, error.advice, error.column) from None


def _score_part(model: TabularEstimator, part: ParquetSource, tabulate: Tabulate, side: SideColumns) -> pd.DataFrame:
    unseen = UnseenCells(model)
    table = pd.concat(scored_batches(model, part_file(part), tabulate, side, unseen))
    unseen.warn()
    return table
