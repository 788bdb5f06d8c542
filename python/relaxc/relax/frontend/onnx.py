"""Importing ONNX."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ... import _core, _parts
from ..._compile import Folders, _encode_folders, _encode_path
from ...error import _invalid_argument
from ...ir import IRModule
from ...tir import Var
from ..transform import BindSymbolicVars

__all__ = ["from_onnx"]


def from_onnx(
    model: Any,
    shape_dict: Mapping[str, Sequence[int | str]] | None = None,
    dtype_dict: Any = None,
    opset: int | None = None,
    keep_params_in_input: bool = False,
    sanitize_input_names: bool = True,
    *,
    allow_links_into: Folders = (),
) -> IRModule:
    """A module whose `main` computes the model, with named dimensions as symbols and weights as constants.

    Args:
        model: An `onnx.ModelProto`, its bytes, or its path.
        shape_dict: Shapes by input name. A number in the place of a named dimension fixes that dimension.
        dtype_dict, opset, sanitize_input_names: Not needed: the model's own dtypes, opset and names are used.
        keep_params_in_input: Makes the tensors of floats the last parameters of `main`, not constants. Its attribute
            `num_input` then counts the others, and `params` holds them, for `detach_params`.
        allow_links_into: A folder, or several, to which symbolic links may lead the model's external data.
    """
    module: IRModule
    if isinstance(model, str | os.PathLike):
        module = _core.load(_encode_path(model), _encode_folders(allow_links_into))
    elif isinstance(model, bytes) or hasattr(model, "SerializeToString"):
        module = _core.import_onnx(model if isinstance(model, bytes) else model.SerializeToString())
    else:
        raise _invalid_argument(f"a model is a ModelProto, bytes or a path, not {type(model).__name__}")

    declared = {param.name_hint: list(param.struct_info.shape or ()) for param in module["main"].params}
    sizes: dict[str, int] = {}
    for name, shape in (shape_dict or {}).items():
        if name not in declared or len(shape) != len(declared[name]):
            raise _invalid_argument(f"the model has no input `{name}` of rank {len(shape)}")
        for extent, size in zip(declared[name], shape, strict=True):
            if isinstance(size, int) and size != (
                sizes.setdefault(extent.name, size) if isinstance(extent, Var) else extent
            ):
                raise _invalid_argument(f"`{name}` cannot have the shape {tuple(shape)}")
    module = BindSymbolicVars(sizes)(module) if sizes else module
    if keep_params_in_input:
        module["main"] = _parts.with_weights_as_params(module["main"])
    return module
