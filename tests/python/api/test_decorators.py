"""TVMScript inside Python."""

import linecache
import pickle
import sys
import textwrap

import numpy as np
import pytest
from support import assert_close, parse, random

import relaxc
from relaxc import relax as rx
from relaxc.error import DiagnosticError
from relaxc.ir import assert_structural_equal
from relaxc.script import ir as I
from relaxc.script import relax as R
from relaxc.script import tir as T

WIDTH = 4


@I.ir_module
class Net:
    I.module_attrs({"layers": 1})
    I.module_global_infos({"vdevice": [I.vdevice("llvm")]})

    @T.prim_func(private=True)
    def double(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, WIDTH), "float32")
        B = T.match_buffer(b, (n, WIDTH), "float32")
        for i, j in T.grid(n, WIDTH):
            B[i, j] = A[i, j] * 2.0

    @R.function
    def main(x: R.Tensor(("n", WIDTH), "float32"), y: R.Tensor(("n * 1", 1), "float32", "llvm")):
        n = T.int64()
        return R.call_tir(Net.double, (x,), R.Tensor((n, WIDTH), "float32"))


def test_a_class_becomes_a_module():
    assert isinstance(Net, relaxc.IRModule)
    assert Net.attrs["layers"] == 1
    assert isinstance(Net["double"], relaxc.tir.PrimFunc)
    assert_structural_equal(Net, parse(Net.script()))
    assert_structural_equal(Net, pickle.loads(pickle.dumps(Net)))
    x = random(3, 4)
    assert_close(rx.VirtualMachine(rx.build(Net, "llvm"), relaxc.cpu())["main"](x, random(3, 1)), x * 2)


def test_enclosing_values_and_helpers():
    def scaled(x, factors):
        for factor in factors:
            x = R.multiply(x, R.const(factor, dtype))
        return x

    def make(rows):
        vector = R.Tensor(("n",), dtype)

        @R.function
        def main(x: R.Tensor((rows, len(table)), dtype), unused: vector):
            return scaled(x, range(2, 4)) + R.const(table["bias"]) + R.const(np.pi, dtype)

        return main

    dtype, table = "float64", {"bias": np.arange(2.0), "other": None}
    x = random(3, 2, dtype=dtype)
    assert_close(relaxc.compile(make(3))(x, x[0]), x * 6 + [0, 1] + np.pi)


def test_options_and_other_spellings():
    from relaxc.script.parser import relax as Relax

    @Relax.function(pure=False, private=True)
    def noisy(x: R.Tensor):
        R.print(x)
        return x

    @relaxc.script.ir_module(check_well_formed=False)
    class Broken:
        @R.function
        def main(x: R.Tensor):
            R.print(x)
            return x

        reused = noisy

    assert (noisy.is_pure, dict(noisy.attrs)) == (False, {})
    assert not rx.analysis.well_formed(Broken)
    assert_structural_equal(Broken["reused"], noisy)
    with pytest.raises(relaxc.Error, match="purity"):
        R.function(purity=False)


class TestInsideAnOrdinaryClass:
    @T.prim_func
    def fill(A: T.Buffer((WIDTH,), "int32")):
        for i in range(WIDTH):
            A[i] = i

    def test_it_is_read_at_once(self):
        array = np.zeros(4, "int32")
        relaxc.compile(self.fill)(array)
        assert array.tolist() == [0, 1, 2, 3]


def test_macros_see_their_own_names_unless_told_not_to():
    def define():
        amount = 1

        @T.macro
        def own(A):
            A[0] = amount

        @T.macro(hygienic=False)
        def theirs(A):
            A[1] = amount

        @R.macro
        def twice(x):
            y = R.add(x, x)
            return y

        return own, theirs, twice

    own, theirs, twice = define()

    @T.prim_func
    def kernel(A: T.Buffer((2,), "int32")):
        amount = 7
        own(A)
        theirs(A)

    @R.function
    def main(x: R.Tensor((2,), "int32")):
        y = R.negative(x)
        return twice(twice(x)), y

    array = np.zeros(2, "int32")
    relaxc.compile(kernel)(array)
    assert [part.numpy().tolist() for part in relaxc.compile(main)(array)] == [[4, 28], [-1, -7]]


