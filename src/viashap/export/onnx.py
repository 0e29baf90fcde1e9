"""The whole ONNX graph: the encoder and the output's units in float64, around the model's values in float32."""

import json
from importlib.metadata import version
from itertools import count

import numpy as np
import onnx
from google.protobuf.message import DecodeError, EncodeError
from onnx import TensorProto, helper

from viashap.losses.log_link import LogLink
from viashap.model.base import Model
from viashap.model.onnx_cells import write_numbers
from viashap.nodes import OPSET, Nodes
from viashap.notices import InputError
from viashap.tables.columns import Category

_OUTPUTS = ("score", "values")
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
    encoder, exposure = model.encoder, model.loss.exposure_name if isinstance(model.loss, LogLink) else None
    outputs = _OUTPUTS if exposure is None else (*_OUTPUTS, "prediction")
    given = list(dict.fromkeys([*encoder.names, *filter(None, [exposure])]))
    inputs = dict(zip(given, _input_names(given, outputs), strict=True))
    names = [inputs[name] for name in encoder.names]
    prefix = "viashap/"
    while any(name.startswith(prefix) for name in inputs.values()):
        prefix += "/"
    node = Nodes(f"{prefix}{number}" for number in count())

    numbers = write_numbers(node, names, encoder)
    values = node("Mul", node.cast(model.write_values(node, numbers), np.float64), model.scale)
    # Python refuses an infinity. A graph cannot, so it gives that row NaN rather than the score of a clipped value.
    faults = node("ReduceSum", node("Where", node("IsInf", numbers), np.nan, 0.0), [1])
    values = node("Add", values, node("Unsqueeze", faults, [2]))
    score = node("Add", node("ReduceSum", values, [1], keepdims=0), model.base)
    last_axis = [model.loss.outputs] if model.loss.outputs > 1 else []
    shapes = {"score": last_axis, "values": [len(names), *last_axis]}
    for result, name in zip((score, values), _OUTPUTS, strict=True):
        node("Reshape", result, [-1, *shapes[name]], output=name)

    if exposure is not None:
        # As an infinity does, an exposure that Python would refuse gives NaN.
        checked = node("Where", node("Greater", inputs[exposure], 0.0), inputs[exposure], np.nan)
        node("Mul", node("Exp", "score"), checked, output="prediction")

    kinds = [TensorProto.STRING if isinstance(column, Category) else TensorProto.DOUBLE for column in encoder.columns]
    graph = helper.make_graph(
        node.written,
        "viashap",
        [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in zip(names, kinds, strict=True)],
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shapes.get(name, [])]) for name in outputs],
    )
    if exposure is not None and exposure not in encoder.names:
        # An input with a default is optional.
        graph.input.append(helper.make_tensor_value_info(inputs[exposure], TensorProto.DOUBLE, ["rows or 1"]))
        graph.initializer.append(helper.make_tensor(inputs[exposure], TensorProto.DOUBLE, [1], [1.0]))
    proto = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET), *(helper.make_opsetid(*each) for each in node.domains())],
        ir_version=_IR_VERSION,
        producer_name="viashap",
        producer_version=version("viashap"),
    )
    columns = [{"name": c.name, "input": name, "kind": c.kind} for c, name in zip(encoder.columns, names, strict=True)]
    facts = model.loss.description | {"columns": columns, "base": model.base.tolist(), "base_name": model.base_name}
    facts |= {} if exposure is None else {"exposure": {"name": exposure, "input": inputs[exposure]}}
    helper.set_model_props(proto, {"viashap": json.dumps(facts, default=str)})
    return proto


def _input_names(columns: list[str], outputs: tuple[str, ...]) -> list[str]:
    """The columns' own names. A graph has one namespace, so one that an output has, or none, gains an underscore."""
    names, taken = [], {*columns, *outputs, ""}
    for name in columns:
        if name in (*outputs, ""):
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names
