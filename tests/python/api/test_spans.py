"""TensorIR knows where it came from, whether it is read or built."""

import pytest
from support import parse

from relaxc import ir, tir

SPAN = ir.Span("kernel.py", 3, 4, 5, 6)
I, A = tir.Var("i", "int32"), tir.decl_buffer((2,), "int32", "A")
STORE = tir.BufferStore(A, 1, [I])
BLOCK = tir.Block([], [], [], "b", STORE)
STATEMENTS = {
    tir.Evaluate: [I],
    tir.BufferStore: [A, 1, [I]],
    tir.LetStmt: [I, 1, STORE],
    tir.AssertStmt: [I > 0, "message", STORE],
    tir.DeclBuffer: [A, STORE],
    tir.Allocate: [A.data, "int32", [2], True, STORE],
    tir.IfThenElse: [I > 0, STORE, None],
    tir.For: [I, 0, 2, tir.ForKind.SERIAL, STORE],
    tir.While: [I > 0, STORE],
    tir.AttrStmt: [0, "key", 1, STORE],
    tir.BlockRealize: [[], True, BLOCK],
}
OTHERS = {
    tir.SeqStmt: [[STORE, STORE]],
    tir.Block: [[], [], [], "b", STORE],
    tir.IterVar: [(0, 2), "v", tir.IterVar.DataPar],
    tir.PrimFunc: [[A], STORE],
    tir.IntImm: ["int32", 1],
    tir.Var: ["j", "int32"],
    tir.Add: [I, 1],
    tir.Cast: ["int64", I],
    tir.BufferLoad: [A, [I]],
    tir.const: [1],
    tir.decl_buffer: [(2,)],
    ir.Range: [0, 2],
    ir.Range.from_min_extent: [1, 2],
}


@pytest.mark.parametrize("make", [*STATEMENTS, *OTHERS], ids=lambda make: make.__name__)
def test_a_constructor_keeps_its_span(make):
    args = (STATEMENTS | OTHERS)[make]
    assert make(*args).span is None
    node = make(*args, span=SPAN)
    assert not hasattr(node, "absent")
    assert node.span == SPAN


@pytest.mark.parametrize("make", STATEMENTS)
def test_a_statement_keeps_its_span_inside_another(make):
    statement = make(*STATEMENTS[make], span=SPAN)
    assert tir.While(I > 0, statement).body.span == SPAN
    assert ir.structural_equal(statement, make(*STATEMENTS[make]), map_free_vars=True)


def test_statements_that_are_read_know_their_lines():
    kernel = parse("""
        @T.prim_func
        def kernel(A: T.Buffer((4,), "int32")):
            for i in range(4):
                with T.block("b"):
                    v = T.axis.spatial(4, i)
                    if v > 0:
                        while A[v] < 3:
                            A[v] = A[v] + 1
    """)
    loop = kernel.body.block.body
    branch = loop.body.block.body
    nodes = [kernel, loop, loop.body, loop.body.block, branch, branch.then_case, branch.then_case.body]
    assert [node.span.line for node in nodes] == [3, 4, 5, 5, 7, 8, 9]
