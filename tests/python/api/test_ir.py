"""IR by hand: nodes, struct info, the builder and the analyses."""

import copy
import pydoc

import numpy as np
import pytest
from support import assert_close, parse, raises, random

import relaxc
from relaxc import ir, tir
from relaxc import relax as rx
from relaxc.ir import assert_structural_equal, structural_equal, structural_hash
from relaxc.relax import analysis
from relaxc.relax.analysis import BaseCheckResult
from relaxc.script import relax as R

N, M = tir.Var("n", "int64"), tir.Var("m", "int64")


def test_scalar_arithmetic():
    expr = (N + 1) * 2 // M
    assert isinstance(expr, tir.FloorDiv)
    assert (expr.dtype, expr.b.same_as(M), expr.a.b.value, str(expr)) == ("int64", True, 2, "(n + 1) * 2 // m")
    assert N == N and N != M and N != "n" and tir.const(3, "int64") == 3
    assert (N + 0).same_as(N) and isinstance(tir.Add(N, tir.IntImm("int64", 0)), tir.Add)
    assert (tir.exp(tir.const(1.5)).name, N.astype("float32").dtype, int(tir.const(2) + 3)) == ("exp", "float32", 5)
    with pytest.raises(ValueError, match="not known until it runs"):
        bool(N < M)


