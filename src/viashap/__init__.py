"""Models whose prediction is the sum of its Shapley values."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from viashap.extras import require_torch

if TYPE_CHECKING:
    from viashap.estimators.classifier import ViaShapClassifier as ViaShapClassifier
    from viashap.estimators.image_classifier import ViaShapImageClassifier as ViaShapImageClassifier
    from viashap.estimators.image_fastshap import ImageFastShap as ImageFastShap
    from viashap.estimators.loading import load as load
    from viashap.estimators.regressor import ViaShapRegressor as ViaShapRegressor
    from viashap.estimators.survival import ViaShapSurvival as ViaShapSurvival
    from viashap.explanation.explanation import Explanation as Explanation
    from viashap.neural.fastshap.explainer import FastShap as FastShap
    from viashap.notices import ColumnWarning as ColumnWarning
    from viashap.notices import InputError as InputError
    from viashap.notices import RepeatedRowsWarning as RepeatedRowsWarning
    from viashap.notices import UnseenCellsWarning as UnseenCellsWarning
    from viashap.notices import ViaShapWarning as ViaShapWarning
    from viashap.plots.diagnostics import plot_history as plot_history
    from viashap.settings.backbones import KAN as KAN
    from viashap.settings.backbones import MLP as MLP
    from viashap.settings.backbones import Exact as Exact
    from viashap.settings.backbones import RbfKAN as RbfKAN
    from viashap.settings.backbones import WideMLP as WideMLP
    from viashap.settings.image_backbones import ExactCNN as ExactCNN
    from viashap.settings.image_backbones import ResNet18 as ResNet18
    from viashap.settings.image_backbones import ResNet50 as ResNet50
    from viashap.settings.image_backbones import UNet as UNet
    from viashap.settings.losses import Quantile as Quantile
    from viashap.settings.losses import Tweedie as Tweedie
    from viashap.settings.scorecard import Scorecard as Scorecard
    from viashap.settings.shapley_loss import ShapleyLoss as ShapleyLoss
    from viashap.settings.value_functions import Conditional as Conditional
    from viashap.settings.value_functions import Marginal as Marginal

# Imported on first use: the libraries take seconds, and `viashap --help` must not wait for them.
_HOMES = {
    "ViaShapClassifier": "estimators.classifier",
    "ViaShapRegressor": "estimators.regressor",
    "ViaShapImageClassifier": "estimators.image_classifier",
    "ViaShapSurvival": "estimators.survival",
    "FastShap": "neural.fastshap.explainer",
    "load": "estimators.loading",
    "Explanation": "explanation.explanation",
    "Exact": "settings.backbones",
    "Scorecard": "settings.scorecard",
    "Tweedie": "settings.losses",
    "Quantile": "settings.losses",
    "KAN": "settings.backbones",
    "RbfKAN": "settings.backbones",
    "MLP": "settings.backbones",
    "WideMLP": "settings.backbones",
    "ExactCNN": "settings.image_backbones",
    "ResNet18": "settings.image_backbones",
    "ResNet50": "settings.image_backbones",
    "UNet": "settings.image_backbones",
    "ImageFastShap": "estimators.image_fastshap",
    "Marginal": "settings.value_functions",
    "Conditional": "settings.value_functions",
    "plot_history": "plots.diagnostics",
    "ShapleyLoss": "settings.shapley_loss",
    "InputError": "notices",
    "ViaShapWarning": "notices",
    "ColumnWarning": "notices",
    "RepeatedRowsWarning": "notices",
    "UnseenCellsWarning": "notices",
}
_NEED_TORCH = ("ViaShapImageClassifier", "FastShap", "ImageFastShap")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return version("viashap")
    if name == "games":
        return import_module("viashap.games")
    if name not in _HOMES:
        raise AttributeError(f"module 'viashap' has no attribute {name!r}")
    if name in _NEED_TORCH:
        require_torch(name)
    return getattr(import_module(f"viashap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "games"]
