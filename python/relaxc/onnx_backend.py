"""ONNX's backend interface, for `onnx.backend.test.BackendTest(relaxc.onnx_backend)`. Needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from .error import _invalid_argument, _make
from .onnxruntime import InferenceSession

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs = [each.name for each in session.get_inputs()]
        self._results = base.namedtupledict("Outputs", [each.name for each in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a mapping, a sequence or one array. The outputs can be indexed by position or by name."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._inputs):
                raise _invalid_argument(f"the model takes the inputs {self._inputs}, but is given {len(values)}")
            inputs = dict(zip(self._inputs, values, strict=True))
        return self._results(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise _make(f"error[unsupported]: relaxc runs on CPUs, not on `{device}`", "unsupported")
        return BackendRep(InferenceSession(model))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the newest opset unless `opset_version` is given."""
        if not isinstance(inputs, Mapping):
            names = [name for name in node.input if name]
            if len(inputs) != len(names):
                raise _invalid_argument(f"the node takes the inputs {names}, but is given {len(inputs)}")
            inputs = dict(zip(names, inputs, strict=True))
        feed = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        newest = onnx.defs.onnx_opset_version() if node.domain in ("", "ai.onnx") else 1
        version = kwargs.get("opset_version", newest)
        graph = onnx.helper.make_graph([node], node.op_type, declared, outputs)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
