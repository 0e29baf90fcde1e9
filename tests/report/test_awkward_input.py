"""Any text and any magnitude, through every plot and the report."""

import datetime as dt
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.report.pages import drawn_text
from viashap import Exact, ViaShapClassifier, ViaShapRegressor
from viashap.report import write_report
from viashap.report.figures import picture

pytestmark = [pytest.mark.filterwarnings("ignore:Glyph"), pytest.mark.filterwarnings("error::RuntimeWarning")]

LARGEST = np.finfo(float).max
PIECES = st.sampled_from(["$", "_", "\\", "{", "^", "<b>", "&", "\r", "\0", "%", "W" * 30, "\uffff"]) | st.integers(
    0, 0xFFFF
).map(chr)
TEXT = st.lists(PIECES, max_size=6).map("".join)


def fit(X, y, kind=ViaShapClassifier):
    return kind(Exact(members=1), max_epochs=1, random_state=0).fit(X, y)


def draw(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=20)


@pytest.fixture(scope="module")
def table():
    days = pd.date_range("2021-01-01", periods=60, freq="9D", unit="us")
    X = pd.DataFrame({"spend_$_per_$": np.arange(60.0) % 17, "$end_$": days, "plan": ["$a_$", "\\$b", "<b>"] * 20})
    return X, np.where(X.iloc[:, 0] > 8, "$10k_$20k", "$_$")


@pytest.fixture(scope="module")
def model(table):
    return fit(*table)


@settings(max_examples=3)
@given(TEXT, TEXT, TEXT)
@example("spend_$_per_$", r"$\nope{$", "$10k_$20k")
def test_any_text_passes_through_every_plot(model, table, name, level, label):
    X = table[0].head(9)
    names = {"feature_names": ["x", "t", f"n{name}"], "classes": ["", f"c{label}"], "output_names": [f"c{label}"]}
    e, pairs = (replace(each, **names) for each in (model.explain(X), model.explain_interactions(X)))
    e.data[:, 2] = level
    for ax in (e[0].plot.waterfall(), e.plot.bar(), e.plot.beeswarm(), e.plot.dependence(2), pairs.plot.heatmap()):
        assert "log-odds" in drawn_text(picture(ax).source)


@pytest.mark.parametrize("rows", [1, 20, 60])
@pytest.mark.parametrize(
    ("position", "cells"),
    [(0, [-LARGEST, LARGEST]), (1, [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)])],
)
def test_placeholders_are_drawn_at_the_edge(model, table, position, cells, rows):
    e = model.explain(table[0])
    usual = e.plot.dependence(position).get_xlim()
    e.data[:rows, position] = [cells[row % 2] for row in range(rows)]
    draw(ax := e.plot.dependence(position))
    if rows < 60:
        assert f"{rows} far cell" in ax.get_xlabel()
        assert usual[0] <= ax.get_xlim()[0] < ax.get_xlim()[1] <= usual[1]


def test_the_report_holds_dollar_signs_and_placeholders(model, table, tmp_path):
    X = table[0].copy()
    X.iloc[:35, 0], X.iloc[35, 0] = -LARGEST, LARGEST
    X.iloc[:2, 1] = np.array(["9999-12-31T23:59:59.999", "0001-01-01"], "datetime64[us]")
    write_report(model, X, table[1], tmp_path / "report.html", segment="$end_$", compare=table[0])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0001-01 to 9999-12," in page
    assert "median -1.79769e+308" in page
    for text in ("Effect of spend_$_per_$", "log-odds of '$_$'", "$a_$", "\\$b", "<b>"):
        assert text in drawn_text(page)


def test_the_report_of_a_target_named_with_dollar_signs(table, tmp_path):
    X, y = table[0][["plan"]], table[0].iloc[:, 0]
    write_report(fit(X, y, ViaShapRegressor), X, y, tmp_path / "report.html")
    assert "prediction of 'spend_$_per_$'" in drawn_text((tmp_path / "report.html").read_text(encoding="utf-8"))
