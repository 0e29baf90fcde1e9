"""Files that earlier releases saved open whole, and give the scores and values that they gave then.

`python -m tests.test_stored_models` adds the files that the current format lacks, and rewrites none.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import viashap
from tests.estimators.tiny import classifier, raw, regressor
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
IMAGES = (np.arange(60 * 8 * 8 * 3).reshape(60, 8, 8, 3) ** 2 % 251).astype(np.uint8)
SIGNAL = TABLE.age / 10 + TABLE.owner * (TABLE.plan == "plus")
TWO, THREE = np.where(SIGNAL > 4.5, "churn", "stay"), np.digitize(SIGNAL, [3.5, 5.5])


def image_model(backbone):
    return viashap.ViaShapImageClassifier(backbone, max_epochs=1, random_state=0)


FITS = {
    "exact": lambda: classifier(monotonic_cst={"age": -1}).fit(TABLE, TWO).calibrate(TABLE, TWO),
    "exact_trees": lambda: regressor(backbone__effort="quick").fit(TABLE, SIGNAL).set_reference("population"),
    "exact_reference": lambda: classifier().fit(TABLE, THREE).set_reference(TABLE[20:25]),
    "exact_marginal": lambda: regressor(value_function="marginal").fit(TABLE, SIGNAL),
    "kan": lambda: classifier("kan").fit(TABLE, THREE),
    "rbf_kan": lambda: regressor("rbf_kan").fit(TABLE, pd.DataFrame({"spend": SIGNAL, "visits": THREE})),
    "mlp_conditional": lambda: classifier("mlp", value_function="conditional").fit(TABLE, TWO),
    "wide_mlp_marginal": lambda: classifier("wide_mlp", value_function="marginal").fit(TABLE, TWO),
    "paper_kan": lambda: classifier("paper").fit(TABLE, TWO),
    "images_resnet18": lambda: image_model(viashap.ResNet18(1)).fit(IMAGES, THREE),
    "images_resnet50": lambda: image_model(viashap.ResNet50(1)).fit(IMAGES, TWO),
    "images_unet": lambda: image_model(viashap.UNet(2)).fit(IMAGES, THREE),
    "images_plain_unet": lambda: image_model(viashap.UNet(2, head="plain")).fit(IMAGES, THREE),
}


def results(path):
    model, X = viashap.load(path), (IMAGES if path.name.startswith("images") else TABLE)[:10]
    e = model.explain(X)
    found = {"scores": raw(model, X), "values": e.values, "predictions": model.predict(X)}
    return found | {"names": [*e.feature_names, *map(str, e.output_names)], "losses": model.history_.loss}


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


if __name__ == "__main__":
    for name, fit in FITS.items():
        if not (path := STORE / f"format_{FORMAT_VERSION}" / f"{name}.viashap").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            fit().save(path)
            np.savez(path.with_suffix(".npz"), **{name: np.array(list(each)) for name, each in results(path).items()})
