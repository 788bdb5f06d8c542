"""A call, in Relax, of a kernel that a tensor expression defines."""

from collections.abc import Callable, Mapping
from typing import Any

from .. import _parts, relax, tir
from ..error import _invalid_argument
from ._operation import placeholder
from ._tensor import Tensor


def kernel_call(
    func: Callable[..., Any],
    /,
    *args: Any,
    primfunc_name_hint: str | None = None,
    primfunc_attrs: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> tuple[str, tir.PrimFunc, relax.Tuple, relax.StructInfo]:
    """Runs `func` with a placeholder for each tensor. Gives the kernel's name, itself, its arguments and results."""
    values: list[relax.Expr] = []
    inputs: list[Tensor] = []

    def converted(arg: Any) -> Any:
        if isinstance(arg, Mapping):
            return {key: converted(item) for key, item in arg.items()}
        if isinstance(arg, list | tuple):
            return type(arg)(converted(item) for item in arg)
        if not isinstance(arg, relax.Expr):
            return arg
        if isinstance(arg, relax.StringImm | relax.DataTypeImm):
            return arg.value
        match info := arg.struct_info:
            case relax.TupleStructInfo():
                return [converted(relax.BlockBuilder().normalize(field)) for field in arg]
            case relax.ShapeStructInfo() if info.values is not None:
                return list(info.values)
            case relax.PrimStructInfo() if info.value is not None:
                return info.value
            case relax.TensorStructInfo() if isinstance(info.shape, relax.ShapeExpr) and info.dtype:
                values.append(arg)
                inputs.append(placeholder(info.shape.values, info.dtype, getattr(arg, "name_hint", "constant")))
                return inputs[-1]
        raise _invalid_argument(f"a tensor expression needs to know more of `{arg}` than {info}; use `match_cast`")

    result = func(*converted(args), **converted(kwargs))
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    if not outputs or not all(isinstance(each, Tensor) for each in outputs):
        raise _invalid_argument(f"a tensor expression gives a `te.Tensor` or several, not {result!r}")
    kernel, scalars = _parts.kernel_of([each._buffer for each in inputs], [each._buffer for each in outputs])
    types = [relax.TensorStructInfo(each.shape, each.dtype) for each in outputs]
    name = primfunc_name_hint or getattr(func, "__name__", "compute")
    return (
        name if name.isidentifier() else "compute",
        kernel.with_attrs(primfunc_attrs or {}),
        relax.Tuple([*values, *map(relax.PrimValue, scalars)]),
        types[0] if len(types) == 1 else relax.TupleStructInfo(types),
    )
