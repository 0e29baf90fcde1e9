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

    def __call__(self, operator: str, *arguments: Any, output: str | None = None, **attributes: Any) -> str:
        inputs = list(map(self.named, arguments))
        output = output or next(self.names)
        self.written.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def domains(self) -> list[tuple[str, int]]:
        """The other operator sets that the graph needs, with their versions. Only free text needs onnxruntime's own."""
        has_text = any(node.domain == "com.microsoft" for node in self.written)
        return [("ai.onnx.ml", 2)] + [("com.microsoft", 1)] * has_text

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

    def map(self, items: Any, step: Callable[["Nodes", str], str]) -> str:
        """A loop that stacks `step(body, item)` for each item along the first axis. All are float32."""
        body, item = Nodes(self.names), next(self.names)
        return self("Scan", items, body=self._graph(body, [item], step(body, item)), num_scan_inputs=1)

    def sum(self, items: np.ndarray, shape: str, step: Callable[["Nodes", str], str]) -> str:
        """As `map`, but adds up results of the given `shape`."""
        if len(items) == 1:
            return step(self, self.named(items[0]))
        body, so_far, item = Nodes(self.names), next(self.names), next(self.names)
        loop = self._graph(body, [so_far, item], body("Add", so_far, step(body, item)))
        return self("Scan", self("ConstantOfShape", shape), items, body=loop, num_scan_inputs=1)

    def _graph(self, body: "Nodes", inputs: list[str], output: str) -> Any:
        *given, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*inputs, output])
        return helper.make_graph(body.written, next(self.names), given, [result])
