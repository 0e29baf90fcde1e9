import copy
import gc
import io
import re
import weakref
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import expit

from viashap import Exact, ViaShapClassifier, ViaShapRegressor

PLOTS = {
    "waterfall": lambda model, X, **kw: model.explain(X)[0].plot.waterfall(**kw),
    "bar": lambda model, X, **kw: model.explain(X).plot.bar(**kw),
    "beeswarm": lambda model, X, **kw: model.explain(X).plot.beeswarm(**kw),
    "numbers": lambda model, X, **kw: model.explain(X).plot.dependence(1, **kw),
    "levels": lambda model, X, **kw: model.explain(X).plot.dependence(4, **kw),
    "heatmap": lambda model, X, **kw: model.explain_interactions(X).plot.heatmap(**kw),
}
every_plot = pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)


def fit(X, y, kind=ViaShapClassifier):
    return kind(Exact(members=1), max_epochs=2, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def X(customers):
    return customers[0]


@pytest.fixture(scope="module")
def model(customers, X):
    return fit(X, customers[1]["binary"])


@pytest.fixture(scope="module")
def e(model, X):
    return model.explain(X)


@pytest.fixture(scope="module")
def awkward(customers, X):
    """Names that are long, wide, or a broken formula to matplotlib."""
    table = X.assign(region=X.region + r" $\nope{$ " + "W" * 80)
    table.columns = [r"$\nope{$", "W" * 90, "é.[<x>]\n" * 12, "_plan", "a long name of a region " * 5]
    labels = pd.Series(customers[1]["multiclass"]).map({"low": r"$\nope{$", "mid": "_mid", "high": "M" * 90})
    return fit(table, labels), table


def words(ax):
    return " ".join([ax.get_title("left"), ax.get_xlabel(), ax.get_ylabel(), *row_names(ax)])


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def dots(ax):
    return np.asarray(ax.collections[0].get_offsets())


@every_plot
def test_a_plot_names_the_class_the_unit_and_the_base(plot, model, X):
    ax = Figure().add_subplot()
    assert plot(model, X, ax=ax) is ax
    assert "log-odds of 'stay'" in words(ax)
    assert "the training population" in words(ax)
    assert "log-odds of 'churn'" in words(plot(model, X, output="churn"))


@every_plot
def test_awkward_names_stay_text_and_inside_the_image(plot, awkward):
    figure = plot(*awkward).figure
    FigureCanvasAgg(figure).draw()
    box = figure.get_tightbbox()
    assert (box.min >= 0).all()
    assert (box.max <= figure.get_size_inches()).all()
    assert figure.axes[0].get_position().width > 0.3


@every_plot
def test_one_row_that_is_the_baseline_can_be_drawn(plot, model):
    image = Image.open(io.BytesIO(plot(copy.copy(model).set_reference("baseline"), model.baseline_)._repr_png_()))
    assert image.convert("L").getextrema() == (0, 255)


def test_figures_do_not_pile_up(e):
    before = plt.get_fignums()
    figures = [weakref.ref(e[row].plot.waterfall().figure) for row in range(25)]
    gc.collect()
    assert plt.get_fignums() == before
    assert not any(figure() for figure in figures)


@pytest.mark.parametrize(("output", "sign"), [("stay", 1), ("churn", -1)])
def test_the_waterfall_runs_from_the_base_to_the_served_score(model, X, e, output, sign):
    ax = e[3].plot.waterfall(output=output, top=2)
    bars, order = ax.patches, np.argsort(-np.abs(e.values[3]))
    assert bars[0].get_x() == pytest.approx(sign * e.base_values[3], abs=1e-4)
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(sign * model.decision_function(X)[3], abs=1e-4)
    assert [bar.get_width() for bar in bars[:2]] == pytest.approx(sign * e.values[3, order[:2]])
    assert row_names(ax)[1].startswith(f"{X.columns[order[0]]} = ")
    assert row_names(ax)[3:] == ["3 other features", "score"]
    assert f"{model.predict_proba(X)[3, (sign + 1) // 2]:.3f}" in words(ax)


def test_the_waterfall_in_probabilities_ends_at_the_served_one(model, X, e):
    ax = e[3].plot.waterfall(output="churn", unit="prediction")
    start, end = expit(-e.base_values[3]), model.predict_proba(X)[3, 0]
    assert ax.patches[0].get_x() == pytest.approx(start)
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(end, abs=1e-4)
    assert re.search(rf"probability of 'churn' {'rises' if end > start else 'falls'} from [\d.]+% to", words(ax))


@pytest.mark.parametrize("levels", [(False, True), ("No", "Yes"), ("2", "10"), ("female", "male")])
def test_a_beeswarm_colours_a_column_of_two_levels(e, levels):
    is_high = np.arange(len(e)) % 3 == 0
    cells = np.array(levels, object)[is_high.astype(int), None]
    flag = replace(e, values=e.values[:, :1], data=cells, feature_names=["flag"], feature_kinds=["category"])
    red, _, blue, _ = flag.plot.beeswarm().collections[0].get_facecolors().T
    np.testing.assert_array_equal(red > blue + 0.3, is_high)
    np.testing.assert_array_equal(blue > red + 0.3, ~is_high)


def test_the_waterfall_of_three_classes_is_of_each_rows_winner(customers, X):
    model = fit(X, customers[1]["multiclass"])
    e, predicted = model.explain(X), model.predict(X).tolist()
    for label in ("low", "mid", "high"):
        assert f"logits of '{label}'" in words(e[predicted.index(label)].plot.waterfall())
    assert "each row's predicted class" in words(e.plot.beeswarm())
    assert [text.get_text() for text in e.plot.dependence("age").get_legend().get_texts()] == ["high", "low", "mid"]
    assert e.plot.bar().patches[0].get_width() == pytest.approx(np.abs(e.values).mean((0, 2)).max())


def test_targets_in_different_units_are_never_averaged(customers, X):
    e = fit(X, customers[1]["targets"], ViaShapRegressor).explain(X, reference=X[:9])
    assert "units of 'spend'" in words(e.plot.bar())
    assert "the mean of 9 reference rows" in words(e[0].plot.waterfall())
    assert e.plot.bar(output="visits").patches[0].get_width() == pytest.approx(np.abs(e.values[..., 1]).mean(0).max())


def test_bars_and_swarms_hold_the_values_in_order_of_importance(e):
    sizes = e.to_frame().abs().mean().sort_values(ascending=False)
    ax = e.plot.bar(top=3)
    assert row_names(ax) == list(sizes.index[:3])
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(list(sizes[:3]))
    assert "top 3 of 5 features" in words(ax)
    np.testing.assert_array_equal(dots(e.plot.beeswarm())[:, 0], e.to_frame()[sizes.index[0]])
    assert "2,000 of 2,400 rows" in words(e[np.tile(np.arange(600), 4)].plot.beeswarm())


def test_missing_numbers_are_drawn_beside_the_others(X, e):
    ax = e.plot.dependence("income")
    x, y = dots(ax).T
    np.testing.assert_array_equal(y, e.values[:, 1])
    np.testing.assert_array_equal(x[X.income.notna()], X.income.dropna())
    assert ax.get_xlim()[1] > x[X.income.isna()].max() > x[X.income.isna()].min() > X.income.max()
    assert [text.get_text() for text in ax.texts] == ["(missing)"]


def test_each_dot_stands_over_its_own_level(X, e):
    ax = e.plot.dependence("region")
    levels = np.array([label.get_text() for label in ax.get_xticklabels()])
    assert levels[dots(ax)[:, 0].round().astype(int)].tolist() == X.region.fillna("(missing)").tolist()


def test_rare_levels_share_a_place_and_a_wild_number_squeezes_nothing(e):
    data = e.data.copy()
    data[:, 3], data[0, 0] = [f"level {row % 40}" for row in range(600)], 1e30
    changed = replace(e, data=data)
    assert changed.plot.dependence("plan").get_xticklabels()[-1].get_text() == "25 other levels"
    ax = changed.plot.dependence("age")
    assert ax.get_xlim()[1] < 90
    assert "1 far cell" in words(ax)


def test_dates_are_drawn_as_dates_and_groups_as_levels(customers, X):
    table = X.assign(joined=pd.date_range("2021-01-01", periods=600, freq="2D"), empty=np.nan)
    model = fit(table, customers[1]["binary"])
    e = model.explain(table, groups={"where": ["plan", "region"]})
    assert "2023" in [label.get_text() for label in e.plot.dependence("joined").get_xticklabels()]
    assert "pro, north" in [label.get_text() for label in e.plot.dependence("where").get_xticklabels()]
    assert [label.get_text() for label in e.plot.dependence("empty").get_xticklabels()] == ["(missing)"]


def test_a_cell_of_the_heat_map_is_the_whole_interaction_of_its_pair(model, X):
    pairs = model.explain_interactions(X)
    ax = pairs.plot.heatmap()
    i, j = (X.columns.get_loc(name) for name in row_names(ax)[:2])
    assert ax.images[0].get_array()[0, 1] == pytest.approx(np.abs(pairs.values[:, i, j] + pairs.values[:, j, i]).mean())


def test_mistakes_show_the_fix(e):
    with pytest.raises(ValueError, match=r"has 600. Use e\[0\]"):
        e.plot.waterfall()
    with pytest.raises(ValueError, match="'agee', which is not a column"):
        e.plot.dependence("agee")
    with pytest.raises(ValueError, match="no rows"):
        e[:0].plot.bar()
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes, not str"):
        e.plot.bar("churn")


def test_a_date_by_its_hour_has_a_line_through_each_hours_mean(e):
    times = pd.date_range("2024-03-01", periods=len(e), freq="50min")
    dated = replace(e, data=np.c_[times.astype(object), e.data[:, 1:]], feature_kinds=["time", *e.feature_kinds[1:]])
    ax = dated.plot.dependence("age", part="hour")
    wanted = [e.values[times.hour == hour, 0].mean() for hour in range(24)]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), wanted)
    assert ax.get_xlabel() == "age, by hour of the day (lines are means)"
