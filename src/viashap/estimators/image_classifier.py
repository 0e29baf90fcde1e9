"""The image classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.base import ViaShapEstimator
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.explanation.curves import Curves
from viashap.explanation.image_explanation import ImageExplanation
from viashap.fitting.runtime import in_float32, scoring_device
from viashap.fitting.sampling import held_out_share
from viashap.images import read_images
from viashap.kernels.runtime import thread_count, torch_threads
from viashap.losses.log_loss import LogLoss, probabilities
from viashap.losses.target_cells import check_weights
from viashap.model.base import Arrays
from viashap.neural.images.backbones import build_network, start_network
from viashap.neural.images.checks import audit_maps, curves_of
from viashap.neural.images.fit import ImageProblem, fit_images
from viashap.neural.images.inputs import check_image_size, given_labels, hold_out, labelled_rows, patch_layout
from viashap.neural.images.pixels import PixelScaler
from viashap.neural.images.scorer import ImageScorer
from viashap.neural.stored import restore, weights_of
from viashap.settings import Settings, check_option, check_whole
from viashap.settings.image_backbones import IMAGE_BACKBONES, PAPER_IMAGE_BACKBONES, ExactCNN, ImageBackbone, ResNetPlan
from viashap.settings.shapley_loss import ShapleyLoss

_BETA = 30.0


@dataclass(eq=False, repr=False)
class ViaShapImageClassifier(ClassifierMixin, ViaShapEstimator):
    """A classifier of images, whose score is the sum of a map with one Shapley value for each patch.

    Images are an array (images, height, width, channels), a folder, or a list of files. They are read in batches.

    Parameters
    ----------
    backbone : {"resnet18", "resnet50", "unet"}, or a settings object such as `ResNet18(width=32)`
        `ResNet50(pretrained="microsoft/resnet-50")` starts from published weights.
    patch_size : int
        The side of a player, in pixels. Larger patches give coarser and more faithful maps.
    image_size : int or (height, width)
        Files are resized to it, in training and later. With None, all must be of one size.
    crop, flip : bool
        Train on randomly shifted images, and on mirrored ones. Turn `flip` off for digits and text.
    warm_up_epochs : int
        Epochs without the Shapley loss, before the `max_epochs` that also learn the maps. The default head then sees
        whole images alone, so each costs under half as much.
    class_weight, optimizer, learning_rate, batch_size, max_epochs, patience, validation_fraction, checkpoint
        As in `ViaShapClassifier`. The held-out images also calibrate the probabilities.
    shapley_loss : ShapleyLoss
        None is `ShapleyLoss(beta=30)`. A larger β gives up accuracy for fidelity.
    device, n_jobs, random_state, verbose
        As in `ViaShapClassifier`. Pass `device="cuda"` to score on the GPU too.

    Attributes
    ----------
    classes_, n_iter_, history_ : as in `ViaShapClassifier`
    baseline_ : the image (height, width, channels) of the mean colour, in which every patch is absent
    """

    backbone: str | ImageBackbone = "resnet18"
    patch_size: int = 2
    _: KW_ONLY
    image_size: int | tuple[int, int] | None = None
    crop: bool = True
    flip: bool = True
    warm_up_epochs: int = 0
    class_weight: Any = None
    optimizer: str = "auto"

    if TYPE_CHECKING:
        _scorer: ImageScorer = field(init=False)
        _architecture: tuple[ImageBackbone, ResNetPlan | None] = field(init=False)
        classes_: np.ndarray = field(init=False)

    _choices: ClassVar[dict[str, tuple[type[Settings], ...]]] = ViaShapEstimator._choices | {
        "backbone": IMAGE_BACKBONES
    }

    @classmethod
    def paper(cls, backbone: str = "resnet18", **params: Any) -> Self:
        """The published setting, unimproved. `params` override it, and may be nested: `backbone__width=16`."""
        check_option(backbone, tuple(option.name for option in PAPER_IMAGE_BACKBONES), "The paper's backbone")
        loss = ShapleyLoss(beta=8.0, coalitions=4, pair_difference=False, link="both")
        model = cls(backbone, shapley_loss=loss, optimizer="adam", learning_rate=1e-3, batch_size=64, patience=10)
        return model.set_params(backbone__head="plain").set_params(**params)

    @in_float32()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from labelled images. A folder with one subfolder for each class needs no `y`."""
        backbone, loss = self._checked("backbone"), self._checked("shapley_loss")
        check_option(loss.link, ("prediction", "both"), "For images, link")
        check_option(self.optimizer, ("auto", "adam"), "optimizer")
        check_option(self.crop, (True, False), "crop")
        check_option(self.flip, (True, False), "flip")
        warm_up_epochs = check_whole(self.warm_up_epochs, "warm_up_epochs", least=0)
        if X_val is None and y_val is not None:
            raise ValueError("y_val needs X_val: pass both, or neither.")
        size, choices = check_image_size(self.image_size), self._schedule_choices()

        images = read_images(X, size)
        y, weights = given_labels(X, y, images, "y"), check_weights(sample_weight, len(images))
        labels, share = LogLoss.fit(y, len(images)), held_out_share(self.validation_fraction, len(images))
        layout, codes = patch_layout(images.shape, self.patch_size, labels.outputs), labels.encode(y, len(images))
        factors = labels.class_weights(self.class_weight, codes, weights)
        rows, validation = labelled_rows(images, codes, weights * factors[codes]), None
        scaler, contents = PixelScaler.fit(images, rows.positions), [images.fingerprint(), codes, weights]
        if X_val is not None:
            held = read_images(X_val, size, images.shape, "X_val")
            scaler.check_range(held, "X_val")
            codes = labels.encode(given_labels(X_val, y_val, held, "y_val"), len(held), "y_val")
            validation, contents = labelled_rows(held, codes, factors[codes]), [*contents, held.fingerprint(), codes]
        run = self._start_run(*contents)
        if validation is None:
            rows, validation = hold_out(rows, share, run.seed)

        with self._threads():
            network, plan = start_network(backbone, layout, run.seed)
            problem = ImageProblem(
                rows, validation, scaler, self.crop, self.flip, self.optimizer, plan is not None, choices, run
            )
            history = fit_images(problem, network, labels, loss, warm_up_epochs)
        scorer = ImageScorer(network, scaler, labels, resize=size is not None)
        self._finish_fit(history, _scorer=scorer, _architecture=(clone(backbone), plan), classes_=labels.classes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw score: the log-odds of `classes_[1]`, or (images, classes) logits for three or more classes."""
        check_is_fitted(self)
        with self._threads():
            scores = self._scorer.scores(self._scorer.read(X), scoring_device(self.device))
        return scores if self._scorer.labels.outputs > 1 else scores[:, 0]

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. A folder with one subfolder for each class needs no `y`."""
        check_is_fitted(self)
        return super().score(X, given_labels(X, y, self._scorer.read(X), "y"), sample_weight)

    def explain(self, X: Any) -> ImageExplanation:
        """Each image's raw score, split into a base and one value for each patch. `.index` names a folder's files."""
        check_is_fitted(self)
        with self._threads():
            return self._scorer.explanation(self._scorer.read(X), scoring_device(self.device))

    def audit(
        self,
        X: Any,
        *,
        output: Any = "predicted",
        max_coalitions: int | None = None,
        tolerance: float = TOLERANCE,
        random_state: int | None = 0,
    ) -> Audit:
        """Compare the maps for one class, by default each image's predicted one, with the true Shapley values.

        As `ViaShapClassifier.audit`. None allows 65,536 coalitions an image, and more past 1,024 patches. Each is a
        pass through the network, so audit about ten images.
        """
        explanation, options = self.explain(X), {"tolerance": tolerance, "random_state": random_state}
        with self._threads():
            return audit_maps(self._scorer, explanation, scoring_device(self.device), output, max_coalitions, **options)

    def curves(
        self, X: Any, rivals: Mapping[str, Any] | None = None, *, steps: int = 20, random_state: int | None = 0
    ) -> Curves:
        """Inclusion and exclusion curves of the maps for the predicted class, beside a random order.

        `rivals` maps a name to another explanation of the same images, or to an array shaped like its values.
        """
        check_is_fitted(self)
        images, device = self._scorer.read(X), scoring_device(self.device)
        with self._threads():
            return curves_of(self._scorer, images, device, rivals or {}, steps, random_state)

    @property
    def baseline_(self) -> np.ndarray:
        """The image in which every patch is absent. Paint its patches into an image to get a coalition's worth."""
        check_is_fitted(self)
        colour = self._scorer.scaler.colour.numpy()
        is_bytes = np.isin(colour, np.arange(256)).all()
        return np.full(self._scorer.network.layout.shape, colour, np.uint8 if is_bytes else np.float32)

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
        }
        return state, weights_of(network=scorer.network, pixels=scorer.scaler)

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        labels, plan = LogLoss(**state["target"]), state["plan"] and ResNetPlan(**state["plan"])
        layout = patch_layout(state["shape"], state["patch_size"], labels.outputs)
        network = restore(lambda: build_network(state["backbone"], layout, plan), arrays, "network.")
        scaler = restore(lambda: PixelScaler(layout.shape[2]), arrays, "pixels.")
        self._scorer, self._architecture = (
            ImageScorer(network, scaler, labels, state["resize"]),
            (state["backbone"], plan),
        )
        self.classes_ = labels.classes
