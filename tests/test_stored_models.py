"""Files that earlier releases saved open whole, and give the scores and values that they gave then.

`python -m tests.test_stored_models` adds the files that the current format lacks, and rewrites none.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import viashap
from tests.estimators.tiny import classifier, raw, regressor
from viashap.model.exact_file import TERMS
from viashap.model.file import FORMAT_VERSION

STORE = Path(__file__).parent / "stored_models"

_STEP = np.arange(60)
TABLE = pd.DataFrame(
    {
        "age": 20 + _STEP * 7 % 50,
        "income": np.where(_STEP % 9, np.exp(8 + _STEP * 11 % 30 / 10), np.nan),
        "plan": np.array(["basic", "plus", "größer", None])[_STEP * 3 % 7 % 4],
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(_STEP * 37 % 400, "D"),
        "owner": _STEP % 5 < 2,
    }
)
KNOWN = TABLE.assign(income=np.log(TABLE.income).fillna(9))
IMAGES = (np.arange(60 * 8 * 8 * 3).reshape(60, 8, 8, 3) ** 2 % 251).astype(np.uint8)
SIGNAL = TABLE.age / 10 + TABLE.owner * (TABLE.plan == "plus")
TWO, THREE = np.where(SIGNAL > 4.5, "churn", "stay"), np.digitize(SIGNAL, [3.5, 5.5])
YEARS = 0.5 + _STEP % 4
FOLLOW_UP = pd.DataFrame({"time": (1 + _STEP * 13 % 7) / SIGNAL, "event": _STEP % 4 > 0})

_CALL = np.arange(3000)
_MOOD, _STREET = _CALL * 5 % 13 % 3, _CALL * 11 % 1009
CALLS = pd.DataFrame(
    {
        "when": pd.Timestamp("2020-01-01", tz="Europe/Stockholm") + pd.to_timedelta(_CALL % 41 * 219, "h"),
        "note": np.array(["a very angry call", "größer als gedacht", "客户很满意"])[_MOOD],
        "street": [f"s{each}" for each in _STREET],
    }
)
MINUTES = 5 + _MOOD * (1 + (CALLS.when.dt.day_of_week > 4) + np.sin(_STREET**2))


SMALL_PAPER = {"backbone__hidden": (4,), "shapley_loss__coalitions": 2, "max_epochs": 2, "random_state": 0}


def image_model(*settings):
    return viashap.ViaShapImageClassifier(*settings, max_epochs=1, random_state=0)


def updated():
    model = trees().fit(KNOWN, SIGNAL)
    return model.updated(KNOWN.assign(plan=KNOWN.plan.replace("plus", "new")), SIGNAL + 2 * KNOWN.owner)


def trend():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "owner": np.arange(400) % 5 < 2})
    return trees().fit(days, np.arange(400) / 50 + days.owner + (days.day.dt.day_of_week > 4))


def trees(**params):
    return regressor(backbone__effort="quick", **params)


def edited_scorecard():
    X = pd.DataFrame({"age": 20 + _CALL * 7 % 50, "plan": np.resize(TABLE.plan, len(_CALL)), "owner": _CALL % 7 < 3})
    y = X.age / 10 + 3 * X.owner * (X.plan == "plus") + _CALL * 11 % 13 / 4 > 6.5
    model = viashap.ViaShapClassifier(viashap.Scorecard(bins=4), random_state=0).fit(X, y)
    return model.edit("plan", effect={"basic": 0.5}, note="Agreed with the committee")


FITS = {
    "exact": lambda: classifier(monotonic_cst={"age": -1}).fit(TABLE, TWO).calibrate(TABLE, TWO),
    "exact_trees": lambda: trees().fit(TABLE, SIGNAL).set_reference("population"),
    "exact_reference": lambda: classifier().fit(TABLE, THREE).set_reference(TABLE[20:25]),
    "exact_marginal": lambda: regressor(value_function="marginal").fit(TABLE, SIGNAL),
    "calls": lambda: regressor(text_features=["note"], max_epochs=3).fit(CALLS, MINUTES),
    "offset": lambda: trees(offset_column="income", special_codes={"age": [20, 27]}).fit(KNOWN, SIGNAL + KNOWN.income),
    "poisson": lambda: trees(loss="poisson").fit(TABLE, np.round(SIGNAL * YEARS), exposure=YEARS),
    "quantile": lambda: trees(loss=viashap.Quantile(0.9)).fit(TABLE, SIGNAL),
    "intervals": lambda: trees(validation_fraction=0.5).fit(TABLE, SIGNAL),
    "survival": lambda: viashap.ViaShapSurvival(trees().backbone, max_epochs=2, random_state=0).fit(TABLE, FOLLOW_UP),
    "scorecard": edited_scorecard,
    "scorecard_whole_points": lambda: edited_scorecard().with_whole_points(),
    "trend": trend,
    "updated": updated,
    "kan": lambda: classifier("kan").fit(TABLE, THREE),
    "rbf_kan": lambda: regressor("rbf_kan").fit(TABLE, pd.DataFrame({"spend": SIGNAL, "visits": THREE})),
    "mlp_conditional": lambda: classifier("mlp", value_function="conditional").fit(TABLE, TWO),
    "wide_mlp_marginal": lambda: classifier("wide_mlp", value_function="marginal").fit(TABLE, TWO),
    "paper_rbf_kan": lambda: viashap.ViaShapClassifier.paper("rbf_kan", **SMALL_PAPER).fit(TABLE, THREE),
    "paper_kan": lambda: classifier("paper").fit(TABLE, TWO),
    "images_resnet18": lambda: image_model(viashap.ResNet18(1)).fit(IMAGES, THREE),
    "images_resnet50": lambda: image_model(viashap.ResNet50(1)).fit(IMAGES, TWO),
    "images_unet": lambda: image_model(viashap.UNet(2)).fit(IMAGES, THREE),
    "images_plain_unet": lambda: image_model(viashap.UNet(2, head="plain")).fit(IMAGES, THREE),
    "images_exact": lambda: image_model(viashap.ExactCNN(2), 4).fit(IMAGES, THREE).set_reference(IMAGES[20:21]),
}
# The rows to score, by the first word of a model's name. All others score `TABLE`.
ROWS = {
    "offset": KNOWN.assign(income=KNOWN.income * 2, plan=KNOWN.plan.replace("plus", "new")),
    "trend": pd.DataFrame({"day": pd.date_range("2021-01-01", periods=10, freq="17D"), "owner": _STEP[:10] % 3 == 0}),
    "updated": KNOWN.assign(plan=KNOWN.plan.replace("plus", "new")),
    "images": IMAGES,
    "calls": CALLS,
    "scorecard": TABLE[["age", "plan", "owner"]],
}
# What a kind of model gives besides scores and values.
EXTRAS = {
    "calls": lambda model, X: {
        "top_words": model.top_words("note").word,
        "from_population": model.explain(X, "population").values,
    },
    "poisson": lambda model, X: {"counts": model.predict(X, exposure=YEARS[:10])},
    "scorecard_whole_points": lambda model, X: {"points": model.scorecard().points(X)},
    "paper_rbf_kan": lambda model, X: {"fidelity": [str(model.fidelity_)]},
    "intervals": lambda model, X: {"intervals": model.predict_interval(X, 0.8)},
    "survival": lambda model, X: {"curves": model.predict_survival(X, [0.5, 1])},
    "scorecard": lambda model, X: {
        "points": model.scorecard().points(X),
        "shape": model.shape("plan")[["effect", "low", "high", "rows"]].to_numpy(float),
        "notes": model.edits_.note,
    },
}


def results(path):
    model, X = viashap.load(path), ROWS.get(path.stem.split("_")[0], TABLE)[:10]
    e = model.explain(X)
    found = {"scores": raw(model, X), "values": e.values, "predictions": model.predict(X)}
    found |= {"names": [*e.feature_names, *map(str, e.output_names)], "losses": model.history_.loss}
    return found | (EXTRAS[path.stem](model, X) if path.stem in EXTRAS else {})


@pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")
@pytest.mark.parametrize("path", sorted(STORE.glob("*/*.viashap")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_what_it_gave(path):
    expected = np.load(path.with_suffix(".npz"))
    assert np.ptp(expected["scores"], axis=0).all(), "a constant model would prove nothing"
    for name, found in results(path).items():
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(found, expected[name], atol=1e-4 * np.abs(expected[name]).max(), err_msg=name)
        else:
            assert list(found) == expected[name].tolist(), name


def test_the_current_format_has_all_its_files():
    assert {path.stem for path in (STORE / f"format_{FORMAT_VERSION}").glob("*.viashap")} == set(FITS)


def test_the_stored_models_hold_every_kind_of_term_and_expansion():
    names = ["format_2/calls", "format_2/scorecard", "format_3/offset"]
    models = [viashap.load(STORE / f"{name}.viashap").model_ for name in names]
    expansions = {each.kind for model in models for each in model.encoder.expansions}
    assert expansions == {"calendar", "lexicon", "level_scores", "special_codes"}
    assert {term.kind for model in models for term in model.terms} == set(TERMS)


if __name__ == "__main__":
    for name, fit in FITS.items():
        if not (path := STORE / f"format_{FORMAT_VERSION}" / f"{name}.viashap").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            fit().save(path)
            np.savez(path.with_suffix(".npz"), **{name: np.array(list(each)) for name, each in results(path).items()})
