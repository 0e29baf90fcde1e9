"""What a page is made of, and how it is set. Every text is escaped."""

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import jinja2

from viashap.evaluation.wording import Ranged
from viashap.io.atomic import replacing

MOST_OUTPUTS = 4  # This many classes or targets get plots and tables of their own.


@dataclass(frozen=True)
class TextTable:
    caption: str
    rows: Sequence[Mapping[str, str | Ranged]]
    text_columns: int = 1  # these come first; the others hold numbers
    has_total: bool = False  # as its last row


@dataclass(frozen=True)
class Picture:
    source: str  # a data address
    description: str


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    tables: list[TextTable] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    is_two_abreast: bool = False
    verbatim: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)  # headings and sentences for the summary on the first page


def outputs_left_out(count: int) -> str:
    return f" The first {MOST_OUTPUTS} of {count:,} outputs are shown in detail." if count > MOST_OUTPUTS else ""


def written_now() -> str:
    return f"{dt.date.today()}, by viashap {version('viashap')}"


def write_page(path: str | os.PathLike[str], title: str, facts: dict[str, str], sections: list[Section]) -> None:
    """A page with a summary and no sign-off. The file is complete or absent."""
    with replacing(path) as draft:
        draft.write_text(render("page.html", title, facts, sections), encoding="utf-8", errors="replace")


def render(template: str, title: str, facts: dict[str, str], sections: list[Section], **fields: Any) -> str:
    """`template` is `page.html`, or one that extends it and takes the further `fields`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("viashap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    cells = (cell for section in sections for table in section.tables for row in table.rows for cell in row.values())
    has_intervals = template != "page.html" or any(isinstance(cell, Ranged) for cell in cells)
    page = pages.get_template(template)
    return page.render(title=title, facts=facts, sections=sections, has_intervals=has_intervals, **fields)
