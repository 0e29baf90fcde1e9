"""A Parquet or Feather file, or a folder of them, as one table of which any run of rows can be read alone."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from viashap.io.header import match_names
from viashap.notices import InputError, warn_user

_BATCH_CELLS = 2**21  # bounds the memory that scoring a file takes
_INT96 = {"coerce_int96_timestamp_unit": "us"}  # in nanoseconds, Spark's timestamps wrap round after the year 2262
_SUFFIXES = dict.fromkeys((".parquet", ".pq"), "Parquet") | dict.fromkeys((".feather", ".arrow", ".ipc"), "Feather")


def columnar_format(path: Path) -> str | None:
    """By the name's ending, or else by the first bytes: Hive and Spark give their files no usual ending."""
    if path.suffix.lower() in _SUFFIXES or not path.is_file():
        return _SUFFIXES.get(path.suffix.lower())
    with path.open("rb") as file:
        opening = file.read(7)
    return "Parquet" if opening.startswith(b"PAR1\x15") else "Feather" if opening == b"ARROW1\0" else None


@dataclass(frozen=True)
class _File:
    fragment: ds.FileFragment
    edges: list[int]  # in the whole table: where each row group begins, and where the last ends
    types: dict[str, pa.DataType]
    implied: dict[str, Any]  # columns with no cells: a folder's key, or the range that pandas stored as its bounds


