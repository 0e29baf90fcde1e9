import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.report.pages import facts, fingerprints, numbers, page_of, table_with, titles, value
from viashap import InputError
from viashap.report.arguments import named_columns
from viashap.report.bins import segments
from viashap.report.fairness import Groups, disparities, worst_impact
from viashap.tables.table import as_table

CUTOFF = 0.3


@pytest.fixture(scope="module")
def page(loans):
    return page_of(*loans, protected="race", cutoff=CUTOFF)


def test_the_rates_at_the_cutoff_are_those_of_the_models_predictions(loans, page):
    model, X, y = loans
    approved, found = model.predict_proba(X)[:, 1] <= CUTOFF, table_with(page, "Cutoff").loc["Model"]
    assert 0.2 < approved.mean() < 0.8
    assert found.iloc[2:].map(value).tolist() == pytest.approx(
        [approved.sum(), approved.mean(), y[approved].mean(), y[~approved].mean()], abs=5e-5
    )
    assert "approved if its probability of class 1 is at most 0.3" in page


def test_a_row_exactly_at_the_cutoff_is_approved(loans):
    model, X, _ = loans
    chances = model.predict_proba(X[:12])[:, 1]
    page = page_of(model, X[:12], None, cutoff=chances.max())
    assert table_with(page, "Cutoff").Approved["Model"] == "12"


def test_the_page_has_fairlearns_figures(loans, page):
    fair = pytest.importorskip("fairlearn.metrics")
    model, X, y = loans
    decisions = {"y_true": 1 - y, "y_pred": model.predict_proba(X)[:, 1] <= CUTOFF, "sensitive_features": X.race}
    rates = {
        "Approval rate": fair.selection_rate,
        "Approval rate of good rows": fair.true_positive_rate,
        "Approval rate of bad rows": fair.false_positive_rate,
    }
    by_group, shown = fair.MetricFrame(metrics=rates, **decisions).by_group, page[page.index("<h2>Fairness") :]
    by_group["Adverse impact ratio"] = by_group["Approval rate"] / by_group["Approval rate"].max()
    for heading, expected in by_group.items():
        assert table_with(shown, heading)[heading].map(value).to_dict() == pytest.approx(expected.to_dict(), abs=5e-5)
    overall = fair.demographic_parity_ratio, fair.demographic_parity_difference
    overall += fair.equal_opportunity_difference, fair.equalized_odds_difference
    found = table_with(page, "Equalised odds difference").loc["Model"].iloc[1:].map(value).tolist()
    assert found == pytest.approx([each(**decisions) for each in overall], abs=5e-5)
    assert table_with(shown, "Reading").Reading["b"] == "under four fifths"
    assert "of 'b' to" in facts(page)["Fairness: race"]


def test_the_gap_is_split_as_the_shapley_values_of_the_scores_split_it(loans):
    model, X, _ = loans
    model = copy.copy(model).set_reference("baseline")
    page = page_of(model, X, None, protected="race")
    base = model.baseline_.iloc[0]
    with_debt, with_years = (model.raw_score(X.assign(**{absent: base[absent]})) for absent in ("years", "debt"))
    debt = (with_debt + model.raw_score(X) - with_years) / 2  # but for a constant
    found = table_with(page, "'b'")
    for group in "bc":
        part, whole = (each[X.race == group].mean() - each[X.race == "a"].mean() for each in (debt, model.raw_score(X)))
        expected = {"debt": part, "years": whole - part, "The whole gap": whole}
        assert found[repr(group)].map(value).to_dict() == pytest.approx(expected, abs=6e-4)
    assert numbers(found["'b'"]["The whole gap"])[1] > 0 > numbers(found["'c'"]["The whole gap"])[1]


def test_cells_give_the_same_groups_as_a_name_and_no_cutoff_means_predict(loans, page):
    model, X, _ = loans
    other = page_of(model, X[["debt", "years"]], None, protected=X.race.set_axis(X.index[::-1]))
    assert fingerprints(other)["Groups of race"] == fingerprints(page)["Groups of race"]
    expected = pd.Series(model.predict(X) == 0).groupby(X.race).mean().to_dict()
    assert table_with(other, "Reading")["Approval rate"].map(value).to_dict() == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("cutoff", [0, 1])
def test_a_cutoff_that_approves_nobody_or_all_with_one_group_and_with_a_group_of_one(loans, cutoff):
    model, X, y = loans
    X = X[:40].assign(same="x", lone=["<b>"] + [None] * 9 + ["Column"] * 30)
    page = page_of(model, X, y[:40], protected=["same", "lone"], cutoff=cutoff, challenger=model)
    assert {"Fairness: same", "Fairness: lone"} <= set(titles(page))
    assert value(table_with(page, "Cutoff")["Approval rate"]["Model"]) == cutoff
    assert "<b>" not in page
    assert "nan" not in page


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_tiny_group_is_listed_and_does_not_decide_the_finding(loans, page, is_approved):
    model, X, _ = loans
    row = np.flatnonzero((model.predict_proba(X)[:, 1] <= CUTOFF) == is_approved)[0]
    other = page_of(model, X, None, protected=X.race.mask(X.index == row, "lone"), cutoff=CUTOFF)
    assert table_with(other, "Reading").Reading["lone"] == "too few rows to judge"
    found, expected = (facts(each)["Fairness: race"] for each in (other, page))
    assert found.split(" is ")[0] == expected.split(" is ")[0]
    assert "which is under four fifths. " in found
    ratios = [table_with(each, "Demographic parity difference").iloc[0, 1] for each in (other, page)]
    assert value(ratios[0]) == pytest.approx(value(ratios[1]), abs=0.01)


def test_an_unclear_ratio_of_a_middling_group_does_not_hide_a_clear_one():
    rows = {"many": np.arange(2000), "fewer": np.arange(2000, 4000), "few": np.arange(4000, 4030)}
    approved = np.r_[np.arange(2000) < 400, np.arange(2000) < 228, np.arange(30) < 3]
    groups = Groups(rows, np.ones(4030))
    impact = worst_impact(groups.approval_rates(approved), groups)
    assert (impact.group, impact.against, impact.ratio.value) == ("fewer", "many", pytest.approx(0.57))


def test_rows_of_no_known_group_are_no_yardstick():
    groups = segments("sex", np.array(["f"] * 40 + ["m"] * 40 + [None] * 40))
    approved = np.array([1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1], dtype=bool).repeat(10)
    found = disparities(approved, None, Groups(groups, np.ones(120)))
    assert found == {"Adverse impact ratio": 0.5, "Demographic parity difference": 0.25}


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pd.Index, pl.Series])
def test_cells_come_in_any_container(container):
    found = named_columns(as_table(np.zeros((3, 1))), container(["f", None, "m"]), "protected")
    assert {name: rows.tolist() for name, rows in segments("", found["protected"], True).items()} == {
        "f": [0],
        "m": [2],
        "(missing)": [1],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protected": "sex"}, "protected names 'sex', which is not a column"),
        ({"protected": np.zeros(5)}, "protected has 5 cells, and X has 900 rows"),
        ({"protected": np.zeros((900, 2))}, r"has shape \(900, 2\)"),
        ({"cutoff": 8}, "For 8%, write 0.08"),
        ({"cutoff": "0.08"}, "finite number"),
        ({"cutoff": float("nan")}, "finite number"),
    ],
)
def test_bad_arguments_are_named(loans, arguments, message):
    with pytest.raises(InputError, match=message) as refusal:
        page_of(*loans, **arguments)
    assert refusal.value.parameter in arguments
