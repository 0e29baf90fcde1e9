"""Two tests of an image explanation against the model's scores: the audit, and the curves."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from viashap.explanation.audit import COALITIONS_A_PLAYER, Audit, audit_values, fidelity_of
from viashap.explanation.outputs import one_output
from viashap.games.enumeration import Game
from viashap.images.curves import Curves, trace_curves
from viashap.images.explanation import ImageExplanation
from viashap.images.fit import ImageProblem
from viashap.images.scorer import ImageScorer
from viashap.images.sources import Images
from viashap.model.fidelity import Fidelity
from viashap.neural.own_audit import spread_over
from viashap.neural.runtime import training_device
from viashap.settings import check_whole

_COALITIONS = 2**16  # all those of 16 patches
_COALITIONS_A_PATCH = 64
_FEWEST_OWN_COALITIONS = 512
_OWN_AUDIT_IMAGES = (2, 10)  # the fewest and the most


def audit_maps(
    scorer: ImageScorer,
    explanation: ImageExplanation,
    device: torch.device,
    output: Any,
    max_coalitions: int | None,
    **options: Any,
) -> Audit:
    chosen, players = one_output(explanation, output), scorer.network.layout.players
    positions = [(explanation.classes or []).index(label) for label in chosen.labels]

    def games_of(rows: slice) -> Game:
        games = [scorer.game(pixels, device) for pixels in explanation.data[rows]]
        pairs = list(zip(games, positions[rows], strict=True))
        return lambda present: np.stack([class_scores(np.asarray(game(present)))[:, at] for game, at in pairs], 1)

    return audit_values(
        games_of,
        chosen.values.reshape(len(explanation), players),
        max_coalitions=max(_COALITIONS, _COALITIONS_A_PATCH * players) if max_coalitions is None else max_coalitions,
        index=explanation.index,
        feature_names=explanation.feature_names,
        quantity=chosen.quantity,
        base_name=explanation.base_name,
        rows_at_once=1,
        **options,
    )


def own_audit(
    scorer: ImageScorer,
    explain: Callable[[Images], ImageExplanation],
    problem: ImageProblem,
    epochs: int,
) -> Fidelity:
    """The audit that ends a fit of learned maps. It takes about as many passes as the fit had images, at most."""
    coalitions = max(_FEWEST_OWN_COALITIONS, COALITIONS_A_PLAYER * scorer.network.layout.players)
    count = int(np.clip(epochs * len(problem.rows) // coalitions, *_OWN_AUDIT_IMAGES))
    rows = problem.validation or problem.rows
    images = scorer.read(rows.images.take(rows.positions[spread_over(len(rows), count)]))
    audit = audit_maps(scorer, explain(images), training_device(problem.run.device), "predicted", coalitions)
    return fidelity_of(audit, is_held_out=problem.validation is not None)


def curves_of(
    scorer: ImageScorer,
    images: Images,
    device: torch.device,
    rivals: Mapping[str, Any],
    steps: int,
    random_state: int | None,
) -> Curves:
    check_whole(steps, "steps")
    own = scorer.explanation(images, device)
    predicted = class_scores(own.base_values.reshape(len(own), -1) + _by_output(own.values, own).sum(1)).argmax(1)
    values: dict[str, np.ndarray] = {}
    for name, maps in [("ViaSHAP", own), *rivals.items()]:
        array = np.asarray(maps.with_row_axis().values if isinstance(maps, ImageExplanation) else maps, dtype=float)
        if name in (*values, "random"):
            raise ValueError(f"The name {name!r} is taken by an order that is always drawn. Rename that rival.")
        if array.shape != own.shape or not np.isfinite(array).all():
            raise ValueError(f"The maps of {name!r} must be finite and of shape {own.shape}, and have {array.shape}.")
        values[name] = class_scores(_by_output(array, own))[np.arange(len(own)), :, predicted]
    values["random"] = np.random.default_rng(random_state).random(values["ViaSHAP"].shape)
    return trace_curves(
        lambda present: class_scores(scorer.scores(images, device, present)).argmax(1) == predicted, values, steps
    )


def class_scores(scores: np.ndarray) -> np.ndarray:
    """A last axis with an entry for each class: the log-odds of one of two are minus those of the other."""
    return np.concatenate([-scores, scores], -1) if scores.shape[-1] == 1 else scores


def _by_output(maps: np.ndarray, own: ImageExplanation) -> np.ndarray:
    """(B, P, O)."""
    return maps.reshape(len(own), len(own.feature_names), -1)
