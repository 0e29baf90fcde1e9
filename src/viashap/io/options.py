"""What a user can say about a file, where the file itself cannot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each field is the command-line flag of the same name. None leaves the choice to the file's contents."""

    encoding: str | None = None
    separator: str | None = None
    no_header: bool = False
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    latest_year: int | None = None  # that a year of two digits can mean
