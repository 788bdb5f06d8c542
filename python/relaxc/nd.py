"""Tensors, under the names that earlier releases of TVM had."""

from .runtime import Tensor as NDArray
from .runtime import empty, from_dlpack
from .runtime import tensor as array

__all__ = ["NDArray", "array", "empty", "from_dlpack"]
