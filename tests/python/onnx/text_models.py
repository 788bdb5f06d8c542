"""Models in ONNX's text format, compiled ahead and compared with ONNX Runtime."""

import numpy as np
import onnx.parser
from onnx import numpy_helper
from onnx_models import peer

import relaxc


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype("float32")


def model(text, opset=18, **weights):
    """The graph `text`, with `weights` as initializers."""
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')
    proto.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return proto


def compiled(proto, **options):
    return relaxc.compile(proto.SerializeToString(), **options)


def assert_equal(actual, expected):
    """A tuple stands for a list."""
    if isinstance(expected, list):
        for mine, theirs in zip(actual, expected, strict=True):
            assert_equal(mine, theirs)
    else:
        np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-4, atol=1e-5, strict=True)


def agrees(proto, *feeds):
    """Gives the executable."""
    executable, session = compiled(proto), peer(proto)
    for feed in feeds:
        arrays = {name: np.asarray(value) for name, value in feed.items()}
        result = executable(**arrays)
        assert_equal([result] if len(proto.graph.output) == 1 else result, session.run(None, arrays))
    return executable
