"""The one fit and the one explain of tabular classifiers and regressors."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from viashap.estimators.auditing import AuditMixin
from viashap.estimators.base import ViaShapEstimator
from viashap.estimators.explaining import explanation_fields
from viashap.estimators.onnx.export import OnnxMixin
from viashap.estimators.scorer import Scorer, layout_of
from viashap.estimators.storage.scorer_file import scorer_from_file, scorer_to_file
from viashap.estimators.target_cells import check_weights
from viashap.estimators.targets import Labels, Target
from viashap.explanation.explanation import Explanation
from viashap.explanation.interactions import Interactions
from viashap.games.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal, MarginalValue
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_LEARNED_VALUES
from viashap.networks.backbones import BACKBONES, PAPER_HIDDEN, Exact, LearnedBackbone
from viashap.networks.exact import ExactNetwork
from viashap.settings import Settings, check_option, choose
from viashap.tables.encoder import Encoder
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table, as_table
from viashap.training.fit_exact import fit_exact
from viashap.training.fit_learned import fit_learned
from viashap.training.losses import ShapleyLoss
from viashap.training.problem import Problem
from viashap.training.sampling import Sample, canonical, held_out_share


@dataclass(eq=False, repr=False)
class TabularEstimator(AuditMixin, OnnxMixin, ViaShapEstimator):
    backbone: str | Exact | LearnedBackbone = "exact"
    _: KW_ONLY
    value_function: str | Baseline | Marginal | Conditional = "baseline"
    categorical_features: Any = None
    monotonic_cst: Any = None
    optimizer: str = "auto"

    if TYPE_CHECKING:
        _scorer: Scorer = field(init=False)
        _target: Target = field(init=False)
        _fitted_settings: tuple[Any, Any] = field(init=False)  # the backbone and the value function

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": BACKBONES,
        "value_function": VALUE_FUNCTIONS,
    }
    _paper_params: ClassVar[dict[str, Any]]

    @classmethod
    def paper(cls, backbone: str = "kan", **params: Any) -> Self:
        """The published setting, unimproved. `params` override it, and may be nested: `shapley_loss__beta=100`."""
        check_option(backbone, tuple(option.name for option in BACKBONES[1:]), "The paper's backbone")
        settings = choose(backbone, BACKBONES, "backbone")
        settings.set_params(hidden=PAPER_HIDDEN, embedding="standard", gate=False, bias=False)
        loss = ShapleyLoss(beta=10.0, coalitions=32, pair_difference=False, link="both", relative=False)
        model = cls(settings, shapley_loss=loss, optimizer="adam", learning_rate=1e-3, batch_size=64, patience=10)
        return model.set_params(**cls._paper_params).set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from a raw table. `X_val` and `y_val`, if given, decide when to stop in place of held-out rows."""
        self._method()  # a wrong setting is refused before any data is read
        table = as_table(X)
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):  # whatever the caller has set
            return self._solve(table, *self._pose(table, y, sample_weight, X_val, y_val))

    def explain(self, X: Any, reference: Any = None, groups: Any = None) -> Explanation:
        """Each row's raw score, split into a base and one Shapley value a column. A dict is one row.

        The exact backbone can measure from any `reference` row, or from the mean over several, and can treat the
        columns of each entry of `groups` as one player.
        """
        if reference is not None or groups is not None:
            self._require_exact("reference" if groups is None else "groups")
        return Explanation(**self._explain(X, reference, groups, pairwise=False))

    def explain_interactions(self, X: Any, reference: Any = None, groups: Any = None) -> Interactions:
        """Pairwise Shapley interaction values, for the exact backbone. The arguments are those of `explain`."""
        self._require_exact("explain_interactions")
        return Interactions(**self._explain(X, reference, groups, pairwise=True))

    @property
    def baseline_(self) -> pd.DataFrame:
        """The row in which every column is absent. Mix its cells into a row to get a coalition's worth."""
        check_is_fitted(self)
        if not isinstance(self._fitted_settings[1], Baseline):
            raise AttributeError("Only the baseline value function has baseline_. A marginal model has background_.")
        return self._as_given(self._scorer.encoder.baseline())

    @property
    def background_(self) -> pd.DataFrame:
        """The training rows that a marginal model averages over. Its file holds them too."""
        check_is_fitted(self)
        if self._scorer.background is None:
            raise AttributeError("Only a model fitted with value_function='marginal' has background_.")
        return self._as_given(self._scorer.encoder.write(self._scorer.background))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _read_target(self, y: Any, weights: np.ndarray) -> tuple[Target, np.ndarray]:
        """What is predicted, and a factor on the weight of each class, if there are classes."""
        raise NotImplementedError

    def _output_units(self, target: Any, loss: ShapleyLoss) -> tuple[np.ndarray, np.ndarray]:
        """The scale and shift from the network's score to the raw score."""
        raise NotImplementedError

    def _method(self) -> tuple[Any, Any, ShapleyLoss]:
        """The backbone, the value function and the loss, each checked, and checked against the others."""
        backbone, value_function, loss = map(self._checked, ("backbone", "value_function", "shapley_loss"))
        check_option(self.optimizer, ("auto", "adam"), "optimizer")
        if isinstance(backbone, Exact) and isinstance(value_function, Conditional):
            raise ValueError(
                "The exact backbone has no closed form for the conditional game. Use backbone='mlp' or 'kan'."
            )
        return backbone, value_function, loss

    def _pose(
        self, table: Table, y: Any, sample_weight: Any, X_val: Any, y_val: Any
    ) -> tuple[Target, Encoder, Problem]:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: pass both, or neither.")
        choices, share = self._schedule_choices(), held_out_share(self.validation_fraction, table.n_rows)
        weights = check_weights(sample_weight, table.n_rows)
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])  # exactly in proportion, and no sum overflows
        target, class_weights = self._read_target(y, weights)

        def weigh(encoded: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return weights * class_weights[encoded] if isinstance(target, Labels) else weights

        encoded = target.encode(y, table.n_rows)
        weights = weigh(encoded, weights)
        if isinstance(target, Labels) and np.count_nonzero(np.bincount(encoded, weights)) < 2:
            raise ValueError(
                "The weights leave at most one class, and a classifier needs two with a weight above zero."
            )
        self._check_size(len(table.columns), target.outputs)
        encoder = Encoder.fit(table, weights, self.categorical_features)
        sample, validation = canonical(encoder.encode(table, warn=False), encoded, weights), None
        if X_val is not None:
            held = encoder.align(X_val)
            encoded = target.encode(y_val, held.n_rows, "y_val")
            validation = canonical(
                encoder.encode(held), encoded, check_weights(weigh(encoded, np.ones(held.n_rows)), held.n_rows)
            )
        oversample = bool(getattr(self, "oversample", False)) and target.task == "binary"
        run = self._start_run(*_contents(sample), *_contents(validation))
        layout = layout_of(encoder, target)
        return target, encoder, Problem(sample, validation, share, oversample, target.task, layout, choices, run)

    def _solve(self, table: Table, target: Target, encoder: Encoder, problem: Problem) -> Self:
        """Train on `problem` and become that model. A marginal model draws its background from `table`."""
        backbone, value_function, loss = self._method()
        directions = self._monotone_directions(encoder, target, backbone)

        background, reference = None, torch.zeros(1, len(encoder.columns))
        if isinstance(value_function, Marginal):
            background = encoder.read(table.take(problem.draw_sources(value_function.background_size)))
            reference = torch.from_numpy(encoder.scale(background))
        scale, shift = self._output_units(target, loss if isinstance(backbone, LearnedBackbone) else ShapleyLoss())
        with kernel_threads(self.n_jobs):
            if isinstance(backbone, Exact):
                exact, history = fit_exact(problem, backbone, directions)
                scorer = Scorer(encoder, exact, MarginalValue(reference), scale, shift, background)
            else:
                network, game, history = fit_learned(problem, backbone, value_function, loss, reference, self.optimizer)
                scorer = Scorer(encoder, network, game, scale, shift, background)
        self._finish_fit(history, **_fitted(scorer, target, backbone, value_function))
        return self

    def _check_size(self, columns: int, outputs: int) -> None:
        if columns * outputs > MAX_LEARNED_VALUES and not isinstance(self._settings("backbone", self.backbone), Exact):
            raise ValueError(
                f"{columns:,} columns and {outputs:,} outputs make {columns * outputs:,} values a row, and the limit "
                f"of a learned backbone is {MAX_LEARNED_VALUES:,}. Use backbone='exact', or fewer columns."
            )

    def _monotone_directions(self, encoder: Encoder, target: Target, backbone: Settings) -> np.ndarray:
        directions = monotone_directions(self.monotonic_cst, encoder.columns)
        if directions.any() and not isinstance(backbone, Exact):
            raise ValueError("monotonic_cst needs backbone='exact': no other backbone can guarantee it.")
        if directions.any() and target.task == "multiclass":
            raise ValueError("monotonic_cst is not supported for multiclass: no class says which way is up.")
        return directions

    def _aligned(self, X: Any) -> Table:
        if not hasattr(self, "_scorer"):
            check_is_fitted(self)
        return self._scorer.encoder.align(X, type(self).__name__)

    def _raw_scores(self, X: Any) -> np.ndarray:
        table = self._aligned(X)
        with kernel_threads(self.n_jobs):
            scores = self._scorer.scores(table, self._scoring_device())
        return scores if self._target.has_output_axis else scores[:, 0]

    def _explain(self, X: Any, reference: Any, groups: Any, pairwise: bool) -> dict[str, Any]:
        table, rows = self._aligned(X), None if reference is None else self._aligned(reference)
        with kernel_threads(self.n_jobs):
            return explanation_fields(self._scorer, self._target, table, rows, groups, pairwise, self._scoring_device())

    def _require_exact(self, feature: str) -> None:
        check_is_fitted(self)
        if not isinstance(self._scorer.network, ExactNetwork):
            raise ValueError(
                f"{feature} needs backbone='exact', whose values have a closed form. The "
                f"{self._fitted_settings[0].name!r} backbone learned one value a column, for one game, in training."
            )

    def _as_given(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self._scorer.encoder.has_names else frame.set_axis(range(frame.shape[1]), axis=1)

    def _to_file(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return scorer_to_file(self._scorer, self._target, *self._fitted_settings)

    def _from_file(self, state: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        self.__dict__.update(_fitted(*scorer_from_file(state, tensors)))


def _contents(sample: Sample | None) -> list[np.ndarray]:
    return [] if sample is None else [sample.x, sample.y, sample.weight]


def _fitted(scorer: Scorer, target: Target, backbone: Settings, value_function: Settings) -> dict[str, Any]:
    names = scorer.encoder.names
    settings = clone(backbone), clone(value_function)  # later calls of `set_params` must not reach them
    fitted: dict[str, Any] = {"_scorer": scorer, "_target": target, "_fitted_settings": settings}
    fitted["n_features_in_"] = len(names)
    if scorer.encoder.has_names:
        fitted["feature_names_in_"] = np.array(names, dtype=object)
    return fitted | ({"classes_": target.classes} if isinstance(target, Labels) else {})
