"""Arguments that several commands take."""

import codecs
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option


def _known_encoding(name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise BadParameter(f"{name!r} is not an encoding; cp1252 and utf-16 are.") from None


def _one_character(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise BadParameter("give one character, or 'tab'.")
    return separator


Names = list[str] | None
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file that fit wrote.")]
DataPath = Annotated[Path, Argument(metavar="DATA", help="CSV, TSV, Excel, Parquet, Feather, or a Parquet folder.")]
TableOutput = Annotated[
    Path | None, Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file. By default, standard output.")
]
Ids = Annotated[Names, Option("--id", metavar="COLUMN", help="Copy this column to the output. Repeatable.")]
Threads = Annotated[int | None, Option(min=1, help="Threads to use. By default, all cores.")]

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Score Parquet on this Dask cluster, into the folder named by --output."),
]
Workers = Annotated[int | None, Option(min=1, help="As --scheduler, on a local cluster of this many processes.")]

Encoding = Annotated[str | None, Option(callback=_known_encoding, help="A text file's encoding, if not UTF-8.")]
Separator = Annotated[str | None, Option(callback=_one_character, help="If not a comma, semicolon, tab or pipe.")]
NoHeader = Annotated[bool, Option("--no-header", help="Name the columns column_1, column_2 and so on.")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, if not the first.")]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark, where the cells do not show it.")]
DateOrder = Annotated[
    Literal["day-first", "month-first", "year-first"] | None, Option(help="How to read dates such as 01/02/2024.")
]
Reference = Annotated[
    str | None,
    Option(metavar="population|FILE", help="Measure values from the training population, or from these rows."),
]
Exposure = Annotated[
    str | None, Option(metavar="COLUMN", help="Each row's exposure. By default, the column that fit was given.")
]
