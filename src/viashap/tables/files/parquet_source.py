"""A Parquet file, or a folder of them, as one table of which any run of rows can be read alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from viashap.tables.files.header import match_names

PARQUET_SUFFIXES = (".parquet", ".pq")

_BATCH_CELLS = 2**19
_UNNAMED_INDEX = "__index_level_"


@dataclass(frozen=True)
class _File:
    path: str
    first_row: int  # in the whole table
    group_edges: list[int]  # where each row group begins in the file, and where the last ends
    folder_keys: dict[str, Any]  # the columns that folders such as year=2024/ stand for


@dataclass(frozen=True)
class ParquetSource:
    """The rows `start:stop` of the files, in the order of their names. A batch's index is each row's position."""

    names: list[str]
    files: list[_File]
    start: int
    stop: int

    @classmethod
    def open(cls, path: Path) -> Self:
        """Reads the files' footers alone."""
        with _naming(path):
            found = [path] if path.is_file() else _files_under(path)
            dataset = ds.dataset(
                list(map(str, found)), partitioning="hive", partition_base_dir=str(path if path.is_dir() else found[0])
            )
        files, rows = [], 0
        for fragment in dataset.get_fragments():
            with _naming(fragment.path):
                edges = [0, *accumulate(group.num_rows for group in fragment.row_groups)]
            keys = dict.fromkeys(dataset.partitioning.schema.names if _is_partitioned(path, found) else [])
            keys |= ds.get_partition_keys(fragment.partition_expression)
            files += [_File(fragment.path, rows, edges, keys)] if edges[-1] else []
            rows += edges[-1]
        if not rows:
            raise ValueError(f"{path} has no rows.")
        return cls([name for name in dataset.schema.names if not name.startswith(_UNNAMED_INDEX)], files, 0, rows)

    def rows(self, start: int, stop: int) -> Self:
        files = [f for f in self.files if f.first_row < stop and start < f.first_row + f.group_edges[-1]]
        return replace(self, files=files, start=start, stop=stop)

    def parts(self, most_rows: int) -> list[Self]:
        """Runs of at most `most_rows` rows, cut between row groups wherever they are small enough."""
        parts = []
        for file in self.files:
            cuts = [0]
            for first, last in pairwise(file.group_edges):
                if last - cuts[-1] > most_rows:
                    pieces = -((first - last) // most_rows)
                    cuts += [first + (last - first) * piece // pieces for piece in range(pieces)]
            edges = [file.first_row + cut for cut in sorted({*cuts, file.group_edges[-1]})]
            parts += [replace(self, files=[file], start=start, stop=stop) for start, stop in pairwise(edges)]
        return parts

    def place(self, number: int) -> str:
        file = self.files[bisect_right([file.first_row for file in self.files], number) - 1]
        return f"{file.path}, row {number - file.first_row + 1}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names."""
        for file in self.files:
            with _naming(file.path), pq.ParquetFile(file.path, buffer_size=2**16, pre_buffer=False) as parquet:
                yield from self._read(file, parquet, wanted)

    def close(self) -> None:
        """Nothing stays open between batches."""

    def _read(self, file: _File, parquet: pq.ParquetFile, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        stored = parquet.schema_arrow.names
        names = stored + [key for key in file.folder_keys if key not in stored]
        own = [names[position] for position in match_names(wanted, names, file.path)]
        columns, size = [name for name in own if name in stored], max(1, _BATCH_CELLS // len(wanted))
        for group, (first, last) in enumerate(pairwise(file.first_row + edge for edge in file.group_edges)):
            if last <= self.start or first >= self.stop:
                continue
            for batch in parquet.iter_batches(size, [group], columns, use_threads=False):
                start, stop = max(first, self.start), min(first + len(batch), self.stop)
                if start < stop:
                    rows = batch.slice(start - first, stop - start)
                    cells = [rows[n] if n in stored else pa.repeat(file.folder_keys[n], len(rows)) for n in own]
                    frame = pa.table(cells, names=list(wanted)).to_pandas(types_mapper=_exact_type, use_threads=False)
                    yield frame.set_axis(pd.RangeIndex(start, stop))
                first += len(batch)
                if first >= self.stop:
                    return


def _files_under(folder: Path) -> list[Path]:
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise ValueError(f"{folder} is a folder with no .parquet file in it.")
    # By the numbers in their names, so that part.10 follows part.9.
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _is_partitioned(path: Path, files: list[Path]) -> bool:
    return path.is_dir() and any("=" in part for part in files[0].relative_to(path).parent.parts)


def _exact_type(kind: pa.DataType) -> Any:
    """With NumPy's types, one missing cell would turn long ids into floats, in that batch alone."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
