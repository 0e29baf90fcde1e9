"""The estimator of tables: its arguments, and the public methods, each of which hands its work to a lower layer."""

import copy
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.base import ViaShapEstimator
from viashap.estimators.training import fit_table
from viashap.estimators.updating import updated_model
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.explanation.auditing import audit_model
from viashap.explanation.explaining import explanation_fields, with_reference
from viashap.explanation.explanation import Explanation
from viashap.explanation.interactions import Interactions
from viashap.io.atomic import replacing
from viashap.kernels.runtime import kernel_threads
from viashap.losses.base import Loss
from viashap.model.base import Arrays, Model
from viashap.model.exact import ExactModel
from viashap.model.exact_file import open_exact_model
from viashap.model.fidelity import Fidelity
from viashap.model.record import Validation
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.review.card import Card
from viashap.review.card_tables import scorecard_of
from viashap.review.change import Change, explain_change
from viashap.review.counterfactuals import counterfactuals
from viashap.review.edits import breaks_order, edited
from viashap.review.one_way import OneWay, one_way
from viashap.review.pair_shape import PairShape, pair_shape_of
from viashap.review.shapes import Shape, position_of, shape_of
from viashap.review.top_words import top_words
from viashap.review.whole_points import with_whole_points
from viashap.settings import Settings, check_option, check_whole, choose
from viashap.settings.backbones import (
    BACKBONES,
    LEARNED_BACKBONES,
    PAPER_HIDDEN,
    PAPER_RBF_GRID,
    Exact,
    LearnedBackbone,
    RbfKAN,
    Scorecard,
)
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table

if TYPE_CHECKING:
    from viashap.fitting.problem import Fit


class Method(NamedTuple):
    """The settings that say what is fitted, and which game its values are those of."""

    backbone: Exact | Scorecard | LearnedBackbone
    value_function: Baseline | Marginal | Conditional
    shapley_loss: ShapleyLoss


