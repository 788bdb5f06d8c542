"""Calling compiled code: values, control flow, effects and errors."""

import gc
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, build, parse, raises, random

import relaxc

SUM = """
    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), y: R.Tensor(("n + 1", 4), "float32")):
        return R.sum(R.exp(x), axis=0) + R.sum(y, axis=0)
    """


@pytest.fixture(scope="module")
def total():
    return build(SUM, threads=2)


@pytest.fixture(params=[relaxc.compile, relaxc.evaluate], ids=["compiled", "evaluated"])
def run(request):
    return lambda text: request.param(parse(text))


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ((random(2, 4, dtype="float64"), random(3, 4)), "dtype-mismatch", "`x` must have dtype float32.*float64"),
        ((random(4), random(3, 4)), "rank-mismatch", r"`x` must have rank 2.*\(4,\)"),
        ((random(2, 5), random(3, 4)), "shape-mismatch", r"`x` must have extent 4 at axis 1.*\(2, 5\)"),
        ((random(2, 4), random(2, 4)), "shape-mismatch", r"`y` must have extent 3 \(n \+ 1\) at axis 0"),
        ((None, random(3, 4)), "type-mismatch", "`x` must be a tensor, but is None"),
        (([[1.0]], random(3, 4)), "type-mismatch", "numpy.asarray"),
        ((np.zeros((2, 4), "complex64"), random(3, 4)), "dtype-mismatch", "not bools, integers or floats"),
        ((np.array([["a"]]), random(3, 4)), "dtype-mismatch", "`x` has dtype <U1"),
        ((random(2, 4),), "argument-count", "needs the argument `y`"),
        ((random(2, 4),) * 3, "argument-count", r"takes 2 arguments \(x, y\)"),
    ],
)
def test_bad_arguments_are_named_and_leave_it_usable(total, args, code, message):
    with raises(code, message) as caught:
        total(*args)
    assert caught.value.code == code
    assert_close(total(np.zeros((2, 4), "float32"), np.ones((3, 4), "float32")), [5, 5, 5, 5])


def test_arguments_by_name(total):
    x, y = random(2, 4), random(3, 4)
    assert_close(total["main"](y=y, x=x), np.exp(x).sum(0) + y.sum(0))
    with raises("undefined-name", "no parameter `z`"):
        total(x, z=y)
    with raises("argument-count", "`x` twice"):
        total(x, y, x=x)
    with raises("undefined-name", "no public function `mian`.*main"):
        total["mian"]


def test_a_container_gives_the_parameters_that_are_named_as_its_parts():
    bb = relaxc.relax.BlockBuilder()
    names = ["pair.0", "pair.1", "named.scale"]
    a, b, scale = params = [relaxc.relax.Var(name, relaxc.relax.TensorStructInfo([3], "float32")) for name in names]
    with bb.function("main", params):
        bb.emit_func_output((a - b) * scale)
    exe, (x, y, z) = relaxc.compile(bb.get()), random(3, 3)
    for result in (exe(x, y, z), exe((x, y), {"scale": z}), exe(named={"scale": z}, pair=[x, y])):
        assert_close(result, (x - y) * z)
    with raises("undefined-name", "no parameter `named.shift`"):
        exe((x, y), {"shift": z})
    with raises("argument-count", "needs the argument `pair.1`"):
        exe(pair=[x], named={"scale": z})


def test_arrays_in_any_layout(total):
    y = random(4, 4)
    read_only = random(3, 4)
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + read_only.tobytes(), "float32", offset=1).reshape(3, 4)
    layouts = [random(4, 3).T, random(6, 8)[::-2, ::2], np.broadcast_to(y[0], (3, 4)), read_only.astype(">f4")]
    for x in [*layouts, read_only, unaligned]:
        assert_close(total(x, y), np.exp(x).sum(0) + y.sum(0))


def test_results_cross_by_dlpack_and_outlive_everything():
    exe = build(SUM)
    result = exe(random(0, 4), np.ones((1, 4), "float32"))
    assert (result.shape, result.dtype) == ((4,), "float32")
    view = np.from_dlpack(result)
    assert np.shares_memory(view, np.asarray(result))
    assert not np.shares_memory(view, result.numpy())
    del exe, result
    gc.collect()
    assert view.tolist() == [1, 1, 1, 1]


def test_writing_to_a_result_cannot_change_a_constant():
    exe = build("@R.function\ndef main():\n    return R.const([1, 2, 3])")
    np.asarray(exe())[:] = 0
    assert exe().numpy().tolist() == [1, 2, 3]


