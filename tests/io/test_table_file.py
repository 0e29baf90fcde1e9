import datetime as dt
import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from viashap.io import sheet_source
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.notices import InputError
from viashap.tables.amounts import CLOCK
from viashap.tables.columns import Category, Quantity, Text
from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table

ROWS = [
    ["name", "when", "amount", "y"],
    ["Zoé Ann", "2024-01-02", "1234.5", "yes"],
    ["NA", "2024-03-25", "-0.25", "no"],
    ["007", "", "", "no"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
COLUMNS = [Category("name", ()), Quantity("when", "time"), Quantity("amount", "number")]
DATES = [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-03-25"), pd.NaT]

PACKED = ["gz", "bz2", "xz", "zip"]

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "Windows line ends and a BOM": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes and spaces": "".join(" , ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a separator after each row but the header": CLEAN.replace("\n", ",\n").replace("y,\n", "y\n", 1),
    "capitals": CLEAN.replace("name,when,amount,y", "Name,WHEN,Amount,Y"),
    "columns reversed": "".join(",".join(row[::-1]) + "\n" for row in ROWS),
    "decomposed accents and no-break spaces": CLEAN.replace("é ", "e\u0301\xa0"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "euros": CLEAN.replace(",", ";").replace("1234.5", "1.234,50\xa0€").replace("-0.25", "-0,25\xa0€"),
    "percentages": CLEAN.replace("1234.5", "1234.5%").replace("-0.25", "-0.25%"),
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
            ("1/2/2024", "3/25/2024 12:00 AM"),
            ("02.01.2024", "25.03.2024 00:00"),
            ("2024/01/02", "2024/3/25"),
            ("2 Jan 2024", "25-Mar-2024"),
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
    np.testing.assert_array_equal(X["amount"].astype(float), [1234.5, -0.25, np.nan])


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


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["1.2.10", "1.3.11"],
        ["NA", "None"],
        ["10²", "10³"],
        ["9th", "1st"],
        ["36 months", "60 months"],
        ["$11-$25k", "0%"],
        ["+4915112345678", "+4915112345679"],
    ],
)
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
        (one_column(["$1", "$2", "€3"]), r"line 4, column 'x': '€3' is not in '\$'"),
        (one_column(["1,125%", "2,250%"]), r"line 2, column 'x': '1,125%' can be .* --decimal"),
        (one_column([*range(60), *["unknown"] * 30]), r"line 62, column 'x': 'unknown' is not a number"),
        (one_column([f"{i},5 kg" for i in range(30)]), r"line 2, column 'x': '0,5 kg' .* the unit 'kg'"),
        ('x,y\n"two\nlines",no\n\n1,2,no\n', "line 5: this row has 3 cells, and the table has 2"),
        ('x,y\n"', "line 2: a cell never ends"),
        ('x,y\n1,"no\n2,yes\n', "line 2: a cell never ends"),
        ('x,y\n1,"no\n' + "2,yes\n" * 30_000, "line 2: a cell never ends"),
        ('x,y\n"a,no\nb,no\nc,no",d,e\n', "line 2 to 4: this row has 3 cells"),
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


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.feather", *(f"table.csv.{s}" for s in PACKED)])
def test_a_file_that_is_not_what_its_name_says(name, write):
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        for_fitting(write(CLEAN, name))


def test_a_column_with_no_name_gets_a_notice(write):
    with pytest.warns(UserWarning, match="Column 1 of .* has no name"):
        assert for_fitting(write(",x,y\n0,5,no\n"), ["x"]).x.item() == 5


def test_scoring_goes_by_the_models_columns(write):
    columns = [Category("a", (" Sales", "10")), Quantity("A", "number"), Quantity("b", "number", was_empty=True)]
    X = for_scoring(write("A,b,a\n007,word,Sales\n1,,10\n"), columns)
    assert X.to_dict("list") == {"a": [" Sales", "10"], "A": [7, 1], "b": ["word", ""]}
    with pytest.raises(ValueError, match="no column 'A'"):
        for_scoring(write("a,b\n1,2\n"), columns)


def test_free_text_stays_as_typed(write):
    assert for_scoring(write(one_column(["12", "NA", "2024-01-02"])), [Text("x", ())]).x.tolist() == [
        "12",
        "NA",
        "2024-01-02",
    ]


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


@pytest.mark.parametrize("read", [for_fitting, lambda path, _: for_scoring(path, [Quantity("x", "number")])])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [["82,000", "75,500", "45,00"], ["82,000"] * 200 + ["45,00", "4,5", "1,25"], ["82,000", "7.5", "8.5", "45,00"]],
    ids=["one typo", "three typos", "both marks"],
)
def test_a_few_typos_do_not_decide_the_decimal_mark(cells, separator, read, write):
    with pytest.raises(ValueError, match=r"line (2, column 'x': '82,000' can be .*--decimal|5, .*'45,00' is not a)"):
        read(write(one_column(cells, separator)), ["x"])


def test_lists_of_choices_do_not_decide_the_decimal_mark(write):
    rows = "x,choices,y\n" + '"82,000","1,2",no\n' * 60
    with pytest.raises(ValueError, match="line 2, column 'x': '82,000' can be"):
        for_fitting(write(rows), ["x", "choices"])
    X = for_fitting(write(rows + '"1,082,000","1,2,3",no\n' * 60), ["x", "choices"])
    assert X.iloc[0].tolist() == [82_000, "1,2"]


@pytest.mark.parametrize(
    "cells", [["20/07/68", "25/03/69"], ["7/20/68 12:00 AM", "3/25/69"], ["20-Jul-68", "Mar 25, 69"]]
)
def test_a_year_of_two_digits_is_not_put_in_the_future(cells, write):
    path = write(one_column(cells))
    with pytest.raises(InputError, match=r"line 2, column 'x': .* a year of two digits.*--latest-year"):
        for_fitting(path, ["x"])
    dates = ["1968-07-20", "1969-03-25"]
    assert for_fitting(path, ["x"], latest_year=2020).x.astype(str).tolist() == dates
    assert for_scoring(path, [Quantity("x", "time", latest_year=2020)]).x.astype(str).tolist() == dates
    with pytest.raises(InputError, match="--latest-year"):
        for_scoring(path, [Quantity("x", "time", latest_year=None)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["20-Jul-99", "25-Mar-24"], ["1999-07-20", "2024-03-25"]),
        *((cells, ["2018-03-01", "1985-12-01"]) for cells in (["Mar-2018", "Dec-1985"], ["Mar-18", "Dec-85"])),
        *((cells, ["2018-03-01", "1985-12-01"]) for cells in (["2018-03", "1985-12"], ["3/2018", "12/1985"])),
        (["2018Q2", "Q4 1985"], ["2018-04-01", "1985-10-01"]),
    ],
)
def test_months_quarters_and_past_years_of_two_digits(cells, dates, write):
    assert for_fitting(write(one_column(cells)), ["x"]).x.astype(str).tolist() == dates


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["$37,053", "$950", "0"], [37053, 950, 0], "$"),
        (["1.234 €", "950 €"], [1234, 950], "€"),
        (["14.90%", "5.125%"], [14.9, 5.125], "%"),
        (["09:30", "6:45 PM"], [9.5, 18.75], CLOCK),
    ],
)
def test_amounts_keep_their_unit_for_the_model(cells, numbers, unit, separator, write):
    X = for_fitting(write(one_column(cells, separator)), ["x"])
    assert X.x.tolist() == numbers
    assert Encoder.fit(as_table(X), np.ones(len(X))).columns[0].unit == unit


