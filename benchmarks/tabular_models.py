"""The study's models and ablations, by the names that its records use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import viashap
from benchmarks import peers
from benchmarks.datasets import Rows, Split
from viashap.fitting.splits import by_row

PAPER_BACKBONES = ("paper_kan", "paper_rbf_kan", "paper_mlp", "paper_wide_mlp")
PAPER_PEERS = ("xgboost", "random_forest", "tabnet")
OURS = (*PAPER_BACKBONES, "kan", "exact")
MODELS = (*OURS, *PAPER_PEERS, "catboost", "ebm")
DEFAULTS = ("kan", "exact", "xgboost", "random_forest", "catboost")  # cheap enough for every table
FASTSHAP = {"paper_kan": "fastshap_of_paper_kan", "kan": "fastshap_of_kan"}  # each black box and its explainer
PUBLISHED_COALITIONS = 32
FASTSHAP_EPOCHS = 1000  # so many that it stops by itself

_ROUNDS_AN_EPOCH = 50  # how a cap on epochs applies to trees


@dataclass(frozen=True)
class Ablation:
    title: str
    arms: dict[str, str]  # each label and its model


# Each is one of OURS, with these parameters changed.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{f"paper_kan_beta_{beta}": ("paper_kan", {"shapley_loss__beta": beta}) for beta in (0.1, 1, 100, 1000, 2000)},
    **{f"paper_kan_coalitions_{k}": ("paper_kan", {"shapley_loss__coalitions": k}) for k in (2, 8, 32, 128)},
    "paper_kan_link_prediction": ("paper_kan", {"shapley_loss__link": "prediction"}),
    "paper_kan_link_none": ("paper_kan", {"shapley_loss__link": "none", "backbone__bias": True}),
    "paper_kan_no_efficiency": ("paper_kan", {"shapley_loss__efficiency": False}),
    "paper_kan_bias": ("paper_kan", {"backbone__bias": True}),
    "paper_kan_marginal": ("paper_kan", {"value_function": "marginal"}),
    # Coalitions with no weight change nothing but the cost.
    "paper_kan_beta_0": ("paper_kan", {"shapley_loss__beta": 0, "shapley_loss__coalitions": 2}),
    "paper_kan_gate": ("paper_kan", {"backbone__gate": True}),
    "paper_kan_pair_difference": ("paper_kan", {"shapley_loss__pair_difference": True}),
    "kan_no_gate": ("kan", {"backbone__gate": False}),
    "kan_plain_residual": ("kan", {"shapley_loss__pair_difference": False}),
}


def _sweep(setting: str, values: tuple[float, ...], published: float) -> dict[str, str]:
    return {f"{value:,}": "paper_kan" if value == published else f"paper_kan_{setting}_{value}" for value in values}


def _addition(added: str, removed: str) -> dict[str, str]:
    return {"published": "paper_kan", "published, with it": added, "our KAN, without it": removed, "our KAN": "kan"}


ABLATIONS = {
    "beta": Ablation("The weight β of the Shapley loss", _sweep("beta", (0.1, 1, 10, 100, 1000, 2000), 10)),
    "coalitions": Ablation("Coalitions a row", {str(k): f"paper_kan_coalitions_{k}" for k in (2, 8, 32, 128)}),
    "link": Ablation("The link", {"in both losses": "paper_kan", "none, with a bias": "paper_kan_link_none"}),
    "link_in_prediction": Ablation(
        "The link", {"in both losses": "paper_kan", "in prediction": "paper_kan_link_prediction"}
    ),
    "efficiency": Ablation("The efficiency constraint", {"on": "paper_kan", "off": "paper_kan_no_efficiency"}),
    "bias": Ablation("The bias δ", {"off": "paper_kan", "on": "paper_kan_bias"}),
    "value_function": Ablation("The value function", {"baseline": "paper_kan", "marginal": "paper_kan_marginal"}),
    "shapley_loss": Ablation("The Shapley loss", {"on": "paper_kan", "off": "paper_kan_beta_0"}),
    "gate": Ablation("The gate", _addition("paper_kan_gate", "kan_no_gate")),
    "pair_difference": Ablation("The pair difference", _addition("paper_kan_pair_difference", "kan_plain_residual")),
}


def fit(name: str, split: Split, seed: int, max_epochs: int | None, coalitions: int = PUBLISHED_COALITIONS) -> Any:
    """A model that needs no validation rows gets them for training."""
    if name in OURS or name in VARIANTS:
        model = build_ours(name, coalitions, random_state=seed, max_epochs=max_epochs, device="cpu", n_jobs=1)
        if name == "exact":
            return model.fit(*split.train_and_val)
        return model.fit(*split.train, X_val=split.val.X, y_val=split.val.y)
    if name == "tabnet":
        return peers.fitted_tabnet(oversampled(split.train, seed), split.val, seed, max_epochs)
    rows = oversampled(split.train_and_val, seed) if name in PAPER_PEERS else split.train_and_val
    model = peers.catboost(split.task, seed, rows.X) if name == "catboost" else getattr(peers, name)(split.task, seed)
    if max_epochs and name == "catboost":
        model[-1].set_params(iterations=_ROUNDS_AN_EPOCH * max_epochs)
    if max_epochs and name == "ebm":
        model.set_params(max_rounds=_ROUNDS_AN_EPOCH * max_epochs)
    return model.fit(*rows)


def build_ours(name: str, coalitions: int = PUBLISHED_COALITIONS, **params: Any) -> Any:
    base, changes = VARIANTS.get(name, (name, {}))
    if base in PAPER_BACKBONES:
        model = viashap.ViaShapClassifier.paper(base.removeprefix("paper_"), shapley_loss__coalitions=coalitions)
        return model.set_params(**params, **changes)
    return viashap.ViaShapClassifier(base, **params).set_params(**changes)


def fit_fastshap(black_box: Any, split: Split, seed: int, max_epochs: int | None, coalitions: int) -> Any:
    """The explainer has the black box's own layers and embedding."""
    settings = {"backbone": black_box.backbone, "coalitions": coalitions, "max_epochs": max_epochs or FASTSHAP_EPOCHS}
    return viashap.FastShap(black_box, n_jobs=1, random_state=seed, **settings).fit(split.train.X, split.val.X)


def explainer_of(name: str, model: Any) -> Callable[[pd.DataFrame], Any] | None:
    """Each library's own way to a row's contributions: TreeSHAP for trees, and the terms of an EBM."""
    if name == "xgboost":
        from xgboost import DMatrix

        return lambda X: model.get_booster().predict(DMatrix(X, enable_categorical=True), pred_contribs=True)
    if name == "catboost":
        from catboost import Pool

        text = model[-1].get_cat_feature_indices()
        return lambda X: model[-1].get_feature_importance(
            Pool(model[0].transform(X), cat_features=text), type="ShapValues", thread_count=1
        )
    if name == "random_forest":
        from shap import TreeExplainer

        trees = TreeExplainer(model[-1])
        return lambda X: trees.shap_values(model[0].transform(X), check_additivity=False)
    return None if name == "tabnet" else model.eval_terms if name == "ebm" else model.explain


def oversampled(rows: Rows, seed: int) -> Rows:
    """The paper's protocol: the smaller of two classes is repeated at random up to the size of the other."""
    if rows.y.max() > 1:
        return rows
    positions = by_row.oversampled(rows.y, np.random.default_rng(seed))
    return Rows(rows.X.iloc[positions], rows.y[positions])