def test_prim_values_shapes_and_tuples(run):
    main = run("""
        @R.function
        def main(s: R.Shape(["a", "b"]), k: R.Prim(value="k"), pair: R.Tuple(R.Prim("float32"), R.Object)):
            a, b, k = T.int64(), T.int64(), T.int64()
            half = R.prim_value(T.Cast("float32", k) / T.float32(2))
            return R.shape([b, a * k, k // 4]), R.prim_value(T.truncdiv(-k, 2)), half, R.prim_value(a < b), pair[1]
        """)
    assert main((2, 3), 7, (1.5, "text")) == ((3, 14, 1), -3, 3.5, True, "text")


def test_shape_arithmetic_cannot_overflow():
    exe = build('@R.function\ndef main(s: R.Shape(["n"])):\n    n = T.int64()\n    return R.ones((n * n,), "int8")')
    with raises("limit", "overflows"):
        exe((2**40,))
    with raises("out-of-memory", "cannot allocate"):
        exe((2**24,))
    assert exe((2,)).shape == (4,)


COUNTDOWN = """
    @R.function
    def main(n: R.Tensor((), "int32"), step: R.Tensor((), "int32")):
        @R.function
        def count(left: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
            if left > R.const(0):
                calls = count(left - step) + R.const(1)
            else:
                calls = R.const(0)
            return calls
        return count(n)
    """


def test_a_local_function_calls_itself_and_captures(run):
    assert run(COUNTDOWN)(np.int32(10), np.int32(3)).numpy() == 4


def test_recursion_is_deep_but_bounded():
    exe = build(COUNTDOWN)
    assert exe(50_000, 1).numpy() == 50_000
    with raises("limit", "nested more than"):
        exe(1, 0)


def test_closures_are_values(run):
    main = run("""
        @I.ir_module
        class Module:
            @R.function(private=True)
            def adder(x: R.Tensor(("n",), "float32")):
                @R.function
                def add(y: R.Tensor((), "float32")):
                    return x + y
                return add

            @R.function(private=True)
            def scale(a: R.Tensor((2,), "float32"), b: R.Tensor((), "float32")):
                return a * b

            @R.function
            def main(x: R.Tensor((2,), "float32"), y: R.Tensor((), "float32")):
                add = Module.adder(x)
                times = R.make_closure(Module.scale, (y,))
                return add(y), R.invoke_pure_closure(times, (x,), sinfo_args=R.Tensor((2,), "float32")), add
        """)
    added, scaled, add = main(np.array([1, 2], "float32"), np.float32(10))
    assert (added.numpy().tolist(), scaled.numpy().tolist()) == ([11, 12], [10, 20])
    assert add(np.float32(1)).numpy().tolist() == [2, 3]


def test_registered_functions(run):
    def fill(x, out):
        np.from_dlpack(out)[...] = x.numpy()[::-1]

    relaxc.register_global_func("test.reverse", fill, override=True)
    relaxc.register_global_func("test.head", lambda x, n: x.numpy()[:n], override=True)
    main = run("""
        @R.function(pure=False)
        def main(x: R.Tensor((3,), "int32"), n: R.Prim("int64")):
            y = R.call_dps_packed("test.reverse", (x + x,), R.Tensor((3,), "int32"))
            return R.negative(R.call_packed("test.head", y, n, sinfo_args=R.Tensor((2,), "int32")))
        """)
    x = np.array([1, 2, 3], "int32")
    assert main(x, 2).numpy().tolist() == [-6, -4]
    with raises("shape-mismatch", r"\(1,\)"):
        main(x, 1)

    relaxc.register_global_func("test.head", lambda x, n: {}[n], override=True)
    with pytest.raises(KeyError):
        main(x, 2)
    relaxc.remove_global_func("test.head")
    with raises("undefined-name", "`test.head`"):
        main(x, 2)


def test_print_and_assert_happen_in_order(run, capfd):
    main = run("""
        @R.function(pure=False)
        def main(x: R.Tensor((), "int32")):
            R.print(x, format="before {}")
            R.print(x, format="before {}")
            R.assert_op(x > R.const(0), x, format="{} is not positive")
            R.print(format="after")
            return x
        """)
    main(np.int32(1))
    with raises("assertion-failed", "-2 is not positive"):
        main(np.int32(-2))
    assert capfd.readouterr().out == "before 1\nbefore 1\nafter\nbefore -2\nbefore -2\n"


