"""Builds the small ONNX graphs of the sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper
from zoo.catalogue import Feed

Shape = Sequence[int]


@dataclass(frozen=True)
class Case:
    label: str
    model: onnx.ModelProto
    feed: Feed


class Graph:
    """Values are names. With `is_dynamic`, the axes that an input calls `free` are compiled for any extent."""

    def __init__(self, *, is_dynamic: bool) -> None:
        self.rng = np.random.default_rng(0)
        self._is_dynamic = is_dynamic
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._feed: Feed = {}

    def noise(self, shape: Shape) -> NDArray[np.float32]:
        return self.rng.standard_normal(shape, np.float32)

    def input(self, shape: Shape, free: Sequence[int] = ()) -> str:
        return self.given(self.noise(shape), free)

    def given(self, array: NDArray[Any], free: Sequence[int] = ()) -> str:
        """Free axes at the same position and of the same extent share a symbol."""
        name = f"input{len(self._feed)}"
        shape = [f"axis{i}_{n}" if self._is_dynamic and i in free else n for i, n in enumerate(array.shape)]
        self._inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        self._feed[name] = array
        return name

    def constant(self, values: ArrayLike, dtype: str | None = None) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def weight(self, *shape: int, depth: int | None = None) -> str:
        """Scaled so that a sum of `depth` products with it stays near 1."""
        return self.constant(self.noise(shape) / math.sqrt(depth or math.prod(shape[1:])))

    def __call__(self, op_type: str, /, *inputs: str, results: int = 1, **attributes: Any) -> str:
        """Adds a node, and returns its first result."""
        names = [f"value{len(self._nodes)}_{i}" for i in range(results)]
        self._nodes.append(helper.make_node(op_type, inputs, names, **attributes))
        return names[0]

    def finish(self, label: str, output: str, opset: int) -> Case:
        graph = helper.make_graph(
            self._nodes, "case", self._inputs, [onnx.ValueInfoProto(name=output)], self._constants
        )
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
        return Case(label, onnx.shape_inference.infer_shapes(model), self._feed)
