"""A learned backbone's network, as ONNX nodes."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

from viashap.neural.base import ShapleyNetwork
from viashap.neural.runtime import in_float32
from viashap.nodes import OPSET, Nodes


class _Values(nn.Module):
    def __init__(self, network: ShapleyNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.network.attribute(x)


@in_float32()
def learned_values(node: Nodes, x: str, network: ShapleyNetwork, columns: int) -> str:
    """From encoded rows (B, P) to values (B, P, O)."""
    with _quiet():
        program = torch.onnx.export(
            _Values(copy.deepcopy(network)).eval().requires_grad_(False),
            (torch.zeros(3, columns),),
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = onnx.compose.add_prefix_graph(program.model_proto.graph, f"{next(node.names)}/")
    for weights in graph.initializer:
        node("Identity", onnx.numpy_helper.to_array(weights), output=weights.name)
    node("Identity", x, output=graph.input[0].name)
    for each in graph.node:
        each.ClearField("metadata_props")  # they hold the paths of this machine's source files
        each.ClearField("doc_string")
        node.written.append(each)
    return graph.output[0].name


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's remarks are about its own workings, and a user can act on none of them."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
