import openpyxl
import pandas as pd
import pytest

from viashap.tables.files import writer
from viashap.tables.files.writer import write_table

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
