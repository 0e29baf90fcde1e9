import numpy as np
import pandas as pd
import pytest

from viashap import Exact, Scorecard, ViaShapRegressor
from viashap.notices import InputError

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.integers(0, 4, 600), "b": rng.choice(["x", "y", "z"], 600), "c": rng.integers(0, 2, 600)})
y = X.a * (X.b == "x") + X.a * X.c + rng.normal(size=600) / 4


@pytest.mark.parametrize("backbone", [Scorecard(), Exact(members=2, effort="quick")], ids=["scorecard", "exact"])
def test_the_effect_is_the_mean_score_over_the_other_columns(backbone):
    model = ViaShapRegressor(backbone, random_state=0).fit(X, y)
    shape = model.shape(("b", "a"))
    base = model.explain(X[:1]).base_values[0]
    means = [model.raw_score(X.assign(b=line.cell, a=line.other_cell)).mean() for line in shape.itertuples()]
    np.testing.assert_allclose(shape.effect, np.array(means) - base, atol=1e-4)
    truth = (shape.other_cell - X.a.mean()) * ((shape.cell == "x") - (X.b == "x").mean())
    np.testing.assert_allclose(shape.interaction, truth, atol=0.2)

    ax = shape.plot(interaction=True)
    np.testing.assert_array_equal(ax.images[0].get_array(), shape.interaction.to_numpy().reshape(3, 4))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "y", "z"]
    with pytest.raises(InputError, match="two different ones"):
        model.shape(("a", "a"))
