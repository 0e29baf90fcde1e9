"""What a page is made of, and how it is set. Every text is escaped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from viashap.evaluation.intervals import Estimate
from viashap.explanation.wording import number_text

UNDEFINED = "–"
SHARE = 0.01  # the scale of a number with no unit, which gives it four decimals
MOST_OUTPUTS = 4  # that get plots or tables of their own


@dataclass(frozen=True)
class Ranged:
    """A figure, and its interval if it has one."""

    value: str
    interval: str = ""

    @classmethod
    def of(cls, estimate: Estimate, scale: float = SHARE, signed: bool = False) -> "Ranged":
        value, low, high = (figure_text(each, scale, signed) for each in (estimate.value, estimate.low, estimate.high))
        return cls(value, f"{low} to {high}" if estimate.low < estimate.high else "")

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


Row = dict[str, str | Ranged]  # from heading to cell


@dataclass(frozen=True)
class TextTable:
    caption: str
    rows: Sequence[Mapping[str, str | Ranged]]
    text_columns: int = 1  # these come first; the others hold numbers
    has_total: bool = False  # as its last row
    is_half_width: bool = False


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
    finding: str = ""  # a sentence for the summary on the first page


def figure_text(number: float, scale: float = SHARE, signed: bool = False) -> str:
    return UNDEFINED if math.isnan(number) else number_text(number, scale, signed)


def outputs_left_out(count: int) -> str:
    return f" The first {MOST_OUTPUTS} of {count:,} outputs are shown in detail." * (count > MOST_OUTPUTS)


def render(facts: dict[str, str], fingerprints: dict[str, str], sections: list[Section]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("viashap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(facts=facts, fingerprints=fingerprints, sections=sections)
