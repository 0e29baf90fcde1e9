import datetime as dt
from itertools import pairwise

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from viashap.io import parquet_source
from viashap.io.options import FileOptions
from viashap.io.parquet_source import ParquetSource
from viashap.io.table_file import TableFile

EDGES = [0, 1, 1, 30, *range(31, 40), 100]


@pytest.fixture
def folder(tmp_path):
    """Uneven files, one of them empty, whose names sort wrongly as text."""
    for number, (start, stop) in enumerate(pairwise(EDGES)):
        rows = pa.table({"n": pa.array(range(start, stop), pa.int64())})
        pq.write_table(rows, tmp_path / f"part.{number}.parquet", row_group_size=25)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".draft.parquet").touch()
    return tmp_path


def numbers(source):
    frame = pd.concat(source.batches(["N"]))
    assert frame.index.tolist() == frame.N.tolist()
    return frame.N.tolist()


@pytest.mark.parametrize("ranks", [1, 3, 7])
def test_any_run_of_rows_is_read_alone(ranks, folder, monkeypatch):
    monkeypatch.setattr(parquet_source, "_BATCH_CELLS", 4)
    for start, stop in pairwise(100 * rank // ranks for rank in range(ranks + 1)):
        assert numbers(ParquetSource.open(folder).rows(start, stop)) == list(range(start, stop))


def test_a_run_opens_no_file_outside_it(folder):
    share = ParquetSource.open(folder).rows(39, 100)
    (folder / "part.2.parquet").unlink()
    assert numbers(share) == list(range(39, 100))
    assert share.place(41).endswith("part.12.parquet, row 3")


@pytest.mark.parametrize("most", [1, 10, 40, 1000])
def test_parts_are_bounded_and_cover_each_row_once(most, folder):
    parts = [numbers(part) for part in ParquetSource.open(folder).parts(most)]
    assert max(map(len, parts)) <= most
    assert [number for part in parts for number in part] == list(range(100))


def test_folder_names_are_columns_and_types_survive(tmp_path):
    ids = pd.array([2**60 + 1, None, 3], "Int64")
    table = pd.DataFrame({"id": ids, "year": [2023, 2023, 2024]}, index=[5, 9, 7])
    table.to_parquet(tmp_path / "by=year", partition_cols=["year"])
    with TableFile.open(tmp_path / "by=year", [], FileOptions()) as file:
        assert file.source.names == ["id", "year"]
        assert file.typed(["id", "year"]).to_csv(index=False) == table.to_csv(index=False)


def test_categories_stay_categories_across_files(tmp_path):
    for code in ("10", "20"):
        pd.DataFrame({"code": pd.Categorical([code])}).to_parquet(tmp_path / f"{code}.parquet")
    with TableFile.open(tmp_path, [], FileOptions()) as file:
        assert file.typed(["code"]).code.cat.categories.tolist() == ["10", "20"]


def test_a_bad_folder_is_refused_by_name(folder):
    pd.DataFrame({"other": [1]}).to_parquet(folder / "part.99.parquet")
    with pytest.raises(ValueError, match=r"part.99.parquet has no column 'N'"):
        numbers(ParquetSource.open(folder))
    (folder / "part.99.parquet").write_text("cut")
    with pytest.raises(ValueError, match=r"part.99.parquet cannot be read as Parquet"):
        ParquetSource.open(folder)
    with pytest.raises(ValueError, match="has no rows"):
        ParquetSource.open(folder / "part.1.parquet")
    (folder / "empty").mkdir()
    with pytest.raises(ValueError, match=r"no \.parquet file"):
        ParquetSource.open(folder / "empty")


def whole(path):
    with TableFile.open(path, [], FileOptions()) as file:
        return file.typed(file.source.names)


def test_parts_may_have_any_name_and_other_files_get_a_notice(tmp_path):
    for number, name in enumerate(["000000_0", "a.parquet", "b.parquet.gzip"]):
        pq.write_table(pa.table({"n": [number]}), tmp_path / name)
    (tmp_path / "README.txt").write_text("PAR1,PAR2")
    with pytest.warns(UserWarning, match=r"not Parquet are left out: 1, such as .*README"):
        assert whole(tmp_path).n.tolist() == [0, 1, 2]
    assert whole(tmp_path / "000000_0").n.tolist() == [0]


def test_codes_keep_their_zeros_in_folders_and_after_a_part_of_numbers(tmp_path):
    for store, key in [("007", 7), ("12", "007"), ("__HIVE_DEFAULT_PARTITION__", None), ("a%2Fb", 8)]:
        (tmp_path / f"store={store}").mkdir()
        pq.write_table(pa.table({"id": [key]}), tmp_path / f"store={store}" / "part.parquet")
    assert whole(tmp_path).fillna("").to_dict("list") == {
        "id": ["7", "007", "", "8"],
        "store": ["007", "12", "", "a/b"],
    }


def test_a_stored_column_outranks_the_folder_of_its_name(tmp_path):
    (tmp_path / "x=1").mkdir()
    pq.write_table(pa.table({"x": [1.25]}), tmp_path / "x=1" / "part.parquet")
    assert whole(tmp_path).x.tolist() == [1.25]


def test_categories_of_numbers_and_ordered_ones(tmp_path):
    sizes = pd.Categorical(["low", "high", None], ["low", "high"], ordered=True)
    pd.DataFrame({"zip": pd.Categorical([30, None, 10]), "size": sizes}).to_parquet(tmp_path / "t.pq", row_group_size=2)
    table = whole(tmp_path / "t.pq")
    assert table.zip.cat.categories.tolist() == [10, 30]
    assert table["size"].dtype == sizes.dtype


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_named_range_index_can_be_asked_for_and_is_no_feature(write, tmp_path):
    write(pd.DataFrame({"x": range(5)}, pd.RangeIndex(100, 110, 2, name="id")), tmp_path / "t")
    with TableFile.open(tmp_path / "t", [], FileOptions()) as file:
        assert file.columns == ["x"]
        assert next(file.source.rows(3, 5).batches(["ID"])).ID.tolist() == [106, 108]


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    times = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)]
    pq.write_table(pa.table({"t": times}), tmp_path / "t.pq", use_deprecated_int96_timestamps=True, store_schema=False)
    assert whole(tmp_path / "t.pq").t.tolist() == times


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_times_keep_their_zone(write, tmp_path):
    write(pd.DataFrame({"t": [pd.Timestamp("2024-03-01 10:00", tz="America/New_York")]}), tmp_path / "t")
    time = whole(tmp_path / "t").t[0]
    assert (time.hour, str(time.tz)) == (10, "America/New_York")


def test_integers_that_arrow_lacks_get_a_remedy(tmp_path):
    pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)}).write_parquet(tmp_path / "t.pq")
    with pytest.raises(ValueError, match=r"t\.pq cannot be read .* Write its Int128 columns as text"):
        whole(tmp_path / "t.pq")


@pytest.mark.parametrize("damaged", [b"name", b"cell"])
def test_damaged_text_in_a_parquet_file_is_refused(damaged, tmp_path):
    pq.write_table(pa.table({"name": ["cell"]}), path := tmp_path / "t.pq", compression="none", store_schema=False)
    path.write_bytes(path.read_bytes().replace(damaged, b"\xff" * 4))
    with pytest.raises(ValueError, match=r"t\.pq cannot be read as Parquet"):
        whole(path)


def test_a_feather_file_with_a_wild_offset_is_refused(tmp_path):
    pd.DataFrame({"x": ["a" * 77, "b"]}).to_feather(path := tmp_path / "t.feather", compression="uncompressed")
    path.write_bytes(path.read_bytes().replace(b"M\0\0\0", b"M\0\0\x7f"))
    with pytest.raises(ValueError, match=r"t\.feather cannot be read as Feather"):
        whole(path)
