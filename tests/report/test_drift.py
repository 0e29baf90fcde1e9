import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.report.pages import fit, page_of, table_with
from viashap.evaluation.stability import verdict
from viashap.explanation.columns import ShownColumn
from viashap.report.drift import shift_index


def index_of(expected, actual, kind):
    cells = (np.array(each, dtype=object) for each in (expected, actual))
    return shift_index(*(ShownColumn.of("x", each, kind) for each in cells))


def by_formula(expected, actual):
    return sum((a - e) * np.log(a / e) for e, a in zip(expected, actual, strict=True))


def test_a_shifted_normal_has_the_index_of_its_distribution():
    grid = norm.ppf(np.arange(0.5, 10_000) / 10_000)
    shares = np.diff(norm.cdf(norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    assert index_of(grid, grid + 0.5, "number") == pytest.approx(by_formula([0.1] * 10, shares), abs=1e-3)
    assert index_of(grid, grid[::-1], "number") == 0


@pytest.mark.parametrize(
    ("common", "rare", "kind"),
    [
        (0, 1, "number"),
        (1, 0, "number"),
        (1, None, "number"),
        (None, 1, "number"),
        ("a", "b", "category"),
        ("a", None, "category"),
        ("2024-01-01", "2023-01-01", "time"),
    ],
)
def test_a_rare_cell_that_becomes_common_is_seen(common, rare, kind):
    found = index_of([common] * 95 + [rare] * 5, [common] * 40 + [rare] * 60, kind)
    assert found == pytest.approx(by_formula([0.95, 0.05], [0.4, 0.6]))


def test_levels_match_by_value_and_new_ones_are_a_large_shift():
    assert index_of([10, "b"], ["b", "10.0"], "category") == 0
    many = [f"level {i}" for i in range(100)]
    assert verdict(index_of(many * 3, many[:20] + [f"new {i}" for i in range(80)], "category")) == "large shift"
    assert verdict(index_of([None] * 5, ["a"] * 5, "category")) == "large shift"
    assert verdict(index_of([None] * 5, [1] * 5, "number")) == "large shift"


@pytest.mark.parametrize("levels", [3000, 1_000_000])
def test_the_new_levels_that_chance_brings_are_no_shift(levels):
    first, second = np.random.default_rng(0).integers(levels, size=(2, 2000))
    assert index_of(first, second, "category") < 0.02
    assert index_of(first, first, "category") == 0


def test_new_free_text_is_drift_only_if_it_says_something_new():
    rng = np.random.default_rng(0)

    def notes(late):
        words = rng.choice(["call", "asked", "about", "the", "bill", "card", "today", "again"], (len(late), 6))
        return pd.DataFrame(
            {"note": [" ".join([*each, "late" if flag else "paid"]) for each, flag in zip(words, late, strict=True)]}
        )

    late = rng.random(1000) < 0.3
    model = fit(notes(late), late, text_features=["note"])
    pages = [page_of(model, notes(late), None, compare=notes(each)) for each in (late, ~late)]
    assert table_with(pages[0], "Read as")["Read as"].tolist() == ["text"]
    moves = [table_with(page, "Move in log-odds of True").Reading["note"] for page in pages]
    assert moves == ["stable", "large shift"]
