"""The whole ONNX graph: the encoder and the output's units in float64, around the network in float32."""

import json
from functools import partial
from importlib.metadata import version
from itertools import count

import numpy as np
import onnx
from onnx import TensorProto, helper

from viashap.estimators.onnx.exact import exact_values
from viashap.estimators.onnx.learned import learned_values
from viashap.estimators.onnx.nodes import OPSET, Nodes
from viashap.estimators.scorer import Scorer
from viashap.estimators.targets import Target
from viashap.kernels.lanes import LANES
from viashap.networks.exact import ExactNetwork
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, Column
from viashap.tables.encoder import Encoder

_OUTPUTS = ("score", "values")
_CHUNK_FLOATS = 2**17  # in the exact backbone's largest tensor, which then stays in the cache
_LEARNED_CHUNK_ROWS = 256
_IR_VERSION = 9  # the oldest that has this opset
_BLANK = r"[\s\x0b\x1c-\x1f\x85\p{Z}]*"  # what Python's `strip` leaves nothing of


def build_model(scorer: Scorer, target: Target) -> onnx.ModelProto:
    encoder, names = scorer.encoder, _input_names(scorer.encoder.names)
    prefix = "viashap/"
    while any(name.startswith(prefix) for name in names):
        prefix += "/"
    node = Nodes(f"{prefix}{number}" for number in count())

    cells = [_read(node, name, column) for name, column in zip(names, encoder.columns, strict=True)]
    numbers = node("Concat", *(node("Unsqueeze", each, [1]) for each in cells), axis=1)
    values = _values(node, _scale(node, numbers, encoder), scorer)
    values = node("Mul", node("Cast", values, to=TensorProto.DOUBLE), scorer.scale)
    # Python refuses an infinity. A graph cannot, so it gives that row NaN rather than the score of a clipped value.
    faults = node("ReduceSum", node("Where", node("IsInf", numbers), np.nan, 0.0), [1])
    values = node("Add", values, node("Unsqueeze", faults, [2]))
    score = node("Add", node("ReduceSum", values, [1], keepdims=0), scorer.base)
    last_axis = [target.outputs] if target.has_output_axis else []
    shapes = {"score": last_axis, "values": [len(names), *last_axis]}
    for result, name in zip((score, values), _OUTPUTS, strict=True):
        node("Reshape", result, [-1, *shapes[name]], output=name)

    kinds = [TensorProto.STRING if isinstance(column, Category) else TensorProto.DOUBLE for column in encoder.columns]
    graph = helper.make_graph(
        node.written,
        "viashap",
        [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in zip(names, kinds, strict=True)],
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shapes[name]]) for name in _OUTPUTS],
    )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=_IR_VERSION,
        producer_name="viashap",
        producer_version=version("viashap"),
    )
    columns = [{"name": c.name, "input": name, "kind": c.kind} for c, name in zip(encoder.columns, names, strict=True)]
    facts = target.description | {"columns": columns, "base": scorer.base.tolist()}
    helper.set_model_props(model, {"viashap": json.dumps(facts, default=str)})
    return model


def _input_names(columns: list[str]) -> list[str]:
    """The columns' own names. A graph has one namespace, so one that an output has, or none, gains an underscore."""
    names, taken = [], {*columns, *_OUTPUTS, ""}
    for name in columns:
        if name in (*_OUTPUTS, ""):
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names


def _read(node: Nodes, name: str, column: Column) -> str:
    """`Column.read`: float64, with levels as their codes."""
    if not isinstance(column, Category):
        return name
    # The graph only looks text up, so it lists the other spellings that Python takes for a level.
    known = [level for level in column._codes if level is not None]
    others = [text for level in known for text in (f"{level}.0", f"{level}.00", level.lower(), level.upper())]
    keys = list(dict.fromkeys([*known, *(text for text in others if as_level(text) in column._codes)]))
    codes = column.read(np.array(keys, dtype=object)).tolist()
    lookup = {"keys_strings": keys, "values_floats": codes, "default_float": Category.UNSEEN}
    code = node("Cast", node("LabelEncoder", name, domain="ai.onnx.ml", **lookup), to=TensorProto.DOUBLE)
    return node("Where", node("RegexFullMatch", name, pattern=_BLANK), np.nan, code)


def _scale(node: Nodes, numbers: str, encoder: Encoder) -> str:
    """`Encoder.scale`."""
    centre, scale, low, high, has_missing = encoder.statistics
    clipped = node("Min", node("Max", numbers, low), high)
    scaled = node("Div", node("Sub", node("Div", clipped, 2.0), centre / 2), scale / 2)
    filled = node("Where", node("IsNaN", numbers), np.where(has_missing > 0, np.nan, 0), scaled)
    return node("Cast", filled, to=TensorProto.FLOAT)


def _values(node: Nodes, x: str, scorer: Scorer) -> str:
    """A network holds thousands of numbers for each row, so rows go through it in a loop. Zeros fill the last chunk."""
    network, columns, outputs = scorer.network, len(scorer.encoder.columns), len(scorer.scale)
    if isinstance(network, ExactNetwork):
        step = partial(exact_values, network=network, references=scorer.reference_rows(None).numpy())
        most_rows = max(1, _CHUNK_FLOATS // max(1, len(network.slot_column) * max(LANES, outputs)))
    else:
        step, most_rows = partial(learned_values, network=network, columns=columns), _LEARNED_CHUNK_ROWS
    rows = node("Shape", x, end=1)
    at_least_one = node("Max", rows, [1])
    size = node("Min", at_least_one, [most_rows])
    padded_rows = node("Mul", node("Div", node("Add", at_least_one, node("Sub", size, [1])), size), size)
    padded = node("Pad", x, node("Concat", [0, 0], node("Sub", padded_rows, rows), [0], axis=0))
    chunks = node("Reshape", padded, node("Concat", [-1], size, [columns], axis=0))
    return node("Slice", node("Reshape", node.map(chunks, step), [-1, columns, outputs]), [0], rows, [0])