def test_an_error_points_at_this_file():
    line = sys._getframe().f_lineno
    with pytest.raises(DiagnosticError) as caught:

        @R.function
        def main(x: R.Tensor((2, 3), "float32")):
            return R.matmul(x, x)

    assert str(caught.value).startswith(f"{__file__}:{line + 5}:20: error[shape-mismatch]")
    assert "return R.matmul(x, x)" in str(caught.value)


def test_an_error_in_a_helper_points_at_its_call_and_is_the_cause():
    def helper(x):
        return 1 / 0

    line = sys._getframe().f_lineno
    with pytest.raises(DiagnosticError) as caught:

        @R.function
        def main(x: R.Tensor):
            return helper(x)

    assert str(caught.value).startswith(f"{__file__}:{line + 5}:20: error[python-exception]: ZeroDivisionError")
    assert f"{__file__}:{line - 2}: note: it was raised here" in str(caught.value)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


CELL = """
@I.ir_module
class Cell:
    @R.function
    def main(x: R.Tensor((size,), "int8")):
        return x
"""


def test_in_a_notebook():
    # A notebook has no files; it tells `linecache` about each cell.
    names = {"I": I, "R": R, "size": 5, "__name__": "__main__"}
    with pytest.raises(relaxc.Error, match="from_source"):
        exec(compile(CELL, "<cell 1>", "exec"), names)
    linecache.cache["<cell 2>"] = (len(CELL), None, CELL.splitlines(True), "<cell 2>")
    exec(compile(CELL, "<cell 2>", "exec"), names)
    assert names["Cell"]["main"].ret_struct_info == R.Tensor((5,), "int8")


def test_text_runs_only_the_python_that_it_is_given():
    text = "@R.function\ndef f(x: R.Tensor((size(),), 'int8')):\n    return x"
    assert relaxc.script.from_source(text, {"size": lambda: 3}).ret_struct_info.shape[0] == 3
    with pytest.raises(DiagnosticError, match="`open` is not defined"):
        relaxc.script.from_source(text.replace("size", "open"))


def test_a_lone_function_may_call_a_global_of_the_module_that_it_joins():
    @I.ir_module
    class Library:
        @R.function
        def double(x: R.Tensor((2,), "float32")):
            return x + x

    double = Library.get_global_var("double")

    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return double(x)

    assert not relaxc.relax.analysis.well_formed(relaxc.IRModule({"main": main}))
    assert relaxc.relax.analysis.well_formed(relaxc.IRModule({"main": main, double: Library["double"]}))


def test_a_branch_may_be_there_only_for_its_effects(capfd):
    @I.ir_module
    class Module:
        @R.function(pure=False)
        def main(flag: R.Tensor((), "bool")):
            if flag:
                R.print(format="yes")
            else:
                R.print(format="no")
            return flag

    relaxc.ir.assert_structural_equal(relaxc.script.from_source(Module.script()), Module)
    for flag in [False, True]:
        relaxc.compile(Module)(np.array(flag))
    assert capfd.readouterr().out.split() == ["no", "yes"]


def test_a_function_outside_a_module_may_have_any_global_symbol():
    text = (
        '@R.function\ndef f(x: R.Tensor((2,), "float32")):\n    R.func_attr({"global_symbol": "main"})\n    return x\n'
    )
    function = relaxc.script.from_source(text)
    assert function.attrs["global_symbol"] == "main"
    assert relaxc.compile(function)["main"](np.float32([1, 2])).numpy().tolist() == [1, 2]
    assert_structural_equal(function, relaxc.script.from_source(function.script()))
    with pytest.raises(relaxc.Error, match="global-symbol-mismatch"):
        relaxc.script.from_source("@I.ir_module\nclass Module:\n" + textwrap.indent(text, "    "))


@pytest.mark.parametrize("annotation", ["", " -> R.Object"])
@pytest.mark.parametrize("result", ["Module.me", "(Module.me, Module.me)", "Module.other"])
def test_a_function_that_returns_itself_reads_back_equal(annotation, result):
    lines = ["@I.ir_module", "class Module:"]
    for name, value in [("me", result), ("other", "Module.me")]:
        lines += ["    @R.function", f"    def {name}(){annotation}:", f"        return {value}"]
    module = relaxc.script.from_source("\n".join(lines))
    again = relaxc.script.from_source(module.script())
    assert again.script() == module.script()
    relaxc.ir.assert_structural_equal(module, again)
