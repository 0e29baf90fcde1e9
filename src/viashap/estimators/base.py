"""What tabular and image estimators share: settings, the run of a fit, and saving."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from viashap.fitting.progress import History
from viashap.model.base import Arrays
from viashap.model.file import write_model_file
from viashap.settings import Settings, check_positive, check_whole, choose
from viashap.settings.shapley_loss import ShapleyLoss


@dataclass(eq=False, repr=False, kw_only=True)
class ViaShapEstimator(BaseEstimator):
    shapley_loss: ShapleyLoss | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    max_epochs: int | None = None
    patience: int | None = None
    validation_fraction: float | int | None = 0.15
    checkpoint: str | os.PathLike[str] | None = None
    device: Any = "auto"
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int | bool = 0

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = {"shapley_loss": (ShapleyLoss,)}

    def set_params(self, **params: Any) -> Self:
        """Change settings, as in scikit-learn. One that is given by name, such as `"kan"`, also takes nested ones.

        Args:
            **params: Arguments of the estimator, or of one of its settings, such as `backbone__hidden`.

        Returns:
            This estimator. The change takes effect at its next `fit`.

        Examples:
            >>> model.set_params(backbone="kan", backbone__hidden=(32, 32)).backbone
            KAN(hidden=(32, 32))
        """
        for argument in self._choices.keys() & {name.split("__")[0] for name in params if "__" in name}:
            params[argument] = self._settings(argument, params.get(argument, getattr(self, argument)))
        return super().set_params(**params)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file that `viashap.load` opens.

        Args:
            path: The file to write. If writing fails, an earlier file of that name is left whole.

        Examples:
            >>> from viashap import load
            >>> model.save("model.viashap")
            >>> print((load("model.viashap").predict(X) == model.predict(X)).all())
            True
        """
        check_is_fitted(self)
        state, arrays = self._to_file()
        header = {
            "estimator": next(kind for kind in type(self).__mro__ if kind.__module__.startswith("viashap")).__name__,
            "params": self.get_params(deep=False) | {"checkpoint": None},
            "history": self.history_.to_dict("list"),
            "state": state,
        }
        write_model_file(path, header, arrays)

    def _to_file(self) -> tuple[dict[str, Any], Arrays]:
        """The fitted state, as JSON-like fields and as arrays."""
        raise NotImplementedError

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        raise NotImplementedError

    def _settings(self, argument: str, choice: Any) -> Any:
        options = self._choices[argument]
        return options[0]() if choice is None else choose(choice, options, argument)

    def _checked(self, argument: str) -> Any:
        settings = self._settings(argument, getattr(self, argument))
        settings.check()
        return settings

    def _schedule_choices(self) -> dict[str, Any]:
        counts = "batch_size", "max_epochs", "patience"
        checks = {"learning_rate": check_positive} | dict.fromkeys(counts, check_whole)
        return {
            name: check(getattr(self, name), name) for name, check in checks.items() if getattr(self, name) is not None
        }

    def _finish_fit(self, history: History, **fitted: Any) -> None:
        """Replace all fitted attributes in one step, so that an interruption cannot leave half of each model."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = kept | fitted | {"history_": pd.DataFrame(history), "n_iter_": len(history)}