@dataclass(frozen=True)
class ParquetSource:
    """The rows `start:stop` of the files, in the order of their names. A batch's index is each row's position."""

    types: dict[str, pa.DataType]
    categories: set[str]
    files: list[_File]
    start: int
    stop: int
    empty_rows = ()

    @classmethod
    def open(cls, path: Path) -> Self:
        """Reads the files' footers alone."""
        _register_pandas_types()
        files = []
        rows = 0
        categories = set()
        types: dict[str, set[pa.DataType]] = {}
        for each in _files_under(path) if path.is_dir() else [path]:
            with _naming(each):
                fragment, written, sizes = _footer(each)
                schema = fragment.physical_schema
                own = {field.name: field.type for field in schema}
                categories |= {field.name for field in written if pa.types.is_dictionary(field.type)}
                implied = _range_indexes(schema, sum(sizes)) | _folder_keys(each.relative_to(path))
            implied = {name: cells for name, cells in implied.items() if name not in own}
            own |= {name: _expand(cells, 0, 1).type for name, cells in implied.items()}
            if sum(sizes):
                files.append(_File(fragment, list(accumulate(sizes, initial=rows)), own, implied))
                rows += sum(sizes)
                for name, kind in own.items():
                    types.setdefault(name, set()).add(kind)
        if not rows:
            raise InputError(f"{path} has no rows.")
        return cls({name: _common_type(each) for name, each in types.items()}, categories, files, 0, rows)

    @property
    def names(self) -> list[str]:
        return [name for name in self.types if not name.startswith("__index_level_")]

    def rows(self, start: int, stop: int) -> Self:
        files = [file for file in self.files if file.edges[0] < stop and start < file.edges[-1]]
        return replace(self, files=files, start=start, stop=stop)

    def parts(self, most_rows: int) -> list[Self]:
        """Runs of at most `most_rows` rows, each within one file."""
        starts = [(file, start) for file in self.files for start in range(file.edges[0], file.edges[-1], most_rows)]
        return [replace(self, files=[file], start=at, stop=min(at + most_rows, file.edges[-1])) for file, at in starts]

    def place(self, number: int) -> str:
        file = next(file for file in self.files if number < file.edges[-1])
        return f"{file.fragment.path}, row {number - file.edges[0] + 1}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names."""
        _register_pandas_types()  # a worker of a cluster gets the source already open
        for file in self.files:
            names = list(file.types)
            own = dict(zip(wanted, (names[i] for i in match_names(wanted, names, file.fragment.path)), strict=True))
            schema = pa.schema({name: self.types[own[name]] for name in wanted})
            coded = {name: "category" for name in wanted if own[name] in self.categories}
            with _naming(Path(file.fragment.path)):
                for rows, cells in self._read(file, list(own.values())):
                    frame = pa.table(cells, schema=schema).to_pandas(types_mapper=_exact_type, use_threads=False)
                    yield (frame.astype(coded) if coded else frame).set_axis(rows)

    def _read(self, file: _File, names: list[str]) -> Iterator[tuple[pd.RangeIndex, list[pa.Array]]]:
        groups = [i for i, (first, last) in enumerate(pairwise(file.edges)) if first < self.stop and self.start < last]
        first = file.edges[groups[0]]
        stored = list(set(names) - set(file.implied))
        for batch in _stored_batches(file.fragment, groups, stored, max(1, _BATCH_CELLS // len(names))):
            start = max(first, self.start)
            stop = min(first + len(batch), self.stop)
            if start < stop:
                cells = {n: _expand(v, start - file.edges[0], stop - start) for n, v in file.implied.items()}
                cells |= {name: batch[name][start - first : stop - first] for name in stored}
                yield pd.RangeIndex(start, stop), [cells[name] for name in names]
            first += len(batch)
            if first >= min(self.stop, file.edges[-1]):
                return
        raise ValueError("it holds fewer rows than its footer says")


def _register_pandas_types() -> None:
    """pandas tells Arrow of its periods and intervals when it first converts one. Until then they are numbers."""
    pa.array(pd.array([], dtype="period[D]"))


def _files_under(folder: Path) -> list[Path]:
    found = list(map(Path, ds.dataset(folder, pa.schema([])).files))
    tables = list(filter(columnar_format, found))
    if not tables:
        raise InputError(f"{folder} is a folder with no .parquet file in it.")
    if others := sorted(set(found) - set(tables)):
        warn_user(f"Files that are not Parquet are left out: {len(others):,}, such as {others[0]}.")
    # By the numbers in their names, so that part.10 follows part.9.
    return sorted(tables, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _footer(path: Path) -> tuple[ds.FileFragment, pa.Schema, list[int]]:
    """The file; its schema as it was written, in which numbers too can be categories; and its row groups' sizes."""
    is_parquet = columnar_format(path) == "Parquet"
    (file,) = ds.dataset(path, format=ds.ParquetFileFormat(**_INT96) if is_parquet else "feather").get_fragments()
    stored = is_parquet and (file.metadata.metadata or {}).get(b"ARROW:schema")
    written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else pa.schema([])
    return file, written, [group.num_rows for group in file.row_groups] if is_parquet else [file.count_rows()]


def _stored_batches(file: ds.FileFragment, groups: list[int], names: list[str], size: int) -> Iterator[pa.RecordBatch]:
    if isinstance(file, ds.ParquetFileFragment):  # a dataset's scanner would hold a whole row group in memory
        parquet = pq.ParquetFile(file.path, buffer_size=2**16, pre_buffer=False, **_INT96)
        batches = parquet.iter_batches(size, groups, names, use_threads=False)
    else:
        feather = pa.ipc.open_file(file.path)
        batches = map(feather.get_batch, range(feather.num_record_batches))
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts the file's offsets, and even to slice a damaged batch would crash it
        yield from (batch[start : start + size] for start in range(0, len(batch), size))


def _folder_keys(path: Path) -> dict[str, int | str | None]:
    """The cells that folders such as year=2024/ stand for. Left to itself, Arrow would read store=007 as 7."""
    keys = {unquote(name): unquote(key) for name, key in re.findall("([^/=]*)=([^/]*)/", path.as_posix())}
    numbers = {name: int(key) for name, key in keys.items() if re.fullmatch("0|-?[1-9][0-9]{0,17}", key)}
    return {name: None if key == "__HIVE_DEFAULT_PARTITION__" else numbers.get(name, key) for name, key in keys.items()}


def _range_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    stored = [each for each in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(each, dict)]
    ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in stored if each["name"]}
    return {name: index for name, index in ranges.items() if len(index) == rows}


def _expand(implied: Any, first: int, rows: int) -> pa.Array:
    return pa.array(implied[first : first + rows]) if isinstance(implied, range) else pa.repeat(implied, rows)


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    """Text where no other type holds them all, so that the id "007" survives a file whose ids are numbers."""
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[0]
    return pa.large_string()


def _exact_type(kind: pa.DataType) -> Any:
    """With NumPy's types, one missing cell would turn long ids into floats, in that batch alone."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        remedy = ". Write its Int128 columns as text, or as Int64." if "more than 64 bits" in str(error) else ""
        raise InputError(f"{path} cannot be read as {columnar_format(path)}: {error}{remedy}".splitlines()[0]) from None
