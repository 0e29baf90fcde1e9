"""What every loss offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from viashap.losses.exposure import no_exposure
from viashap.losses.wild_rows import WildPolicy
from viashap.notices import InputError
from viashap.tables.table import Table

Array = Any  # of NumPy or of torch; `xp` is then that module


class Scored(NamedTuple):
    """Rows with their scores (B, O), in the units that are trained, their encoded target and their weight."""

    scores: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    is_of_training: bool = True  # False for the user's own validation rows
    is_forward: bool = False  # True if the rows are later than all that their scores were learned from
    has_time: bool = False  # True if the fit has a time column, along which a trend may go on
    has_offset: bool = False  # True if the scores include the user's offset, which must not be rescaled


class Decoded(NamedTuple):
    observed: np.ndarray  # as `Loss.read` gives it
    exposure: np.ndarray | None


class NewTargets(NamedTuple):
    """What an update learns from."""

    loss: "Loss"  # in the same units as before
    y: np.ndarray  # encoded


class Finish(NamedTuple):
    """The fields of a model that may change once it is trained."""

    loss: "Loss"
    scale: np.ndarray
    shift: np.ndarray


TrainingRows = Callable[[int], Scored]  # It scores about that many of them at most.


class Loss(ABC):
    """A frozen dataclass, fitted to a target. Its fields go into the model file, under its `kind`.

    Other code never asks which class a loss is. It asks for the attributes here, which are None or False where they do
    not apply.
    """

    kind: ClassVar[str]
    has_log_link: ClassVar[bool] = False  # The prediction is a rate, and may be multiplied by an exposure.
    is_survival: ClassVar[bool] = False  # The target is a time and an event.

    classes: np.ndarray | None  # the labels, if the target is one
    power: float | None = None  # Tweedie's, under a log link
    q: float | None = None  # the share of targets below the prediction, if that is a quantile
    bounds: np.ndarray | None = None  # (2, O): the least and the most that is predicted, if the raw score is clipped
    exposure_name: str | None = None  # of the column of exposures, if the fit had any
    exposure_position: int | None = None  # of that column in X, if the fit was given `exposure_column`
    follow_up: float = np.inf  # the longest time that a survival model's rows were followed
    has_durations: bool | None = None  # whether those times were durations, and not plain numbers, if that is known

    @property
    @abstractmethod
    def output_names(self) -> list[Any]:
        """The class or target of each score that a row gets."""

    @property
    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The fields of an explanation that say what is explained: `classes`, `output_names` and `unit`."""

    @property
    @abstractmethod
    def target_names(self) -> list[str]:
        """The names of the columns that held the target; none if they had no names."""

    @property
    def outputs(self) -> int:
        return len(self.output_names)

    @property
    def has_classes(self) -> bool:
        return self.classes is not None

    # Reading a target.

    @abstractmethod
    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """Check a target, and give it as `value` takes it: class numbers (B,), or float32 (B, columns)."""

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """The target as a report compares it with predictions: in its own units."""
        return self.encode(y, n_rows, argument)

    def for_update(self, y: Any, weights: np.ndarray, policy: WildPolicy) -> NewTargets:
        """New rows' targets, checked as those of a fit are. An update has no last shift, so they carry any loading."""
        return NewTargets(self, self.encode(y, len(weights)))

    def decode(self, y: np.ndarray) -> Decoded:
        """The reverse of `encode`, but for any caps."""
        return Decoded(y, None)

    def exposed(self, y: np.ndarray) -> np.ndarray:
        """Rows that an earlier state of this loss encoded, as it would encode them. A baseline hazard can change."""
        return y

    def number_of(self, label: Any) -> int | None:
        """A label's position in `classes`, or None if it is no class."""
        return None

    # Training.

    @abstractmethod
    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The best scores (O,) that ignore the row."""

    @abstractmethod
    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        """Each row's loss, from `scores` (..., B, O). Torch takes the gradient of this."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the curvature of `value` in each score, both (B, O). Trees grow on these."""

    @property
    def is_centred(self) -> bool:
        """Whether a shift of all of a row's scores changes nothing, so that they are kept at a mean of 0."""
        return False

    @property
    def curvature_unit(self) -> float:
        """The curvature that counts as one row where trees weigh their evidence."""
        return 1.0

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the shift (O,) from the scores that are trained to the raw score."""
        return np.ones(self.outputs), np.zeros(self.outputs)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish | None:
        """What the loss learns from the trained model, if anything. There may be no `held_out` rows."""
        return None

    # Predicting.

    @abstractmethod
    def link(self, scores: Array, xp: Any = np) -> Array:
        """The inverse link of `scores` (..., O): probabilities, a rate, a hazard ratio, or the scores themselves."""

    def prediction(self, scores: np.ndarray, exposure: np.ndarray | None = None) -> np.ndarray:
        """What raw scores stand for: their `link`, within any `bounds`, times any `exposure` (B,)."""
        if exposure is not None:
            raise no_exposure()
        predicted = self.link(scores)
        if self.bounds is None:
            return predicted
        least, most = self.bounds
        return predicted.clip(least, most)

    def exposures(self, X: Any, given: Any = None) -> np.ndarray | None:
        """Each row's exposure, for whoever compares predictions with totals. None if the model needs none.

        It is `given`, or else the column of `X` that the fit had. If there is neither, that is an error, since a rate
        is no total.
        """
        if given is not None:
            raise no_exposure()
        return None

    def find_exposure(self, table: Table) -> int | None:
        """The position of the fit's column of exposures in a table, if it is there."""
        return None

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        """(B, 2) bounds on one target, around its `predictions` (B,). None if the loss has no errors to go by."""
        return None

    def survival(self, scores: np.ndarray, times: Any, after: Any = None) -> np.ndarray:
        """(B, T): the chance of no event in each of the `times`, once the time `after` has passed without one."""
        raise _no_survival("times")

    def curves(self, scores: np.ndarray, times: np.ndarray, lasted: np.ndarray | None = None) -> np.ndarray:
        """`survival`, of times that are already numbers as `read` gives them. It is NaN past the `follow_up`."""
        raise _no_survival("times")

    def median_time(self, scores: np.ndarray, after: Any = None) -> np.ndarray:
        """(B,): the time in which that chance falls to a half."""
        raise _no_survival("after")


def _no_survival(parameter: str) -> InputError:
    return InputError("Only a survival model, fitted on times and events, predicts times.", parameter=parameter)
