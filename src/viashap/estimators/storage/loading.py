"""Opening a model file."""

import os
from typing import Any

import pandas as pd

from viashap.estimators.classifier import ViaShapClassifier
from viashap.estimators.images.classifier import ViaShapImageClassifier
from viashap.estimators.regressor import ViaShapRegressor
from viashap.estimators.storage.model_file import ModelFileError, read_model_file
from viashap.estimators.storage.tagged_json import decode_json

_ESTIMATORS = {kind.__name__: kind for kind in (ViaShapClassifier, ViaShapRegressor, ViaShapImageClassifier)}
_SETTINGS = {
    option.name: option for kind in _ESTIMATORS.values() for options in kind._choices.values() for option in options
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. This runs no code from the file, and needs no GPU."""
    text, tensors = read_model_file(path)
    try:
        header = decode_json(text, _SETTINGS)
        model = _ESTIMATORS[header["estimator"]](**header["params"])
        model._from_file(header["state"], tensors)
        model.history_ = pd.DataFrame(header["history"])
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} does not describe a model that this viashap can build: {error!r}.") from error
    model.n_iter_ = len(model.history_)
    return model
