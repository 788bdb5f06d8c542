"""The small names and rare spellings that programs written for TVM rely on."""

import runpy

import numpy as np
import onnx.parser
import pytest
from support import assert_close, parse, raises, random

import relaxc
from relaxc import relax, tir
from relaxc.ir import assert_structural_equal
from relaxc.relax.frontend.onnx import from_onnx
from relaxc.script import from_source
from relaxc.script import relax as R
from relaxc.script import tir as T

DOUBLE = parse("""
    @I.ir_module
    class Module:
        @T.prim_func
        def double(a: T.Buffer((2,), "float32"), b: T.Buffer((2,), "float32")):
            for i in range(2):
                b[i] = a[i] * 2.0

        @R.function
        def main(x: R.Tensor((2,), "float32")):
            return R.call_dps_packed("double", (x,), R.Tensor((2,), "float32"))
    """)


def test_stateful_calls_timing_and_libraries(tmp_path):
    relax.build(DOUBLE, relaxc.target.Target({"kind": "llvm"})).export_library(tmp_path / "model.so")
    vm = relax.VirtualMachine(relaxc.runtime.load_module(tmp_path / "model.so"), relaxc.cpu())
    with raises("invalid-argument", "set_input"):
        vm.invoke_stateful("main")
    vm.set_input("main", x=relaxc.nd.array(random(2)))
    vm.invoke_stateful("main")
    assert_close(vm.get_outputs("main"), 2 * random(2))
    vm.save_function("main", "saved", random(2))
    assert_close(vm["saved"](), 2 * random(2))
    times = vm.time_evaluator("saved", relaxc.cpu(), number=2, repeat=3)()
    assert len(times.results) == 3
    assert 0 < times.min <= times.median <= times.max


def test_dtypes_and_targets():
    dtype = relaxc.DataType("float32x4")
    assert (dtype.bits, dtype.lanes, dtype.type_code, dtype) == (32, 4, relaxc.DataTypeCode.FLOAT, "float32x4")
    with relaxc.target.Target("llvm") as target:
        assert relaxc.target.Target.current().kind.name == target.kind.name == "llvm"


def test_the_options_of_a_target_choose_the_instruction_set():
    assert relaxc.compile(DOUBLE, "llvm -mtriple=aarch64-linux-gnu").target == "aarch64"
    assert_close(relaxc.compile(DOUBLE, {"kind": "llvm", "mcpu": "skylake-avx512"})["main"](random(2)), 2 * random(2))
    with raises("unsupported", "riscv64"):
        relaxc.compile(DOUBLE, "llvm -mtriple=riscv64-linux-gnu")


def test_importing_tirx_chooses_the_current_dialect(tmp_path):
    (tmp_path / "newer.py").write_text(
        "from relaxc.script import tirx as T\n"
        "@T.prim_func\n"
        'def count(a: T.Buffer((1,), "int32")):\n'
        "    total = T.int32(0)\n"
        "    for i in range(4):\n"
        "        total = total + i\n"
        "    a[0] = total\n"
    )
    relaxc.compile(runpy.run_path(tmp_path / "newer.py")["count"])(out := np.zeros(1, "int32"))
    assert out[0] == 6


