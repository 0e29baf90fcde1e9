"""The image study's presets, and the measurement of one run."""

import io
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from viashap.estimators.image_classifier import ViaShapImageClassifier
from viashap.estimators.image_fastshap import ImageFastShap
from viashap.explanation.outputs import one_output
from viashap.games import cosine

GALLERY_IMAGES = 6


@dataclass(frozen=True)
class Run:
    backbone: str
    width: int
    epochs: int
    warm_up_epochs: int = 0
    beta: float = 30
    patch_size: int = 2
    batch_size: int = 512
    fastshap_epochs: int = 0
    fastshap_width: int | None = None  # None is the model's
    is_published: bool = False
    mix: bool = False
    audited: int = 10  # test images

    def model(self, **params: Any) -> ViaShapImageClassifier:
        params |= {"patch_size": self.patch_size, "max_epochs": self.epochs, "random_state": 0}
        params |= {"backbone__width": self.width, "shapley_loss__beta": self.beta, "batch_size": self.batch_size}
        params |= {"warm_up_epochs": self.warm_up_epochs, "mix": self.mix}
        start = ViaShapImageClassifier.paper if self.is_published else ViaShapImageClassifier
        return start(self.backbone).set_params(**params)


@dataclass(frozen=True)
class Preset:
    runs: dict[str, Run]
    held_out: int = 1000  # training images that pick the epoch and calibrate
    coalitions: int = 2**15  # for each of two estimates; 16 patches or fewer are enumerated
    curved: int = 1000


PRESETS = {
    "cpu": Preset(
        {
            "exact_patch8_mixed": Run("exact", 48, 110, patch_size=8, batch_size=256, mix=True, audited=2),
            "exact_patch8": Run("exact", 48, 52, patch_size=8, batch_size=256, fastshap_epochs=2, fastshap_width=16),
            "exact_patch4": Run("exact", 32, 10, patch_size=4, batch_size=256),
            "resnet18_no_shapley": Run("resnet18", 32, 5, 9, beta=0, batch_size=256),
            "resnet18": Run("resnet18", 32, 5, 9, batch_size=256),
            "resnet18_narrow_no_shapley": Run("resnet18", 16, 4, beta=0, batch_size=128),
            "resnet18_narrow": Run("resnet18", 16, 4, beta=100, batch_size=128),
            "resnet18_narrow_patch8": Run("resnet18", 16, 4, beta=100, patch_size=8, batch_size=128),
            "resnet50": Run("resnet50", 8, 1, 2, batch_size=128),
            "unet": Run("unet", 16, 6, batch_size=128),
        },
        coalitions=2**13,
    ),
    "gpu": Preset(
        {
            "resnet18": Run("resnet18", 64, 30, 15, beta=100, fastshap_epochs=8),
            "resnet18_patch8": Run("resnet18", 32, 12, 8, patch_size=8),
            "resnet50": Run("resnet50", 32, 5, 8),
            "unet": Run("unet", 32, 12, 8),
        }
    ),
    "paper": Preset(
        {
            name: Run(name, 64, 200, beta=8, batch_size=64, fastshap_epochs=200, is_published=True)
            for name in ("resnet18", "resnet50", "unet")
        },
        held_out=5000,
    ),
}


class Labelled(NamedTuple):
    X: np.ndarray
    y: np.ndarray


def read_part(folder: Path, part: str, count: int | None = None) -> Labelled:
    """`<part>.parquet` has the columns `image`, an image file's bytes, and `label`."""
    frame = pd.read_parquet(folder / f"{part}.parquet")[:count]
    return Labelled(np.stack([Image.open(io.BytesIO(each)) for each in frame.image]), frame.label.to_numpy(str))


def measure(run: Run, preset: Preset, train: Labelled, test: Labelled, checkpoint: Path | None) -> dict[str, Any]:
    """Fit, or resume from `checkpoint`. Test images take no part in the fit."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    shared = {"validation_fraction": preset.held_out, "checkpoint": checkpoint}
    # On one thread, the processor's time is what the fit would take on an idle machine.
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    is_resumed, start = bool(checkpoint and checkpoint.exists()), clock()
    model = run.model(device=device, **shared).fit(*train)
    record = {
        "fit_seconds": None if is_resumed else round(clock() - start),
        "threads": torch.get_num_threads(),
        "epochs_run": model.n_iter_,
        "accuracy": model.score(*test),
    }
    audited = test.X[: run.audited]
    truth, fidelity = _fidelity(model, audited, preset.coalitions)
    maps = {"ViaSHAP": one_output(model.explain(audited)).values.reshape(truth.shape), "truth": truth}

    rivals = {}
    if run.fastshap_epochs:
        shared["checkpoint"] = checkpoint and checkpoint.with_suffix(".fastshap")
        settings = {"width": run.fastshap_width or run.width, "max_epochs": run.fastshap_epochs}
        fastshap = ImageFastShap(model, random_state=0, batch_size=run.batch_size, **settings, **shared).fit(train.X)
        rivals["FastSHAP"] = fastshap.explain(test.X[: preset.curved])
        maps["FastSHAP"] = one_output(fastshap.explain(audited)).values.reshape(truth.shape)
        fidelity["fastshap_cosine"] = cosine(maps["FastSHAP"], truth).mean()
        shown = {name: each[:GALLERY_IMAGES].round(4).tolist() for name, each in maps.items()}
        record["gallery"] = {"classes": model.predict(audited[:GALLERY_IMAGES]).tolist(), "maps": shown}
    curves = model.curves(test.X[: preset.curved], rivals)
    record["curves"] = {kind: frame.reset_index().to_dict("list") for kind, frame in vars(curves).items()}
    return record | {name: float(f"{figure:.4g}") for name, figure in fidelity.items()}


def _fidelity(model: ViaShapImageClassifier, X: np.ndarray, coalitions: int) -> tuple[np.ndarray, dict[str, float]]:
    """The true values for the predicted class, and how close the model's are."""
    players = model.explain(X[:1]).by_patch().shape[1]
    if players <= 16:
        first = second = model.audit(X, max_coalitions=2**players)
    else:
        first, second = (model.audit(X, max_coalitions=coalitions, tolerance=0, random_state=seed) for seed in (0, 1))
    values, truth = first.values, (first.truth + second.truth) / 2
    return truth, {
        "cosine": cosine(values, truth).mean(),
        "largest_error": np.abs(values - truth).max(),
        "lowest_cosine": cosine(values, truth).min(),
        # A flat map already has a high cosine if all patches help. These two figures tell that apart from fidelity.
        "flat_cosine": cosine(np.ones_like(truth) * truth.mean(1, keepdims=True), truth).mean(),
        "correlation": cosine(*(each - each.mean(1, keepdims=True) for each in (values, truth))).mean(),
    } | ({} if first is second else {"truth_agreement": cosine(first.truth, second.truth).mean()})
