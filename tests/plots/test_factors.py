import numpy as np
import pandas as pd
import pytest

from viashap import ViaShapRegressor


@pytest.fixture(scope="module")
def policies():
    """Towns have three times the claims of the country."""
    X = pd.DataFrame({"area": ["town", "country"] * 1000})
    return X, np.random.default_rng(0).poisson(np.where(X.area == "town", 6, 2))


def factors_at(ax, heights):
    """What a reader finds on the y axis, between its labelled ticks."""
    ax.figure.draw_without_rendering()
    shown = [float(label.get_text().removeprefix("× ")) for label in ax.get_yticklabels()]
    slope, intercept = np.polyfit(ax.get_yticks(), np.log(shown), 1)
    return np.exp(slope * np.asarray(heights) + intercept)


def test_dependence_and_shape_are_read_as_multipliers_under_a_log_link(policies):
    X, claims = policies
    model = ViaShapRegressor("scorecard", loss="poisson", random_state=0).fit(X, claims)
    ax = model.explain(X[:2], reference=X[1:2]).plot.dependence("area")
    assert factors_at(ax, ax.collections[0].get_offsets()[:, 1]) == pytest.approx([3, 1], rel=0.08)
    assert ax.get_ylabel() == "multiplier on the\nmean of 'y'"

    shape = model.shape("area")
    ax, wanted = shape.plot(), np.where(shape.cell == "town", 3**0.5, 3**-0.5)
    assert factors_at(ax, ax.lines[1].get_ydata()) == pytest.approx(wanted, rel=0.05)
    assert shape.multiplier.to_numpy() == pytest.approx(wanted, rel=0.05)
    assert ax.get_ylabel() == "multiplier on the mean of 'y'"


def test_values_that_add_up_have_no_multipliers(policies):
    model = ViaShapRegressor("scorecard", random_state=0).fit(*policies)
    assert "multiplier" not in model.shape("area")
    for ax in model.shape("area").plot(), model.explain(policies[0]).plot.dependence("area"):
        ax.figure.draw_without_rendering()
        assert "units of 'y'" in ax.get_ylabel() and "×" not in ax.get_yticklabels()[0].get_text()
