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
import pandas.core.arrays.arrow.extension_types  # else Arrow gives a period as its bare number
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from viashap.notices import InputError, warn_user
from viashap.tables.files.header import match_names

PARQUET_SUFFIXES = (".parquet", ".pq")

_BATCH_CELLS = 2**21
_INT96 = {"coerce_int96_timestamp_unit": "us"}  # in nanoseconds, Spark's timestamps wrap round after the year 2262
_FORMATS = {"Parquet": ds.ParquetFileFormat(**_INT96), "Feather": ds.IpcFileFormat()}
_SUFFIXES = dict.fromkeys(PARQUET_SUFFIXES, "Parquet") | dict.fromkeys((".feather", ".arrow", ".ipc"), "Feather")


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
    names: list[str]
    indexes: dict[str, range]  # pandas stores a RangeIndex as its bounds alone


@dataclass(frozen=True)
class ParquetSource:
    """The rows `start:stop` of the files, in the order of their names. A batch's index is each row's position."""

    schema: pa.Schema
    categories: set[str]
    files: list[_File]
    start: int
    stop: int
    empty_rows = ()

    @classmethod
    def open(cls, path: Path) -> Self:
        """Reads the files' footers alone."""
        paths, base = (_files_under(path), path) if path.is_dir() else ([path], path.parent)
        form = columnar_format(paths[0]) or "Parquet"
        with _naming(str(paths[0])):
            stored = ds.dataset(paths[0], format=_FORMATS[form]).schema.names
        keys = pa.schema(f for f in _folder_keys([each.relative_to(base) for each in paths]) if f.name not in stored)
        hive = ds.partitioning(keys, flavor="hive")
        dataset = ds.dataset(paths, keys, _FORMATS[form], partitioning=hive, partition_base_dir=base.as_posix())
        files, rows, categories, types = [], 0, set(), dict[str, set[pa.DataType]]()
        for fragment in dataset.get_fragments():
            with _naming(fragment.path):
                sizes = (
                    [group.num_rows for group in fragment.row_groups] if form == "Parquet" else [fragment.count_rows()]
                )
                schema, indexes = fragment.physical_schema, _range_indexes(fragment.physical_schema, sum(sizes))
                categories |= _categories(fragment) if form == "Parquet" else set()
            fields = [*schema, *pa.schema(dict.fromkeys(indexes, pa.int64())), *keys]
            if sum(sizes):
                files.append(_File(fragment, list(accumulate(sizes, initial=rows)), [f.name for f in fields], indexes))
                rows += sum(sizes)
                for field in fields:
                    types.setdefault(field.name, set()).add(field.type)
        if not rows:
            raise InputError(f"{path} has no rows.")
        return cls(pa.schema({name: _common_type(each) for name, each in types.items()}), categories, files, 0, rows)

    @property
    def names(self) -> list[str]:
        return [name for name in self.schema.names if not name.startswith("__index_level_")]

    def rows(self, start: int, stop: int) -> Self:
        files = [file for file in self.files if file.edges[0] < stop and start < file.edges[-1]]
        return replace(self, files=files, start=start, stop=stop)

    def parts(self, most_rows: int) -> list[Self]:
        """Runs of at most `most_rows` rows, cut between row groups wherever they are small enough."""
        parts = []
        for file in self.files:
            cuts = file.edges[:1]
            for first, last in pairwise(file.edges):
                cuts += range(first, last, most_rows) if last - cuts[-1] > most_rows else []
            edges = sorted({*cuts, file.edges[-1]})
            parts += [replace(self, files=[file], start=start, stop=stop) for start, stop in pairwise(edges)]
        return parts

    def place(self, number: int) -> str:
        file = next(file for file in self.files if number < file.edges[-1])
        return f"{file.fragment.path}, row {number - file.edges[0] + 1}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names."""
        for file in self.files:
            names = list(dict.fromkeys(file.names))
            own = [names[position] for position in match_names(wanted, names, file.fragment.path)]
            schema = pa.schema(
                self.schema.field(name).with_name(as_wanted) for name, as_wanted in zip(own, wanted, strict=True)
            )
            coded = {
                as_wanted: "category" for name, as_wanted in zip(own, wanted, strict=True) if name in self.categories
            }
            with _naming(file.fragment.path):
                for rows, cells in self._read(file, own):
                    frame = pa.table(cells, schema=schema).to_pandas(types_mapper=_exact_type, use_threads=False)
                    yield (frame.astype(coded) if coded else frame).set_axis(rows)

    def close(self) -> None:
        """Nothing stays open between batches."""

    def _read(self, file: _File, names: list[str]) -> Iterator[tuple[pd.RangeIndex, list[pa.Array]]]:
        groups = [i for i, (first, last) in enumerate(pairwise(file.edges)) if first < self.stop and self.start < last]
        first, size, fragment = file.edges[groups[0]], max(1, _BATCH_CELLS // len(names)), file.fragment
        stored = list(set(names).intersection(fragment.physical_schema.names))
        if isinstance(fragment, ds.ParquetFileFragment):  # a dataset's scanner would hold a whole row group in memory
            parquet = pq.ParquetFile(fragment.path, buffer_size=2**16, pre_buffer=False, **_INT96)
            batches = parquet.iter_batches(size, groups, stored, use_threads=False)
        else:
            batches = _checked_feather(fragment.path, size)
        keys = ds.get_partition_keys(fragment.partition_expression)
        for batch in batches:
            if (start := max(first, self.start)) < (stop := min(first + len(batch), self.stop)):
                place = slice(start - file.edges[0], stop - file.edges[0])
                cells = {name: pa.array(index[place]) for name, index in file.indexes.items()}
                cells |= {name: batch[name][start - first : stop - first] for name in stored}
                yield pd.RangeIndex(start, stop), [cells.get(n) or pa.repeat(keys.get(n), stop - start) for n in names]
            if (first := first + len(batch)) >= self.stop:
                return


def _checked_feather(path: str, size: int) -> Iterator[pa.RecordBatch]:
    """Arrow trusts the file's offsets, and even to slice a damaged batch would crash it."""
    file = pa.ipc.open_file(path)
    for batch in map(file.get_batch, range(file.num_record_batches)):
        batch.validate(full=True)
        yield from (batch[start : start + size] for start in range(0, len(batch), size))


def _files_under(folder: Path) -> list[Path]:
    found = list(map(Path, ds.dataset(folder, pa.schema([])).files))
    if not (tables := list(filter(columnar_format, found))):
        raise InputError(f"{folder} is a folder with no .parquet file in it.")
    if others := sorted(set(found) - set(tables)):
        warn_user(f"Files that are not Parquet are left out: {len(others):,}, such as {others[0]}.")
    # By the numbers in their names, so that part.10 follows part.9.
    return sorted(tables, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _folder_keys(paths: list[Path]) -> pa.Schema:
    """The columns that folders such as year=2024/ stand for. Left to itself, Arrow would read store=007 as 7."""
    keys = [part.split("=", 1) for path in paths for part in path.parent.parts if "=" in part]
    text = {name for name, key in keys if not re.fullmatch(r"0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__", key)}
    return pa.schema({unquote(name): pa.string() if name in text else pa.int64() for name, _ in keys})


def _range_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    stored = [each for each in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(each, dict)]
    ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in stored if each["name"]}
    return {name: index for name, index in ranges.items() if len(index) == rows and name not in schema.names}


def _categories(fragment: ds.ParquetFileFragment) -> set[str]:
    """Arrow restores categories of text alone. The schema that the writer stored also names those of numbers."""
    stored = base64.b64decode((fragment.metadata.metadata or {}).get(b"ARROW:schema", b""))
    return (
        {f.name for f in pa.ipc.read_schema(pa.py_buffer(stored)) if pa.types.is_dictionary(f.type)}
        if stored
        else set()
    )


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    """Text where no other type holds them all, so that the id "007" survives a file whose ids are numbers."""
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema({"": kind}) for kind in kinds], promote_options="permissive").types[0]
    return pa.large_string()


def _exact_type(kind: pa.DataType) -> Any:
    """With NumPy's types, one missing cell would turn long ids into floats, in that batch alone."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        raise InputError(f"{path} cannot be read as {columnar_format(Path(path))}: {error}".splitlines()[0]) from None
