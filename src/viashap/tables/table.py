"""One view of a pandas, polars, Arrow, NumPy or sparse table, a dict, or a list of rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from viashap.limits import MAX_COLUMNS, MAX_DENSE_CELLS
from viashap.notices import InputError

Cells = Any  # one column: a NumPy array or a pandas extension array

# pandas can hold Arrow's views of text, but can neither take rows of them nor count them.
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


@dataclass(frozen=True)
class Table:
    """Columns are views of the user's data, never written to. `names` is None for a bare array."""

    columns: Sequence[Cells]
    names: list[str] | None
    n_rows: int
    index: pd.Index | None = None
    tally: Callable[[np.ndarray], None] | None = None  # of one batch among many: takes the counts in place of a warning
    has_text_names: bool = True  # False if some were numbers, which scikit-learn does not count as names

    @property
    def row_labels(self) -> pd.Index:
        return pd.RangeIndex(self.n_rows) if self.index is None else self.index

    def take(self, rows: slice | np.ndarray) -> "Table":
        columns = [column[rows] for column in self.columns]
        return Table(columns, self.names, len(columns[0]), None if self.index is None else self.index[rows])


def as_table(X: Any) -> Table:
    if isinstance(X, Table):
        return X
    table = _convert(X)
    if not table.columns:
        raise InputError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")
    if table.n_rows == 0:
        raise InputError("X has no rows: at least one is needed.")
    if table.names is not None and len(set(table.names)) < len(table.names):
        repeated = [name for name, count in Counter(table.names).items() if count > 1]
        raise InputError(f"X has more than one column named {repeated[0]!r}. Rename or drop the copies.")
    return table


def unmasked(cells: Any) -> np.ndarray:
    """As an array. `np.asarray` alone would uncover what a masked array hides."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), None, cells.data.astype(object))  # type: ignore[call-overload]
    return np.asarray(cells)


def stacked(parts: Sequence[Any]) -> Any:
    """Frames or series, one under the other."""
    whole = pd.concat(parts)
    # pandas drops the category type when the parts have different levels, and numeric codes would become numbers.
    return whole if whole.ndim == 1 else whole.astype(dict.fromkeys(parts[0].select_dtypes("category"), "category"))


def _convert(X: Any) -> Table:
    if scipy.sparse.issparse(X):  # first, since one kind is a dict too
        return _from_sparse(X)
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if isinstance(X, pd.DataFrame):
        return _from_frame(X)
    if isinstance(X, pd.Series):
        raise InputError(
            "X is a Series, which could be a row or a column. Reshape your data: pass X.to_dict() for one row, "
            "or X.to_frame() for one column."
        )
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_frame(pd.DataFrame(X, dtype=object))  # beside a None, pandas would round a long id to a float
    if isinstance(X, np.ndarray | list | tuple):
        return _from_array(X)
    frame = nw.from_native(pa.Table.from_batches([X]) if isinstance(X, pa.RecordBatch) else X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_frame(_to_pandas(frame))
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Collect it first, with .collect() or .compute().")
    return _from_array(X)


def _to_pandas(frame: nw.DataFrame) -> pd.DataFrame:
    if frame.implementation.is_pandas_like():
        return frame.to_pandas()
    _check_width(frame.shape[1])
    # Arrow has no integers of 128 bits. As text they keep every digit, and are read as numbers all the same.
    if huge := [name for name, kind in frame.schema.items() if kind in (nw.Int128, nw.UInt128)]:
        frame = frame.with_columns(frame[name].cast(nw.String) for name in huge)
    # Whole numbers keep their type beside a null. An index that pandas stored in the table stays an index.
    return frame.to_arrow().to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
    )


def _from_mapping(X: Mapping[Any, Any]) -> Table:
    if any(map(pd.api.types.is_list_like, X.values())):
        try:
            return _from_frame(pd.DataFrame(dict(X)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"X is a dict, but neither one row of single cells nor columns of one length: {error}"
            ) from None
    cells = np.fromiter(X.values(), dtype=object, count=len(X))
    return Table(list(cells[:, None]), [str(name) for name in X], 1, has_text_names=_are_text(X))


def _from_frame(X: pd.DataFrame) -> Table:
    _check_width(X.shape[1])
    columns = [_cells_of(column) for _, column in X.items()]
    return Table(columns, [str(name) for name in X.columns], len(X), X.index, has_text_names=_are_text(X.columns))


def _cells_of(column: pd.Series) -> Cells:
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.pyarrow_dtype in _WITHOUT_VIEWS:
        return pd.arrays.ArrowExtensionArray(pa.array(column).cast(_WITHOUT_VIEWS[column.dtype.pyarrow_dtype]))
    return column.array


def _are_text(names: Iterable[Any]) -> bool:
    return all(isinstance(name, str) for name in names)


def _from_sparse(X: Any) -> Table:
    if np.prod(X.shape, dtype=float) > MAX_DENSE_CELLS:
        raise InputError(
            f"X is a sparse matrix of shape {X.shape}, and at most {MAX_DENSE_CELLS:,} cells are made dense. "
            "Pass the columns before one-hot encoding, or fewer rows at a time."
        )
    _check_width(X.shape[-1])
    return _from_array(X.toarray())


def _from_array(X: Any) -> Table:
    try:
        cells = unmasked(X)
    except ValueError:
        raise InputError("The rows of X differ in length. Give each row one cell for each column.") from None
    if cells.ndim == 0:
        raise TypeError(
            f"X must be a table, such as a DataFrame, a 2-D array or a dict, not a {type(X).__name__}. "
            "Read a file into a table first."
        )
    if cells.dtype.names:
        return _from_frame(pd.DataFrame(cells))
    if cells.dtype.kind in "US":  # NumPy has turned the numbers of mixed rows into text
        cells = np.asarray(X, dtype=object)
    if cells.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but has shape {cells.shape}. Reshape your data: "
            "X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one column."
        )
    _check_width(cells.shape[1])
    return Table(list(cells.T), None, len(cells))


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"X has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Pass text columns as they are rather "
            "than one-hot encoded, or select columns first."
        )
