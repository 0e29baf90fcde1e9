"""What `viashap fit` was asked for, and the estimator that this makes."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import viashap
from viashap.cli.card_choices import CardChoices
from viashap.cli.choices import cells_of_column, listed_columns, number_or_text
from viashap.cli.roles import Roles
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.notices import InputError
from viashap.settings.losses import Quantile

_ESTIMATORS = {"classification": "ViaShapClassifier", "regression": "ViaShapRegressor", "survival": "ViaShapSurvival"}
_SHARE_TO_CALIBRATE = 0.2  # Half of these rows calibrate, and the other half score the result.


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    data: Path
    output: Path
    options: FileOptions
    roles: Roles
    task: str | None
    params: dict[str, Any]  # of the estimator
    settings: list[str]  # more of them, as NAME=VALUE
    time_column: str | None
    special_codes: list[str]  # as COLUMN=CODES
    interactions: list[str]  # each a list of columns, with commas
    card: CardChoices
    wild_targets: str | None
    balanced: bool
    calibrate: bool
    holdout: float | None
    validation: Path | None
    reference: str | None

    @property
    def backbone(self) -> str:
        return self.params["backbone"]

    @property
    def is_task_inferred(self) -> bool:
        return self.task is None and self.roles.target not in self.roles.categorical

    @property
    def share_kept_out(self) -> float:
        """Of the file's rows, which the model does not learn from."""
        if self.validation is not None:
            return 0
        if self.holdout is not None:
            return self.holdout
        return _SHARE_TO_CALIBRATE if self.calibrate else 0

    def estimator(self, file: TableFile, roles: Roles, task: str) -> TabularEstimator:
        """`roles` are spelled as in the file."""
        if task != "classification" and (self.balanced or self.calibrate):
            raise InputError(f"--balanced and --calibrate are for classification, and the task is {task}.")
        if task != "regression" and self.wild_targets is not None:
            raise InputError(f"--wild-targets is for regression, and the task is {task}.")
        if both := set(roles.increasing) & set(roles.decreasing):
            raise InputError(f"{min(both)!r} is given as both --increasing and --decreasing.")
        unused = {*roles.set_aside, *roles.ignored}
        chosen = {
            "categorical_features": sorted(set(roles.categorical) - unused),
            "text_features": sorted(set(roles.text) - unused),
            "monotonic_cst": dict.fromkeys(roles.increasing, 1) | dict.fromkeys(roles.decreasing, -1),
            "special_codes": self._special_codes(file),
            "interaction_cst": [listed_columns(file, entry) for entry in self.interactions],
            "offset_column": roles.offset,
            "wild_targets": self.wild_targets,
            "class_weight": "balanced" if self.balanced else None,
        }
        params = self.params | {name: choice for name, choice in chosen.items() if choice}
        params |= self._time_params(file) | self.card.params(file, self.backbone)
        params |= dict(map(_setting, self.settings))
        return getattr(viashap, _ESTIMATORS[task])().set_params(**params)

    def _special_codes(self, file: TableFile) -> dict[str, list[Any]]:
        codes: dict[str, list[Any]] = {}
        for entry in self.special_codes:
            name, cells = cells_of_column(file, entry, "--special-codes months=-9,999")
            codes.setdefault(name, []).extend(map(number_or_text, cells))
        return codes

    def _time_params(self, file: TableFile) -> dict[str, str | None]:
        if self.time_column is None:
            return {}
        if self.time_column in ("none", "auto") and self.time_column not in file.source.names:
            return {"time_column": None if self.time_column == "none" else "auto"}
        return {"time_column": file.find([self.time_column])[0]}


def backbone_params(backbone: str, effort: str | None) -> dict[str, Any]:
    if effort is None:
        return {"backbone": backbone}
    if backbone != "exact":
        raise InputError("--effort is a setting of the exact backbone. Leave out one of --effort and --backbone.")
    return {"backbone": backbone, "backbone__effort": effort}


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
