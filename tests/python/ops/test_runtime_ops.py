"""The operators that the runtime implements, in whole programs."""

import numpy as np
import pytest
from op_cases import Case, Failure, each, given, real, runners, whole

import relaxc

MATRIX = real("n", "m")
LIKE_X = 'R.Tensor((n, m), "float32")'
KERNELS = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def double(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        B = T.match_buffer(b, (n,), "float32")
        for i in range(n):
            B[i] = A[i] * T.float32(2)

    @T.prim_func(private=True)
    def increment(a: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        for i in range(n):
            A[i] = A[i] + T.float32(1)

    @R.function(private=True)
    def subtract(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")):
        return R.subtract(x, y)

    @R.function
    def kernels(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        y = R.call_tir(Module.double, (x,), R.Tensor((n,), "float32"))
        return R.call_tir_inplace(Module.increment, (y,), [0], R.Tensor((n,), "float32"))

    @R.function(pure=False)
    def closures(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        f = R.make_closure(Module.subtract, (R.square(x),))
        y = R.invoke_pure_closure(f, (x,), R.Tensor((n,), "float32"))
        return R.invoke_closure(f, (y,), R.Tensor((n,), "float32"))

    @R.function(pure=False)
    def memory(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        storage = R.memory.alloc_storage(R.shape([n * 4 + 64]), 0, "global", "uint8")
        y = R.memory.alloc_tensor(storage, 64, R.shape([n]), "float32")
        z = R.builtin.alloc_tensor(R.shape([n]), "float32", 0)
        Module.double(x, y)
        Module.double(y, z)
        R.memory.kill_tensor(y)
        R.memory.kill_storage(storage)
        return z

    @R.function(private=True)
    def squared(position: R.Shape(["i"]), x: R.Tensor(("n",), "float32")):
        return (R.square(x),)

    @R.function
    def loops(x: R.Tensor(("n",), "float32")):
        return R.builtin.scan(Module.squared, (2,), (x,), (), ())[0]

    @R.function
    def devices(x: R.Tensor(("n",), "float32")):
        return R.negative(R.to_vdevice(R.hint_on_device(x, "llvm"), "llvm"))
"""
PROGRAMS = {
    "kernels": lambda x: 2 * x + 1,
    "closures": lambda x: x - 2 * x * x,
    "memory": lambda x: 4 * x,
    "loops": lambda x: x**4,
    "devices": np.negative,
}

CASES = [
    Case(f'R.call_packed("ops.negate", x, sinfo_args={LIKE_X})', np.negative, MATRIX),
    Case(f'R.call_pure_packed("ops.negate", x, sinfo_args={LIKE_X})', np.negative, MATRIX),
    Case(f'R.call_builtin_with_ctx("ops.negate", (x,), sinfo_args={LIKE_X})', np.negative, MATRIX),
    Case(f'R.call_py_func("ops.negate", (x,), out_sinfo={LIKE_X})', np.negative, MATRIX),
    Case(f'R.call_dps_packed("ops.negate_into", (x,), {LIKE_X})', np.negative, MATRIX),
    Case(
        f'y = R.exp(x); R.call_inplace_packed("ops.negate_into", x, y, inplace_indices=1, sinfo_args={LIKE_X})',
        np.negative,
        MATRIX,
    ),
    Failure(f'R.call_py_func("ops.absent", (x,), out_sinfo={LIKE_X})', "undefined-name", MATRIX),
    Case("R.assert_op(R.less(x, R.const(3.0))); x", lambda x: x, real()),
    Failure("R.assert_op(x); x", "assertion-failed", given(False, "bool")),
]
QUERIES = (
    "R.inspect.tensor_ndim(x), R.inspect.tensor_shape_i(x, 1), R.inspect.tensor_stride_i(x, 0), "
    "R.inspect.tensor_dtype_code(x), R.inspect.tensor_dtype_bits(x), R.inspect.tensor_dtype_lanes(x), "
    "R.inspect.tensor_byte_offset(x), R.inspect.tensor_elem_offset(x), R.null_value()"
)
PRINTS = 'R.print(x, R.shape_of(x)); R.print(n, "b", format="{} and {}!"); x'
UNPACKS = "R.builtin.unpack_sequence(x, y)"
OTHER_PROGRAMS = [KERNELS, QUERIES, PRINTS, UNPACKS]


@pytest.fixture(autouse=True)
def registered_functions():
    def negate_into(x, out):
        np.asarray(out)[...] = -x.numpy()
        return out

    relaxc.register_global_func("ops.negate", lambda x: -x.numpy())
    relaxc.register_global_func("ops.negate_into", negate_into)
    yield
    relaxc.remove_global_func("ops.negate")
    relaxc.remove_global_func("ops.negate_into")


@each(CASES)
def test_call(case):
    case.check()


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    module = relaxc.script.from_source(KERNELS)
    for function in [relaxc.evaluate(module, name), relaxc.compile(module)[name]]:
        for n in [0, 21]:
            x = np.arange(n, dtype="float32")
            np.testing.assert_array_equal(function(x).numpy(), PROGRAMS[name](x))


def test_queries():
    for function in runners(QUERIES, [real("n", "m", 2)]).values():
        assert function(np.zeros((5, 3, 2), "float32")) == (3, 3, 6, 2, 32, 1, 0, 0, None)


def test_a_sequence_is_unpacked():
    for function in runners(UNPACKS, [real("n"), whole("m", 2, dtype="int64")]).values():
        elements = np.float32([1, 2, 3, 4, 5])
        items = function(elements, np.array([[1, 2], [0, 4], [3, 1]]))
        assert [item.numpy().tolist() for item in items] == [[[1, 2]], [], [[3], [4], [5]]]
        for shapes in [[[3, 2]], [[-1, 2]]]:
            with pytest.raises(relaxc.Error):
                function(elements, np.array(shapes))


def test_arithmetic_on_prim_values_that_have_no_name():
    text = '@R.function\ndef main(a: R.Prim("int64"), b: R.Prim("int64")):\n    return R.subtract(a, b), R.less(a, b)'
    module = relaxc.script.from_source(text)
    for function in [relaxc.evaluate(module), relaxc.compile(module)]:
        assert function(2, 7) == (-5, True)


def test_print(capfd):
    for function in runners(PRINTS, [real("n")]).values():
        function(np.float32([1, 2.5]))
        assert capfd.readouterr().out == "[1.0, 2.5] [2]\n2 and b!\n"


def test_a_failed_assertion_shows_its_arguments():
    for function in runners('R.assert_op(R.const(False), [x, n], "{} has {}"); x', [real("n")]).values():
        with pytest.raises(relaxc.Error, match=r"\[1.0\] has 1"):
            function(np.float32([1]))


def test_an_operator_that_only_has_a_type_rule_is_refused_by_name():
    module = relaxc.script.from_source(
        '@R.function\ndef main(x: R.Tensor((2,), "float32")):\n    return R.ccl.allreduce(x)'
    )
    for run in [relaxc.evaluate(module), lambda x: relaxc.compile(module)(x)]:
        with pytest.raises(relaxc.Error, match=r"unsupported.*ccl\.allreduce"):
            run(np.float32([1, 2]))
