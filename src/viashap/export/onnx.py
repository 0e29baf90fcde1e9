"""The whole ONNX graph: the encoder and the output's units in float64, around the model's values in float32."""

import json
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, EncodeError
from onnx import TensorProto, helper

from viashap.export.points import default_card
from viashap.model.base import Model
from viashap.model.onnx_cells import write_numbers
from viashap.nodes import OPSET, Nodes
from viashap.notices import InputError
from viashap.review.card import Card
from viashap.tables.columns import Category, Column, Quantity

_IR_VERSION = 9  # the oldest that has this opset


def serialised(model: Model) -> bytes:
    try:
        graph = _build_graph(model)
        if graph.ByteSize() <= onnx.checker.MAXIMUM_PROTOBUF:
            return graph.SerializeToString()
    except (DecodeError, EncodeError):  # how protobuf refuses to copy so large a part
        pass
    raise InputError("This model's graph is past ONNX's limit of 2 GB. Fit fewer members, or serve it from Python.")


def _build_graph(model: Model) -> onnx.ModelProto:
    encoder = model.encoder
    exposure = model.loss.exposure_name
    shapes = _output_shapes(model)
    given = list(dict.fromkeys([*encoder.names, *filter(None, [exposure])]))
    inputs = dict(zip(given, _input_names(given, tuple(shapes)), strict=True))
    prefix = "viashap/"
    while any(name.startswith(prefix) for name in inputs.values()):
        prefix += "/"
    node = Nodes(f"{prefix}{number}" for number in count())
    _write_outputs(node, model, inputs, shapes)

    graph = helper.make_graph(
        node.written,
        "viashap",
        [helper.make_tensor_value_info(inputs[each.name], _input_type(each), ["rows"]) for each in encoder.columns],
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape]) for name, shape in shapes.items()],
    )
    if exposure is not None and exposure not in encoder.names:
        graph.input.append(helper.make_tensor_value_info(inputs[exposure], TensorProto.DOUBLE, ["rows or 1"]))
        # An input with a default is optional. As in `predict`, only a model that had its exposure beside X gives rates.
        if model.loss.exposure_position is None:
            graph.initializer.append(helper.make_tensor(inputs[exposure], TensorProto.DOUBLE, [1], [1.0]))
    proto = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET), *(helper.make_opsetid(*each) for each in node.domains())],
        ir_version=_IR_VERSION,
        producer_name="viashap",
        producer_version=version("viashap"),
    )
    helper.set_model_props(proto, {"viashap": json.dumps(_metadata(model, inputs), default=str)})
    return proto


def _output_shapes(model: Model) -> dict[str, list[int]]:
    """The axes of each output, after that of the rows."""
    loss = model.loss
    last_axis = [loss.outputs] if loss.outputs > 1 else []
    shapes = {"score": last_axis, "values": [len(model.encoder.names), *last_axis]}
    if loss.exposure_name is not None or loss.bounds is not None:
        shapes["prediction"] = last_axis
    if _whole_card(model) is not None:
        shapes["points"] = []
    return shapes


def _whole_card(model: Model) -> Card | None:
    card = default_card(model)
    return card if card is not None and card.is_whole else None


def _write_outputs(node: Nodes, model: Model, inputs: dict[str, str], shapes: dict[str, list[int]]) -> None:
    numbers = write_numbers(node, [inputs[name] for name in model.encoder.names], model.encoder)
    values = node("Mul", node.cast(model.write_values(node, numbers), np.float64), model.scale)
    # Python refuses an infinity. A graph cannot, so it gives that row NaN rather than the score of a clipped value.
    faults = node("ReduceSum", node("Where", node("IsInf", numbers), np.nan, 0.0), [1])
    values = node("Add", values, node("Unsqueeze", faults, [2]))
    node("Reshape", values, [-1, *shapes["values"]], output="values")
    score = node("Add", node("ReduceSum", values, [1], keepdims=0), model.base)
    node("Reshape", score, [-1, *shapes["score"]], output="score")

    if model.loss.exposure_name is not None:
        # As an infinity does, an exposure that Python would refuse gives NaN.
        exposure = inputs[model.loss.exposure_name]
        checked = node("Where", node("Greater", exposure, 0.0), exposure, np.nan)
        node("Mul", node("Exp", "score"), checked, output="prediction")
    elif model.loss.bounds is not None:
        least, most = np.array(model.loss.bounds, float)
        at_least = node("Where", node("Less", "score", least), least, "score")
        node("Where", node("Greater", at_least, most), most, at_least, output="prediction")
    if (card := _whole_card(model)) is not None:
        node("Round", node("Add", node("Mul", "score", card.factor), card.offset), output="points")


def _input_type(column: Column) -> int:
    return TensorProto.STRING if isinstance(column, Category) else TensorProto.DOUBLE


def _metadata(model: Model, inputs: dict[str, str]) -> dict[str, Any]:
    columns: list[dict[str, Any]] = [
        {"name": each.name, "input": inputs[each.name], "kind": each.kind} for each in model.encoder.columns
    ]
    for described, column in zip(columns, model.encoder.columns, strict=True):
        if isinstance(column, Quantity) and column.reads_local_times:
            described["zone"] = column.zone
    facts = model.loss.description | {"columns": columns, "base": model.base.tolist(), "base_name": model.base_name}
    if (exposure := model.loss.exposure_name) is not None:
        facts["exposure"] = {
            "name": exposure,
            "input": inputs[exposure],
            "required": model.loss.exposure_position is not None,
        }
    return facts


def _input_names(columns: list[str], outputs: tuple[str, ...]) -> list[str]:
    """The columns' own names. A graph has one namespace, so one that an output has, or none, gains an underscore."""
    names = []
    taken = {*columns, *outputs, ""}
    for name in columns:
        if name in (*outputs, ""):
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names
