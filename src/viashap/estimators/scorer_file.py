"""A tabular model's fitted state, to and from the fields and tensors of a model file."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viashap.estimators.model_file import restore
from viashap.estimators.scorer import Scorer
from viashap.estimators.targets import Labels, Quantities, Target
from viashap.games.value_functions import Baseline
from viashap.kernels.runtime import kernel_threads
from viashap.networks.backbones import Exact
from viashap.networks.base import ShapleyNetwork
from viashap.networks.exact import ExactNetwork
from viashap.networks.grid import Grid
from viashap.networks.learned import Layout, LearnedNetwork
from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table
from viashap.training.fit_learned import build_game


def layout_of(encoder: Encoder, target: Target) -> Layout:
    return Layout(
        level_counts=encoder.level_counts,
        has_missing=[column.has_missing for column in encoder.columns],
        varies=[column.low < column.high or column.has_missing for column in encoder.columns],
        outputs=target.outputs,
        is_centred=target.task == "multiclass",
    )


def scorer_to_file(
    scorer: Scorer, target: Target, backbone: Any, value_function: Any
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    grids = [m for m in [*scorer.network.modules(), *scorer.value_function.modules()] if isinstance(m, Grid)]
    state = {
        "encoder": scorer.encoder.to_dict(),
        "target": asdict(target),
        "backbone": backbone,
        "value_function": value_function,
        "grid_sizes": grids[0].sizes if grids else [],
        "block_columns": scorer.network.block_columns if isinstance(scorer.network, ExactNetwork) else None,
    }
    arrays = {"scale": scorer.scale, "shift": scorer.shift, "background": scorer.background}
    tensors = {name: torch.tensor(array) for name, array in arrays.items() if array is not None}
    tensors |= scorer.network.state_dict(prefix="network.") | scorer.value_function.state_dict(prefix="game.")
    return state, tensors


def scorer_from_file(state: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[Scorer, Target, Any, Any]:
    encoder = Encoder.from_dict(state["encoder"])
    target = Labels(**state["target"]) if "classes" in state["target"] else Quantities(**state["target"])
    backbone, value_function, sizes = state["backbone"], state["value_function"], state["grid_sizes"]
    layout, columns = layout_of(encoder, target), len(encoder.columns)
    scale, shift = tensors["scale"].double().numpy(), tensors["shift"].double().numpy()
    background = tensors["background"].double().numpy() if "background" in tensors else None
    if (sizes and len(sizes) != columns) or not scale.shape == shift.shape == (target.outputs,):
        raise ValueError("its columns or outputs do not match its tensors")

    def build_network() -> ShapleyNetwork:
        if isinstance(backbone, Exact):
            return ExactNetwork(sizes, state["block_columns"], target.outputs)
        return LearnedNetwork(backbone, layout, sizes, may_gate=isinstance(value_function, Baseline))

    reference = torch.from_numpy(
        np.zeros((1, columns), np.float32) if background is None else encoder.scale(background)
    )
    network = restore(build_network, tensors, "network.")
    game = restore(lambda: build_game(value_function, layout, sizes, reference), tensors, "game.")
    scorer = Scorer(encoder, network, game, scale, shift, background)

    # Compile the kernels now: a web server forks after loading, and a child must not inherit a half-done compilation.
    with kernel_threads(1):
        row = as_table(encoder.baseline())
        scorer.scores(row)
        scorer.values(row)
    return scorer, target, backbone, value_function
