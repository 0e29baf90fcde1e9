"""Opening a model file."""

import json
import os
from typing import Any

import pandas as pd

import viashap
from viashap.model.file import ModelFileError, check_text, read_model_file
from viashap.model.old_formats import upgrade
from viashap.model.tagged_json import decode_json
from viashap.settings import Settings
from viashap.settings.backbones import BACKBONES
from viashap.settings.image_backbones import IMAGE_BACKBONES
from viashap.settings.losses import LOSS_SETTINGS
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import VALUE_FUNCTIONS

# By name, so that a model of a table does not import the networks of images. Each has its own backbone called "exact".
_BACKBONES: dict[str, tuple[type[Settings], ...]] = {
    "ViaShapClassifier": BACKBONES,
    "ViaShapRegressor": BACKBONES,
    "ViaShapSurvival": BACKBONES,
    "ViaShapImageClassifier": IMAGE_BACKBONES,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. This runs no code from the file, and needs no GPU.

    Args:
        path: The model's file, from this release or any earlier one.

    Returns:
        The fitted estimator, of the class that was saved.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> import viashap
        >>> X, y = load_diabetes(return_X_y=True)
        >>> viashap.ViaShapRegressor(viashap.Exact(effort="quick"), random_state=0).fit(X, y).save("model.viashap")
        >>> viashap.load("model.viashap").predict(X).shape
        (442,)
    """
    version, text, arrays = read_model_file(path)
    try:
        options: tuple[type[Settings], ...]
        options = (*_BACKBONES[json.loads(text)["estimator"]], *VALUE_FUNCTIONS, *LOSS_SETTINGS, ShapleyLoss)
        header = decode_json(text, {option.name: option for option in options})
        model = getattr(viashap, header["estimator"])(**header["params"])
        check_text(header["state"])
        model._from_file(*upgrade(version, header["state"], arrays))
        model.history_ = pd.DataFrame(header["history"])
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} does not describe a model that this viashap can build: {error!r}.") from error
    model.n_iter_ = len(model.history_)
    return model
