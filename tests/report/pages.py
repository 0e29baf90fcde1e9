"""Reading a report as its reader would."""

import base64
import html
import re
import tempfile
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pandas as pd
from matplotlib.figure import Figure

from viashap import Exact, ViaShapClassifier
from viashap.report import write_report
from viashap.report.page import Section


def fit(X, y, kind=ViaShapClassifier, **params):
    return kind(**{"backbone": Exact(members=1), "max_epochs": 2, "random_state": 0} | params).fit(X, y)


def page_of(model, X, y, **arguments):
    """With few resamples, blank pictures and none of the contributions, since those take most of a report's time."""
    few = mock.patch.multiple("viashap.evaluation.intervals", _FEWEST_RESAMPLES=60, _MOST_RESAMPLES=60)
    drawn = ["importance_section", "effects_section", "audit_section", "examples_section"]
    blank = mock.patch.multiple("viashap.report.sections", **dict.fromkeys(drawn, lambda _: Section("", "")))
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Figure, "savefig"), few, blank:
        write_report(model, X, y, path := Path(folder) / "report.html", **arguments)
        return path.read_text(encoding="utf-8")


def plain(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup)).replace("−", "-")


def tables(page):
    """As text, each indexed by its first column."""
    for table in re.findall(r"<table>.*?</table>", page, re.DOTALL):
        head, *rows = (
            [plain(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row, re.DOTALL)]
            for row in re.findall(r"<tr>.*?</tr>", table, re.DOTALL)
        )
        yield pd.DataFrame(rows, columns=head).set_index(head[0], drop=False)


def table_with(page, heading):
    return next(table for table in tables(page) if heading in table)


def numbers(cell):
    """A figure, and then the ends of its interval."""
    return [float(word.replace(",", "")) for word in cell.split() if word != "to"]


def value(cell):
    return numbers(cell)[0]


def facts(page):
    """Where a term stands twice, the later one."""
    return {plain(term): plain(fact) for term, fact in re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", page)}


def fingerprints(page):
    return dict(re.findall(r"<dt>([^<]*)</dt><dd><code>([0-9a-f]{64})</code>", page))


def titles(page):
    return [html.unescape(title) for title in re.findall(r"<h2>(.*?)</h2>", page)]


def drawn_text(page):
    images = re.findall(r'data:image/svg\+xml;base64,([^"]+)', page)
    return " ".join(text for image in images for text in ElementTree.fromstring(base64.b64decode(image)).itertext())
