"""`FastShap`, the estimator that explains any model of a table."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from viashap.explanation.audit import TOLERANCE, Audit, audit_values, fidelity_of
from viashap.explanation.auditing import audit_explanation
from viashap.explanation.explaining import as_shown
from viashap.explanation.explanation import Explanation
from viashap.fitting.progress import Progress
from viashap.fitting.run import Run
from viashap.fitting.splits.by_row import held_out_share
from viashap.games.enumeration import Game
from viashap.kernels.runtime import kernel_threads
from viashap.model.fidelity import Fidelity
from viashap.neural.base import ShapleyNetwork
from viashap.neural.embeddings import RAMP_BINS, RampEmbedding
from viashap.neural.fastshap.frozen import OtherModel, OwnModel
from viashap.neural.fastshap.objective import FastShapObjective, made_efficient
from viashap.neural.grid import Grid
from viashap.neural.loop import TensorRows, train
from viashap.neural.network import Layout, LearnedNetwork
from viashap.neural.optimisers import Schedule
from viashap.neural.own_audit import budget, spread_over
from viashap.neural.runtime import in_float32, seeded
from viashap.neural.value_functions import MarginalValue, Predict
from viashap.settings import check_positive, check_whole, choose
from viashap.settings.backbones import LEARNED_BACKBONES, LearnedBackbone
from viashap.tables.encoder import Encoder
from viashap.tables.table import Table

_PART_ROWS = 4096


@dataclass(eq=False, repr=False)
class FastShap(BaseEstimator):
    """FastSHAP (Jethani et al., 2022): a network that learns to predict the Shapley values of a frozen model.

    The arguments from `learning_rate` on are those of `ViaShapClassifier`. It trains with Adam, at a constant rate.

    Args:
        model: A fitted estimator, or a function from a table to scores. What is explained is its `decision_function`,
            else the log-odds of its `predict_proba`, else its `predict`.
        backbone: The explainer's network: "mlp", "wide_mlp", "kan", "rbf_kan", or a settings object. It is never gated.
        reference: Rows. An absent column takes its cell from each of them in turn, so the cost grows with their number.
            None is a viashap model's own game. For any other model, it is one row of means and commonest levels.
        coalitions: How many are drawn for each row and step, in complementary pairs.

    Attributes:
        fidelity_: How close its values are to the true ones, by an audit of held-out rows at the end of the fit.

    Examples:
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from viashap import FastShap
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> model = LinearRegression().fit(X, X @ [1, 2, 3])
        >>> explainer = FastShap(model, coalitions=4, learning_rate=0.01, max_epochs=20, random_state=0).fit(X)
    """

    model: Any
    _: KW_ONLY
    backbone: str | LearnedBackbone = "mlp"
    reference: Any = None
    coalitions: int = 32
    learning_rate: float = 2e-4
    batch_size: int = 64
    max_epochs: int = 200
    patience: int = 10
    validation_fraction: float | int | None = 0.15
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int | bool = 0

    @in_float32()
    def fit(self, X: Any, X_val: Any = None) -> Self:
        """Learn the model's values on rows like `X`.

        Args:
            X: A table of shape (rows, features).
            X_val: A table that decides when to stop, in place of held-out rows.
        """
        backbone = choose(self.backbone, LEARNED_BACKBONES, "backbone")
        backbone.check()
        size, epochs, patience = (check_whole(getattr(self, n), n) for n in ("batch_size", "max_epochs", "patience"))
        schedule = Schedule(check_positive(self.learning_rate, "learning_rate"), size, epochs, patience)
        source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        run = Run(int(source.randint(2**31)), "cpu", Progress(bool(self.verbose)))

        with kernel_threads(self.n_jobs):
            frozen = self._freeze(X)
            tables = [frozen.encoder.align(each) for each in (X, X_val) if each is not None]
            x = torch.from_numpy(
                np.concatenate([frozen.encoder.encode(table, frozen.encoder.scale) for table in tables])
            )
            rows, game, predict = _pose(frozen, *tables)
            scores = _in_parts(predict, rows)
            # In units of the scores' spread, so that one learning rate suits prices and log-odds alike.
            unit = scores.std(0, correction=0)
            unit = torch.where(unit > 0, unit, 1)
            network = _build(backbone, frozen.encoder, x, ((scores - scores.mean(0)) / unit).float(), run.seed)
            explainer = _OfRowNumbers(network, x, len(frozen.reference))
            objective = FastShapObjective(explainer, lambda z: predict(z) / unit, game, x.shape[1], self.coalitions)
            training, held_out = self._split(rows, tables[0].n_rows, source)
            history = train(objective, training, held_out, schedule, run)
            self._frozen, self._network, self._unit = frozen, network, unit
            self._base = predict(game.background).mean(0)
            self.fidelity_ = self._own_audit(held_out or training, x, game, predict, is_held_out=held_out is not None)
        self.history_ = pd.DataFrame(history)
        self.n_iter_ = len(history)
        return self

    @torch.no_grad()
    @in_float32()
    def explain(self, X: Any) -> Explanation:
        """The estimated values, shifted so that with the base they add up to the model's score.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An explanation whose values have the shape (rows, features), or (rows, features, outputs).

        Examples:
            >>> explainer.explain(X[:5]).values.shape
            (5, 3)
        """
        check_is_fitted(self)
        frozen, encoder = self._frozen, self._frozen.encoder
        table = encoder.align(X, "FastShap")
        numbers = np.concatenate([part[:, : len(encoder.columns)] for _, part in encoder.chunks(table)])
        with kernel_threads(self.n_jobs):
            rows, _, predict = _pose(frozen, table)
            guess = _in_parts(self._network.attribute, torch.from_numpy(encoder.scale(numbers))) * self._unit
            values = made_efficient(guess, _in_parts(predict, rows) - self._base)
        count = len(frozen.reference)
        return Explanation(
            values=values.squeeze(2).numpy(),
            base_values=self._base.repeat(table.n_rows, 1).squeeze(1).numpy(),
            data=as_shown(encoder, table, numbers),
            feature_names=list(encoder.names),
            feature_kinds=[column.kind for column in encoder.columns],
            index=table.row_labels,
            base_name="the reference row" if count == 1 else f"the mean of {count:,} reference rows",
            fidelity=self.fidelity_,
            **frozen.description,
        )

    @in_float32()
    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true ones. The arguments are those of `ViaShapClassifier.audit`.

        Examples:
            >>> bool(explainer.audit(X[:20]).cosine.mean() > 0.9)
            True
        """
        explanation = self.explain(X)
        rows, game, predict = _pose(self._frozen, self._frozen.encoder.align(X))

        with kernel_threads(self.n_jobs):
            return audit_explanation(
                explanation,
                partial(_game_of, rows, game, predict),
                len(game.background),
                max_coalitions,
                tolerance=tolerance,
                random_state=random_state,
            )

    @torch.no_grad()
    def _own_audit(
        self, rows: TensorRows, encoded: Tensor, game: MarginalValue, predict: Predict, is_held_out: bool
    ) -> Fidelity:
        """`rows` are mixtures, and `encoded` has the network's input for each row that is no reference."""
        references = len(game.background)
        count, coalitions = budget(encoded.shape[1], references)
        (mixtures,) = rows.take(torch.from_numpy(spread_over(len(rows), count)))
        guess = self._network.attribute(encoded[mixtures[:, 0] - references]) * self._unit
        values = made_efficient(guess, predict(mixtures) - self._base)
        audit = audit_values(partial(_game_of, mixtures, game, predict), values.numpy(), max_coalitions=coalitions)
        return fidelity_of(audit, is_held_out)

    def _freeze(self, X: Any) -> OwnModel | OtherModel:
        if hasattr(self.model, "explain_interactions") and self.reference is None:
            check_is_fitted(self.model)
            return OwnModel(self.model.model_)
        return OtherModel(self.model, X, self.reference)

    def _split(self, rows: Tensor, n_rows: int, source: np.random.RandomState) -> tuple[TensorRows, TensorRows | None]:
        """`rows` are the `n_rows` of `X`, then any of `X_val`."""
        if len(rows) == n_rows:
            rows = rows[source.permutation(n_rows)]
            n_rows -= int(held_out_share(self.validation_fraction, n_rows) * n_rows + 1e-9)
        return TensorRows(rows[:n_rows]), TensorRows(rows[n_rows:]) if len(rows) > n_rows else None


