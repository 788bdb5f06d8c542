"""Importing from PyTorch, under TVM's names. PyTorch is imported when one of them is called."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...error import _invalid_argument
from ...ir import IRModule
from ..transform import ConvertToDataflow

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.nn import Module

__all__ = ["from_exported_program", "from_fx", "relax_dynamo"]


def from_exported_program(
    exported_program: "ExportedProgram",
    *,
    keep_params_as_input: bool = False,
    unwrap_unit_return_tuple: bool = False,
    no_bind_return_tuple: bool = False,
) -> IRModule:
    """A module whose `main` computes the program, and gives its results as one flat tuple.

    Args:
        exported_program: What `torch.export.export` gives.
        keep_params_as_input: Makes the weights the last parameters of `main`, and not constants. Its attribute
            `num_input` then counts the others, and `params` holds the weights.
        unwrap_unit_return_tuple: Gives a single result as it is.
        no_bind_return_tuple: Not needed: the tuple is never bound to a variable.
    """
    import torch

    from ..._torch.exported import Export
    from ..._torch.tensors import shared

    if not isinstance(exported_program, torch.export.ExportedProgram):
        given = type(exported_program).__name__
        raise _invalid_argument(f"this takes an ExportedProgram, not {given}\nhelp: call `torch.export.export` first")
    export = Export(exported_program, takes_weights=keep_params_as_input)
    module = ConvertToDataflow()(export.module(is_flat=True, unwraps=unwrap_unit_return_tuple))
    if keep_params_as_input:
        weights = [shared(weight) for weight in export.weights]
        module["main"] = module["main"].with_attr("num_input", export.input_count).with_attr("params", weights)
    return module


def from_fx(
    model: "Module",
    input_info: Sequence[tuple[Sequence[Any], Any]],
    *,
    keep_params_as_input: bool = False,
    unwrap_unit_return_tuple: bool = False,
    no_bind_return_tuple: bool = False,
) -> IRModule:
    """A module whose `main` computes what `torch.fx.symbolic_trace` gave, or any other module that PyTorch can export.

    Args:
        model: The module.
        input_info: The shape and the dtype of each input. An extent that is a name or a `tir.Var` is symbolic.
        keep_params_as_input, unwrap_unit_return_tuple, no_bind_return_tuple: As for `from_exported_program`. A model
            that gives a tensor, and no tuple, is unwrapped anyway.
    """
    from ..._torch.exported import export_for

    program = export_for(model, input_info)
    return from_exported_program(
        program,
        keep_params_as_input=keep_params_as_input,
        unwrap_unit_return_tuple=unwrap_unit_return_tuple or program.call_spec.out_spec.is_leaf(),
    )


def relax_dynamo(pipeline: Callable[[IRModule], IRModule] | None = None) -> Callable[..., Any]:
    """A back end for `torch.compile` that applies `pipeline` to each module before compiling it."""
    from ..._torch.backend import compile_graph

    return functools.partial(compile_graph, options={"pipeline": pipeline})
