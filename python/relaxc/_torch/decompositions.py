"""How PyTorch is to break up the operators that the table lacks."""

import contextlib
import functools
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch._refs
from torch._export.utils import _collect_all_valid_cia_ops_for_aten_namespace, _special_op_to_preserve_cia
from torch._functorch import config as functorch_config
from torch.export import ExportedProgram
from torch.export.exported_program import _override_composite_implicit_decomp

from . import ops  # noqa: F401  It fills the table.
from .encoder_layer import encoder_layer
from .table import COMPLEX_TRANSLATORS, TRANSLATORS, name_of
from .tensors import unsupported

Decompositions = dict[Any, Callable[..., Any]]


def _is_wanted(operator: Any) -> bool:
    name = name_of(operator)
    return isinstance(operator, torch._ops.OpOverload) and name not in TRANSLATORS and name not in COMPLEX_TRANSLATORS


@functools.cache
def _composites() -> frozenset[Any]:
    """The operators that PyTorch itself defines by others, and can be told to leave whole."""
    return frozenset(_collect_all_valid_cia_ops_for_aten_namespace())


@functools.cache
def of_primitives() -> Decompositions:
    """For the operators that have kernels of their own."""
    table = {**torch._decomp.decomposition_table, **torch._decomp._core_aten_decompositions_post_autograd()}
    table[torch.ops.aten._transformer_encoder_layer_fwd.default] = encoder_layer
    return {
        operator: rule
        for operator, rule in table.items()
        if _is_wanted(operator) and operator not in _composites() and not operator._schema.is_mutable
    }


def _for_export() -> Decompositions:
    """`run_decompositions` leaves whole every composite operator that is not listed."""
    return {
        operator: rule for operator, rule in torch.export.default_decompositions().items() if _is_wanted(operator)
    } | (of_primitives())


def decomposed(program: ExportedProgram) -> ExportedProgram:
    """`program` as a functional graph, of operators that are in the table or cannot be broken up."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # PyTorch's own code raises them.
            return program.run_decompositions(_for_export())
    except Exception as error:
        at = re.search(r"While executing .*target=torch\.ops\.(\w+)\.([\w.]+?)(?:\.default)?\]", str(error))
        what, reason = f"`{at[1]}::{at[2]}`" if at else "the program", str(error).partition("\n")[0]
        raise unsupported(f"PyTorch cannot break up {what}: {type(error).__name__}: {reason}") from error


@contextlib.contextmanager
def keeping_composites() -> Iterator[None]:
    """Meanwhile, tracing leaves whole the composite operators in the table, such as `linear` and attention.

    It also makes the tokens that order effects inside the graph. As arguments, they would be None in each call.
    """
    kept = {operator: _special_op_to_preserve_cia for operator in _composites() if not _is_wanted(operator)}
    with _override_composite_implicit_decomp(kept), functorch_config.patch(unlift_effect_tokens=True):
        yield
