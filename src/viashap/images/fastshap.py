"""FastSHAP's explainer of an image model."""

import copy

import torch
from torch import Tensor

from viashap.fitting.progress import History
from viashap.images.backbones import start_network
from viashap.images.explanation import ImageExplanation
from viashap.images.fit import ImageProblem, patch_game
from viashap.images.patches import PatchNetwork
from viashap.images.scorer import ImageScorer
from viashap.images.sources import Images
from viashap.neural.fastshap.objective import FastShapObjective, made_efficient
from viashap.neural.runtime import training_device
from viashap.settings.image_backbones import UNet


def fit_explainer(
    problem: ImageProblem, scorer: ImageScorer, backbone: UNet, coalitions: int
) -> tuple[PatchNetwork, History]:
    layout, frozen = scorer.network.layout, scorer.on(training_device(problem.run.device))
    explainer, _ = start_network(backbone, layout, problem.run.seed)

    def predict(x: Tensor) -> Tensor:
        with explainer.precision(x):
            return frozen(x)

    return explainer, problem.solve(
        FastShapObjective(explainer, predict, patch_game(layout), layout.players, coalitions)
    )


@torch.no_grad()
def explain_with(
    explainer: PatchNetwork, scorer: ImageScorer, images: Images, device: torch.device
) -> ImageExplanation:
    frozen, explainer = scorer.on(device), copy.deepcopy(explainer).to(device)
    base = frozen(torch.zeros(1, *frozen.layout.shape, device=device))[0]
    return scorer.maps_of(images, device, lambda x: made_efficient(explainer.attribute(x), frozen(x) - base), base)
