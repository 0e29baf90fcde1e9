import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.report.pages import facts, fingerprints, page_of, plain, table_with, tables, value
from viashap import Scorecard, ViaShapClassifier, load
from viashap.report import write_report
from viashap.report.fingerprints import model_fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::viashap.ViaShapWarning")


def test_each_edit_is_listed_with_what_it_cost(loans, tmp_path):
    model, X, y = loans
    first = model.edit("years", effect={0: -2.0, 1: -2.0}, note="<b>asked</b> for by Risk")
    second = first.edit("years", monotone=-1)
    page = page_of(second, X, y)
    found = table_with(page, "Edit")
    assert found.Note.tolist() == ["<b>asked</b> for by Risk", "", ""]
    assert "<b>" not in page
    for name, measure in {"AUC": roc_auc_score, "Log loss": log_loss}.items():
        a, b, c = (measure(y, each.predict_proba(X)[:, 1]) for each in (model, first, second))
        assert found[f"Change in {name}"].map(value).tolist() == pytest.approx([b - a, c - b, c - a], abs=5e-5)
    assert facts(page)["Edits"].startswith("2 edits by hand changed AUC by")
    second.save(tmp_path / "m")
    assert model_fingerprint(load(tmp_path / "m").model_) == fingerprints(page)["Model"]
    unjudged = page_of(first, X[:5], None)
    assert table_with(unjudged, "Edit").Column.tolist() == ["years"]
    assert facts(unjudged)["Constraints"].endswith("may no longer hold for years.")
    assert fingerprints(unjudged)["Model"] != fingerprints(page)["Model"]


@pytest.mark.parametrize("bad", ["late", "paid"])
def test_a_reader_who_adds_up_the_printed_points_gets_the_models_odds(bad):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(list("abcdefghi"), 3000), "plan": rng.choice(list("stuvwxyz<"), 3000)})
    a, b = (pd.factorize(X[name])[0] / 4 - 1 for name in X)
    y = np.where(rng.logistic(a + b + 4 * a * b) > 0, "late", "paid")
    model = ViaShapClassifier(Scorecard(pairs=1), random_state=0).fit(X, y)
    page = page_of(model, X[:5], None, output=bad).split("<h2>Scorecard</h2>")[1].split("</section>")[0]

    def bins(labels, level):
        return [label for label in labels if level in label.split(", ")]

    shop, plan, *pair = tables(page)
    pair = pd.concat([each.iloc[:, 1:] for each in pair], axis=1)
    start = value(re.search(r"starts with (\S+) points", plain(page))[1])
    for (_, row), chance in zip(X[:40].iterrows(), model.predict_proba(X[:40])[:, int(bad == "paid")], strict=True):
        entries = [*shop.Points[bins(shop.index, row.shop)], *plan.Points[bins(plan.index, row.plan)]]
        entries += pair.loc[bins(pair.index, row.shop), bins(pair.columns, row.plan)].to_numpy().ravel().tolist()
        assert start + sum(map(value, entries)) == pytest.approx(
            600 + 20 * np.log2((1 - chance) / chance / 50), abs=0.2
        )


def test_a_bin_shows_its_evidence_and_a_reason_against_its_bad_rate_is_pointed_out():
    rng = np.random.default_rng(0)
    is_rich = rng.random(4000) < 0.5
    # A second card adds risk, but the rich hold most of them, and so its plain bad rate is low.
    has_card = rng.random(4000) < np.where(is_rich, 0.85, 0.15)
    X = pd.DataFrame({"wealth": np.where(is_rich, "rich", "poor"), "cards": np.where(has_card, "two", "one")})
    y = pd.Series(rng.logistic(has_card - 2.5 * is_rich - 0.5) > 0)
    model = ViaShapClassifier(Scorecard(pairs=0), random_state=0).fit(X, y)
    page = page_of(model, X, y, cutoff=0.1)

    two = table_with(page, "Note").loc["two"]
    woe = np.log(has_card[~y].mean() / has_card[y].mean())
    assert (two["Training rows"], two["Bad rate"]) == (f"{has_card.sum():,}", f"{y[has_card].mean():.1%}")
    assert value(two["Weight of evidence"]) == pytest.approx(woe, abs=0.005)
    assert two.Note == "against the bad rate"
    declined = X[model.predict_proba(X)[:, 1] > 0.1]
    reasons = model.explain(declined).reasons(direction="for").query("feature == 'cards'")
    (line,) = table_with(page, "First reason").to_numpy().tolist()
    assert line[:2] + line[-2:] == ["cards", "two", f"{len(reasons):,}", f"{(reasons['rank'] == 1).sum():,}"]
    assert facts(page)["Reasons against the bad rates"].startswith("Look again at 1 bin of cards")

    alone = ViaShapClassifier(Scorecard(pairs=0), random_state=0).fit(X[["wealth"]], y)
    assert facts(page_of(alone, X[:50], None))["Reasons against the bad rates"].startswith("No bin")


def test_an_empty_card_has_a_report(tmp_path):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"a": rng.normal(size=300)}), rng.random(300) < 0.3
    write_report(ViaShapClassifier("scorecard", random_state=0).fit(X, y), X, y, tmp_path / "r.html", cutoff=0.3)
    assert facts((tmp_path / "r.html").read_text(encoding="utf-8"))["Scorecard"].startswith("The card is empty")
