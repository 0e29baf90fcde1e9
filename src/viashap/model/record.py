"""What a model remembers of its own fit. None of it is a training row."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from viashap.terms.frozen import require

HeldOutBy = Literal["row", "subject", "period", "time", "given"]


@dataclass(frozen=True)
class Validation:
    """How a fit judged itself, and how well it did on rows that it had not learned from.

    Attributes:
        by: What was held out: single rows (`"row"`), all the rows of a `"subject"`, all those of a `"period"`, the
            rows of a later `"time"`, or the rows that were `"given"` as `X_val`.
        columns: The columns that told the subjects or the time. It is empty if `groups` told the subjects.
        rows: The number of held-out rows that were scored.
        measure: The name of the score, such as `"AUC"`.
        score: The held-out score.
        low: The lower end of its 95% interval, or NaN if the rows are too few for one.
        high: The upper end.
    """

    by: HeldOutBy
    columns: tuple[str, ...]
    rows: int
    measure: str
    score: float
    low: float
    high: float

    def __str__(self) -> str:
        interval = "" if np.isnan(self.low) else f" (95% interval {self.low:.4g} to {self.high:.4g})"
        return f"{self.measure} {self.score:.4g}{interval} on {self.rows:,} {self.rows_in_words}"

    @property
    def rows_in_words(self) -> str:
        """Which rows were held out, such as `"later rows, by 'date'"`."""
        words = {
            "row": "rows held out at random",
            "subject": "rows of held-out subjects",
            "period": "rows of held-out periods",
            "time": "later rows",
            "given": "validation rows",
        }
        names = " and ".join(map(repr, self.columns))
        return f"{words[self.by]}, by {names}" if names else words[self.by]


@dataclass(frozen=True)
class FitRecord:
    rows: int  # that were learned from
    fingerprint: str  # a hash of those rows and their targets, whatever their order
    # For each output, the scores at the levels 5%, 10% … 95% of the training rows, before `scale` and `shift`.
    score_quantiles: tuple[tuple[float, ...], ...]
    scored_rows: int  # the size of the sample that gave the quantiles
    # (P, O) before `scale`: the mean value of the training rows against the population. Empty for the paper's networks.
    mean_values: tuple[tuple[float, ...], ...] = ()
    # The same quantiles of the held-out scores, which are more like those of new rows. Empty if none were held out.
    held_out_quantiles: tuple[tuple[float, ...], ...] = ()
    validation: Validation | None = None  # None if no rows were held out
    time_column: str | None = None
    offset_column: str | None = None
    edits: int = 0  # how many of the model's edits the quantiles include
    updates: tuple[str, ...] = ()  # a sentence on each update since the fit, the oldest first

    @classmethod
    def from_dict(cls, stored: dict[str, Any], outputs: int) -> Self:
        """The reverse of `dataclasses.asdict`. A file can hold anything, so every field is checked."""
        quantiles = np.array(stored["score_quantiles"], dtype=float)
        require(quantiles.ndim == 2 and len(quantiles) == outputs and np.isfinite(quantiles).all(), "list of scores")
        mean_values = np.array(stored["mean_values"], dtype=float).reshape(-1, outputs)
        require(np.isfinite(mean_values), "list of mean values")
        held_out = np.array(stored["held_out_quantiles"], dtype=float)
        require(held_out.shape in ((0,), quantiles.shape) and np.isfinite(held_out).all(), "list of scores")
        return cls(
            rows=int(stored["rows"]),
            fingerprint=str(stored["fingerprint"]),
            score_quantiles=tuple(map(tuple, quantiles.tolist())),
            scored_rows=int(stored["scored_rows"]),
            mean_values=tuple(map(tuple, mean_values.tolist())),
            held_out_quantiles=tuple(map(tuple, held_out.tolist())),
            validation=None if stored["validation"] is None else _validation_from(stored["validation"]),
            time_column=_name_from(stored["time_column"]),
            offset_column=_name_from(stored["offset_column"]),
            edits=int(stored["edits"]),
            updates=tuple(map(str, stored["updates"])),
        )


def _name_from(stored: Any) -> str | None:
    return None if stored is None else str(stored)


def _validation_from(stored: dict[str, Any]) -> Validation:
    require(stored["by"] in ("row", "subject", "period", "time", "given"), "kind of validation")
    return Validation(
        by=stored["by"],
        columns=tuple(map(str, stored["columns"])),
        rows=int(stored["rows"]),
        measure=str(stored["measure"]),
        score=float(stored["score"]),
        low=float(stored["low"]),
        high=float(stored["high"]),
    )
