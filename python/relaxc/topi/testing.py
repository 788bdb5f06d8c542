"""NumPy references, to compare operators with."""

from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray


def strided_slice_python(
    data: NDArray[Any],
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] | None,
    *,
    axes: Sequence[int] | None = None,
) -> NDArray[Any]:
    """`data[begin:end:strides]` along `axes`, or along the first ones."""
    slices = [slice(None)] * data.ndim
    for i, axis in enumerate(range(len(begin)) if axes is None else axes):
        slices[axis] = slice(begin[i], end[i], None if strides is None else strides[i])
    return data[tuple(slices)]


def log_softmax_python(a_np: NDArray[Any], axis: int = 1) -> Any:
    shifted = a_np - a_np.max(axis, keepdims=True)
    return shifted - numpy.log(numpy.exp(shifted).sum(axis, keepdims=True))


def softmax_python(a_np: NDArray[Any], axis: int = 1) -> Any:
    return numpy.exp(log_softmax_python(a_np, axis))
