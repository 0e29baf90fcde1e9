import numpy as np
import pandas as pd
import pytest

from viashap.report.bins import segments


def sizes(cells):
    found = segments("x", cells, names_small_groups=True)
    assert sorted(np.concatenate(list(found.values()))) == list(range(len(cells)))
    return {label: len(rows) for label, rows in found.items()}


def test_few_values_are_segments_in_their_own_order():
    assert list(sizes(np.array([10, 9, 10, np.nan])).items()) == [("9", 1), ("10", 2), ("(missing)", 1)]
    assert sizes(pd.array(["NA", "b", None], dtype="string")) == {"NA": 1, "b": 1, "(missing)": 1}


@pytest.mark.parametrize("cells", [np.arange(100), np.arange(100).astype(str).astype(object)])
def test_many_numbers_are_cut_at_their_quintiles(cells):
    assert sizes(cells) == dict.fromkeys(["up to 19", "20 to 39", "40 to 59", "60 to 79", "from 80"], 20)


def test_many_dates_are_cut_likewise_and_rare_levels_are_pooled():
    assert sizes(pd.date_range("2024-01-01", periods=50).to_numpy())["2024-01-11 to 2024-01-20"] == 10
    assert sizes(np.array([f"shop {i}" for i in range(30)] * 5, dtype=object))["(10 other levels)"] == 50


def test_a_level_that_could_be_one_persons_is_not_named():
    assert sizes(np.array([f"{i}@mail.example" for i in range(30)], dtype=object)) == {"(30 other levels)": 30}
    assert list(segments("x", np.array(["a"] * 5 + ["b"] * 4))) == ["a", "(1 other level)"]


def test_ranges_that_read_alike_lose_no_row():
    assert sum(sizes(1 + np.arange(100) * 1e-12).values()) == 100
