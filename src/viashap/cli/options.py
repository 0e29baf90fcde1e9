"""Arguments that several commands take."""

import codecs
import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from viashap.io.options import FileOptions

CHECK_FAILED = 3  # the exit status of a failed audit or an alert, which a scheduler must tell from an error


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

Reference = Annotated[
    str | None,
    Option(
        metavar="population|baseline|FILE",
        help="Measure values from the training population, from the baseline row, or from the rows of a file.",
    ),
]
Exposure = Annotated[
    str | None,
    Option(metavar="COLUMN|NUMBER", help="Each row's exposure. By default, the column that fit was given."),
]
Targets = Annotated[Names, Option("--target", "-t", metavar="COLUMN", help="By default, as in fit.")]
Groups = Annotated[str | None, Option(metavar="COLUMN", help="Each row's subject, whose rows are held out together.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")]

Top = Annotated[int | None, Option(min=1, help="Give this many of each row's strongest reasons.")]
ReasonClass = Annotated[str | None, Option("--class", help="With --top: the class or target explained.")]
Direction = Annotated[Literal["both", "for", "against"], Option(help="With --top: reasons that raise it, or lower it.")]
Labels = Annotated[Path | None, Option(help='With --top: JSON wording, as {"dti": "Debt ratio"}.')]
Exclude = Annotated[Names, Option(metavar="COLUMN", help="With --top: never give it as a reason. Repeatable.")]

BasePoints = Annotated[float | None, Option(help="The points that stand for the base odds. By default, 600.")]
BaseOdds = Annotated[float | None, Option(help="The odds of the good class there. By default, 50 to 1.")]
PointsToDouble = Annotated[float | None, Option(help="The points that double the odds. By default, 20.")]
Good = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class that earns points and approvals. Of 0/1, booleans or yes/no, the first."),
]

# The flag for each field of `FileOptions`.
_FILE_FLAGS = {
    "encoding": Annotated[str | None, Option(callback=_known_encoding, help="A text file's encoding, if not UTF-8.")],
    "separator": Annotated[str | None, Option(callback=_one_character, help="If not a comma, semicolon, tab or pipe.")],
    "no_header": Annotated[bool, Option("--no-header", help="Name the columns column_1, column_2 and so on.")],
    "sheet": Annotated[str | None, Option(help="A workbook's sheet, if not the first that is visible.")],
    "decimal": Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, where the cells do not show it.")
    ],
    "date_order": Annotated[
        Literal["day-first", "month-first", "year-first"] | None, Option(help="How to read dates such as 01/02/2024.")
    ],
    "latest_year": Annotated[int | None, Option(min=100, help="The latest year that a year of two digits can mean.")],
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how a file is read. It receives them as one argument, `options`."""
    signature = inspect.signature(command)
    own = [parameter for name, parameter in signature.parameters.items() if name != "options"]
    flags = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=_FILE_FLAGS[field.name]
        )
        for field in fields(FileOptions)
    ]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        options = FileOptions(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments, options=options)

    with_flags.__signature__ = signature.replace(parameters=[*own, *flags])  # type: ignore[attr-defined]
    return with_flags