def test_a_tensor_that_is_overwritten_is_neither_folded_nor_shared(run):
    main = run("""
        @I.ir_module
        class Module:
            @T.prim_func(private=True)
            def bump(A: T.Buffer((2, 2), "int32")):
                for i, j in T.grid(2, 2):
                    A[i, j] += 1

            @R.function(private=True)
            def blank():
                return R.zeros((2, 2), "int32")

            @R.function
            def main():
                with R.dataflow():
                    a = R.zeros((2, 2), "int32")
                    b = R.zeros((2, 2), "int32")
                    early = R.negative(a)
                    c = R.call_tir_inplace(Module.bump, (a,), 0, R.Tensor((2, 2), "int32"))
                    d = R.call_tir_inplace(Module.bump, (Module.blank(),), 0, R.Tensor((2, 2), "int32"))
                    out = (early + c, b, d)
                    R.output(out)
                return out
        """)
    for _ in range(2):
        assert [part.numpy().sum() for part in main()] == [4, 0, 4]


def test_storage_is_not_reused_while_a_view_of_it_lives():
    exe = build("""
        @R.function
        def main(x: R.Tensor(("n", 6), "float32")):
            n = T.int64()
            view = R.reshape(R.nn.softmax(x), (n, 2, 3))
            later = R.nn.softmax(R.nn.softmax(R.nn.softmax(x, axis=0), axis=0), axis=0)
            return R.sum(view, axis=[1, 2]), R.sum(later, axis=0)
        """)
    rows, columns = exe(random(5, 6))
    assert_close(rows, np.ones(5))
    assert_close(columns, np.ones(6))


def test_accesses_that_cannot_be_proved_in_range_are_checked(run):
    main = run("""
        @T.prim_func
        def main(a: T.handle, shift: T.int64, b: T.handle):
            n = T.int64()
            A = T.match_buffer(a, (n,), "float32")
            B = T.match_buffer(b, (n,), "float32")
            for i in range(n):
                B[i] = A[i + shift]
        """)
    a, b = random(20), np.zeros(20, "float32")
    main(a, 0, b)
    np.testing.assert_array_equal(a, b)
    for shift, index in [(1, 20), (-3, -3)]:
        with raises("index-out-of-range", f"{index}.*`A`"):
            main(a, shift, b)


def test_lowered_statements(run):
    main = run("""
        @T.prim_func
        def main(A: T.Buffer((4, 8), "int32"), limit: T.int32) -> T.int32:
            assert limit > 0, "the limit must be positive"
            flat = T.decl_buffer((32,), "int32", data=A.data)
            state = T.decl_buffer((2,), "int32")
            state[0:2] = T.Broadcast(0, 2)
            for i in range(4):
                with T.block("row"):
                    vi = T.axis.spatial(4, i)
                    half = T.match_buffer(A[vi, 4:8], (4,), "int32")
                    half[0:4] = half[0:4] * T.Broadcast(2, 4)
            while state[0] < 32:
                state[0] = state[0] + 1
                if flat[state[0] - 1] % 3 == 0:
                    continue
                if state[1] > limit:
                    break
                state[1] = state[1] + flat[state[0] - 1]
            return state[1]
        """)
    assert main(np.arange(32, dtype="int32").reshape(4, 8), 20) == 1 + 2 + 8 + 10
    with raises("assertion-failed", "the limit must be positive"):
        main(np.zeros((4, 8), "int32"), 0)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ('@R.function\ndef f(x: R.Tensor(dtype="float32")):\n return R.exp(x)', "unknown-shape", "match_cast"),
        ("@R.function\ndef f(x: R.Tensor((2,))):\n return x + x", "unknown-shape", "match_cast"),
        (
            '@T.prim_func\ndef f(A: T.Buffer(4)):\n for i in T.thread_binding(4, thread="threadIdx.x"):\n  A[i] = 0',
            "unsupported",
            "GPU threads",
        ),
        (
            '@I.ir_module\nclass M:\n I.module_global_infos({"vdevice": [I.vdevice("cuda")]})\n'
            ' @R.function\n def f(x: R.Tensor((2,), "float32", "cuda")):\n  return x + x',
            "unsupported",
            "`cuda` device",
        ),
    ],
)
def test_what_checks_but_cannot_be_compiled(text, code, message):
    module = parse(text)
    with raises(code, message):
        relaxc.compile(module)


def test_many_threads_call_one_executable(total):
    def call(rows):
        x, y = random(rows, 4), random(rows + 1, 4)
        assert_close(total(x, y), np.exp(x.astype("float64")).sum(0) + y.sum(0), 1e-3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(0, 20000, 100)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_run_in_parallel():
    exe = build('@R.function\ndef main(x: R.Tensor(("n",), "int32")):\n    return x + x', threads=2)
    x = np.ones(100_000, "int32")
    exe(x)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(exe(x).numpy().min())))
    child.start()
    child.join(60)
    assert child.exitcode == 2
