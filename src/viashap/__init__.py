"""Models whose prediction is the sum of its Shapley values."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viashap.estimators.classifier import ViaShapClassifier as ViaShapClassifier
    from viashap.estimators.fastshap import FastShap as FastShap
    from viashap.estimators.images.classifier import ViaShapImageClassifier as ViaShapImageClassifier
    from viashap.estimators.images.fastshap import ImageFastShap as ImageFastShap
    from viashap.estimators.regressor import ViaShapRegressor as ViaShapRegressor
    from viashap.estimators.storage.loading import load as load
    from viashap.explanation.explanation import Explanation as Explanation
    from viashap.explanation.plots.diagnostics import plot_history as plot_history
    from viashap.games.value_functions import Conditional as Conditional
    from viashap.games.value_functions import Marginal as Marginal
    from viashap.networks.backbones import KAN as KAN
    from viashap.networks.backbones import MLP as MLP
    from viashap.networks.backbones import Exact as Exact
    from viashap.networks.backbones import RbfKAN as RbfKAN
    from viashap.networks.backbones import WideMLP as WideMLP
    from viashap.networks.images.backbones import ResNet18 as ResNet18
    from viashap.networks.images.backbones import ResNet50 as ResNet50
    from viashap.networks.images.backbones import UNet as UNet
    from viashap.training.losses import ShapleyLoss as ShapleyLoss

# Imported on first use: torch takes seconds, and `viashap --help` must not wait for it.
_HOMES = {
    "ViaShapClassifier": "estimators.classifier",
    "ViaShapRegressor": "estimators.regressor",
    "ViaShapImageClassifier": "estimators.images.classifier",
    "FastShap": "estimators.fastshap",
    "load": "estimators.storage.loading",
    "Explanation": "explanation.explanation",
    "Exact": "networks.backbones",
    "KAN": "networks.backbones",
    "RbfKAN": "networks.backbones",
    "MLP": "networks.backbones",
    "WideMLP": "networks.backbones",
    "ResNet18": "networks.images.backbones",
    "ResNet50": "networks.images.backbones",
    "UNet": "networks.images.backbones",
    "ImageFastShap": "estimators.images.fastshap",
    "Marginal": "games.value_functions",
    "Conditional": "games.value_functions",
    "plot_history": "explanation.plots.diagnostics",
    "ShapleyLoss": "training.losses",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return version("viashap")
    if name == "games":
        return import_module("viashap.games")
    if name not in _HOMES:
        raise AttributeError(f"module 'viashap' has no attribute {name!r}")
    return getattr(import_module(f"viashap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "games"]
