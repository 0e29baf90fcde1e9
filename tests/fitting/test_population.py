"""What a fit records of its training cells: their counts, and a neutral one of each column."""

import numpy as np
import pandas as pd
import pytest

from viashap import Exact, ViaShapRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({"children": RNG.integers(4, size=300), "owns": RNG.integers(2, size=300), "debt": RNG.random(300)})
Y = X.children + 2 * X.owns + X.debt


@pytest.mark.parametrize("backbone", [Exact(members=1, effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_rows_are_counted_though_copies_are_merged_and_not_if_they_weigh_nothing(backbone):
    rows = np.tile(np.arange(300), 3)
    model = ViaShapRegressor(backbone, max_epochs=2).fit(X.iloc[rows], Y.iloc[rows], rows < 200)
    assert model.shape("children").rows.tolist() == (3 * np.bincount(X.children[:200])).tolist()


def test_a_scorecards_baseline_holds_cells_that_rows_have():
    baseline = ViaShapRegressor("scorecard", random_state=0).fit(X, Y).baseline_
    assert baseline.children[0] in range(4)
    assert baseline.owns[0] in range(2)
