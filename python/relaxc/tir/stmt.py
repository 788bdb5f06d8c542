"""Statements and PrimFuncs.

Bodies are flat inside. A sequence of one statement is that statement, `Evaluate(0)` is nothing, and whatever follows a
let or a buffer in a sequence is its `body`.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from .._node import Attrs, Node, native
from ..error import _invalid_argument
from ..ir import BaseFunc, PrimExpr, PrimType, Range, Span, TupleType, Type, structural_equal
from .expr import Buffer, Operand, StringImm, Var, decl_buffer

__all__ = [
    "Allocate",
    "AssertStmt",
    "AttrStmt",
    "Block",
    "BlockRealize",
    "BufferRegion",
    "BufferStore",
    "DeclBuffer",
    "Evaluate",
    "For",
    "ForKind",
    "IfThenElse",
    "IterVar",
    "Jump",
    "LetStmt",
    "MatchBufferRegion",
    "PrimFunc",
    "SBlock",
    "SBlockRealize",
    "SeqStmt",
    "Stmt",
    "While",
]


class Stmt(Node, namespace="tir"):
    """A statement, or a sequence of them."""

    span: Span | None


class SeqStmt(Stmt):
    seq: list[Stmt]

    def __init__(self, seq: Sequence[Stmt], span: Span | None = None) -> None:
        super().__init__(native.SeqStmt(seq), span)
        self.__dict__["seq"] = list(seq)

    def __getitem__(self, index: int) -> Stmt:
        return self.seq[index]

    def __len__(self) -> int:
        return len(self.seq)


class Evaluate(Stmt):
    value: PrimExpr

    def __init__(self, value: Operand, span: Span | None = None) -> None:
        super().__init__(native.Evaluate(value), span)


class BufferStore(Stmt):
    buffer: Buffer
    value: PrimExpr
    indices: list[PrimExpr]
    predicate: PrimExpr | None

    def __init__(
        self,
        buffer: Buffer,
        value: Operand,
        indices: Sequence[Operand],
        predicate: PrimExpr | None = None,
        span: Span | None = None,
    ) -> None:
        super().__init__(native.BufferStore(buffer, value, indices, predicate), span)


class LetStmt(Stmt):
    var: Var
    value: PrimExpr
    body: Stmt

    def __init__(self, var: Var, value: Operand, body: Stmt, span: Span | None = None) -> None:
        super().__init__(native.LetStmt(var, value, body), span)


class AssertStmt(Stmt):
    condition: PrimExpr
    message: StringImm
    body: Stmt

    def __init__(self, condition: Operand, message: StringImm | str, body: Stmt, span: Span | None = None) -> None:
        super().__init__(native.AssertStmt(condition, message, body), span)


class DeclBuffer(Stmt):
    """Declares a view of memory that exists."""

    buffer: Buffer
    body: Stmt

    def __init__(self, buffer: Buffer, body: Stmt, span: Span | None = None) -> None:
        super().__init__(native.DeclBuffer(buffer, body), span)


class Allocate(Stmt):
    buffer_var: Var
    dtype: str
    extents: list[PrimExpr]
    body: Stmt

    def __init__(
        self,
        buffer_var: Var,
        dtype: str,
        extents: Sequence[Operand],
        condition: Operand,
        body: Stmt,
        annotations: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> None:
        if not structural_equal(condition, True):
            raise _invalid_argument("an allocation's condition must be True; put it inside an `IfThenElse`")
        super().__init__(native.Allocate(decl_buffer(extents, dtype, buffer_var.name, buffer_var), body), span)


class IfThenElse(Stmt):
    condition: PrimExpr
    then_case: Stmt
    else_case: Stmt | None

    def __init__(
        self, condition: Operand, then_case: Stmt, else_case: Stmt | None = None, span: Span | None = None
    ) -> None:
        super().__init__(native.IfThenElse(condition, then_case, else_case), span)


class ForKind(IntEnum):
    SERIAL = 0
    PARALLEL = 1
    VECTORIZED = 2
    UNROLLED = 3
    THREAD_BINDING = 4


class ThreadBinding(NamedTuple):
    var: Var
    thread_tag: str


class For(Stmt):
    loop_var: Var
    min: PrimExpr
    extent: PrimExpr
    kind: int
    body: Stmt
    annotations: Attrs
    step: PrimExpr | None
    _thread: str

    @property
    def thread_binding(self) -> "ThreadBinding | None":
        """The GPU thread that the loop is bound to, if any."""
        return ThreadBinding(self.loop_var, self._thread) if self.kind == ForKind.THREAD_BINDING else None

    def __init__(
        self,
        loop_var: Var,
        min: Operand,
        extent: Operand,
        kind: int,
        body: Stmt,
        thread_binding: None = None,
        annotations: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> None:
        if thread_binding is not None:
            raise _invalid_argument("a loop over GPU threads can be written only in a script")
        super().__init__(native.For(loop_var, min, extent, kind, body, annotations), span)


class While(Stmt):
    condition: PrimExpr
    body: Stmt

    def __init__(self, condition: Operand, body: Stmt, span: Span | None = None) -> None:
        super().__init__(native.While(condition, body), span)


class AttrStmt(Stmt):
    node: Any
    attr_key: str
    value: PrimExpr
    body: Stmt

    def __init__(self, node: Any, attr_key: str, value: Any, body: Stmt, span: Span | None = None) -> None:
        super().__init__(native.AttrStmt(node, attr_key, value, body), span)


class Jump(Stmt):
    """A `break`, `continue` or `return` of a script, as `kind` says."""

    kind: str
    value: PrimExpr | None


class BufferRegion(Node, namespace="tir"):
    buffer: Buffer
    region: list[Range]

    def __init__(self, buffer: Buffer, region: Sequence[Range]) -> None:
        super().__init__(native.BufferRegion(buffer, region))


class MatchBufferRegion(Node, namespace="tir"):
    buffer: Buffer
    source: BufferRegion

    def __init__(self, buffer: Buffer, source: BufferRegion) -> None:
        super().__init__(native.MatchBufferRegion(buffer, source))


class IterVar(Node, namespace="tir"):
    """An axis of a block."""

    DataPar, CommReduce, Ordered, DimInfo = 0, 2, 3, 4

    dom: Range
    var: Var
    iter_type: int
    span: Span | None

    def __init__(
        self,
        dom: Range | tuple[Operand, Operand],
        var: Var | str,
        iter_type: int,
        thread_tag: str = "",
        span: Span | None = None,
    ) -> None:
        domain = dom if isinstance(dom, Range) else Range(*dom)  # type: ignore[arg-type]
        super().__init__(
            native.IterVar(domain, Var(var, domain.extent.dtype) if isinstance(var, str) else var, iter_type), span
        )


class Block(Node, namespace="tir"):
    """A unit of computation. A `BlockRealize` puts it in a body."""

    iter_vars: list[IterVar]
    reads: list[BufferRegion]
    writes: list[BufferRegion]
    name_hint: str
    body: Stmt
    init: Stmt | None
    alloc_buffers: list[Buffer]
    match_buffers: list[MatchBufferRegion]
    annotations: Attrs
    span: Span | None

    def __init__(
        self,
        iter_vars: Sequence[IterVar],
        reads: Sequence[BufferRegion],
        writes: Sequence[BufferRegion],
        name_hint: str,
        body: Stmt,
        init: Stmt | None = None,
        alloc_buffers: Sequence[Buffer] | None = None,
        match_buffers: Sequence[MatchBufferRegion] | None = None,
        annotations: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> None:
        super().__init__(
            native.Block(iter_vars, reads, writes, name_hint, body, init, alloc_buffers, match_buffers, annotations),
            span,
        )


class BlockRealize(Stmt):
    iter_values: list[PrimExpr]
    predicate: PrimExpr
    block: Block

    def __init__(
        self, iter_values: Sequence[Operand], predicate: Operand, block: Block, span: Span | None = None
    ) -> None:
        super().__init__(native.BlockRealize(iter_values, predicate, block), span)


SBlock = Block
SBlockRealize = BlockRealize


class PrimFunc(BaseFunc, namespace="tir"):
    """A function of loops over buffers. A parameter is a variable or a buffer."""

    params: list[Var]
    body: Stmt
    buffer_map: dict[Var, Buffer]
    _ret_dtype: str

    def __init__(
        self,
        params: Sequence[Var | Buffer],
        body: Stmt,
        ret_type: Type | None = None,
        buffer_map: Mapping[Var, Buffer] | None = None,
        attrs: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> None:
        buffers = list((buffer_map or {}).items())
        super().__init__(native.PrimFunc(params, body, getattr(ret_type, "dtype", None), buffers, attrs, span))

    @property
    def ret_type(self) -> Type:
        return TupleType([]) if self._ret_dtype == "void" else PrimType(self._ret_dtype)

    def with_body(self, new_body: Stmt, span: Span | None = None) -> "PrimFunc":
        return PrimFunc(self.params, new_body, self.ret_type, self.buffer_map, self.attrs, span)
