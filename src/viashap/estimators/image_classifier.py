"""The image classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.base import ViaShapEstimator
from viashap.estimators.running import start_run
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.fitting.splits.by_row import held_out_share
from viashap.images.backbones import build_network, start_network
from viashap.images.checks import audit_maps, curves_of, own_audit
from viashap.images.curves import Curves
from viashap.images.explanation import ImageExplanation
from viashap.images.fit import ImageProblem, fit_images
from viashap.images.inputs import (
    check_exact,
    check_image_size,
    exact_patch_size,
    given_labels,
    hold_out,
    labelled_rows,
    patch_layout,
)
from viashap.images.pixels import PixelScaler
from viashap.images.scorer import ImageScorer
from viashap.images.sources import read_images
from viashap.kernels.runtime import thread_count, torch_threads
from viashap.losses.log_loss import LogLoss, probabilities
from viashap.losses.target_cells import check_weights
from viashap.model.base import Arrays
from viashap.model.fidelity import Fidelity
from viashap.neural.runtime import in_float32, scoring_device, training_device
from viashap.neural.stored import restore, weights_of
from viashap.settings import Settings, check_option, check_whole
from viashap.settings.image_backbones import IMAGE_BACKBONES, PAPER_IMAGE_BACKBONES, ExactCNN, ImageBackbone, ResNetPlan
from viashap.settings.shapley_loss import ShapleyLoss

_BETA = 30.0
_PUBLISHED_PATCH_SIZE = 2


@dataclass(eq=False, repr=False)
class ViaShapImageClassifier(ClassifierMixin, ViaShapEstimator):
    """A classifier of images, whose score is the sum of a map with one Shapley value for each patch.

    Images are an array of shape (images, height, width, channels), a folder, or a list of files. They are read in
    batches. The example of each method goes on from the one here.

    Args:
        backbone: `"exact"` gives exact maps. `"resnet18"`, `"resnet50"` and `"unet"` learn theirs. A settings object,
            such as `ExactCNN(width=16)` or `ResNet50(pretrained="microsoft/resnet-50")`, says more.
        patch_size: The side of a patch, in pixels. Larger patches give coarser maps. They also make the exact backbone
            more accurate, and learned maps more faithful. None is about a quarter of the image's side for the exact
            backbone, and 2 for the others.
        image_size: A number of pixels, or (height, width). Files are resized to it, in training and later. With None,
            all must be of one size.
        crop: Train on randomly shifted images.
        flip: Train on mirrored images too. Turn it off for digits and text. The exact backbone then also scores each
            image together with its mirror image.
        mix: Train the exact backbone on images with a rectangle of patches from another, and with both labels. It
            helps a long fit on photos. Leave it off where one small spot decides the class.
        warm_up_epochs: Epochs at a constant rate and without the Shapley loss, before the `max_epochs` that also learn
            the maps. The default head then sees whole images alone, so each costs under half as much.
        shapley_loss: How maps are learned. None is `ShapleyLoss(beta=30)`, and a larger β gives up accuracy for
            fidelity. The exact backbone has no use for it.
        class_weight: As in `ViaShapClassifier`. So are all that follow.
        optimizer: `"auto"`, or `"adam"` for the paper's.
        learning_rate: The size of a step.
        batch_size: The images in a step.
        max_epochs: The most passes over the images: by default 40, or 10 from pretrained weights.
        patience: The epochs without progress after which the fit stops. By default it does not stop early.
        validation_fraction: The share or number of images that pick the epoch, and calibrate the probabilities.
        checkpoint: A file to resume from.
        device: Where to train. Pass `"cuda"` to score on the GPU too.
        n_jobs: The threads to use.
        random_state: The seed.
        verbose: Show a progress bar on standard error.

    Attributes:
        classes_ (ndarray): The labels, in the order of the columns of `predict_proba`.
        history_ (DataFrame): The losses of each epoch.
        n_iter_ (int): The epochs that were run.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from viashap import ExactCNN, ViaShapImageClassifier
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> X, y = X[:60].reshape(60, 8, 8), y[:60]
        >>> model = ViaShapImageClassifier(ExactCNN(width=4), patch_size=4, flip=False, max_epochs=1).fit(X, y)
    """

    backbone: str | ImageBackbone | ExactCNN = "exact"
    patch_size: int | None = None
    _: KW_ONLY
    image_size: int | tuple[int, int] | None = None
    crop: bool = True
    flip: bool = True
    warm_up_epochs: int = 0
    class_weight: Any = None
    optimizer: str = "auto"
    mix: bool = False

    if TYPE_CHECKING:
        _scorer: ImageScorer = field(init=False)
        _architecture: tuple[ImageBackbone | ExactCNN, ResNetPlan | None] = field(init=False)
        classes_: np.ndarray = field(init=False)

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": IMAGE_BACKBONES
    }

    @classmethod
    def paper(cls, backbone: str = "resnet18", **params: Any) -> Self:
        """The published setting, with the loss of the authors' notebook: squared error, and no link.

        Args:
            backbone: `"resnet18"`, `"resnet50"` or `"unet"`.
            **params: Settings that override it. They may be nested, as in `backbone__width=16`.

        Returns:
            A model that is not yet fitted.

        Examples:
            >>> ViaShapImageClassifier.paper("unet").shapley_loss.beta
            8.0
        """
        check_option(backbone, tuple(option.name for option in PAPER_IMAGE_BACKBONES), "The paper's backbone")
        loss = ShapleyLoss(beta=8.0, coalitions=4, pair_difference=False, link="none")
        model = cls(backbone, shapley_loss=loss, optimizer="adam", learning_rate=1e-3, batch_size=64, patience=10)
        return model.set_params(backbone__head="plain").set_params(**params)

    @in_float32()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from labelled images.

        Args:
            X: An array (images, height, width, channels), whose last axis is optional for grey; a list of files; or a
                folder.
            y: The labels, of shape (images,). A folder with one subfolder for each class needs none.
            sample_weight: A weight for each image.
            X_val: Images to hold out, in place of a share of `X`.
            y_val: Their labels.

        Returns:
            The model.

        Examples:
            >>> model.fit(X[:40], y[:40], X_val=X[40:], y_val=y[40:]).n_iter_
            1
        """
        backbone, loss = self._checked("backbone"), self._checked("shapley_loss")
        if getattr(backbone, "head", None) != "plain":
            check_option(loss.link, ("prediction", "both"), "For images without the plain head, link")
        check_option(self.optimizer, ("auto", "adam"), "optimizer")
        check_option(self.crop, (True, False), "crop")
        check_option(self.flip, (True, False), "flip")
        check_option(self.mix, (True, False), "mix")
        warm_up_epochs = check_whole(self.warm_up_epochs, "warm_up_epochs", least=0)
        if X_val is None and y_val is not None:
            raise ValueError("y_val needs X_val: pass both, or neither.")
        size, choices = check_image_size(self.image_size), self._schedule_choices()

        images = read_images(X, size)
        y, weights = given_labels(X, y, images, "y"), check_weights(sample_weight, len(images))
        labels, share = LogLoss.fit(y, len(images)), held_out_share(self.validation_fraction, len(images))
        patch_size = self.patch_size
        if patch_size is None:
            patch_size = exact_patch_size(images.shape) if isinstance(backbone, ExactCNN) else _PUBLISHED_PATCH_SIZE
        layout = patch_layout(images.shape, patch_size, labels.outputs)
        codes = labels.encode(y, len(images))
        if isinstance(backbone, ExactCNN):
            check_exact(layout, choices.get("batch_size"))
        factors = labels.class_weights(self.class_weight, codes, weights)
        rows, validation = labelled_rows(images, codes, weights * factors[codes]), None
        scaler, contents = PixelScaler.fit(images, rows.positions), [images.fingerprint(), codes, weights]
        if X_val is not None:
            held = read_images(X_val, size, images.shape, "X_val")
            scaler.check_range(held, "X_val")
            codes = labels.encode(given_labels(X_val, y_val, held, "y_val"), len(held), "y_val")
            validation, contents = labelled_rows(held, codes, factors[codes]), [*contents, held.fingerprint(), codes]
        run = start_run(self, *contents)
        if validation is None:
            rows, validation = hold_out(rows, share, run.seed)

        with self._threads():
            network, plan = start_network(backbone, layout, run.seed)
            problem = ImageProblem(
                rows, validation, scaler, self.crop, self.flip, self.optimizer, plan is not None, choices, run
            )
            history = fit_images(problem, network, labels, loss, warm_up_epochs, self.mix)
            scorer = ImageScorer(network, scaler, labels, resize=size is not None)
            if not isinstance(backbone, ExactCNN):
                explain = partial(scorer.explanation, device=training_device(run.device))
                scorer = replace(scorer, fidelity=own_audit(scorer, explain, problem, len(history)))
        self._finish_fit(history, _scorer=scorer, _architecture=(clone(backbone), plan), classes_=labels.classes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw score, which the maps add up to.

        Args:
            X: Images, in any form that `fit` takes.

        Returns:
            The log-odds of `classes_[1]`, of shape (images,). For three or more classes, logits (images, classes).

        Examples:
            >>> model.decision_function(X[:5]).shape
            (5, 3)
        """
        check_is_fitted(self)
        with self._threads():
            scores = self._scorer.scores(self._scorer.read(X), scoring_device(self.device))
        return scores if self._scorer.labels.outputs > 1 else scores[:, 0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class.

        Args:
            X: Images, in any form that `fit` takes.

        Returns:
            An array of shape (images, classes).

        Examples:
            >>> model.predict_proba(X[:5]).shape
            (5, 3)
        """
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class.

        Args:
            X: Images, in any form that `fit` takes.

        Returns:
            Labels, of shape (images,).

        Examples:
            >>> model.predict(X[:5]).shape
            (5,)
        """
        winners = self.predict_proba(X).argmax(1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy.

        Args:
            X: Images, in any form that `fit` takes.
            y: Their labels. A folder with one subfolder for each class needs none.
            sample_weight: A weight for each image.

        Returns:
            The share of the images whose class is predicted.

        Examples:
            >>> model.score(X, model.predict(X))
            1.0
        """
        check_is_fitted(self)
        return super().score(X, given_labels(X, y, self._scorer.read(X), "y"), sample_weight)

    def explain(self, X: Any, reference: Any = None, groups: Any = None) -> ImageExplanation:
        """Split each image's raw score into a base and one value for each patch.

        Args:
            X: Images, in any form that `fit` takes. The result's `index` names a folder's files.
            reference: The image that absent patches come from, or up to 100 images to average over. By default it is
                that of `set_reference`, or else `baseline_`. It needs the exact backbone.
            groups: Regions, each of which is one player. Give an array (rows of patches, columns of patches) with
                a label for each patch, or a dict from each region's name to its patches: a mask of that shape, or a
                list of (row, column). Patches in no region stand alone. It needs the exact backbone.

        Returns:
            Maps whose `values` have shape (images, rows of patches, columns of patches), or with `groups` (images,
                regions). They have a last axis for three or more classes.

        Examples:
            >>> model.explain(X[:5], reference=X[5]).values.shape
            (5, 2, 2, 3)
            >>> model.explain(X[:5], groups={"top": [(0, 0), (0, 1)]}).feature_names
            ['top', 'patch (1, 0)', 'patch (1, 1)']
        """
        check_is_fitted(self)
        scorer = self._scorer if reference is None else self._scorer.measured_from(reference)
        with self._threads():
            return scorer.explanation(scorer.read(X), scoring_device(self.device), groups)

    def set_reference(self, reference: Any) -> Self:
        """Choose what `explain`, `audit` and `curves` measure from. It needs the exact backbone.

        `save` keeps it, so the reference images are then in the model's file. A later `fit` starts afresh.

        Args:
            reference: One image, or up to 100 to average over. None is `baseline_` again.

        Returns:
            The model, changed in place.

        Examples:
            >>> model.set_reference(X[:3]).explain(X[5]).base_name
            '3 reference images'
        """
        check_is_fitted(self)
        self._scorer = self._scorer.measured_from(reference)
        return self

    def audit(
        self,
        X: Any,
        *,
        output: Any = "predicted",
        max_coalitions: int | None = None,
        tolerance: float = TOLERANCE,
        random_state: int | None = 0,
    ) -> Audit:
        """Compare the maps for one class with the true Shapley values, found from the model's scores alone.

        Each coalition is a pass through the network, so audit about ten images.

        Args:
            X: Images, in any form that `fit` takes.
            output: A class, or `"predicted"` for each image's own.
            max_coalitions: The most for an image. The truth is exact if all fit in it, and else KernelSHAP's.
                None allows 65,536, and more past 1,024 patches.
            tolerance: KernelSHAP stops once its largest standard error is within this share of the range of the values.
            random_state: The seed of KernelSHAP.

        Returns:
            The audit, whose `values` and `truth` have shape (images, patches). `print` gives its verdict.

        Examples:
            >>> model.audit(X[:2]).passed
            True
        """
        explanation, options = self.explain(X), {"tolerance": tolerance, "random_state": random_state}
        with self._threads():
            return audit_maps(self._scorer, explanation, scoring_device(self.device), output, max_coalitions, **options)

    def curves(
        self, X: Any, rivals: Mapping[str, Any] | None = None, *, steps: int = 20, random_state: int | None = 0
    ) -> Curves:
        """Trace how the predicted class holds up as the best patches of its map are kept, or removed.

        Args:
            X: Images, in any form that `fit` takes.
            rivals: Other explanations of the same images by name, or arrays shaped like their values. A random order is
                always drawn.
            steps: The most points on a curve, after the first.
            random_state: The seed of the random order.

        Returns:
            The inclusion and exclusion curves, with their areas.

        Examples:
            >>> model.curves(X[:10]).areas.index.tolist()
            ['ViaSHAP', 'random']
        """
        check_is_fitted(self)
        images, device = self._scorer.read(X), scoring_device(self.device)
        with self._threads():
            return curves_of(self._scorer, images, device, rivals or {}, steps, random_state)

    @property
    def baseline_(self) -> np.ndarray:
        """The image (height, width, channels) of the mean colour, which absent patches come from by default."""
        check_is_fitted(self)
        colour = self._scorer.scaler.colour.numpy()
        is_bytes = np.isin(colour, np.arange(256)).all()
        return np.full(self._scorer.network.layout.shape, colour, np.uint8 if is_bytes else np.float32)

    @property
    def fidelity_(self) -> Fidelity | None:
        """How close learned maps are to the true ones, by the audit of held-out images that ended the fit.

        It is None for exact maps, and for a model from a file of format 1 or 2.
        """
        check_is_fitted(self)
        return self._scorer.fidelity

    def _settings(self, argument: str, choice: Any) -> Any:
        is_default_loss = argument == "shapley_loss" and choice is None
        return ShapleyLoss(beta=_BETA) if is_default_loss else super()._settings(argument, choice)

    @contextmanager
    def _threads(self) -> Iterator[None]:
        with in_float32(), torch_threads(thread_count(self.n_jobs)):
            yield

    def _to_file(self) -> tuple[dict[str, Any], Arrays]:
        scorer, (backbone, plan) = self._scorer, self._architecture
        state = {
            "target": asdict(scorer.labels),
            "backbone": backbone,
            "plan": plan and asdict(plan),
            "shape": scorer.network.layout.shape,
            "patch_size": scorer.network.layout.patch_size,
            "resize": scorer.resize,
            "fidelity": scorer.fidelity and asdict(scorer.fidelity),
        }
        reference = {} if scorer.reference is None else {"reference": scorer.reference}
        return state, weights_of(network=scorer.network, pixels=scorer.scaler) | reference

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        labels, plan = LogLoss(**state["target"]), state["plan"] and ResNetPlan(**state["plan"])
        layout = patch_layout(state["shape"], state["patch_size"], labels.outputs)
        if isinstance(state["backbone"], ExactCNN):
            check_exact(layout)
        network = restore(lambda: build_network(state["backbone"], layout, plan), arrays, "network.")
        scaler = restore(lambda: PixelScaler(layout.shape[2]), arrays, "pixels.")
        fidelity = Fidelity.from_dict(state.get("fidelity"))
        scorer = ImageScorer(network, scaler, labels, state["resize"], fidelity=fidelity)
        self._scorer = scorer.measured_from(arrays.get("reference"))
        self._architecture, self.classes_ = (state["backbone"], plan), labels.classes
