"""What `viashap fit` was asked for, and the estimator that this makes."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import viashap
from viashap.cli.training_data import Roles
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.notices import InputError
from viashap.settings.losses import Quantile

_ESTIMATORS = {"classification": "ViaShapClassifier", "regression": "ViaShapRegressor", "survival": "ViaShapSurvival"}


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    data: Path
    output: Path
    options: FileOptions
    roles: Roles
    task: str | None
    params: dict[str, Any]  # of the estimator
    settings: list[str]  # more of them, as NAME=VALUE
    balanced: bool
    calibrate: bool
    holdout: float
    validation: Path | None
    reference: str | None

    @property
    def is_task_inferred(self) -> bool:
        return self.task is None and self.roles.target not in self.roles.categorical

    def estimator(self, roles: Roles, task: str) -> TabularEstimator:
        """`roles` are spelled as in the file."""
        if task != "classification" and (self.balanced or self.calibrate):
            raise InputError(f"--balanced and --calibrate are for classification, and the task is {task}.")
        if both := set(roles.increasing) & set(roles.decreasing):
            raise InputError(f"{min(both)!r} is given as both --increasing and --decreasing.")
        unused = {*roles.set_aside, *roles.ignored}
        params = self.params | {
            "categorical_features": sorted(set(roles.categorical) - unused) or None,
            "monotonic_cst": dict.fromkeys(roles.increasing, 1) | dict.fromkeys(roles.decreasing, -1) or None,
        }
        if text := sorted(set(roles.text) - unused):
            params["text_features"] = text
        if self.balanced:
            params["class_weight"] = "balanced"
        return getattr(viashap, _ESTIMATORS[task])(**params).set_params(**dict(map(_setting, self.settings)))


def task_and_loss(
    task: str | None, loss: str | None, quantile: float | None, roles: Roles
) -> tuple[str | None, dict[str, Any]]:
    """The task that the flags call for, if they do, and the estimator's parameter for the loss."""
    if roles.event is not None:
        if task is not None or loss is not None or quantile is not None or roles.exposure is not None:
            raise InputError("--event makes a survival model. Leave out --task, --loss, --quantile and --exposure.")
        return "survival", {}
    if roles.exposure is not None and loss not in ("poisson", "gamma", "tweedie"):
        raise InputError("--exposure needs a log link. Add --loss poisson for counts, or tweedie or gamma for costs.")
    if loss is None and quantile is None:
        return task, {}
    if quantile is not None and loss not in (None, "quantile"):
        raise InputError(f"--quantile chooses the loss itself. Leave out --loss {loss}.")
    if task == "classification" or roles.target in roles.categorical:
        raise InputError("--loss and --quantile are for regression, and the task is classification.")
    return "regression", {"loss": loss if quantile is None else Quantile(quantile)}


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in backbone__members=2, not {text!r}.")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value
