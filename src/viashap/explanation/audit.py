"""How close a model's values are to the Shapley values that its scores imply."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viashap.games import cosine, enumerate_shapley, kernel_shap, r2, spearman
from viashap.games.enumeration import Game
from viashap.limits import MAX_ENUMERATED_PLAYERS
from viashap.model.fidelity import Fidelity
from viashap.settings import check_positive, check_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOLERANCE = 0.005  # of a row's range of values, at which the truth's noise takes next to nothing from the measures
COALITIONS_A_PLAYER = 16  # with fewer, KernelSHAP's rounds do not improve on its first guess
# Ranks are left out of the verdict: they swing on values that are all nearly 0.
_LEAST_COSINE = 0.95
_LEAST_R2 = 0.9
_LEAST_SHARE = 0.9  # of the rows; one whose values are all nearly 0 can miss the two marks by rounding alone
_WORTH_CELLS = 2**22  # at a time, which bounds the memory


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit:
    """A model's values beside the true ones. A model's `audit` makes it, and `print` gives the verdict.

    Attributes:
        values: The model's, of shape (rows, features), with a last axis for several outputs.
        truth: The true Shapley values, of the same shape.
        std_errors: Those of the truth, of the same shape. They are 0 where it is exact.
        converged: Whether the truth is exact, or met its tolerance in every row.
        method: `"enumeration"`, `"KernelSHAP"`, or `"sampling"` of orders and reference rows.
        n_coalitions: The most that any row took.
        index: The rows' labels.
        feature_names: The players' names.
        quantity: What the values add up to, in words.
        base_name: What they are measured from, in words.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> audit = model.set_reference("baseline").audit(X[:10])
        >>> audit.passed, audit.truth.shape, audit.n_coalitions
        (True, (10, 10), 1024)
    """

    values: np.ndarray
    truth: np.ndarray
    std_errors: np.ndarray
    converged: bool
    method: str
    n_coalitions: int
    index: pd.Index
    feature_names: list[str] | None = None
    quantity: str = "raw score"
    base_name: str = "the baseline"

    @cached_property
    def cosine(self) -> np.ndarray:
        """The cosine between each row's values and the true ones: (rows,)."""
        return cosine(self.values, self.truth)

    @cached_property
    def spearman(self) -> np.ndarray:
        """The rank correlation between each row's values and the true ones: (rows,)."""
        return spearman(self.values, self.truth)

    @cached_property
    def r2(self) -> np.ndarray:
        """The R² of each row's values against the true ones: (rows,)."""
        return r2(self.values, self.truth)

    @property
    def passed(self) -> bool:
        """Whether at least 90% of the rows have a cosine of 0.95 and an R² of 0.9, or more."""
        return bool(self._is_close.mean() >= _LEAST_SHARE)

    def to_frame(self) -> pd.DataFrame:
        """The three measures, and the largest error of a value.

        Returns:
            A table of shape (rows, 4), with the rows' index.

        Examples:
            >>> audit.to_frame().columns.tolist()
            ['cosine', 'spearman', 'r2', 'largest_error']
        """
        error = np.abs(self.values - self.truth).reshape(len(self.index), -1).max(1)
        measures = {"cosine": self.cosine, "spearman": self.spearman, "r2": self.r2, "largest_error": error}
        return pd.DataFrame(measures, self.index)

    def worst(self, n: int = 5) -> pd.DataFrame:
        """The rows with the lowest R², the lowest first.

        Args:
            n: How many rows to give.

        Returns:
            Those lines of `to_frame()`, of shape (n, 4).

        Examples:
            >>> audit.worst(3).shape
            (3, 4)
        """
        return self.to_frame().sort_values("r2", kind="stable").head(check_whole(n, "n"))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the model's values against the true ones. A faithful model's lie on the diagonal.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> audit.plot().get_ylabel()
            "the model's value"
        """
        from viashap.plots.diagnostics import plot_audit

        return plot_audit(self, ax)

    def __repr__(self) -> str:
        measures = {"cosine": self.cosine, "Spearman": self.spearman, "R²": self.r2}
        return "\n".join(
            [
                self._verdict(),
                f"{self._is_close.sum():,} of {len(self.index):,} rows are close (cosine at least {_LEAST_COSINE} and "
                f"R² at least {_LEAST_R2}); a pass needs {_LEAST_SHARE:.0%}.",
                *(f"  {name:<9} mean {each.mean():.4f}   lowest {each.min():.4f}" for name, each in measures.items()),
                f"Worst rows: {', '.join(map(str, self.worst(3).index))}.",
                f"The values are measured from {self.base_name}.",
                self._source(),
            ]
        )

    @property
    def _is_close(self) -> np.ndarray:
        return (self.cosine >= _LEAST_COSINE) & (self.r2 >= _LEAST_R2)

    def _verdict(self) -> str:
        if self.passed:
            return "Passed: the model's values match the Shapley values of its scores."
        # Noise in the truth takes this much from a row's R² on average, whatever the model, and seldom thrice it.
        errors, truth = np.atleast_3d(self.std_errors, self.truth)
        noise = ((errors**2).mean(1) / truth.var(1).clip(min=1e-300)).mean(1)
        if not self.converged and (self.r2 + 3 * noise >= _LEAST_R2).mean() >= _LEAST_SHARE:
            return "Undecided: the estimate of the true values is too noisy to judge the model by."
        return "Failed: the model's values are not close to the Shapley values of its scores."

    def _source(self) -> str:
        if self.method == "enumeration":
            return f"The truth is exact, from all {self.n_coalitions:,} coalitions of each row."
        source = f"The truth is estimated by {self.method}, from up to {self.n_coalitions:,} coalitions a row"
        if self.converged:
            return f"{source}, and it converged."
        if self.passed:
            return f"{source}. Its noise lowers the figures a little."
        return f"{source}. It did not converge in every row, which lowers the figures: raise max_coalitions."


def fidelity_of(audit: Audit, is_held_out: bool) -> Fidelity:
    """The few figures of an audit that a model keeps."""
    return Fidelity(float(audit.cosine.mean()), float(audit.r2.mean()), audit.passed, len(audit.index), is_held_out)


def audit_values(
    game_of: Callable[[slice], Game],
    values: np.ndarray,
    *,
    max_coalitions: int,
    tolerance: float = TOLERANCE,
    random_state: int | None = 0,
    index: pd.Index | None = None,
    rows_at_once: int = 4,
    **names: Any,
) -> Audit:
    """Check `values`, (rows, players) or (rows, players, outputs). They play no part in finding the truth.

    `game_of(rows)` is the game of a slice of the rows: coalitions (K, players) to their worth (K, rows) or
    (K, rows, outputs). It is enumerated if that takes at most `max_coalitions`. Rows taken at once stop together.
    `names` are the audit's `feature_names`, `quantity` and `base_name`.
    """
    check_whole(max_coalitions, "max_coalitions")
    check_positive(tolerance, "tolerance", or_zero=True)
    players = values.shape[1]
    generator = np.random.default_rng(random_state)
    is_exact = players <= MAX_ENUMERATED_PLAYERS and 2**players <= max_coalitions
    if is_exact:
        rows_at_once = max(rows_at_once, 4096 >> players)
    batch_size = int(np.clip(_WORTH_CELLS // max(players, rows_at_once * values[0, 0].size), 2, 4096))

    truth = np.empty(values.shape)
    errors = np.zeros(values.shape)
    converged = True
    played = 2**players if is_exact else 0
    for start in range(0, len(values), rows_at_once):
        rows = slice(start, start + rows_at_once)
        if is_exact:
            solved = enumerate_shapley(game_of(rows), players, batch_size=batch_size)
        else:
            estimate = kernel_shap(
                game_of(rows),
                players,
                tolerance=tolerance,
                max_coalitions=max_coalitions,
                batch_size=batch_size,
                random_state=generator,
            )
            solved = estimate.values
            errors[rows] = estimate.std_errors.swapaxes(0, 1).reshape(errors[rows].shape)
            converged = converged and bool(estimate.converged.all())
            played = max(played, estimate.n_coalitions)
        truth[rows] = solved.swapaxes(0, 1).reshape(truth[rows].shape)
    return Audit(
        values=values,
        truth=truth,
        std_errors=errors,
        converged=converged,
        method="enumeration" if is_exact else "KernelSHAP",
        n_coalitions=played,
        index=pd.RangeIndex(len(values)) if index is None else index,
        **names,
    )