@dataclass(eq=False, repr=False)
class TabularEstimator(ViaShapEstimator):
    backbone: str | Exact | Scorecard | LearnedBackbone = "exact"
    _: KW_ONLY
    value_function: str | Baseline | Marginal | Conditional = "baseline"
    categorical_features: Any = None
    text_features: Any = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    special_codes: Any = None
    time_column: str | int | None = "auto"
    offset_column: str | int | None = None
    optimizer: str = "auto"

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": BACKBONES,
        "value_function": VALUE_FUNCTIONS,
    }
    _paper_params: ClassVar[dict[str, Any]]
    if TYPE_CHECKING:  # a fitted attribute, which must not become a field of the dataclass
        model_: Model = field(init=False)

    @classmethod
    def paper(cls, backbone: str = "kan", *, link: bool = True, **params: Any) -> Self:
        """An estimator in the published setting, with the loss of the authors' code.

        Args:
            backbone: `"kan"`, `"rbf_kan"`, `"mlp"` or `"wide_mlp"`.
            link: False gives the other setting of their code, with no link and a bias.
            **params: Arguments that override the setting. They may be nested, as `shapley_loss__beta` is.

        Returns:
            A new estimator, not yet fitted.

        Examples:
            >>> published = type(model).paper("mlp", shapley_loss__beta=100)
            >>> published.backbone.hidden, published.shapley_loss.beta
            ((64, 128, 64), 100)
        """
        check_option(backbone, tuple(option.name for option in LEARNED_BACKBONES), "The paper's backbone")
        check_option(link, (True, False), "link")
        settings = choose(backbone, BACKBONES, "backbone")
        settings.set_params(hidden=PAPER_HIDDEN, embedding="standard", gate=False, bias=not link)
        if isinstance(settings, RbfKAN):
            settings.set_params(grid=PAPER_RBF_GRID)
        loss = ShapleyLoss(beta=10.0, coalitions=32, pair_difference=False, relative=False)
        loss.set_params(link="both" if link else "none")
        model = cls(settings, shapley_loss=loss, optimizer="adam", learning_rate=1e-3, batch_size=64, patience=10)
        return model.set_params(**cls._paper_params).set_params(**params)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        callback: Any = None,
    ) -> Self:
        """Learn from a raw table.

        Args:
            X: A table of shape (rows, features).
            y: The labels, of shape (rows,). For a survival model, a table with the columns `time` and `event`.
            sample_weight: Each row's weight, of shape (rows,).
            X_val: Rows that decide when to stop, in place of rows held out of `X`.
            y_val: The target of `X_val`.
            groups: Each row's subject, such as a patient, of shape (rows,). A subject's rows stay on one side of every
                split.
            callback: A function that gets each epoch's row of `history_` as a dict. If it returns True, the fit ends
                with what it has.

        Returns:
            This estimator, fitted.

        Examples:
            >>> model = model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
            >>> model.feature_names_in_.tolist()
            ['age', 'debt', 'home']
        """
        self._method()  # a wrong setting is refused before any data is read
        if callback is not None and not callable(callback):
            raise InputError(
                f"callback must be a function of an epoch's record, not {callback!r}.", parameter="callback"
            )
        fit = fit_table(self, X, y, sample_weight, X_val, y_val, groups, callback)
        self._become(fit)
        return self

    def updated(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from new rows, and move only as far as their held-out loss justifies.

        The new model keeps the constraints, the edits and the reference, and learns new levels.

        Args:
            X: The new rows, of shape (rows, features). If the model has an exposure, they hold its column.
            y: Their target, as in `fit`.
            sample_weight: Each row's weight, of shape (rows,).
            groups: Each row's subject, as in `fit`.

        Returns:
            A new model. This one is unchanged.

        Examples:
            >>> newer = model.fit(X[:300], y[:300]).updated(X[300:], y[300:])
            >>> newer.explain(X).values.shape
            (500, 3)
        """
        check_is_fitted(self)
        return self._with_model(updated_model(self, X, y, sample_weight, groups))

    def raw_score(self, X: Any) -> np.ndarray:
        """What the base and the values add up to, such as the log-odds or the log of a rate.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,), or (rows, outputs) for three or more classes or for several targets.

        Examples:
            >>> model.raw_score(X).shape
            (500,)
        """
        model, table = self._read(X)
        with kernel_threads(self.n_jobs, may_use_torch=not isinstance(model, ExactModel)):
            scores = model.scores(table)
        return scores if model.loss.outputs > 1 else scores[:, 0]

    def explain(self, X: Any, reference: Any = None, groups: Any = None, *, spread: bool = False) -> Explanation:
        """Split each row's raw score into a base and one Shapley value for each column.

        The paper's networks take none of `reference`, `groups` and `spread`.

        Args:
            X: A table of shape (rows, features). A dict is one row.
            reference: What to measure from: the training `"population"`, the `"baseline"` row, one row of your own, or
                the mean over several. The default is what `set_reference` chose, and else the population.
            groups: Maps a name to columns that count as one player, and so get one value.
            spread: Also give each value's standard deviation across the members of the ensemble, which says how sure
                it is. It is no standard error: a scorecard's values move by about three spreads in a fit on new rows.

        Returns:
            An explanation whose `values` have shape (rows, features), with a last axis for several outputs.

        Examples:
            >>> e = model.explain(X)
            >>> e.values.shape
            (500, 3)
            >>> np.allclose(e.base_values + e.values.sum(1), model.raw_score(X), atol=1e-4)
            True
            >>> model.explain(X, groups={"money": ["debt", "home"]}).feature_names
            ['age', 'money']
            >>> model.explain(X, spread=True).spread.shape
            (500, 3)
        """
        check_option(spread, (True, False), "spread")
        return Explanation(**self._explain(X, reference, groups, spread=spread))

    def explain_interactions(self, X: Any, reference: Any = None, groups: Any = None) -> Interactions:
        """Split each Shapley value among the pairs that its column is in. The paper's networks cannot.

        Args:
            X: A table of shape (rows, features).
            reference: As in `explain`.
            groups: As in `explain`.

        Returns:
            Interactions whose `values` have shape (rows, features, features), with a last axis for several outputs.

        Examples:
            >>> model.explain_interactions(X).values.shape
            (500, 3, 3)
        """
        return Interactions(**self._explain(X, reference, groups, pairwise=True))

    def explain_change(self, X_then: Any, X_now: Any, *, output: Any = None) -> Change:
        """Split the change in the mean raw score between two tables exactly among the columns.

        Args:
            X_then: The earlier table, of shape (rows, features).
            X_now: The later one. It may have another number of rows.
            output: One class or target. By default, several outputs each get their own part of the index.

        Returns:
            A Series by column, which sums to the change. It also has `intervals` and `plot`.

        Examples:
            >>> model.explain_change(X, X.assign(debt=X.debt + 0.2)).idxmax()
            'debt'
        """
        model, then = self._read(X_then)
        _, now = self._read(X_now)
        with kernel_threads(self.n_jobs):
            return explain_change(model, then, now, output)

    def set_reference(self, reference: Any) -> Self:
        """Choose what `explain`, `audit`, the report, the exports and the command line measure from.

        `save` keeps the choice, so any rows are then in the model's file. An explicit `reference=` still wins, and a
        later `fit` starts afresh.

        Args:
            reference: A table of shape (rows, features), `"population"`, `"baseline"`, or None for the default.

        Returns:
            This model, which is changed in place.

        Examples:
            >>> model.set_reference(X[:50]).explain(X).base_name
            'the mean of 50 reference rows'
        """
        check_is_fitted(self)
        if reference is None:
            self.model_ = self.model_.measured_from_default()
        else:
            self.model_ = with_reference(self.model_, reference)[0]
        return self

    def top_words(self, column: str | int, top: int = 20) -> pd.DataFrame:
        """The words that move the score most through a column of free text, the strongest first.

        Args:
            column: The name or position of a column that was read as free text.
            top: The most words to give.

        Returns:
            A table with each `word`, about how many training `rows` had it, and its `effect`. That is what it adds to
                the raw score, on average, in a text of the usual length. Several outputs each have a column of effects.

        Examples:
            >>> states = np.where(X.debt > 0.5, "maxed", "clear")
            >>> notes = pd.DataFrame({"note": [f"card {number} is {state}" for number, state in enumerate(states)]})
            >>> words = model.set_params(text_features=["note"]).fit(notes, y).top_words("note", top=2)
            >>> sorted(words.word), words.columns.tolist()
            (['clear', 'maxed'], ['word', 'rows', 'effect'])
        """
        check_is_fitted(self)
        return top_words(self.model_, column, check_whole(top, "top"))

    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true Shapley values, found from the model's scores alone.

        Against the population, or many reference rows, the truth is sampled. Against the baseline or a few rows, it is
        exact if all 2ⁿ coalitions fit in `max_coalitions`, and otherwise KernelSHAP samples them.

        Args:
            X: A table of shape (rows, features). A hundred rows are usually enough.
            max_coalitions: The most for a row. None allows 32,768: fewer for a marginal model, which scores each
                against all its background rows, and more for wide tables.
            tolerance: Sampling stops when its largest standard error is within this share of the range of a row's
                values.
            random_state: The seed of the sampling.

        Returns:
            The audit. Print it for the verdict.

        Examples:
            >>> audit = model.audit(X[:20])
            >>> audit.passed, audit.method
            (True, 'sampling')
        """
        with kernel_threads(self.n_jobs):
            return audit_model(*self._read(X), max_coalitions, tolerance=tolerance, random_state=random_state)

    def scorecard(
        self,
        base_points: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        good: Any = None,
    ) -> Card:
        """The tables of bins and points of a model with `backbone="scorecard"`.

        The arguments are for two classes. For any other target, points are the raw score.

        Args:
            base_points: The points that stand for the base odds, 600 by default.
            base_odds: The odds in favour of the class `good` at the base points, 50 to 1 by default.
            points_to_double: The odds double with this many points more, 20 by default.
            good: The class that high points stand for, which must be named unless the labels are 0 and 1,
                False and True, or no and yes.

        Returns:
            The card. Print it, or call its `to_frame`, `to_excel` or `points`.

        Examples:
            >>> card = model.set_params(backbone="scorecard").fit(X, y).scorecard()
            >>> card.points(X).shape
            (500,)
        """
        check_is_fitted(self)
        scaling = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double}
        return Card.of(scorecard_of(self.model_, "A table of points"), good, **scaling)

    def with_whole_points(
        self,
        base_points: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        good: Any = None,
    ) -> Self:
        """A scorecard of two classes, with every entry rounded to a whole number of points.

        Its card, its scores, its reasons and its exports all come from those whole numbers. It keeps the scale, so
        `scorecard()` needs no arguments. After a calibration, round it again.

        Args:
            base_points: As in `scorecard`.
            base_odds: As in `scorecard`.
            points_to_double: As in `scorecard`. The more it is, the less the rounding moves a score.
            good: As in `scorecard`.

        Returns:
            A new model. This one is unchanged.

        Examples:
            >>> from viashap import ViaShapClassifier
            >>> whole = ViaShapClassifier("scorecard").fit(X, X.debt > 0.5).with_whole_points(base_points=500)
            >>> bool((whole.scorecard().points(X) % 1 == 0).all())
            True
        """
        check_is_fitted(self)
        scaling = {"base_points": base_points, "base_odds": base_odds, "points_to_double": points_to_double}
        return self._with_model(with_whole_points(self.model_, good, **scaling))

    def one_way(
        self,
        X: Any,
        y: Any,
        column: str | int,
        *,
        bands: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
        output: Any = None,
    ) -> OneWay:
        """The exposure, and the actual and the expected outcome, in each band of one column.

        Args:
            X: A table of shape (rows, features).
            y: Its target, as in `fit`.
            column: A name or a position.
            bands: For numbers, how many bands of about equal exposure, or a list of the edges between them. The default
                is a scorecard's own bins, or else 10. Each level, each special code and the missing cells have a band.
            exposure: Each row's, if the model was fitted with one. By default it is that column of `X`.
            sample_weight: Each row's weight, of shape (rows,).
            output: The class or target, if there are several.

        Returns:
            A table with a line for each `band`, whose `plot()` draws it. `OneWay` describes its columns.

        Examples:
            >>> model.one_way(X, y, "home").band.tolist()
            ['own', 'rent']
        """
        with kernel_threads(self.n_jobs):
            return one_way(*self._read(X), X, y, column, bands, exposure, sample_weight, output)

    def shape(self, column: str | int | Sequence[str | int], output: Any = None) -> Shape | PairShape:
        """What a column adds to the raw score, on average over the training population.

        Args:
            column: A name or a position, or a pair of them for what two columns add together.
            output: One class or target. By default several follow one another in the table of one column.

        Returns:
            A table with a line for each `cell`, whose `plot()` draws it. `Shape` and `PairShape` describe its columns.

        Examples:
            >>> shape = model.shape("home")
            >>> sorted(shape.cell), int(shape.rows.sum())
            (['own', 'rent'], 500)
        """
        check_is_fitted(self)
        with kernel_threads(self.n_jobs):
            if isinstance(column, tuple | list):
                return pair_shape_of(self.model_, column, output)
            return shape_of(self.model_, column, output)

    def edit(
        self, column: str | int, monotone: Any = None, effect: Any = None, note: str | None = None, output: Any = None
    ) -> Self:
        """Give one column another `shape`. The values stay exact.

        On a scorecard the edit holds in every row. On the default model it corrects the mean effect, and warns of that.

        Args:
            column: A name or a position.
            monotone: 1 or −1 for the nearest shape that only rises or only falls, or a list of levels from the lowest
                effect to the highest.
            effect: In place of `monotone`, maps cells to their new effects, in the units of the raw score.
            note: Why the edit was made. It is saved with the model, and shown in the report.
            output: The class or target to edit, if there are several.

        Returns:
            A new model. This one is unchanged.

        Examples:
            >>> model = model.set_params(backbone="scorecard").fit(X, y)
            >>> edited = model.edit("debt", monotone=1, note="More debt never lowers the risk.")
            >>> edited.shape("debt").effect.is_monotonic_increasing
            True
            >>> edited.edit("home", effect={"own": 0.0, "rent": 0.1}).edits_.column.tolist()
            ['debt', 'home']
        """
        check_is_fitted(self)
        with kernel_threads(self.n_jobs):
            model = edited(self.model_, column, monotone, effect, note, output)
        position = position_of(model, column)
        directions = monotone_directions(getattr(self, "monotonic_cst", None), model.encoder.columns)
        if breaks_order(model, position, directions[position]):
            name = model.encoder.names[position]
            warn_user(
                ViaShapWarning(f"After this edit, {name!r} may no longer keep the order of its fit.", column=name)
            )
        return self._with_model(model)

    def counterfactual(
        self,
        row: Any,
        at_most: float | None = None,
        at_least: float | None = None,
        fixed: Any = None,
        allowed: dict[Any, Any] | None = None,
        count: int = 3,
        max_changes: int | None = None,
        output: Any = None,
    ) -> pd.DataFrame:
        """The few smallest changes that carry a row's prediction across a threshold.

        A row that meets the threshold comes back unchanged. If no way is found, the table is empty, and a warning says
        so.

        Args:
            row: A dict, or a table of shape (rows, features), whose index the result keeps.
            at_most: The threshold: a probability of `classes_[1]`, or else in the units of `predict`.
            at_least: In place of `at_most`, a threshold to rise to.
            fixed: Columns that stay as they are.
            allowed: Maps a column to `"increase"`, `"decrease"`, a range `(low, high)` or a list of levels.
            count: The most counterfactuals for a row.
            max_changes: The most columns that one may change.
            output: The class or target that the threshold is about.

        Returns:
            A table of changed rows, the cheapest first. It has the model's columns, and then the `prediction`, the
                `changes` in words and their `cost`.

        Examples:
            >>> ways = model.counterfactual({"age": 50, "debt": 0.9, "home": "rent"}, at_most=0.4, fixed=["age"])
            >>> ways.columns.tolist()
            ['age', 'debt', 'home', 'prediction', 'changes', 'cost']
            >>> print(ways.debt.iloc[0] < 0.9, ways.prediction.iloc[0] <= 0.4)
            True True
        """
        goal = {"at_most": at_most, "at_least": at_least, "output": output}
        with kernel_threads(self.n_jobs):
            return counterfactuals(*self._read(row), fixed, allowed, count, max_changes, given=row, **goal)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one graph from raw columns to the raw `score` and the `values`. Running it takes onnxruntime alone.

        Each column is an input of its own name and of shape (rows,): float64 with NaN for missing, or text with `""`
        for missing. A date is its seconds since 1970. A model that was fitted with an exposure takes that too, and
        also gives the `prediction`.

        Args:
            path: The file to write.

        Examples:
            >>> from onnxruntime import InferenceSession
            >>> model.to_onnx("model.onnx")
            >>> cells = {"age": X.age.to_numpy(float), "debt": X.debt.to_numpy(), "home": X.home.to_numpy(object)}
            >>> score, values = InferenceSession("model.onnx").run(["score", "values"], cells)
            >>> score.shape, values.shape
            ((500,), (500, 3))
        """
        check_is_fitted(self)
        if not all(map(find_spec, ("onnx", "onnxscript"))):
            raise ImportError("ONNX export needs more packages: pip install 'viashap[onnx]'.")
        from viashap.export.onnx import serialised

        with replacing(path) as draft:
            draft.write_bytes(serialised(self.model_))

    def to_sql(
        self,
        table: Any,
        dialect: str = "duckdb",
        ids: Any = None,
        exposure: Any = None,
        *,
        card: Card | None = None,
        top: int | None = None,
        output: Any = None,
        direction: str = "both",
        labels: dict[Any, str] | None = None,
        exclude: Any = None,
    ) -> str:
        """A scorecard as one query, which gives the raw `score`, and `value_<column>` for each column.

        A model of two classes also gives the `probability` of `classes_[1]`, and the `points`. Several classes or
        targets give `score_<class>`, `value_<class>_<column>` and `probability_<class>`. With an exposure the query
        gives the `prediction`, which is `EXP(score)` times the exposure, or NULL where that is missing or not above 0.

        Args:
            table: The name of the table to read, such as `"risk.applicants"`, or a list of its parts.
            dialect: `"duckdb"`, `"postgres"`, `"sqlite"`, `"snowflake"`, `"bigquery"` or `"spark"`.
            ids: Columns to copy to the result.
            exposure: Under a log link, the name of the column of exposures, or one number for all rows. The default is
                the name that the exposure had in `fit`, or `"exposure"` if it had none.
            card: What `scorecard` returned, for points on its scale. The default is `scorecard()`. Where the labels do
                not show the good class, there are no points without it.
            top: Also give each row's strongest reasons, as `reason_1` to `reason_<top>`.
            output: The class or target that the reasons explain, as in `Explanation.reasons`.
            direction: `"both"`, or only the reasons `"for"` or `"against"` that output.
            labels: Maps a column to the wording of its reason.
            exclude: Columns that are never a reason.

        Returns:
            The text of the query.

        Examples:
            >>> import sqlite3
            >>> query = model.set_params(backbone="scorecard").fit(X, y).to_sql("people", dialect="sqlite")
            >>> warehouse = sqlite3.connect(":memory:")
            >>> X.to_sql("people", warehouse)
            500
            >>> np.allclose(pd.read_sql(query, warehouse).score, model.raw_score(X))
            True
            >>> warehouse.close()
        """
        check_is_fitted(self)
        model = scorecard_of(self.model_, "SQL", ", or serve this one as ONNX, with to_onnx")
        if not find_spec("sqlglot"):
            raise ImportError("SQL export needs another package: pip install 'viashap[sql]'.")
        from viashap.export.sql import query

        choices = {"output": output, "direction": direction, "labels": labels, "exclude": exclude}
        return query(model, table, dialect, ids, exposure, card, top=top, **choices)

    @property
    def baseline_(self) -> pd.DataFrame:
        """The row that `reference="baseline"` measures from, of shape (1, features).

        Mix its cells into a row to get a coalition's worth in that game.
        """
        check_is_fitted(self)
        if not isinstance(self.model_.value_function, Baseline):
            raise AttributeError("Only the baseline value function has baseline_. A marginal model has background_.")
        return self._as_given(self.model_.encoder.baseline())

    @property
    def background_(self) -> pd.DataFrame:
        """The training rows (rows, features) that a marginal model averages over. Its file holds them too."""
        check_is_fitted(self)
        if self.model_.background is None:
            raise AttributeError("Only a model fitted with value_function='marginal' has background_.")
        rows = self.model_.encoder.write(self.model_.background)
        return self._as_given(pd.DataFrame(dict(rows) | self.model_.background_texts))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean absolute value, over a sample of the training rows and over the outputs: (features,)."""
        check_is_fitted(self)
        if self.model_.importances is None:
            raise AttributeError("A model from a file of format 1 has no feature_importances_. Fit it again.")
        return (self.model_.importances * self.model_.scale).mean(1)

    @property
    def edits_(self) -> pd.DataFrame:
        """A table with each edit's `column`, its `change` in words, and its `note`, the oldest first."""
        check_is_fitted(self)
        return pd.DataFrame(map(asdict, getattr(self.model_, "edits", ())), columns=["column", "change", "note"])

    @property
    def validation_(self) -> Validation | None:
        """Which rows the fit held out, and how well it did on them. Print it for one sentence.

        It is None if no rows were held out, and for a model from a file of format 1 or 2.
        """
        check_is_fitted(self)
        record = self.model_.record
        return None if record is None else record.validation

    @property
    def fidelity_(self) -> Fidelity | None:
        """How close a network's learned values are to the true ones, by its audit at the end of the fit.

        It is None for exact values, and for a model from a file of format 1 or 2.
        """
        check_is_fitted(self)
        return self.model_.fidelity

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _become(self, fit: "Fit") -> None:
        self._finish_fit(fit.history, **_fitted_attributes(fit.model))

    def _fit_loss(self, y: Any, weights: np.ndarray) -> tuple[Loss, np.ndarray | None]:
        """What is predicted, and a factor on the weight of each class, if there are classes."""
        raise NotImplementedError

    def _method(self) -> Method:
        """The backbone, the value function and the loss, each checked, and checked against the others."""
        backbone = self._checked("backbone")
        value_function = self._checked("value_function")
        shapley_loss = self._checked("shapley_loss")
        check_option(self.optimizer, ("auto", "adam"), "optimizer")
        if backbone.has_closed_form and isinstance(value_function, Conditional):
            raise ValueError(
                f"The {backbone.name} backbone has no closed form for the conditional game. "
                "Use backbone='mlp' or 'kan'."
            )
        return Method(backbone, value_function, shapley_loss)

    def _with_model(self, model: Model) -> Self:
        """A copy of this estimator that holds another model, and shares nothing else with it."""
        return copy.deepcopy(self, {id(self.model_): model})

    def _read(self, X: Any) -> tuple[Model, Table]:
        """The model on its device, and the table with its columns."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_.on(self.device), self.model_.encoder.align(X, type(self).__name__)

    def _explain(self, X: Any, reference: Any, groups: Any, **wanted: bool) -> dict[str, Any]:
        model, table = self._read(X)
        with kernel_threads(self.n_jobs, may_use_torch=not isinstance(model, ExactModel)):
            return explanation_fields(model, table, reference, groups, **wanted)

    def _as_given(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.model_.encoder.has_names else frame.set_axis(range(frame.shape[1]), axis=1)

    def _to_file(self) -> tuple[dict[str, Any], Arrays]:
        return self.model_.to_file()

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        if not isinstance(state["backbone"], LEARNED_BACKBONES):
            model: Model = open_exact_model(state, arrays)
        else:
            from viashap.neural.model import LearnedModel

            model = LearnedModel.from_file(state, arrays)
        # Compile now: a web server forks after loading, and a child must not inherit a lock on half-done work.
        with kernel_threads(1):
            x = model.encode(model.encoder.absent)
            model.raw_scores(x)
            model.value_step(None, pairwise=False)(x)
            _ = model.base, model.loss.description  # a file can hold anything, and must fail here if at all
        self.__dict__.update(_fitted_attributes(model))


def _fitted_attributes(model: Model) -> dict[str, Any]:
    fitted: dict[str, Any] = {"model_": model, "n_features_in_": len(model.encoder.names)}
    if model.encoder.has_text_names:
        fitted["feature_names_in_"] = np.array(model.encoder.names, dtype=object)
    return fitted | ({} if model.loss.classes is None else {"classes_": model.loss.classes})
