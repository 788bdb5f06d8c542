"""What Relax and TensorIR share: modules, spans, structural comparison and the pass infrastructure."""

from .._node import Attrs, Node
from . import container, diagnostics, instrument, transform
from .base import (
    SourceName,
    Span,
    assert_structural_equal,
    load_json,
    save_json,
    structural_equal,
    structural_hash,
)
from .container import Array, Map
from .expr import BaseFunc, GlobalVar, Op, PrimExpr, Range, RelaxExpr
from .global_info import DeviceMesh, DummyGlobalInfo, GlobalInfo, VDevice
from .module import IRModule
from .op import register_op_attr
from .type import EnvFunc, FuncType, PointerType, PrimType, TupleType, Type

DictAttrs = Attrs

__all__ = [
    "Array",
    "Attrs",
    "BaseFunc",
    "DeviceMesh",
    "DictAttrs",
    "DummyGlobalInfo",
    "EnvFunc",
    "FuncType",
    "GlobalInfo",
    "GlobalVar",
    "IRModule",
    "Map",
    "Node",
    "Op",
    "PointerType",
    "PrimExpr",
    "PrimType",
    "Range",
    "RelaxExpr",
    "SourceName",
    "Span",
    "TupleType",
    "Type",
    "VDevice",
    "assert_structural_equal",
    "container",
    "diagnostics",
    "instrument",
    "load_json",
    "make_node",
    "register_op_attr",
    "save_json",
    "structural_equal",
    "structural_hash",
    "transform",
]


def make_node(type_key: str, **fields: object) -> Attrs:
    """Attributes for a call or a function. `type_key` is TVM's name for their class, and is not needed here."""
    return Attrs(fields)
