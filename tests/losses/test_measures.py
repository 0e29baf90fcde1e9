"""The measures of tariffs and of survival, against lifelines, scikit-learn and counting."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from viashap.evaluation.measures import concordance, deviance, gini, kaplan_meier, risk_groups

RNG = np.random.default_rng(0)
TIME, EVENT, COPIES = RNG.integers(30, size=300), RNG.random(300) < 0.6, RNG.integers(4, size=300)
RISK = (RNG.normal(size=300) - TIME / 10).round(1)


def test_the_concordance_is_that_of_lifelines_with_ties_in_time_and_risk():
    assert concordance(TIME, EVENT, RISK) == pytest.approx(concordance_index(TIME, -RISK, EVENT))
    repeated = concordance_index(*(each.repeat(COPIES) for each in (TIME, -RISK, EVENT)))
    assert concordance(TIME, EVENT, RISK, COPIES) == pytest.approx(repeated)
    assert concordance(TIME, EVENT, 0 * RISK) == 0.5
    assert np.isnan(concordance(TIME, 0 * EVENT, RISK))


def test_the_kaplan_meier_curve_is_that_of_lifelines():
    at, fitted = np.array([0, 0.5, 7, 29, 50]), KaplanMeierFitter().fit(TIME.repeat(COPIES), EVENT.repeat(COPIES))
    np.testing.assert_allclose(kaplan_meier(TIME, EVENT, at, COPIES), fitted.predict(at))


def test_the_gini_of_flags_follows_from_their_auc():
    y = TIME < 10
    assert gini(y, RISK) == pytest.approx((2 * roc_auc_score(y, RISK) - 1) * (1 - y.mean()))
    assert gini(y, 0 * RISK, TIME + 1) == pytest.approx(0)
    # A tenth of the exposure has all the claims.
    assert gini(np.array([0, 5]), np.array([1, 2]), np.array([9, 1])) == pytest.approx(0.9)


def test_the_poisson_deviance_of_rates_is_that_of_counts_for_each_unit_of_exposure():
    rate, years = np.exp(RISK), RNG.uniform(0.1, 1, 300)
    assert deviance(1, COPIES, rate, years) == pytest.approx(mean_poisson_deviance(COPIES, rate * years) / years.mean())


def test_risk_groups_have_equal_mass_and_keep_equal_risks_together():
    assert risk_groups(np.array([4, 3, 2, 1]), np.array([3, 1, 1, 1]), 2).tolist() == [1, 0, 0, 0]
    assert risk_groups(np.array([7, 7, 7, 1]), np.ones(4), 10).tolist() == [1, 1, 1, 0]
