"""What ONNX Runtime's extension module has, the exceptions above all."""

from .. import *  # noqa: F403
from .. import NotImplemented as NotImplemented
