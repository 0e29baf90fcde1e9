"""Codes such as −9 and 999, whose true effects run against the order of their column."""

import numpy as np
import pandas as pd
import pytest

from tests.estimators.test_onnx_export import assert_same
from tests.estimators.test_values import assert_exact, true_values
from tests.estimators.tiny import assert_same_model, no_warning, regressor
from viashap import Exact, InputError, UnseenCellsWarning, ViaShapRegressor, load

ROWS = 1500
_rng = np.random.default_rng(0)
MONTHS = np.where(_rng.random(ROWS) < 0.7, _rng.integers(121, size=ROWS), _rng.choice([-9, 50.5, 999, np.nan], ROWS))
X = pd.DataFrame({"months": MONTHS, "other": _rng.normal(size=ROWS)})
PROBES = pd.DataFrame({"months": [-9, 50.5, 999, np.nan, 0, 50, 51, 120], "other": 0.0})


def true_effect(months):
    return np.select([months == -9, months == 50.5, months == 999, np.isnan(months)], [-4, 3, 2, -2], -months / 40)


@pytest.fixture(scope="module", params=["exact", "monotone", "scorecard"])
def model(request):
    backbone = "scorecard" if request.param == "scorecard" else Exact(members=2)
    model = ViaShapRegressor(backbone, special_codes={"months": [-9, 50.5, 999, -7]}, random_state=0)
    model.set_params(monotonic_cst=None if request.param == "exact" else {"months": -1})
    model.set_params(max_epochs=None if request.param == "scorecard" else 15)
    return model.fit(X, true_effect(MONTHS) + X.other + np.random.default_rng(1).normal(size=ROWS) / 5)


@no_warning
def test_each_code_has_its_own_effect_and_leaves_its_neighbours_alone(model):
    np.testing.assert_allclose(model.predict(PROBES), true_effect(PROBES.months.to_numpy()), atol=0.35)


def test_the_other_cells_keep_their_order_and_nothing_is_drawn_toward_a_code(model):
    months = np.array([-8.9, -1, *range(121), 500, 998.9])
    with pytest.warns(UnseenCellsWarning, match="far outside.*: 4 in 'months'"):
        scores = model.predict({"months": months, "other": 0})
    assert scores[0] > -0.5 > -2.5 > scores[-1]
    assert not model.monotonic_cst or (np.diff(scores) <= 1e-6).all()


def test_a_code_is_shown_as_typed_and_is_not_in_the_baseline(model):
    np.testing.assert_array_equal(model.explain(PROBES).data[:, 0].astype(float), PROBES.months)
    assert 20 < model.baseline_.months.item() < 100


def test_a_code_that_training_lacked_is_read_as_missing(model):
    assert model.predict({"months": -7, "other": 0}) == model.predict({"months": None, "other": 0})


def test_values_are_those_of_enumeration(model):
    assert_exact(model.explain(PROBES, reference=X[:12]).values, true_values(model, PROBES, X[:12]))


@pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")
def test_a_file_and_a_graph_give_the_same(model, tmp_path):
    rows = pd.concat([PROBES, PROBES[:1].assign(months=-7.0)])
    model.save(tmp_path / "m.viashap")
    assert_same_model(model, load(tmp_path / "m.viashap"), rows)
    model.to_onnx(tmp_path / "m.onnx")
    assert_same(model, tmp_path / "m.onnx", rows)


def test_a_counterfactual_proposes_no_code(model):
    ways = model.counterfactual({"months": 100, "other": 0}, at_least=-0.5, fixed=["other"])
    assert len(ways)
    assert ways.months.between(0, 40).all()


@no_warning
def test_a_date_may_be_a_code():
    days = pd.Series(pd.date_range("2020-01-01", periods=300).astype(str)).mask(np.arange(300) % 4 == 0, "9999-12-31")
    y = np.where(days == "9999-12-31", -5, np.arange(300) / 100)
    model = regressor(backbone__effort="quick", max_epochs=None, special_codes={"ends": "9999-12-31"}, time_column=None)
    model.fit({"ends": days}, y)
    np.testing.assert_allclose(model.predict({"ends": ["9999-12-31", "2020-10-20"]}), [-5, 2.9], atol=0.3)


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ([-9], "must be a dict"),
        ({"years": [-9]}, "'years', which is not a column"),
        ({"months": ["never"]}, "each must be a finite number"),
        ({"months": [np.nan]}, "A missing cell has an effect of its own"),
        ({"home": [-9]}, "'home', which is read as levels"),
    ],
)
def test_a_wrong_setting_is_named(codes, message):
    with pytest.raises(InputError, match=message):
        regressor(special_codes=codes).fit(X.assign(home="own"), X.other)
