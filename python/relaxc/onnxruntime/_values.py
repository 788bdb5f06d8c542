"""`OrtValue`, and the ways in which ONNX Runtime names the type of an element."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._small_types import _dtype, is_small
from ..error import Error
from ._devices import OrtMemoryInfo, require_cpu
from ._errors import classified, invalid_argument, unsupported

# By ONNX's number for each.
_ELEMENTS = (
    *("undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16"),
    *("double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz"),
    *("float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2"),
)
# ONNX Runtime packs several of these in a byte, and NumPy does not.
PACKED = ("uint4", "int4", "float4e2m1", "uint2", "int2")
_IN_NUMPY = {"float": "float32", "double": "float64", "string": "object"}
_FROM_NUMPY = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0", "float4_e2m1fn": "float4e2m1"}


def dtype_named(element: str) -> Any:
    """What NumPy takes for the type that is `element` in `tensor(element)`."""
    return _dtype(element) if element == "bfloat16" or is_small(element) else _IN_NUMPY.get(element, element)


def _element_of(dtype: Any) -> str:
    element = "string" if dtype.kind in "OUS" else _FROM_NUMPY.get(dtype.name, dtype.name.replace("_", ""))
    if element not in _ELEMENTS:
        raise invalid_argument(f"ONNX has no type for the dtype {dtype}", "dtype-mismatch")
    return element


def _plain_dtype(element_type: Any) -> Any:
    """The dtype for a NumPy type or ONNX's number, whose elements must lie in memory as ONNX Runtime has them."""
    import numpy

    if not isinstance(element_type, int):
        try:
            element = _element_of(numpy.dtype(element_type))
        except TypeError:
            raise invalid_argument(f"{element_type!r} is no type of NumPy or ONNX", "dtype-mismatch") from None
    elif element_type in range(1, len(_ELEMENTS)):
        element = _ELEMENTS[element_type]
    else:
        raise invalid_argument(f"ONNX has no type numbered {element_type}", "dtype-mismatch")
    if element in (*PACKED, "string"):
        raise unsupported(f"a tensor of {element} can be made only from an array of that type")
    return numpy.dtype(dtype_named(element))


def _extents(shape: Sequence[int]) -> list[int]:
    if not all(hasattr(extent, "__index__") and extent >= 0 for extent in shape):
        raise invalid_argument(f"a shape is made of integers that are not negative, but this is {shape!r}")
    return [int(extent) for extent in shape]


class _Capsule:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


class OrtValue:
    """An input or an output: a tensor, which shares its memory with the array it is made from, or a sequence."""

    def __init__(self, value: Any, declared_type: str = "") -> None:
        self._value = value
        self._declared_type = declared_type

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Any, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """An array that is not contiguous is copied."""
        import numpy

        require_cpu(device_type)
        if not isinstance(numpy_obj, numpy.ndarray | numpy.generic):
            raise invalid_argument(f"an `OrtValue` is made from an array, not {type(numpy_obj).__name__}")
        _element_of(numpy_obj.dtype)
        return cls(numpy.asarray(numpy_obj, numpy_obj.dtype.newbyteorder("="), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Any, /, onnx_element_type: int) -> "OrtValue":
        """Takes the bits of each element of `data` as that type."""
        array, dtype = cls.ortvalue_from_numpy(data).numpy(), _plain_dtype(onnx_element_type)
        if array.itemsize != dtype.itemsize or array.dtype.hasobject:
            raise invalid_argument(f"an array of {array.dtype} cannot hold the bits of {dtype}", "dtype-mismatch")
        return cls(array.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        """Zeros. The type is NumPy's, or ONNX's number for it."""
        import numpy

        require_cpu(memory_info.name if memory_info else device_type)
        return cls(numpy.zeros(_extents(shape), _plain_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        """Takes a DLPack tensor or capsule."""
        try:
            return cls(_core.array(_core.tensor(_Capsule(data) if type(data).__name__ == "PyCapsule" else data)))
        except Error as error:
            raise classified(error) from None

    @classmethod
    def _at(cls, address: int, shape: Sequence[int], element_type: Any) -> "OrtValue":
        """Memory that the caller owns, and must keep."""
        import ctypes

        import numpy

        dtype, extents = _plain_dtype(element_type), _extents(shape)
        if not (size := math.prod(extents) * dtype.itemsize):
            return cls(numpy.empty(extents, dtype))
        if not isinstance(address, int) or address <= 0:
            raise invalid_argument(f"`buffer_ptr` must be the address of the elements, but is {address!r}")
        return cls(numpy.ndarray(extents, dtype, (ctypes.c_char * size).from_address(address)))

    def numpy(self) -> Any:
        """An array that shares the memory."""
        if not self.is_tensor():
            raise invalid_argument(f"this value is a {self.data_type()}, not a tensor", "type-mismatch")
        return self._value

    def update_inplace(self, data: Any) -> None:
        """Overwrites the elements with as many of the same type, from an array or an `OrtValue`."""
        target = self.numpy()
        source = (data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)).numpy()
        if (source.dtype, source.size) != (target.dtype, target.size):
            raise invalid_argument(
                f"cannot copy {source.dtype} of shape {source.shape} into {target.dtype} of shape {target.shape}"
            )
        if not target.flags.writeable:
            raise invalid_argument("the tensor is read-only")
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"tensor({_element_of(self._value.dtype)})" if self.is_tensor() else self._declared_type

    def element_type(self) -> int:
        """ONNX's number for it."""
        element = self.data_type().rpartition("(")[2].rstrip(")")
        return _ELEMENTS.index(element) if element in _ELEMENTS else 0

    def tensor_size_in_bytes(self) -> int:
        return int(self.numpy().nbytes)

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return hasattr(self._value, "dtype")

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor(")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.asarray(self.numpy(), dtype) if copy is None else numpy.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return _core.tensor(self.numpy()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def unwrapped(value: Any) -> Any:
    """What an `OrtValue` holds, also if it is one of the real package. Anything else is left as it is."""
    if isinstance(value, OrtValue):
        return value._value
    return value.numpy() if type(value).__name__ == "OrtValue" else value


def as_ortvalue(value: Any) -> OrtValue:
    if isinstance(value, OrtValue):
        return value
    if (array := unwrapped(value)) is value:
        raise invalid_argument(f"an `OrtValue` is needed, not {type(value).__name__}", "type-mismatch")
    return OrtValue(array)


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    if len(src) != len(dst):
        raise invalid_argument(f"cannot copy {len(src)} tensors into {len(dst)}")
    for source, target in zip(src, dst, strict=True):
        as_ortvalue(target).update_inplace(as_ortvalue(source))
