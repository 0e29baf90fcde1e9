"""The rival explainer for images: a second network, trained after the model."""

import copy
import os
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.image_classifier import ViaShapImageClassifier
from viashap.estimators.running import start_run
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.fitting.splits.by_row import held_out_share
from viashap.images.batches import ImageRows
from viashap.images.checks import audit_maps, own_audit
from viashap.images.explanation import ImageExplanation
from viashap.images.fastshap import explain_with, fit_explainer
from viashap.images.fit import ImageProblem
from viashap.images.inputs import hold_out
from viashap.neural.runtime import scoring_device, training_device
from viashap.settings.image_backbones import UNet
from viashap.settings.shapley_loss import ShapleyLoss


@dataclass(eq=False, repr=False)
class ImageFastShap(BaseEstimator):
    """FastSHAP (Jethani et al., 2022): a U-Net that learns to predict the Shapley maps of a frozen model.

    The example of each method goes on from the one here.

    Args:
        model: A fitted `ViaShapImageClassifier`, of which only the scores are used. Its patches, augmentation, device
            and threads apply here too. An absent patch has the mean colour, whatever the model's reference.
        width: The channels in the U-Net's first stage.
        coalitions: How many are drawn for each image and step, in complementary pairs.
        learning_rate: As in `ViaShapImageClassifier`, whose optimiser it shares. So are all that follow.
        batch_size: The images in a step.
        max_epochs: The most passes over the images.
        validation_fraction: The share or number of images that decide when to stop.
        checkpoint: A file to resume from.
        random_state: The seed.
        verbose: Show a progress bar on standard error.

    Attributes:
        fidelity_: How close its maps are to the true ones, by an audit of held-out images at the end of the fit.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from viashap import ImageFastShap, ResNet18, ViaShapImageClassifier
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> X, y = X[:60].reshape(60, 8, 8) / 16, y[:60]
        >>> model = ViaShapImageClassifier(ResNet18(width=2), patch_size=4, max_epochs=1).fit(X, y)
        >>> rival = ImageFastShap(model, width=2, max_epochs=1).fit(X)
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
        """Learn the model's maps.

        Args:
            X: Images like those to be explained, as the model takes them. No labels are needed.

        Returns:
            This explainer, fitted.

        Examples:
            >>> rival.fit(X[:30]).n_iter_
            1
        """
        if not isinstance(self.model, ViaShapImageClassifier):
            raise TypeError(f"model must be a ViaShapImageClassifier, not {type(self.model).__name__}.")
        check_is_fitted(self.model)
        scorer, params = self.model._scorer.measured_from(None), self.get_params(deep=False)
        backbone = UNet(params.pop("width"), head="plain")
        backbone.check()
        loss, device = ShapleyLoss(coalitions=params.pop("coalitions")), params.pop("model").device
        # Never fitted: it checks the settings of the schedule and the run, as the model's own fit does.
        settings = ViaShapImageClassifier(backbone, shapley_loss=loss, device=device, **params)
        images = scorer.read(X)
        share, choices = held_out_share(self.validation_fraction, len(images)), settings._schedule_choices()
        run = start_run(settings, images.fingerprint(), [each.numpy() for each in scorer.network.state_dict().values()])
        rows, validation = hold_out(ImageRows(images, np.arange(len(images))), share, run.seed)

        # A copy of the scaler goes to the device, while the model may be scoring.
        scaler, crop, flip = copy.deepcopy(scorer.scaler), self.model.crop, self.model.flip
        with self.model._threads():
            problem = ImageProblem(rows, validation, scaler, crop, flip, "auto", False, choices, run)
            explainer, history = fit_explainer(problem, scorer, backbone, self.coalitions)
            explain = partial(explain_with, explainer, scorer, device=training_device(run.device))
            self.fidelity_ = own_audit(scorer, explain, problem, len(history))
        self._scorer = replace(scorer, fidelity=self.fidelity_)
        self._explainer = explainer
        self.history_ = pd.DataFrame(history)
        self.n_iter_ = len(history)
        return self

    def explain(self, X: Any) -> ImageExplanation:
        """The estimated maps, shifted so that with the base they add up to the model's score.

        Args:
            X: Images, as the model takes them.

        Returns:
            Maps whose `values` have shape (images, rows of patches, columns of patches), with a last axis for three or
                more classes.

        Examples:
            >>> rival.explain(X).values.shape
            (60, 2, 2, 3)
        """
        check_is_fitted(self)
        with self.model._threads():
            return explain_with(self._explainer, self._scorer, self._scorer.read(X), scoring_device(self.model.device))

    def audit(
        self,
        X: Any,
        *,
        output: Any = "predicted",
        max_coalitions: int | None = None,
        tolerance: float = TOLERANCE,
        random_state: int | None = 0,
    ) -> Audit:
        """Compare the maps of `explain(X)` with the true values, as `ViaShapImageClassifier.audit` does.

        Args:
            X: About ten images, since each coalition is a pass through the network.
            output: A class, or `"predicted"` for each image's own.
            max_coalitions: The most for an image.
            tolerance: Sampling stops when its largest standard error is within this share of the range of the values.
            random_state: The seed of the sampling.

        Returns:
            The audit, whose arrays have shape (images, patches).

        Examples:
            >>> rival.audit(X[:2]).truth.shape
            (2, 4)
        """
        explanation, options = self.explain(X), {"tolerance": tolerance, "random_state": random_state}
        with self.model._threads():
            return audit_maps(
                self._scorer, explanation, scoring_device(self.model.device), output, max_coalitions, **options
            )
