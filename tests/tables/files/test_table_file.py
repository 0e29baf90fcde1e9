import datetime as dt
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from viashap.tables.columns import Category, Quantity
from viashap.tables.files import sheet_source
from viashap.tables.files.options import FileOptions
from viashap.tables.files.table_file import TableFile

ROWS = [
    ["name", "when", "amount", "y"],
    ["Zoé Ann", "2024-01-02", "1234.5", "yes"],
    ["NA", "2024-03-25", "-0.25", "no"],
    ["007", "", "", "no"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
COLUMNS = [Category("name", ()), Quantity("when", "time"), Quantity("amount", "number")]
DATES = [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-03-25"), pd.NaT]

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "Windows line ends and a BOM": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes and spaces": "".join(" , ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a separator after each row but the header": CLEAN.replace("\n", ",\n").replace("y,\n", "y\n", 1),
    "capitals": CLEAN.replace("name,when,amount,y", "Name,WHEN,Amount,Y"),
    "columns reversed": "".join(",".join(row[::-1]) + "\n" for row in ROWS),
    "decomposed accents and no-break spaces": CLEAN.replace("é ", "e\u0301\xa0"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "full-width digits": CLEAN.replace("1234", "１２３４"),
    "a typographic minus": CLEAN.replace("-0.25", "−0.25"),
    "a negative in brackets": CLEAN.replace("-0.25", "(0.25)"),
    "a trailing minus": CLEAN.replace("-0.25", "0.25-"),
    **{f"{mark} for missing": CLEAN.replace(",,,", f",{mark},{mark},") for mark in ("?", "NA", "#N/A", "#DIV/0!")},
    **{
        f"dates like {second}": CLEAN.replace("2024-01-02", f'"{first}"').replace("2024-03-25", f'"{second}"')
        for first, second in [
            ("02/01/2024", "25/03/2024"),
            ("1/2/2024", "3/25/2024"),
            ("1/2/24", "3/25/24 12:00 AM"),
            ("02.01.2024", "25.03.2024 00:00"),
            ("2024/01/02", "2024/3/25"),
            ("2 Jan 2024", "25-Mar-24"),
            ("January 2, 2024", "Mar 25, 2024"),
        ]
    },
}


@pytest.fixture
def write(tmp_path):
    def write(contents, name="table.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write


def for_fitting(path, names=None, **options):
    with TableFile.open(path, ["y"], FileOptions(**options)) as file:
        names = names or [column.name for column in COLUMNS]
        return file.interpret(file.typed(names), dict.fromkeys(names))


def for_scoring(path, columns=COLUMNS, **options):
    with TableFile.open(path, [column.name for column in columns], FileOptions(**options)) as file:
        return pd.concat(batch.X for batch in file.batches(columns))


def assert_clean(X):
    assert X["name"].tolist() == ["Zoé Ann", "NA", "007"]
    assert X["when"].tolist() == DATES
    np.testing.assert_array_equal(X["amount"], [1234.5, -0.25, np.nan])


def one_column(cells, separator=";"):
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}no\n' for cell in cells)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("read", [for_fitting, for_scoring])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(form, read, write):
    assert_clean(read(write(FORMS[form])))


@pytest.mark.parametrize("above", ["Y\n\n", "y,,,\n", "sep=,\n", "Exported; by: me; on: Monday\nTarget,y\n"])
def test_a_title_is_skipped_with_a_notice(above, write):
    with pytest.warns(UserWarning, match=f"line {above.count(chr(10)) + 1} is the header"):
        assert_clean(for_fitting(write(above + CLEAN)))


def test_flags_say_what_the_file_cannot(write):
    assert_clean(for_fitting(write(CLEAN.encode("cp1252")), encoding="cp1252"))
    assert_clean(for_fitting(write(CLEAN.replace(",", "^")), separator="^"))
    assert_clean(for_fitting(write(gzip.compress(CLEAN.encode()), "table.csv.gz")))
    assert for_fitting(write(one_column(["1,234"])), ["x"], decimal="point").x.item() == 1234
    assert for_fitting(write(one_column(["1,234"])), ["x"], decimal="comma").x.item() == 1.234
    for order, date in {"day-first": "2003-02-01", "month-first": "2003-01-02", "year-first": "2001-02-03"}.items():
        assert for_fitting(write(one_column(["01/02/03"])), ["x"], date_order=order).x.item() == pd.Timestamp(date)


def test_one_column_shows_the_decimal_mark_of_another(write):
    assert for_fitting(write("x;z;y\n1.234;0,5;no\n"), ["x", "z"]).iloc[0].tolist() == [1234, 0.5]
    assert for_fitting(write("x;z;y\n1.234;0.5;no\n"), ["x", "z"]).iloc[0].tolist() == [1.234, 0.5]
    assert for_fitting(write("x,y\n1.234,no\n"), ["x"]).x.item() == 1.234


def test_later_batches_keep_what_earlier_ones_showed(write, monkeypatch):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", 2)
    number, time = [Quantity("x", "number")], [Quantity("x", "time")]
    assert for_scoring(write(one_column(["7", "0,5", "1.234"])), number).x.tolist() == [7, 0.5, 1234]
    assert for_scoring(write(one_column(["25/3/2024", "2/1/2024"])), time).x.tolist() == DATES[1::-1]
    with pytest.raises(ValueError, match=r"line 3, column 'x': '0.5' is not a number"):
        for_scoring(write(one_column(["0,5", "0.5"])), number)


@pytest.mark.parametrize("cells", [["007", "12"], ["1.2.10", "1.3.11"], ["NA", "None"], ["10²", "10³"], ["9th", "1st"]])
def test_text_that_only_resembles_numbers_stays_as_typed(cells, write):
    assert for_fitting(write(one_column(cells)), ["x"]).x.tolist() == cells


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (one_column([*range(20), "about 7"]), r"line 22, column 'x': 'about 7' is not a number.*--categorical 'x'"),
        (one_column(["2024-01-02"] * 20 + ["31/02/2024"]), r"line 22, column 'x': '31/02/2024' is not a date"),
        (one_column(["2", "1,234"]), r"line 3, column 'x': '1,234' can be .* --decimal point or --decimal comma"),
        (one_column(["1.234"]), r"line 2, column 'x': '1.234' can be .* --decimal"),
        (one_column(["01/02/2024"]), r"line 2, column 'x': '01/02/2024' can be .* --date-order day-first or"),
        (one_column([f"${i},200" for i in range(1, 30)]), r"line 2, column 'x': '\$1,200' .* the unit '\$'"),
        (one_column([f"{i},5 kg" for i in range(30)]), r"line 2, column 'x': '0,5 kg' .* the unit 'kg'"),
        ('x,y\n"two\nlines",no\n\n1,2,no\n', "line 5: this row has 3 cells, and the table has 2"),
        ('x,y\n1,"no\n2,yes\n', "line 2: a cell never ends"),
        ('x,y\n1,"no\n' + "2,yes\n" * 30_000, "line 2: a cell never ends"),
        ("x,y\na,1\nb,2\nTotal,3\n", "line 4: the last row, 'Total', is a row of totals"),
        ("1,no\n2,yes\n", "(?s)has no column 'y'.*--no-header"),
        ("z,y\n1,no\n", "has no column 'x'. Its columns are 'z', 'y'"),
        ("x,x,y\n1,2,no\n", "more than one column named 'x'"),
        ("x,y\né,no\n".encode("cp1252"), "is not UTF-8 text.*--encoding"),
        ("x,y\n", "no rows under it"),
        ("\n", "is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(contents, message, write):
    with pytest.raises(ValueError, match=message):
        for_fitting(write(contents), ["x"])


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(name, write):
    with pytest.raises(ValueError, match=f"{name} (cannot be read|is not a whole)"):
        for_fitting(write(CLEAN, name))


def test_what_is_left_out_or_read_as_levels_gets_a_notice(write):
    with pytest.warns(UserWarning, match="Column 1 of .* has no name"):
        assert for_fitting(write(",x,y\n0,5,no\n"), ["x"]).x.item() == 5
    with pytest.warns(UserWarning, match="read as levels.*unit 'months'"):
        assert for_fitting(write(one_column(["36 months", "60 months"])), ["x"]).x.iloc[0] == "36 months"


def test_scoring_goes_by_the_models_columns(write):
    columns = [Category("a", (" Sales", "10")), Quantity("A", "number"), Quantity("b", "number", was_empty=True)]
    X = for_scoring(write("A,b,a\n007,word,Sales\n1,,10\n"), columns)
    assert X.to_dict("list") == {"a": [" Sales", "10"], "A": [7, 1], "b": ["word", ""]}
    with pytest.raises(ValueError, match="no column 'A'"):
        for_scoring(write("a,b\n1,2\n"), columns)


def test_with_no_header_columns_go_by_position(write):
    headless = "".join(", ".join(row[:3]) + "\n" for row in ROWS[1:])
    with pytest.warns(UserWarning, match="taken in the model's order"):
        assert_clean(for_scoring(write(headless), no_header=True))
    assert for_scoring(write(headless), [Quantity("column_3", "number")], no_header=True).iloc[0].item() == 1234.5
    with pytest.raises(ValueError, match="no header and 3 columns, and the model has 2"):
        for_scoring(write(headless), COLUMNS[:2], no_header=True)


def test_a_workbook(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    cells = [["Zoé Ann ", dt.date(2024, 1, 2), 1234.5], ["NA", "25/03/2024", "-0,25"], ["007", None, "n/a"]]
    for row in [[], [None, *ROWS[0]], *([None, *row, "no"] for row in cells)]:
        workbook.active.append(row)
    second = workbook.create_sheet("Later")
    for row in [["x", "y"], *([i + 0.125, "no"] for i in range(20)), ["soon", "no"]]:
        second.append(row)
    workbook.save(path)
    for read in (for_fitting, for_scoring):
        with pytest.warns(UserWarning, match="'Sheet', 'Later'. Reading the first; --sheet"):
            assert_clean(read(path))
    with pytest.raises(ValueError, match="row 22, column 'x': 'soon' is not a number"):
        for_fitting(path, ["x"], sheet="later")
    with pytest.raises(ValueError, match="no sheet 'Other'"):
        for_fitting(path, sheet="Other")