@pytest.mark.parametrize(
    ("cells", "first"), [("1,70{} €", 1.7), ("$1,70{}", 1700), ("21,70{} €", 21700), ("$1.70{}", 1700)]
)
def test_money_among_decimal_commas_has_three_decimals_only_as_a_price_of_fuel_does(cells, first, write):
    rows = "".join(f"{cells.format(i)};{i},5;no\n" for i in range(9))
    assert for_fitting(write("x;z;y\n" + rows), ["x", "z"]).x.iloc[0] == first


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(state, tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, number in (workbook.active, 1), (workbook.create_sheet("Shown"), 2):
        sheet.append(["x", "y"])
        sheet.append([number, "no"])
    workbook["Sheet"].sheet_state = state
    workbook.active = 1
    workbook.save(tmp_path / "table.xlsx")
    assert for_fitting(tmp_path / "table.xlsx", ["x"]).x.item() == 2
    assert for_fitting(tmp_path / "table.xlsx", ["x"], sheet="Sheet").x.item() == 1


@pytest.mark.parametrize(("is_macintosh", "serial"), [(False, 45_376), (True, 43_914)])
def test_a_workbooks_serial_numbers_are_dates_by_their_format_or_their_header(is_macintosh, serial, tmp_path):
    path, names = tmp_path / "table.xlsx", ["formatted", "partly", "StartDate", "income"]
    with xlsxwriter.Workbook(path, {"date_1904": is_macintosh}) as workbook:
        sheet, as_date = workbook.add_worksheet(), workbook.add_format({"num_format": "[$-409]d-mmm-yy;@"})
        sheet.write_row(0, 0, [*names, "y"])
        for row, formatted in (1, 2), (2, 1):
            sheet.write_row(row, 0, [serial] * 5)
            sheet.write_row(row, 0, [serial] * formatted, as_date)
    with pytest.warns(UserWarning, match=f"serial numbers: {serial} is 2024-03-25"):
        X = for_fitting(path, names)
    assert (X[names[:3]] == DATES[1]).all(axis=None)
    assert X.income.tolist() == [serial] * 2
    assert for_scoring(path, [Quantity("income", "time")]).income.tolist() == [DATES[1]] * 2


def test_the_first_and_last_days(write):
    cells = ["31/12/9999", "0001-01-01", "5 Sept 2024", "25/03/2024 1:30 PM"]
    times = ["9999-12-31", "0001-01-01", "2024-09-05", "2024-03-25T13:30"]
    np.testing.assert_array_equal(for_fitting(write(one_column(cells)), ["x"]).x, np.array(times, "datetime64[us]"))


@pytest.mark.parametrize("read", [for_fitting, lambda path, _: for_scoring(path, [Quantity("x", "time")])])
def test_each_time_keeps_its_offset(read, write):
    cells = ["2024-03-01 10:00:00-05:00", "25/07/2024 1:30 PM -0400", "2024-01-02T03:04:05Z", "NA"]
    times = [pd.Timestamp(cell).isoformat() for cell in read(write(one_column(cells)), ["x"]).x]
    assert times == ["2024-03-01T10:00:00-05:00", "2024-07-25T13:30:00-04:00", "2024-01-02T03:04:05+00:00", "NaT"]


def test_the_order_of_dates_may_show_late(write, monkeypatch):
    path, time = write(one_column(["01/02/2024"] * 6000 + ["25/02/2024"])), [Quantity("x", "time")]
    assert for_scoring(path, time).x.iloc[0] == pd.Timestamp("2024-02-01")
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", 2000)
    with pytest.raises(ValueError, match=r"the first 1,001 lines do not settle which. Pass --date-order"):
        for_scoring(path, time)


@pytest.mark.parametrize("cells", [2, 1000])
@pytest.mark.parametrize("contents", ["x,y\n1,a\n,\n\n3,b\n , \n5,c\n", 'x\n1\n""\n3\n\n5\n'])
def test_empty_rows_are_counted_and_the_others_keep_their_places(contents, cells, write, monkeypatch):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", cells)
    with TableFile.open(write(contents), ["x"], FileOptions()) as file, pytest.warns(match=r"out: 2, from .*line 3"):
        batches = list(file.batches([Quantity("x", "number")]))
    assert [pair for b in batches for pair in zip(b.positions, b.X.x, strict=True)] == [(0, 1), (2, 3), (4, 5)]


@pytest.mark.parametrize("cells", [3, 1000])
def test_stray_quotes_get_a_notice_and_long_cells_do_not(cells, write, monkeypatch, recwarn):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", cells)
    notes = ["Dear Sir,\n\nthanks", "x" * 140_000, "z"]
    assert for_fitting(write('"n\n",x,y\n' + "".join(f'1,"{n}",no\n' for n in notes)), ["x"]).x.tolist() == notes
    assert not recwarn
    with pytest.warns(UserWarning, match="lines 2 to 5: a cell holds what looks like rows"):
        for_fitting(write('n,x,y\n1,"a,no\n2,b,no\n3,c,no\n4,5",no\n5,e,no\n'), ["x"])
    with pytest.raises(InputError, match="lines 2 to 5: a stray quote makes one cell"):
        for_fitting(write('n,x,y\n1,"a,no\n2,b,no\n3,c,no\n4,5" disk,no\n5,e,no\n'), ["x"])


@pytest.mark.parametrize("suffix", PACKED)
def test_compressed_text(suffix, tmp_path):
    pd.DataFrame(ROWS).to_csv(path := tmp_path / f"table.csv.{suffix}", index=False, header=False)
    assert_clean(for_fitting(path))
    with pytest.raises(ValueError, match="is compressed, its name must say so"):
        for_fitting(path.rename(tmp_path / "table"))


def test_a_chart_and_an_empty_sheet_are_passed_over(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as workbook:
        chart = workbook.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$A$1:$A$2"})
        workbook.add_chartsheet().set_chart(chart)
        workbook.add_worksheet()
        sheet = workbook.add_worksheet("Data")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
    with pytest.warns(UserWarning, match="Reading 'Data'"):
        assert_clean(for_fitting(path))


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_with_no_result_is_refused_where_it_is_needed(engine, tmp_path):
    table = pd.DataFrame({"y": [1, 2], "x": [3, "=A3*2"]})
    table.to_excel(path := tmp_path / "table.xlsx", index=False, startcol=1, engine=engine)
    with pytest.raises(ValueError, match="row 3, column 'x': this formula has no stored result"):
        for_fitting(path, ["x"])
    assert for_fitting(path, ["y"]).y.tolist() == [1, 2]


def test_a_date_that_crashes_the_workbooks_reader_is_an_error(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["y", -1e308], workbook.add_format({"num_format": "yyyy-mm-dd"}))
    with pytest.raises(InputError, match="huge number that is formatted as a date"):
        for_fitting(path, ["y"])


def test_a_formulas_stored_result_is_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "y")
        sheet.write_formula("A2", "=1-1", value=0)
        sheet.write_formula("A3", "=1+1", value=2)
    assert for_fitting(path, ["y"]).y.tolist() == [0, 2]


def test_a_fresh_process_reads_periods_and_loads_no_torch_and_keeps_its_csv_limit(tmp_path):
    pd.DataFrame({"x": pd.period_range("2024-01", periods=1, freq="M")}).to_parquet(tmp_path / "t.pq")
    script = (
        "import csv, sys, pathlib; from viashap.io import table_file as t, writer\n"
        "with t.TableFile.open(pathlib.Path('t.pq'), [], t.FileOptions()) as file:"
        "print(file.typed(['x']).x[0], 'torch' in sys.modules, csv.field_size_limit())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "2024-01 False 131072\n"
