"""What the first page says, and what the weights and the good class do to it."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.report.pages import facts, fingerprints, numbers, page_of, table_with, tables, value
from viashap import InputError, Scorecard, ViaShapClassifier


@pytest.fixture(scope="module")
def worded():
    """A scorecard whose labels do not show the good class. Women default more, and so are approved less."""
    rng = np.random.default_rng(0)
    sex = rng.choice(["f", "m"], 900)
    X = pd.DataFrame({"debt": rng.normal(size=900) + (sex == "f"), "sex": sex})
    y = np.where(rng.logistic(2 * X.debt - 1) > 0, "default", "repaid")
    return ViaShapClassifier(Scorecard(pairs=0), random_state=0).fit(X[["debt"]], y), X, y


@pytest.mark.parametrize("decision", [{"cutoff": 0.3}, {"protected": "sex"}])
def test_approvals_need_the_good_class(worded, decision):
    with pytest.raises(InputError, match="'default' and 'repaid' do not show"):
        page_of(*worded, **decision)


@pytest.mark.parametrize("named", [{"good": "repaid"}, {"output": "default"}])
def test_the_good_class_is_approved_and_earns_the_points(worded, named):
    page = page_of(*worded, cutoff=0.3, protected="sex", **named)
    assert facts(page)["Fairness: sex"].startswith("The adverse impact ratio of 'f' to 'm'")
    assert value(table_with(page, "Cutoff")["Bad rate of the approved"]["Model"]) < 0.3
    points = table_with(page, "Points").Points.map(value)
    assert points.iloc[0] > 0 > points.iloc[-1]


def test_with_no_good_class_a_scorecard_shows_log_odds_and_two_names_must_agree(worded):
    assert "plain log-odds of &#39;repaid&#39;" in page_of(*worded)
    with pytest.raises(InputError, match="output and good both name 'repaid'"):
        page_of(*worded, good="repaid", output="repaid")


def test_whole_points_remember_their_good_class(worded):
    model, X, y = worded
    page = page_of(model.with_whole_points(good="repaid"), X, y, cutoff=0.3)
    assert "probability of &#39;default&#39; is at most" in page
    assert table_with(page, "Points").Points.str.fullmatch(r"[-+]\d+").all()


def test_the_first_page_says_when_the_level_is_off(loans):
    model, X, _ = loans
    chances = model.predict_proba(X)[:, 1]
    draws = np.random.default_rng(1).random(len(X))
    assert facts(page_of(model, X, draws < chances))["Level"].endswith("which is within chance.")
    y = draws < 0.68 * chances
    finding = facts(page_of(model, X, y))["Level"]
    assert finding.startswith("The level is off.")
    shown = list(map(float, re.findall(r"([\d.]+)%", finding)))
    assert shown == pytest.approx([100 * chances.mean(), 100 * y.mean()], abs=0.05)


def test_a_weight_counts_as_so_many_copies_of_its_row(loans):
    model, X, y = loans
    weight = np.random.default_rng(0).integers(4, size=len(X))
    copies = np.arange(len(X)).repeat(weight)
    arguments = {"protected": "race", "cutoff": 0.3, "compare": X[:200], "challenger": model}
    weighted = page_of(model, X.assign(n=weight), y, sample_weight="n", **arguments)
    repeated = page_of(model, X.iloc[copies], y.iloc[copies], **arguments)
    assert fingerprints(weighted)["Data"] != fingerprints(page_of(model, X, y))["Data"]
    compared = 0
    for ours, theirs in list(zip(tables(weighted), tables(repeated), strict=True))[1:]:
        for heading in ours.columns.difference(["Rows", "Approved", "95% interval", "PSI"]):
            if ours[heading].str.match(r"[-+]?\d").all():
                assert ours[heading].map(value).tolist() == pytest.approx(theirs[heading].map(value).tolist(), abs=2e-3)
                compared += 1
    assert compared > 30


def test_copies_of_a_subjects_row_do_not_narrow_any_interval(loans):
    model, X, y = loans
    X, y = X[:300].assign(customer=np.arange(300)), y[:300]
    copies = np.arange(300).repeat(4)
    once = page_of(model, X, y, cutoff=0.3, protected="race")
    repeated = page_of(model, X.iloc[copies], y.iloc[copies], cutoff=0.3, protected="race", groups="customer")
    assert "from 300 subjects" in repeated
    for heading in "Performance and calibration", "Decisions at the cutoff":
        assert facts(repeated)[heading] == facts(once)[heading]
    for heading in "Adverse impact ratio", "'b'":
        assert table_with(repeated, heading)[heading].equals(table_with(once, heading)[heading])
    ends = [numbers(table_with(page, "Measure")["95% interval"]["Actual over expected"]) for page in (once, repeated)]
    assert ends[1] == pytest.approx(ends[0], abs=0.02)