class _OfRowNumbers(ShapleyNetwork):
    """`network`, for rows that are given as mixtures."""

    def __init__(self, network: ShapleyNetwork, encoded: Tensor, first: int) -> None:
        super().__init__()
        self.network, self.encoded, self.first = network, encoded, first

    def attribute(self, x: Tensor) -> Tensor:
        rows = self.encoded[x[:, 0] - self.first]
        # Batch norm needs two rows, so a lone row goes with the baseline.
        return self.network.attribute(rows if len(x) > 1 else torch.cat([rows, torch.zeros_like(rows)]))[: len(x)]


def _pose(frozen: OwnModel | OtherModel, *tables: Table) -> tuple[Tensor, MarginalValue, Predict]:
    """The tables' rows as mixtures, their game, and the model's score of any mixture."""
    count, score = len(frozen.reference), frozen.mixer(*tables)
    rows = torch.arange(count + sum(table.n_rows for table in tables))[:, None].expand(-1, len(tables[0].columns))
    return rows[count:], MarginalValue(rows[:count]), lambda mixtures: torch.tensor(score(mixtures.numpy()))


def _game_of(rows: Tensor, game: MarginalValue, predict: Predict, part: slice) -> Game:
    x = rows[part]
    return lambda present: game(predict, x, torch.from_numpy(present).expand(len(x), -1, -1)).transpose(0, 1)


def _build(backbone: LearnedBackbone, encoder: Encoder, x: Tensor, scores: Tensor, seed: int) -> LearnedNetwork:
    has_missing = [column.has_missing for column in encoder.columns]
    layout = Layout(encoder.level_counts, has_missing, [True] * x.shape[1], scores.shape[1], is_centred=False)
    grid = Grid.fit(x, encoder.level_counts, RAMP_BINS, scores[:, :16].numpy())
    with seeded(seed):
        network = LearnedNetwork(backbone, layout, grid.sizes, may_gate=False)
    if isinstance(network.embedding, RampEmbedding):
        network.embedding.adapt(grid, x)
    return network


def _in_parts(function: Predict, rows: Tensor) -> Tensor:
    return torch.cat([function(part) for part in rows.split(_PART_ROWS)])
