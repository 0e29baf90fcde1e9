"""`offset_column` and `interaction_cst`."""

import numpy as np
import pandas as pd
import pytest

from tests.estimators.tiny import regressor
from viashap import Exact, InputError, Quantile, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival

QUICK = {"backbone": Exact(effort="quick"), "random_state": 0}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["old", "new"])
    return X, X.old + 0.5 * np.sign(X.new) - 1, rng


def fitted(name, X, truth, rng):
    if name == "classes":
        return ViaShapClassifier(offset_column="old", **QUICK).fit(X, rng.logistic(size=len(X)) < truth)
    if name == "survival":
        y = pd.DataFrame({"time": rng.exponential(np.exp(-truth)), "event": True})
        return ViaShapSurvival(offset_column="old", **QUICK).fit(X, y)
    y = {"poisson": rng.poisson(np.exp(truth)), "gamma": rng.gamma(3, np.exp(truth) / 3)}
    loss = Quantile(0.5) if name == "median" else name
    return ViaShapRegressor(loss=loss, offset_column="old", **QUICK).fit(
        X, y.get(name, truth + rng.normal(size=len(X)))
    )


@pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")
@pytest.mark.parametrize("name", ["classes", "squared_error", "median", "poisson", "gamma", "survival"])
def test_an_offset_is_added_as_it_is_and_the_rest_is_learned(table, name):
    X, truth, rng = table
    model = fitted(name, X, truth, rng)
    new = pd.DataFrame({"old": [-30, -1, 0, 0.37, 25], "new": 1.0})
    scores = model.raw_score(new)
    np.testing.assert_allclose(scores - scores[2], new.old, atol=1e-4)
    np.testing.assert_allclose(model.explain(new).values[:, 0], new.old - X.old.mean(), atol=1e-3)
    errors = model.raw_score(X) - truth
    assert errors.std() < 0.25 and (name == "survival" or abs(errors.mean()) < 0.15)


def test_an_offset_that_cannot_be_added_is_refused(table):
    X, truth, _ = table
    for model, rows, y, message in [
        (regressor(offset_column="old"), X.assign(old=X.old.mask(X.index == 7)), truth, "missing in row 7"),
        (regressor(offset_column="old"), X.assign(old=np.where(X.old > 0, "high", "low")), truth, "needs numbers"),
        (regressor(offset_column="old"), X, np.c_[truth, truth], "this target has 2"),
        (regressor("mlp", offset_column="old"), X, truth, "needs backbone='exact'"),
        (regressor(offset_column=["old"]), X, truth, "one column's name"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(rows, y)


@pytest.mark.parametrize("sets", [[["a", "b"], ["b", "c"]], "no_interactions"], ids=str)
def test_only_columns_of_one_set_interact(sets):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=list("abc"))
    X["d"], X["e"] = rng.integers(40, size=(2, 800)).astype(str)
    y = X.a * X.b + X.a * X.c + X.a * (X.d < "3") + X.c
    model = ViaShapRegressor(Exact(members=2), interaction_cst=sets, max_epochs=8, random_state=0).fit(X, y)

    def mixed_difference(first, second):
        """Two columns interact if changing one changes what changing the other does."""
        other = X[::-1].reset_index(drop=True)
        changes = [[], [first], [second], [first, second]]
        scores = [model.predict(X.assign(**{name: other[name] for name in names})) for names in changes]
        return np.abs(scores[0] - scores[1] - scores[2] + scores[3]).max()

    for pair in ["ac", "ad", "bd", "ce", *(["ab", "de"] if sets == "no_interactions" else [])]:
        assert mixed_difference(*pair) < 1e-4
    assert sets == "no_interactions" or mixed_difference("a", "b") > 1


def test_a_flat_list_of_columns_is_refused(table):
    with pytest.raises(InputError, match="list of lists"):
        regressor(interaction_cst=["old", "new"]).fit(*table[:2])
