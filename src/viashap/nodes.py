"""Writing ONNX nodes as calls."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 20


class Nodes:
    """A list of nodes being written. A call gives the name of its result; arguments that are no names are constants."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self.written: list[NodeProto] = []
        self._bodies: list[Nodes] = []  # of its loops

    def __call__(self, operator: str, *arguments: Any, output: str | None = None, **attributes: Any) -> str:
        inputs = list(map(self.named, arguments))
        output = output or next(self.names)
        self.written.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def domains(self) -> list[tuple[str, int]]:
        """The other operator sets that the graph needs, with their versions. Only free text needs onnxruntime's own."""
        domains = [("ai.onnx.ml", 2)]
        if self._uses("com.microsoft"):
            domains.append(("com.microsoft", 1))
        return domains

    def named(self, value: Any) -> str:
        return value if isinstance(value, str) else self("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def cast(self, x: str, dtype: type) -> str:
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def translate(self, x: str, keys: list[Any], values: list[Any], default: Any) -> str:
        """Each item of `x` through a dictionary of text, whole numbers or floats."""
        key, value = ({str: "string", int: "int64", float: "float"}[type(each)] for each in (keys[0], default))
        lookup = {f"keys_{key}s": keys, f"values_{value}s": values, f"default_{value}": default}
        return self("LabelEncoder", x, domain="ai.onnx.ml", **lookup)

    def look_up(self, table: Any, start: np.ndarray, cells: Any, columns: np.ndarray) -> str:
        """`terms.grid.look_up`, for `start` and `columns` of any one shape."""
        row = self("Add", self("Gather", cells.row, columns), start[..., None])
        table, fraction = self.named(table), self("Unsqueeze", self("Gather", cells.fraction, columns), [-1])
        low, high = self("Gather", table, row), self("Gather", table, self("Add", row, 1))
        return self("Add", low, self("Mul", self("Sub", high, low), fraction))

    def add_at(self, total: str, positions: np.ndarray, items: str) -> str:
        """Add `items` (N, B, O) to the entries of `total` at `positions` (N,)."""
        # ScatterND would be simpler, but its threads in onnxruntime may race when an index is repeated.
        indices = self("Expand", positions.reshape(-1, 1, 1), self("Shape", items))
        return self("ScatterElements", total, indices, items, reduction="add")

    def in_chunks(
        self, x: str, most_rows: int, width: int, shape: tuple[int, int], step: Callable[["Nodes", str], str]
    ) -> str:
        """`step` from rows (B, width) to values (B, *shape), a chunk at a time. Zeros fill the last chunk."""
        rows = self("Shape", x, end=1)
        at_least_one = self("Max", rows, [1])
        size = self("Min", at_least_one, [most_rows])
        padded_rows = self("Mul", self("Div", self("Add", at_least_one, self("Sub", size, [1])), size), size)
        padded = self("Pad", x, self("Concat", [0, 0], self("Sub", padded_rows, rows), [0], axis=0))
        chunks = self("Reshape", padded, self("Concat", [-1], size, [width], axis=0))
        return self("Slice", self("Reshape", self.map(chunks, step), [-1, *shape]), [0], rows, [0])

    def texts_in_chunks(self, texts: str, size: int, width: int, step: Callable[["Nodes", str], str]) -> str:
        """`step` from texts (B,) to float64 (B, width), `size` at a time. Empty texts fill the last chunk."""
        rows = self("Shape", texts)
        # A whole chunk is added where none is partly filled, since a loop cannot run zero times.
        filling = self("Expand", np.array([""], object), self("Sub", [size], self("Mod", rows, [size])))
        chunks = self("Reshape", self("Concat", texts, filling, axis=0), [-1, size])
        results = self.map(chunks, step, TensorProto.STRING, TensorProto.DOUBLE)
        return self("Slice", self("Reshape", results, [-1, width]), [0], rows, [0])

    def map(
        self,
        items: Any,
        step: Callable[["Nodes", str], str],
        item_type: int = TensorProto.FLOAT,
        result_type: int = TensorProto.FLOAT,
    ) -> str:
        """A loop that stacks `step(body, item)` for each item along the first axis."""
        body = Nodes(self.names)
        item = next(self.names)
        loop = self._graph(body, [item], step(body, item), item_type, result_type)
        return self("Scan", items, body=loop, num_scan_inputs=1)

    def sum(self, items: np.ndarray, shape: str, step: Callable[["Nodes", str], str]) -> str:
        """As `map` in float32, but adds up results of the given `shape`."""
        if len(items) == 1:
            return step(self, self.named(items[0]))
        body = Nodes(self.names)
        so_far = next(self.names)
        item = next(self.names)
        total = body("Add", so_far, step(body, item))
        loop = self._graph(body, [so_far, item], total, TensorProto.FLOAT, TensorProto.FLOAT)
        return self("Scan", self("ConstantOfShape", shape), items, body=loop, num_scan_inputs=1)

    def _graph(self, body: "Nodes", inputs: list[str], output: str, input_type: int, output_type: int) -> Any:
        self._bodies.append(body)
        given = [helper.make_tensor_value_info(name, input_type, None) for name in inputs]
        result = helper.make_tensor_value_info(output, output_type, None)
        return helper.make_graph(body.written, next(self.names), given, [result])

    def _uses(self, domain: str) -> bool:
        return any(node.domain == domain for node in self.written) or any(body._uses(domain) for body in self._bodies)
