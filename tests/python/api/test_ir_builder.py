"""`script.ir_builder` makes what the parser makes."""

from support import parse, raises

from relaxc import relax
from relaxc.ir import assert_structural_equal
from relaxc.script.ir_builder import IRBuilder
from relaxc.script.ir_builder import ir as I
from relaxc.script.ir_builder import relax as R
from relaxc.script.ir_builder import tir as T


def test_a_prim_func():
    with IRBuilder() as builder, T.prim_func():
        T.func_name("sums")
        a, b = T.arg("a", T.Buffer((8, 4), "float32")), T.arg("b", T.Buffer((8,), "float32"))
        with T.grid(8, 4) as (i, k), T.block("b"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                T.buffer_store(b, 0.0, [vi])
            with T.If(a[vi, vk] > 0.0):
                with T.Then():
                    T.buffer_store(b, b[vi] + a[vi, vk], [vi])
                with T.Else():
                    T.buffer_store(b, b[vi] - 1.0, [vi])
    expected = parse("""
        @T.prim_func
        def sums(a: T.Buffer((8, 4), "float32"), b: T.Buffer((8,), "float32")):
            for i, k in T.grid(8, 4):
                with T.block("b"):
                    vi, vk = T.axis.remap("SR", [i, k])
                    with T.init():
                        b[vi] = 0.0
                    if a[vi, vk] > 0.0:
                        b[vi] = b[vi] + a[vi, vk]
                    else:
                        b[vi] = b[vi] - 1.0
        """)
    assert_structural_equal(builder.get(), expected)


def test_a_module_of_relax():
    with IRBuilder() as builder, I.ir_module(), R.function():
        R.func_name("main")
        x = R.arg("x", relax.TensorStructInfo((2,), "float32"))
        with R.dataflow() as block:
            R.output(R.emit(R.add(R.emit(R.exp(x)), x)))
        R.func_ret_value(block.output_vars[0])
    expected = parse("""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((2,), "float32")):
                with R.dataflow():
                    y = R.add(R.exp(x), x)
                    R.output(y)
                return y
        """)
    assert_structural_equal(builder.get(), expected)


def test_what_is_out_of_place():
    with raises("misplaced", "func_name"), IRBuilder():
        R.func_name("main")
    with raises("misplaced", "belongs in a block"), IRBuilder(), T.prim_func():
        T.reads()
