import copy
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from tests.report.pages import facts, fingerprints, fit, page_of
from viashap import load
from viashap.report.fingerprints import data_fingerprint, model_fingerprint

STORED = Path(__file__).parents[1] / "stored_models"


def test_the_page_says_how_the_model_was_made_and_what_is_signed(loans):
    model, X, y = loans
    page = page_of(model, X[:30], y[:30])
    found = facts(page)
    assert re.fullmatch(r"Exact\(.*effort='normal'.*members=1.*\)", found["Backbone"])
    assert "max_epochs=8" in found["Settings"]
    assert (found["Seed"], found["Calibration"]) == ("random_state=17", "none after the fit")
    assert (
        found["Constraints"]
        == "as fitted, the score of class 1 never falls with a rise in debt; and never rises with a rise in years."
    )
    assert "Signature" in page
    assert found["Training rows"] == f"900, with the fingerprint {model.model_.record.fingerprint}."
    assert found["The fit's own score"].startswith(f"AUC {model.validation_.score:.4g} (95% interval ")
    assert found["The fit's own score"].endswith("rows held out at random.")

    changed = copy.copy(model).set_params(random_state=None).calibrate(X, y).set_reference(X[:5])
    other = page_of(changed, X[:30], y[:30].mask(y.index[:30] == 7, 1 - y))
    assert facts(other)["Seed"].startswith("none")
    assert facts(other)["Calibration"].startswith("after the fit")
    assert facts(other)["Reference"].endswith("the mean of 5 reference rows")
    assert len({*fingerprints(page).values(), *fingerprints(other).values()}) == 4


def test_a_models_fingerprint_survives_a_file_and_a_pickle_and_no_change(loans, tmp_path):
    model, X, y = loans
    changes = [lambda m: m, lambda m: m.calibrate(X, y), lambda m: m.set_reference("baseline")]
    seen = set()
    for change in [*changes, lambda m: m.set_reference(X[:2]), lambda m: m.set_reference(X[1:3])]:
        (each := change(copy.copy(model))).save(tmp_path / "m")
        copies = each, load(tmp_path / "m"), pickle.loads(pickle.dumps(each))
        (same,) = {model_fingerprint(one.model_) for one in copies}
        seen.add(same)
    assert len(seen) == 5


@pytest.mark.parametrize("name", ["format_1/exact", "format_2/mlp_conditional"])
def test_so_does_that_of_an_older_or_a_learned_model(name, tmp_path):
    (model := load(STORED / f"{name}.viashap")).save(tmp_path / "m")
    assert model_fingerprint(load(tmp_path / "m").model_) == model_fingerprint(model.model_)


def test_the_datas_fingerprint_follows_the_cells_and_not_their_container(customers):
    X = customers[0].assign(day=np.datetime64("2024-01-01", "s") + np.arange(600) * 86_400)
    model = fit(X, customers[1]["binary"], max_epochs=1)
    retyped = X.astype({"age": "Int32", "plan": "category", "region": object, "day": str})
    same = X, pl.from_pandas(X), pa.table(X), retyped, X.iloc[:, ::-1].assign(unread=1), X.to_dict("records")
    assert len({data_fingerprint(model.explain(each)) for each in same}) == 1
    changes = {
        "debt": X.debt[3] + 1e-12,
        "income": np.nan,
        "plan": X.plan[X.plan != X.plan[3]].iloc[0],
        "day": X.day[4],
    }
    changed = [X.assign(**{name: X[name].mask(X.index == 3, cell)}) for name, cell in changes.items()]
    assert len({data_fingerprint(model.explain(each)) for each in (X, X[1:], *changed)}) == 6
