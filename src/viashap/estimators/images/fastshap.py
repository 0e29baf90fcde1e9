"""The rival explainer for images: a second network, trained after the model."""

import copy
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from viashap.estimators.images.checks import audit_maps
from viashap.estimators.images.classifier import ViaShapImageClassifier
from viashap.estimators.images.inputs import hold_out
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.explanation.image_explanation import ImageExplanation
from viashap.networks.images.backbones import UNet
from viashap.networks.images.patches import start_network
from viashap.training.fastshap_objective import FastShapObjective, made_efficient
from viashap.training.fit_images import ImageProblem, patch_game
from viashap.training.image_batches import ImageRows
from viashap.training.losses import ShapleyLoss
from viashap.training.sampling import held_out_share


@dataclass(eq=False, repr=False)
class ImageFastShap(BaseEstimator):
    """FastSHAP (Jethani et al., 2022): a U-Net that learns to predict the Shapley maps of a frozen model.

    Parameters
    ----------
    model : a fitted ViaShapImageClassifier
        The black box: only its scores are used. Its patches, augmentation, device and threads apply here too.
    width : int
        Channels in the U-Net's first stage.
    coalitions : int
        Drawn for each image and step, in complementary pairs.
    learning_rate, batch_size, max_epochs, validation_fraction, checkpoint, random_state, verbose
        As in `ViaShapImageClassifier`, whose optimiser it shares.
    """

    model: ViaShapImageClassifier
    _: KW_ONLY
    width: int = 64
    coalitions: int = 2
    learning_rate: float | None = None
    batch_size: int | None = None
    max_epochs: int | None = None
    validation_fraction: float | int | None = 0.15
    checkpoint: str | os.PathLike[str] | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int | bool = 0

    def fit(self, X: Any) -> Self:
        """Learn the model's maps on images like `X`."""
        if not isinstance(self.model, ViaShapImageClassifier):
            raise TypeError(f"model must be a ViaShapImageClassifier, not {type(self.model).__name__}.")
        check_is_fitted(self.model)
        scorer, params = self.model._scorer, self.get_params(deep=False)
        backbone = UNet(params.pop("width"), head="plain")
        backbone.check()
        loss, device = ShapleyLoss(coalitions=params.pop("coalitions")), params.pop("model").device
        # Never fitted: it checks the settings of the schedule and the run, as the model's own fit does.
        settings = ViaShapImageClassifier(backbone, shapley_loss=loss, device=device, **params)
        images, layout = scorer.read(X), scorer.network.layout
        share, choices = held_out_share(self.validation_fraction, len(images)), settings._schedule_choices()
        run = settings._start_run(images.fingerprint(), [each.numpy() for each in scorer.network.state_dict().values()])
        rows, validation = hold_out(ImageRows(images, np.arange(len(images))), share, run.seed)

        with self.model._threads():
            explainer, _ = start_network(backbone, layout, run.seed)
            frozen = scorer.on(run.device)

            def predict(x: Tensor) -> Tensor:
                with explainer.precision(x):
                    return frozen(x)

            objective = FastShapObjective(explainer, predict, patch_game(layout), layout.players, self.coalitions)
            crop, flip = self.model.crop, self.model.flip
            scaler = copy.deepcopy(scorer.scaler)  # it goes to the device, while the model may be scoring
            history = ImageProblem(rows, validation, scaler, crop, flip, "auto", False, choices, run).solve(objective)
        self._scorer, self._explainer = scorer, explainer
        self.history_, self.n_iter_ = pd.DataFrame(history), len(history)
        return self

    @torch.no_grad()
    def explain(self, X: Any) -> ImageExplanation:
        """The estimated maps, shifted so that with the base they add up to the model's score."""
        check_is_fitted(self)
        scorer, device = self._scorer, self.model._scoring_device()
        frozen, explainer = scorer.on(device), copy.deepcopy(self._explainer).to(device)
        with self.model._threads():
            base = frozen(torch.zeros(1, *frozen.layout.shape, device=device))[0]
            return scorer.explanation(
                scorer.read(X), device, lambda x: made_efficient(explainer.attribute(x), frozen(x) - base), base
            )

    def audit(
        self,
        X: Any,
        *,
        output: Any = "predicted",
        max_coalitions: int | None = None,
        tolerance: float = TOLERANCE,
        random_state: int | None = 0,
    ) -> Audit:
        """Compare the maps of `explain(X)` with the true values, as `ViaShapImageClassifier.audit` does."""
        explanation, options = self.explain(X), {"tolerance": tolerance, "random_state": random_state}
        with self.model._threads():
            return audit_maps(
                self._scorer, explanation, self.model._scoring_device(), output, max_coalitions, **options
            )