def test_the_analyzer():
    analyzer, i = relaxc.arith.Analyzer(), tir.Var("i", "int64")
    analyzer.bind(i, ir.Range.from_min_extent(0, 4))
    assert analyzer.simplify((N * 4 + i) // 4).same_as(N)
    assert analyzer.const_int_bound(i * 3 - 1) == (-1, 8)
    assert analyzer.const_int_bound(N).max_value == relaxc.arith.ConstIntBound.POS_INF
    assert analyzer.can_prove_equal(N * 2, N + N) and not analyzer.can_prove(N >= 0)
    with analyzer.constraint_scope(N > 3):
        assert analyzer.can_prove(i < N)
    assert not analyzer.can_prove(i < N)
    analyzer.bind(M, N + 1)
    assert analyzer.simplify(M - N) == 1


def test_a_prim_func_by_hand():
    n, i = tir.Var("n", "int32"), tir.Var("i", "int32")
    A, B = tir.decl_buffer((n,), "float32", "A"), tir.decl_buffer((1,), "float32", "B")
    axis, square = tir.IterVar((0, n), "k", tir.IterVar.CommReduce), tir.Var("square", "float32")
    body = tir.LetStmt(square, A[axis.var] * A[axis.var], tir.BufferStore(B, B[0] + square, [0]))
    reads, writes = [tir.BufferRegion(A, [ir.Range.from_min_extent(axis.var, 1)])], [B[0:1]]
    block = tir.Block([axis], reads, writes, "sum", body, init=tir.BufferStore(B, 0.0, [0]))
    func = tir.PrimFunc([A, B], tir.For(i, 0, n, tir.ForKind.SERIAL, tir.BlockRealize([i], True, block)))

    assert isinstance(func.body.body.block.body, tir.LetStmt)
    assert func.buffer_map[func.params[0]].same_as(A)
    assert_structural_equal(func.with_body(func.body), func)
    x, out = random(37), np.zeros(1, "float32")
    relaxc.compile(func)(x, out)
    np.testing.assert_allclose(out, [(x * x).sum()], rtol=1e-5)


def test_fields_of_relax_nodes():
    span = ir.Span(ir.SourceName("model.py"), 3, 3, 5, 9)
    x = rx.Var("x", rx.TensorStructInfo([N, 4], "float32"), span)
    call = rx.op.sum(x, axis=1)
    assert (call.op, call.args, call.attrs.axis, call.attrs.keepdims) == (ir.Op.get("relax.sum"), [x], [1], False)
    assert (x.span.source_name.name, x.span.column, x.ty, rx.get_shape_of(x)[0]) == ("model.py", 5, x.struct_info, N)
    assert (x + x).op.name == "relax.add" and call.struct_info_ is None
    assert rx.const([[1, 2]]).data.numpy().tolist() == [[1, 2]]
    assert (rx.const(np.float16(2)).data.dtype, rx.const(1.5).data.dtype) == ("float16", "float32")
    first, second = rx.Var("pair", R.Tuple(R.Shape, R.Prim("int8")))
    assert (first.index, second.struct_info.dtype) == (0, "int8")
    assert rx.call_tir("name", x, x.struct_info).op.name == "relax.call_dps_packed"
    assert rx.op.layout_transform(x, lambda i, j: (j, i)).attrs.index_map.final_indices[0].name == "j"
    assert rx.Function.create_empty([x], R.Object).with_attr("a", 1).with_attrs({"b": 2}).attrs == {"a": 1, "b": 2}


SHAPE = rx.Var("shape", rx.ShapeStructInfo(ndim=2))
STRUCT_INFOS = [
    rx.ObjectStructInfo(),
    rx.PrimStructInfo("float32"),
    rx.PrimStructInfo(value=N + 1),
    rx.ShapeStructInfo([1, N + 1, M]),
    rx.ShapeStructInfo(ndim=2),
    rx.TensorStructInfo([1, N + 1, M]),
    rx.TensorStructInfo(ndim=2, dtype=""),
    rx.TensorStructInfo(SHAPE, "int32"),
    rx.TupleStructInfo([rx.TensorStructInfo([N]), rx.ObjectStructInfo()]),
    rx.FuncStructInfo([rx.TensorStructInfo([N, M])], rx.TensorStructInfo([N + M]), purity=False),
    rx.FuncStructInfo.opaque_func(),
]


@pytest.mark.parametrize("sinfo", STRUCT_INFOS, ids=str)
def test_struct_info_is_compared_hashed_and_saved(sinfo):
    loaded = ir.load_json(ir.save_json(sinfo))
    assert_structural_equal(sinfo, loaded, map_free_vars=True)
    assert structural_hash(sinfo, True) == structural_hash(loaded, True)
    assert STRUCT_INFOS.count(sinfo) == 1
    assert rx.ObjectStructInfo().is_base_of(sinfo) and analysis.struct_info_lca(sinfo, sinfo) == sinfo


def test_the_lattice():
    def tensor(*shape, dtype="float32", **options):
        return rx.TensorStructInfo(shape or None, dtype, **options)

    check = analysis.struct_info_base_check
    assert check(tensor(2), tensor(3)) == check(tensor(N), tensor(N, dtype="int8")) == BaseCheckResult.FAIL_L0
    assert check(tensor(N), tensor()) == check(tensor(vdevice=ir.VDevice("cuda")), tensor()) == BaseCheckResult.FAIL_L1
    assert check(tensor(N), tensor(M)) == check(tensor(N), tensor(ndim=1)) == BaseCheckResult.FAIL_L2
    assert check(tensor(N * 2), tensor(N + N)) == BaseCheckResult.PASS
    assert analysis.struct_info_lca(tensor(N, 2), tensor(M, 2, dtype="int8")) == tensor(ndim=2, dtype="")
    assert analysis.erase_to_well_defined(tensor(N + 1, M), {N: 2, M: M}) == tensor(3, M)
    assert analysis.erase_to_well_defined(tensor(N + 1, M), {N: 2}) == tensor(ndim=2)
    assert analysis.erase_to_well_defined(rx.TensorStructInfo(SHAPE), None, {SHAPE: rx.ShapeExpr([1, M])}) == tensor(
        1, M
    )

    callee = rx.FuncStructInfo([tensor(N, M)], tensor(N + M))
    call = rx.GlobalVar("f")(rx.Var("x", tensor(2, 5)))
    assert analysis.derive_call_ret_struct_info(callee, call, rx.BlockBuilder()) == tensor(7)
    assert analysis.get_static_type(callee) == rx.FuncType([rx.TensorType(2)], rx.TensorType(1))
    assert analysis.tir_vars_in_struct_info(tensor(N + 1, M)) == [N, M]
    assert analysis.definable_tir_vars_in_struct_info(tensor(N + 1, M)) == [M]


def test_the_builder_makes_what_the_parser_does():
    x, bb = rx.Var("x", R.Tensor(ndim=1, dtype="float32")), rx.BlockBuilder()
    with bb.function("main", [x], attrs={"num_input": 1}):
        with bb.dataflow():
            known = bb.match_cast(x, R.Tensor((N,), "float32"))
            total = bb.emit(rx.op.add(rx.op.exp(known), known))
            assert isinstance(total, rx.DataflowVar) and bb.lookup_binding(total).op.name == "relax.add"
            out = bb.emit_output(total * total)
        bb.emit_func_output([out, x])
    expected = parse("""
        @R.function
        def main(x: R.Tensor(ndim=1, dtype="float32")):
            R.func_attr({"num_input": 1})
            n = T.int64()
            with R.dataflow():
                known = R.match_cast(x, R.Tensor((n,), "float32"))
                total = R.add(R.exp(known), known)
                out = total * total
                R.output(out)
            return out, x
        """)
    assert_structural_equal(bb.get()["main"], expected)
    data = random(5)
    assert_close(relaxc.compile(bb.get())(data)[0], (np.exp(data) + data) ** 2)


def test_the_builder_refuses_misuse_and_goes_on():
    x, bb = rx.Var("x", R.Tensor((2,), "float32")), rx.BlockBuilder()
    with pytest.raises(relaxc.Error, match="outside a function"):
        bb.emit(x)
    with pytest.raises(relaxc.Error, match="emit_func_output"), bb.function("empty", [x]):
        pass
    with bb.function("main", x):
        with raises("shape-mismatch", "cannot broadcast"):
            bb.emit(x + rx.const([1.0, 2.0, 3.0]))
        bb.emit_func_output(x)
    assert [name.name_hint for name in bb.get().get_global_vars()] == ["main"]


def test_normalize_restores_normal_form():
    x, flag = rx.Var("x", R.Tensor((2,), "float32")), rx.Var("flag", R.Tensor((), "bool"))
    y = rx.Var("y")
    body = rx.SeqExpr([rx.BindingBlock([rx.VarBinding(y, rx.If(flag, R.exp(x + x), x))])], R.abs(y))
    before = relaxc.IRModule.from_expr(rx.Function([x, flag], body, R.Tensor).with_attr("global_symbol", "f"))
    expected = parse("""
        @R.function
        def f(x: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")):
            if flag:
                inner = R.exp(x + x)
                y = inner
            else:
                y = x
            return R.abs(y)
        """)
    assert not analysis.well_formed(before)
    after = rx.transform.Normalize()(before)
    assert analysis.well_formed(after)
    canonical = rx.transform.CanonicalizeBindings()
    assert_structural_equal(canonical(after)["f"], canonical(expected)["f"])


MODULE = parse("""
    @I.ir_module
    class Module:
        @T.prim_func(private=True)
        def flatten(A: T.Buffer((2, 3), "int8"), B: T.Buffer((6,), "int8")):
            for i in range(6):
                with T.block("copy"):
                    v = T.axis.spatial(6, i)
                    B[v] = A[v // 3, v % 3]

        @R.function(pure=False)
        def main(x: R.Tensor(("n", 3), "int8"), y: R.Tensor((2, 3), "int8")):
            with R.dataflow():
                a = R.add(x, x)
                unused = R.abs(a)
                b = R.call_tir(Module.flatten, (y,), R.Tensor((6,), "int8"))
                R.output(a, b)
            R.print(b)
            return a

        @R.function
        def ping(x: R.Tensor) -> R.Tensor:
            return Module.pong(x)

        @R.function
        def pong(x: R.Tensor) -> R.Tensor:
            return Module.ping(x)
    """)


def names(variables):
    return [var.name_hint for var in variables]


def test_analyses_of_functions():
    main = MODULE["main"]
    assert names(analysis.free_vars(main.body)) == ["x", "y"]
    assert names(analysis.bound_vars(main))[:5] == ["x", "y", "a", "unused", "b"]
    assert set(analysis.all_vars(main.body)) == set(analysis.bound_vars(main))
    assert names(analysis.all_global_vars(main)) == ["flatten"]
    assert (names(analysis.defined_symbolic_vars(main)), analysis.free_symbolic_vars(main)) == (["n"], [])
    a = analysis.name_to_binding(main)["a"][0].var
    assert analysis.get_var2val(main)[a].op.name == "relax.add"
    assert names(analysis.udchain(main.body.blocks[0])[a]) == ["unused"]
    assert "unused" not in analysis.remove_all_unused(main).script()
    assert analysis.contains_impure_call(main) and not analysis.contains_impure_call(MODULE["ping"])
    assert [names(group) for group in analysis.detect_recursion(MODULE)] == [["ping", "pong"]]
    assert analysis.has_reshape_pattern(MODULE["flatten"])
    assert "main: 1 tensors of 6 bytes" in analysis.estimate_memory_usage(MODULE)
    visited = []
    analysis.post_order_visit(main.body.blocks[0].bindings[0].value, visited.append)
    assert [type(node).__name__ for node in visited] == ["Op", "Var", "Var", "Call"]


def test_modules_are_edited_in_place_and_copied():
    module = copy.copy(MODULE)
    module["again"] = module["ping"].without_attr("global_symbol")
    del module["main"]
    module.update_global_info("dummy", [ir.DummyGlobalInfo()])
    assert names(module.get_global_vars()) == ["again", "flatten", "ping", "pong"]
    assert "main" in MODULE and module.with_attr("k", 2).get_attr("k") == 2
    with pytest.raises(KeyError, match="did you mean `ping`"):
        module["pingg"]


def test_a_difference_is_shown():
    other = parse(MODULE.script().replace("R.abs", "R.negative"))
    assert not structural_equal(MODULE, other) and structural_hash(MODULE) != structural_hash(other)
    with pytest.raises(ValueError, match=r"(?s)function `main`, binding `unused`.*\n-.*R.abs.*\n\+.*R.negative"):
        assert_structural_equal(MODULE, other)
    assert not structural_equal(N + 1, M + 1) and structural_equal([N + 1], [M + 1], map_free_vars=True)


def test_operators_have_help():
    page = pydoc.render_doc(rx.op.nn.leakyrelu)
    assert "R.nn.leakyrelu(data, alpha=0.01)" in page and "Keeps positive elements" in page
    assert rx.op.matmul.__doc__.startswith("R.matmul(x1, x2")
