import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap

from viashap import Exact, ViaShapClassifier, ViaShapRegressor


@pytest.fixture(autouse=True)
def no_figures_left():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module", params=["binary", "multiclass", "regression"])
def explained(request, customers):
    X, y = customers[0], customers[1][request.param]
    if request.param == "regression":
        X = X[["age", "income", "debt"]]
    else:
        joined = pd.Series(pd.date_range("2020-01-01", periods=600)).where(X.age > 25)
        X = X.assign(joined=joined, code=np.resize(np.array([10, "10", "x", pd.NA], dtype=object), 600))
    kind = ViaShapRegressor if request.param == "regression" else ViaShapClassifier
    return kind(Exact(members=1), max_epochs=1, random_state=0).fit(X, y).explain(X[:60])


def tick_texts():
    return " ".join(label.get_text() for ax in plt.gcf().axes for label in ax.get_yticklabels())


def test_the_fields_are_as_shap_wants_them(explained):
    exported = explained.to_shap()
    assert type(exported) is shap.Explanation
    np.testing.assert_array_equal(exported.values, explained.values)
    np.testing.assert_array_equal(exported.base_values, explained.base_values)
    assert not np.shares_memory(exported.values, explained.values)
    assert not any(cell is None or cell is pd.NA for cell in exported.data.ravel())
    if explained.values.ndim == 3:
        assert list(exported.output_names) == ["high", "low", "mid"]
        np.testing.assert_array_equal(exported[:, :, "low"].values, explained.to_shap("low").values)


def test_shap_draws_its_waterfall_bar_and_beeswarm(explained):
    exported = explained.to_shap("predicted" if explained.classes else None)
    for draw, subject in [
        (shap.plots.waterfall, exported[0]),
        (shap.plots.bar, exported),
        (shap.plots.beeswarm, exported),
    ]:
        draw(subject, show=False)
        assert all(name in tick_texts() for name in explained.feature_names)
        plt.close("all")


def test_shap_draws_the_scatter_of_every_kind_of_column(explained):
    exported = explained.to_shap(explained.output_names[0])
    for name in set(explained.feature_names) - {"age", "debt", "plan"}:
        ax = shap.plots.scatter(exported[:, name], show=False)
        assert ax.get_xlabel() == name
        plt.close("all")
    assert shap.plots.scatter(exported[:, "age"], color=exported, show=False).get_xlabel() == "age"


def test_shap_draws_its_force_plots(explained):
    output = explained.output_names[0]
    one = shap.plots.force(explained[0].to_shap(output))
    assert one.data["outValue"] == pytest.approx(
        explained.to_frame(output).iloc[0].sum() + np.ravel(explained[0].base_values)[0]
    )
    assert "income" in one.html()
    assert len(shap.plots.force(explained[:5].to_shap(output)).data["explanations"]) == 5


def test_without_shap_the_error_says_what_to_install(explained, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match=r"viashap\[shap\]"):
        explained.to_shap()
