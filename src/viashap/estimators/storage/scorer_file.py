"""A tabular model's fitted state, to and from the fields and tensors of a model file."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from viashap.estimators.explaining import explanation_fields
from viashap.estimators.scorer import Scorer, layout_of
from viashap.estimators.storage.model_file import restore
from viashap.estimators.targets import Labels, Quantities, Target
from viashap.games.value_functions import VALUE_FUNCTIONS, Baseline, Conditional, Marginal
from viashap.kernels.runtime import kernel_threads
from viashap.limits import MAX_OUTPUTS
from viashap.networks.backbones import BACKBONES, Exact
from viashap.networks.base import ShapleyNetwork
from viashap.networks.exact import ExactNetwork
from viashap.networks.grid import Grid
from viashap.networks.learned import LearnedNetwork
from viashap.tables.columns import Category
from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table
from viashap.training.fit_learned import build_game

_WIDEST_BLOCK = 512  # columns; finding the quadrature rules takes the fourth power of this


def scorer_to_file(
    scorer: Scorer, target: Target, backbone: Any, value_function: Any
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    grids = _grids(scorer.network, scorer.value_function)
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
    """A checksum vouches for no author, and the kernels check no bounds: every size is checked before it is used."""
    encoder, target = Encoder.from_dict(state["encoder"]), _target_from_file(state["target"])
    backbone, value_function, sizes = state["backbone"], state["value_function"], state["grid_sizes"]
    layout, columns = layout_of(encoder, target), len(encoder.columns)
    _check_wiring(state, columns, len(tensors))
    scale, shift = tensors["scale"].double().numpy(), tensors["shift"].double().numpy()
    _require(scale.shape == shift.shape == (target.outputs,) and np.isfinite([scale, shift]).all(), "scale or shift")
    background = tensors["background"].double().numpy() if isinstance(value_function, Marginal) else None
    if background is not None:
        _require(
            background.shape[1:] == (columns,) and len(background) and _are_codes(background, encoder), "background"
        )

    def build_network() -> ShapleyNetwork:
        if isinstance(backbone, Exact):
            return ExactNetwork(sizes, state["block_columns"], target.outputs)
        return LearnedNetwork(backbone, layout, sizes, may_gate=isinstance(value_function, Baseline))

    reference = torch.from_numpy(
        np.zeros((1, columns), np.float32) if background is None else encoder.scale(background)
    )
    network = restore(build_network, tensors, "network.")
    game = restore(lambda: build_game(value_function, layout, sizes, reference), tensors, "game.")
    for grid in _grids(network, game):
        _require(((grid.knots.diff() > 0) | (grid.row_ranks()[1:] <= 1)).all(), "order of knots")
    scorer = Scorer(encoder, network, game, scale, shift, background)

    # Compile and cache now: a web server forks after loading, and a child must not inherit a lock on half-done work.
    with kernel_threads(1):
        row = as_table(encoder.baseline())
        scorer.scores(row)
        explanation_fields(scorer, target, row, None, None, False, torch.device("cpu"))
    return scorer, target, backbone, value_function


def _target_from_file(fields: dict[str, Any]) -> Target:
    if "classes" in fields:
        labels = Labels(**fields)
        _require(labels.classes.ndim == 1 and 2 <= len(labels.classes) <= MAX_OUTPUTS, "list of classes")
        return labels
    target = Quantities(**fields)
    _require(target.centre.shape == target.scale.shape == (target.outputs,), "list of targets")
    _require(1 <= target.outputs <= MAX_OUTPUTS, "number of targets")
    return target


def _check_wiring(state: dict[str, Any], columns: int, tensors: int) -> None:
    """What `restore` cannot see in the shapes, or would take long to find."""
    for settings, options in ((state["backbone"], BACKBONES), (state["value_function"], VALUE_FUNCTIONS)):
        _require(isinstance(settings, options), "backbone or value function")
        _require(len(getattr(settings, "hidden", ())) <= tensors, "number of layers")
        settings.check()
    sizes = state["grid_sizes"]
    _require(len(sizes) in (0, columns) and all(type(size) is int for size in sizes), "list of grid sizes")
    if isinstance(state["backbone"], Exact):
        _require(not isinstance(state["value_function"], Conditional), "value function")
        for block in state["block_columns"]:
            _require(len(set(block)) == len(block) <= _WIDEST_BLOCK and {*map(type, block)} == {int}, "block of units")


def _are_codes(background: np.ndarray, encoder: Encoder) -> bool:
    """Whether each cell of a category column is missing, unseen, or one of its codes."""
    counts = np.array(encoder.level_counts)
    codes = np.nan_to_num(background[:, counts > 0])
    return bool(((codes % 1 == 0) & (codes >= Category.UNSEEN) & (codes < counts[counts > 0])).all())


def _grids(*modules: nn.Module) -> list[Grid]:
    return [each for module in modules for each in module.modules() if isinstance(each, Grid)]


def _require(is_sound: Any, part: str) -> None:
    if not is_sound:
        raise ValueError(f"its {part} is impossible")
