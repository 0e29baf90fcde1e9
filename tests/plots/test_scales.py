import numpy as np
import pytest

from viashap.plots.canvas import new_axes
from viashap.plots.scales import show_the_bulk

pytestmark = pytest.mark.filterwarnings("error")

AS_PYTHON = str.maketrans({"−": "-", "k": "e3", "M": "e6"})

rng = np.random.default_rng(0)
SKEWED = {
    "a ratio that is sometimes an amount": np.append(rng.gamma(2, 0.2, 800), rng.lognormal(7, 1.5, 200)),
    "amounts of both signs": rng.standard_cauchy(1000) * 1e4,
    "debts": -rng.lognormal(0, 2.5, 1000),
    "years and a placeholder": np.append(rng.integers(2000, 2025, 990), [9999.0] * 10),
    "counts that are mostly 0": np.concatenate([np.zeros(900), rng.geometric(0.5, 95), [98] * 5]),
    "tiny numbers": rng.lognormal(-20, 2.5, 1000),
}
PLAIN = {
    "a bell curve": rng.normal(1e6, 1, 50_000),
    "a rare flag": np.append(np.zeros(999), 1),
    "small counts": rng.poisson(0.2, 50_000).astype(float),
    "one cell": np.ones(9),
    "all missing": np.full(9, np.nan),
}


@pytest.mark.parametrize("name", SKEWED)
def test_the_bulk_of_a_skewed_column_is_spread_out_under_labels_that_are_true_and_apart(name):
    cells, ax = SKEWED[name], new_axes(None, 3.9, 5.4)
    ax.scatter(cells, cells * 0)
    show_the_bulk(ax, np.append(cells, [np.nan, np.inf]))
    ax.figure.draw_without_rendering()
    bulk = np.percentile(cells[cells != 0], [10, 90])
    assert np.ptp(ax.transData.transform(np.c_[bulk, [0, 0]])[:, 0]) > 0.15 * ax.bbox.width
    labels = ax.get_xticklabels()
    written = [float(label.get_text().translate(AS_PYTHON)) for label in labels]
    np.testing.assert_allclose(written, ax.get_xticks())
    assert len(written) >= 4
    assert cells.min() <= min(written) < max(written) <= cells.max()
    assert (np.diff(np.ravel([label.get_window_extent().intervalx for label in labels])) > 0).all()


@pytest.mark.parametrize("name", PLAIN)
def test_other_columns_are_left_alone(name):
    show_the_bulk(ax := new_axes(None, 3), PLAIN[name])
    assert ax.get_xscale() == "linear"
