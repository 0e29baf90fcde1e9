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
        inputs = [each if isinstance(each, str) else self.constant(each) for each in arguments]
        output = output or next(self.names)
        self.written.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def map(self, items: Any, step: Callable[["Nodes", str], str]) -> str:
        """A loop that stacks `step(body, item)` for each item along the first axis. All are float32."""
        body, item = Nodes(self.names), next(self.names)
        return self("Scan", items, body=self._graph(body, [item], step(body, item)), num_scan_inputs=1)

    def sum(self, items: np.ndarray, shape: str, step: Callable[["Nodes", str], str]) -> str:
        """As `map`, but adds up results of the given `shape`."""
        if len(items) == 1:
            return step(self, self.constant(items[0]))
        body, so_far, item = Nodes(self.names), next(self.names), next(self.names)
        loop = self._graph(body, [so_far, item], body("Add", so_far, step(body, item)))
        return self("Scan", self("ConstantOfShape", shape), items, body=loop, num_scan_inputs=1)

    def _graph(self, body: "Nodes", inputs: list[str], output: str) -> Any:
        *given, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in [*inputs, output])
        return helper.make_graph(body.written, next(self.names), given, [result])