def test_the_weights_of_an_onnx_model_as_parameters():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        """)
    module, weights = relax.frontend.detach_params(from_onnx(model, keep_params_in_input=True))
    assert (module["main"].attrs["num_input"], len(module["main"].params)) == (1, 2)
    assert_close(relaxc.compile(module)(random(3, 2), *weights["main"]), random(3, 2) @ [[1, 2], [3, 4]])


def test_binding_shapes_scalars_and_formulas():
    function = parse("""
        @R.function
        def main(x: R.Tensor(("n", "m"), "float32"), s: R.Shape(["n"]), k: R.Prim(value="j")):
            j = T.int64()
            return R.strided_slice(x, [1], [0], [j], assume_inbound=True)
        """)
    bound = function.bind_params({"s": relax.ShapeExpr([4]), "k": relax.PrimValue(3)})
    assert [*map(int, bound.ret_struct_info.shape)] == [4, 3]
    n = function.params[0].struct_info.shape[0]
    assert str(function.bind_symbolic_vars({"m": n * 2}).params[0].struct_info.shape[1]) == "n * 2"


def test_python_around_a_script():
    dtype, swap = "float32", lambda i, j: (j, i)

    class Filler:
        value = 3

        @T.macro
        def fill(self, buffer):
            buffer[0] = self.value

    filler = Filler()

    @T.prim_func
    def kernel(a: T.Buffer((1,), "int32")):
        filler.fill(a)

    @R.function
    def main(x: R.Tensor((2, 3), dtype), limit: R.Tensor((), "int32")):
        nonlocal dtype
        return R.greater(R.layout_transform(x, swap), limit)

    assert int(kernel.body.value) == 3
    assert_close(relaxc.compile(main)(random(2, 3), 0), random(2, 3).T > 0)


RESIZE = """
    @R.function
    def main(x: R.Tensor((1, 1, 1, 4), "float32")):
        return R.image.resize2d(x, (1, 8), method="nearest_neighbor", coordinate_transformation_mode="asymmetric")
    """


@pytest.mark.parametrize(("dialect", "expected"), [("classic", "00112233"), ("current", "00122233")])
def test_nearest_resizing_rounds_as_the_dialect_does(dialect, expected):
    function = from_source(RESIZE.replace("\n    ", "\n"), dialect=dialect)
    for each in (function, *(from_source(function.script(dialect=other)) for other in ("classic", "current"))):
        assert_structural_equal(each, function)
        result = relaxc.compile(each)(np.arange(4, dtype="float32").reshape(1, 1, 1, 4))
        assert result.numpy().ravel().tolist() == [*map(int, expected)]


def kernel(body, params="a: T.handle"):
    return from_source(f"@T.prim_func\ndef f({params}):\n" + "".join(f"    {line}\n" for line in body.split("\n")))


def function(body, params='x: R.Tensor((), "bool")'):
    return from_source(
        f"@R.function(pure=False)\ndef f({params}):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    )


@pytest.mark.parametrize(
    ("read", "rare", "usual"),
    [
        (kernel, 'T.evaluate(T.reinterpret(a, dtype="uint64"))', 'T.evaluate(T.reinterpret("uint64", a))'),
        (kernel, 'p: T.handle("float32").ty = a\nT.evaluate(p)', "p: T.handle = a\nT.evaluate(p)"),
        (kernel, 'B = T.Buffer((4,))\nT.realize(B[0:4], "")\nB[0] = 1.0', "B = T.decl_buffer((4,))\nB[0] = 1.0"),
        (
            kernel,
            'with T.block():\n  T.block_attr({"k": {"a": 1}})\n  T.block_attr({"k": {"b": 2}})\n  T.evaluate(1)',
            'with T.block():\n  T.block_attr({"k": {"a": 1, "b": 2}})\n  T.evaluate(1)',
        ),
        (
            kernel,
            "with T.block():\n  B = T.Buffer((4,), data=a)\n  T.reads(B[0])\n  T.evaluate(B[0])",
            "B = T.Buffer((4,), data=a)\nwith T.block():\n  T.reads(B[0])\n  T.evaluate(B[0])",
        ),
        (
            function,
            "if x:\n  R.print(x)\nelse:\n  R.print(x, x)\nreturn x",
            "if x:\n  y = R.print(x)\nelse:\n  y = R.print(x, x)\nreturn x",
        ),
        (function, 'return R.hint_on_device(x, R.device("cpu"))', 'return R.hint_on_device(x, R.device("cpu:0"))'),
        (function, 'return R.emit_with_ty("relax.logical_not", (x,), [])', "return R.logical_not(x)"),
    ],
)
def test_a_rare_spelling_means_the_usual_one(read, rare, usual):
    assert_structural_equal(read(rare), read(usual))
    assert_structural_equal(from_source(read(rare).script()), read(usual))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("T.evaluate(T.match_buffer(a, (4,)))", "invalid-argument"),
        ("T.reads()", "misplaced"),
        ("T.block_attr({})", "misplaced"),
        ("with T.block():\n  T.where(1)\n  T.where(0)", "duplicate"),
        ('B = T.Buffer((4,))\nT.realize(B[0:4], "")', "invalid-statement"),
    ],
)
def test_what_is_refused(body, code):
    with raises(code, ""):
        kernel(body)


def test_an_extern_function_keeps_its_type_in_print():
    extern = 'R.ExternFunc("f", R.Callable(derive_func="tvm.relax.struct_info.infer_by_sinfo_args", purity=True))'
    pure = from_source(f"@R.function\ndef f(x: R.Tensor):\n    return {extern}(x, sinfo_args=R.Tensor(ndim=1))")
    assert_structural_equal(from_source(pure.script()), pure)


def test_a_private_kernel_has_no_symbol():
    with raises("invalid-signature", "private"):
        from_source('@T.prim_func(private=True)\ndef f():\n    T.func_attr({"global_symbol": "f"})')


def test_a_quoted_value_has_the_dtype_that_the_body_declares():
    assert function("t = T.float16()\nreturn k", 'k: R.Prim(value="t")').ret_struct_info.dtype == "float16"


def test_the_extents_of_parts_are_simple():
    params = 's: R.Shape(["n", "m"]), x: R.Tensor(("n + 5",), "float32")'
    parts = function("return R.split(x, [2, 5])", params).ret_struct_info.fields
    assert [str(part.shape[0]) for part in parts] == ["2", "3", "n"]
    tail = function("m = T.int64()\nreturn R.strided_slice(x, [0], [m], [5])", params).ret_struct_info
    assert "5629499" not in str(tail)


def test_symbols_inside_a_function_type():
    n, m = tir.Var("n", "int64"), tir.Var("m", "int64")
    info = relax.FuncStructInfo([R.Tensor((n,))], R.Tensor((m + 1,)))
    assert [each.name for each in relax.analysis.tir_vars_in_struct_info(info)] == ["n", "m"]
    assert [each.name for each in relax.analysis.definable_tir_vars_in_struct_info(info)] == ["n"]


@pytest.mark.parametrize(("middle", "is_reshape"), [("f % 15 // 3", True), ("f // 3 % 5", True), ("f % 5", False)])
def test_a_reshape_by_digits(middle, is_reshape):
    store = f"B[i, j] = A[f // 15, {middle}, f % 3]".replace("f", "(i * 2 + j)")
    body = f'for p, q in T.grid(15, 2):\n  with T.block():\n    i, j = T.axis.remap("SS", [p, q])\n    {store}'
    assert (
        relax.analysis.has_reshape_pattern(kernel(body, "A: T.Buffer((2, 5, 3)), B: T.Buffer((15, 2))")) == is_reshape
    )


width, height = relaxc.testing.parameters((1, 2), (3, 6))


@relaxc.testing.parametrize_targets("llvm")
def test_the_helpers_for_pytest(target, dev, width, height):
    assert (target, dev, height) == ("llvm", relaxc.cpu(), 2 * width)


class TestBeforeAndAfter(relaxc.testing.CompareBeforeAfter):
    transform = relax.transform.DeadCodeElimination()
    before = function("y = R.logical_not(x)\nreturn x")
    expected = function("return x")
