import csv
import datetime as dt
import errno
import tempfile
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from viashap.io import writer
from viashap.io.writer import write_table

TEXT = ["=1+1", "@x", "-2+3", "-2.5", "<script>", 'a,"b"\tc', "{=A1}", "+"]
READERS = {".csv": pd.read_csv, ".tsv": pd.read_table, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}


@pytest.mark.parametrize("suffix", READERS)
def test_batches_make_one_table_even_if_their_types_differ(suffix, tmp_path):
    first = pd.DataFrame({"mixed": pd.Series([None], dtype=object), "level": pd.Categorical(["a"]), "x": [0.125]})
    second = pd.DataFrame({"mixed": pd.Series(["a,\tb", 1.5]), "level": pd.Categorical(["b", "c"]), "x": [-1e-9, 3]})
    write_table([first, second], tmp_path / f"out{suffix}")
    written = READERS[suffix](tmp_path / f"out{suffix}").fillna("").to_dict("list")
    assert written == {"mixed": ["", "a,\tb", "1.5"], "level": ["a", "b", "c"], "x": [0.125, -1e-9, 3]}


def test_text_is_never_a_formula(tmp_path):
    table = pd.DataFrame({"=name": TEXT, "id": 2**60 + 1})
    write_table([table], tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["'=name"].tolist() == ["'=1+1", "'@x", "'-2+3", *TEXT[3:]]
    write_table([table], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *TEXT]]
    assert sheet["B2"].value == str(2**60 + 1)


@pytest.mark.parametrize("suffix", READERS)
def test_a_failure_midway_leaves_the_old_file(suffix, tmp_path):
    def batches():
        yield pd.DataFrame({"x": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_written_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_SHEET_ROWS", 3)
    with pytest.raises(ValueError, match="A sheet holds 3 rows"):
        write_table([pd.DataFrame({"x": [1, 2]})] * 2, tmp_path / "out.xlsx")
    with pytest.raises(ValueError, match=r"must end in one of \.csv"):
        write_table([], tmp_path / "out.json")
    assert not any(tmp_path.iterdir())


PIECES = st.sampled_from(["\r", "\n", '"', ",", "\t", " ", "_x000D_", "<", "&"]) | st.integers(0, 0xD7FF).map(chr)


@given(st.lists(st.lists(PIECES, max_size=5).map(lambda pieces: "a" + "".join(pieces)), min_size=2, max_size=4))
@example(["a\rb", "<r><t>a</t></r>", "<r>"])
def test_any_text_comes_back_from_every_format(tmp_path_factory, texts):
    folder, rows = tmp_path_factory.mktemp("texts"), [[text, "b"] for text in texts]
    for suffix in READERS:
        write_table([pd.DataFrame(rows[1:], columns=rows[0])], folder / f"out{suffix}")
    for name, separator in ("out.csv", ","), ("out.tsv", "\t"):
        with (folder / name).open(encoding="utf-8", newline="") as file:
            assert list(csv.reader(file, delimiter=separator)) == rows
    table = pd.read_parquet(folder / "out.parquet")
    assert [list(table), *table.to_numpy().tolist()] == rows
    with (folder / "out.xlsx").open("rb") as file:
        sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0).to_python()
    assert len(sheet) == len(rows)
    assert all(
        read == row for read, row in zip(sheet, rows, strict=True) if row[0].isprintable() and "_x" not in row[0]
    )


def test_what_a_sheet_cannot_hold_is_text_or_a_message(tmp_path):
    old = pd.array([dt.datetime(1850, 1, 2)], "datetime64[us]")
    table = pd.DataFrame({"x": -float("inf"), "old": old, "zoned": pd.Timestamp("2024-01-02 09:00", tz="Asia/Tokyo")})
    write_table([table], tmp_path / "out.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]]
    assert cells == ["-inf", "1850-01-02 00:00:00", "2024-01-02 09:00:00+09:00"]
    with pytest.raises(ValueError, match="for cell A3, has 32,768 characters"):
        write_table([pd.DataFrame({"note": ["x" * 32_767, "x" * 32_768]})], tmp_path / "out.xlsx")


def test_a_sheet_past_the_size_of_a_plain_zip_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5000)
    write_table([pd.DataFrame({"x": range(500)})], tmp_path / "out.xlsx")
    assert pd.read_excel(tmp_path / "out.xlsx", engine="calamine").x.tolist() == list(range(500))


def test_too_many_rows_are_refused_before_any_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_for_sheet", lambda cell: pytest.fail("a cell was written"))
    with pytest.raises(ValueError, match="A sheet holds 1,048,575 rows"):
        write_table([pd.DataFrame({"x": range(2**19)})] * 2, tmp_path / "out.xlsx")


def test_a_full_disk_names_the_workbook_and_leaves_nothing(tmp_path, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(zipfile.ZipFile, "write", fill)
    with pytest.raises(OSError, match=r"No space left on device: .*out\.xlsx"):
        write_table([pd.DataFrame({"x": [1]})], tmp_path / "out.xlsx")
    assert not any(tmp_path.iterdir())
