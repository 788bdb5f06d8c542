"""Scheduled kernels against NumPy, at sizes on both sides of every tile, for each instruction set."""

import numpy as np
import pytest
from fences import Fence, fenced
from support import TARGETS, assert_close, build, build_for, parse, raises, random, run_passes

import relaxc
from relaxc import _core

ROWS = [0, 1, 2, 3, 5, 7, 8, 9, 15, 127, 128, 129, 300]


def constant(array):
    return f'R.const({array.tolist()}, "{array.dtype}")'


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def scheduled_text(text):
    return run_passes(parse(text), _core.pipeline(), "x86-64-v4").script()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("columns", [1, 17, 48, 64, 100])
def test_product_with_packed_weights_and_epilogue(target, columns):
    w, bias = random(19, columns), random(columns)
    exe = build_for(
        target,
        f"""
        @R.function
        def main(x: R.Tensor(("b", "n", 19), "float32"), rest: R.Tensor(("b", "n", {columns}), "float32")):
            return R.nn.relu(R.matmul(x, {constant(w)}) + {constant(bias)}) + rest
        """,
    )
    for b, n in [(1, rows) for rows in ROWS] + [(3, 43), (0, 4)]:
        x, rest = random(b, n, 19), random(b, n, columns)
        assert_close(exe(x, rest), np.maximum(x.astype("float64") @ w + bias, 0) + rest)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int8", "int64"])
def test_product_with_every_extent_symbolic(target, dtype):
    exe = build_for(
        target,
        f"""
        @R.function
        def main(a: R.Tensor(("b", "m", "k"), "{dtype}"), c: R.Tensor(("b", "n", "k"), "{dtype}")):
            transposed = R.matmul(a, R.permute_dims(c, [0, 2, 1]))
            return transposed, R.matmul(transposed, c)
        """,
    )
    for b, m, k, n in [(1, 1, 1, 1), (2, 9, 5, 33), (1, 130, 40, 31), (2, 3, 0, 4), (1, 5, 3, 0)]:
        a, c = random(b, m, k, dtype=dtype), random(b, n, k, dtype=dtype, seed=1)
        first, second = exe(a, c)
        assert_close(first, a @ c.transpose(0, 2, 1), 1e-4)
        assert_close(second, a @ c.transpose(0, 2, 1) @ c, 1e-4)


def test_a_reduction_too_long_for_one_panel():
    w = random(9001, 3, dtype="int32")
    exe = build(f"""
        @R.function
        def main(x: R.Tensor(("n", 9001), "int32"), v: R.Tensor((9001, "m"), "int32")):
            return R.matmul(x, {constant(w)}), R.matmul(x, v)
        """)
    x, v = random(11, 9001, dtype="int32"), random(9001, 37, dtype="int32")
    packed, unpacked = exe(x, v)
    np.testing.assert_array_equal(packed.numpy(), x @ w)
    np.testing.assert_array_equal(unpacked.numpy(), x @ v)


@pytest.mark.parametrize("target", TARGETS)
def test_row_kernels_along_either_axis(target):
    exe = build_for(
        target,
        """
        @R.function
        def main(x: R.Tensor(("n", "m"), "float32")):
            return R.nn.softmax(x, axis=1), R.nn.softmax(x, axis=0), R.max(x, axis=1), R.sum(x, axis=0), R.sum(x)
        """,
    )
    for n, m in [(1, 1), (3, 15), (2, 16), (70, 17), (5, 64), (4, 200), (2, 9000), (9000, 2)]:
        x = random(n, m) * 5
        wide = x.astype("float64")
        expected = [softmax(wide, 1), softmax(wide, 0), wide.max(1), wide.sum(0), wide.sum()]
        for actual, wanted, tolerance in zip(exe(x), expected, [1e-5] * 3 + [1e-3] * 2, strict=True):
            assert_close(actual, wanted, tolerance)


def test_nan_reaches_a_reduction_from_every_position():
    exe = build("""
        @R.function
        def main(x: R.Tensor(("n", "n"), "float32")):
            return R.max(x, axis=1), R.min(x, axis=0), R.nn.relu(x)
        """)
    x = random(83, 83)
    np.fill_diagonal(x, np.nan)
    for actual, expected in zip(exe(x), [x.max(1), x.min(0), np.maximum(x, 0)], strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected)


ATTENTION = """
    @R.function
    def main(q: R.Tensor(("b", 3, "n", 8), "float32"), k: R.Tensor(("b", 3, 8, "m"), "float32"),
             v: R.Tensor(("b", 3, "m", 20), "float32"), mask: R.Tensor(("b", 1, 1, "m"), "float32")):
        return R.matmul(R.nn.softmax(R.matmul(q, k) * R.const(0.5) + mask), v)
    """


@pytest.mark.parametrize("target", TARGETS)
def test_attention(target):
    exe = build_for(target, ATTENTION)
    for b, n, m in [(1, 1, 1), (2, 7, 33), (1, 150, 150), (1, 20, 3000)]:
        q, k, v = random(b, 3, n, 8), random(b, 3, 8, m), random(b, 3, m, 20)
        mask = np.where(random(b, 1, 1, m) > 0.5, np.finfo("float32").min, 0).astype("float32")
        assert_close(exe(q, k, v, mask), softmax(q.astype("float64") @ k * 0.5 + mask) @ v)
    no_keys = exe(random(1, 3, 2, 8), random(1, 3, 8, 0), random(1, 3, 0, 20), random(1, 1, 1, 0))
    assert_close(no_keys, np.zeros((1, 3, 2, 20)))


def test_attention_never_stores_all_the_scores():
    assert "(b, 3, n, m)" in run_passes(parse(ATTENTION), ["LegalizeOps"]).script()
    text = scheduled_text(ATTENTION)
    assert "(b, 3, n, m)" not in text
    assert not [line for line in text.splitlines() if "_buffer(" in line and "n * m" in line]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "bool"])
def test_transposes_and_every_other_element(target, dtype):
    exe = build_for(
        target,
        f"""
        @R.function
        def main(x: R.Tensor(("b", "n", "m"), "{dtype}")):
            odd = R.strided_slice(x, [2], [1], [1000], [2])
            return R.permute_dims(x, [0, 2, 1]), R.permute_dims(x, [2, 1, 0]), odd
        """,
    )
    for shape in [(1, 1, 1), (2, 16, 32), (3, 17, 15), (20, 100, 195), (2, 0, 5)]:
        x = random(*shape) > 0 if dtype == "bool" else random(*shape, dtype=dtype)
        for actual, expected in zip(exe(x), [x.transpose(0, 2, 1), x.T, x[..., 1::2]], strict=True):
            np.testing.assert_array_equal(actual.numpy(), expected)


def test_a_chain_of_conditions_stays_small():
    condition = " and ".join(f"x[{row}, i] > T.float32(-0.9)" for row in range(24))
    text = f"""
        @T.prim_func
        def main(x: T.Buffer((24, 100), "float32"), out: T.Buffer((100,), "float32")):
            for i in range(100):
                out[i] = T.if_then_else({condition}, x[0, i], T.float32(2))
        """
    scheduled = scheduled_text(text)
    assert "T.Ramp" in scheduled
    assert len(scheduled) < 100_000
    x, out, evaluated = random(24, 100), np.zeros(100, "float32"), np.zeros(100, "float32")
    build(text)(x, out)
    relaxc.evaluate(parse(scheduled))(x, evaluated)
    np.testing.assert_array_equal(out, np.where((x > -0.9).all(0), x[0], 2))
    np.testing.assert_array_equal(evaluated, out)


@pytest.mark.parametrize("result", ["R.mean(x * y, 1, True)", "R.nn.softmax(R.abs(x) + y)"])
def test_a_map_joins_the_reduction_after_it(result):
    tensor = 'R.Tensor(("n", 40), "float32")'
    text = f"@R.function\ndef main(x: {tensor}, y: {tensor}):\n    return {result}"
    assert run_passes(parse(text), _core.pipeline()).script().count("@T.prim_func") == 1
    x, y = random(9, 40), random(9, 40, seed=1)
    assert_close(build(text)(x, y), relaxc.evaluate(parse(text))(x, y).numpy())


def test_kernels_fuse_in_branches_and_around_calls():
    text = scheduled_text("""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor(("n",), "float32")) -> R.Tensor(("n",), "float32"):
                if R.sum(x) > R.const(1.0):
                    y = R.sin(R.cos(Module.main(R.tanh(R.abs(x)))))
                else:
                    y = x
                return y
        """)
    assert "fused_abs_tanh" in text
    assert "fused_cos_sin" in text


def test_extents_that_may_be_one_broadcast_at_run_time():
    exe = build("""
        @R.function
        def main(x: R.Tensor(("a", "b"), "float32"), y: R.Tensor(("c", "d"), "float32")):
            return R.exp(x - y) * y
        """)
    for left, right in [((3, 40), (3, 40)), ((1, 40), (3, 1)), ((3, 1), (1, 21)), ((0, 1), (1, 5))]:
        x, y = random(*left), random(*right, seed=1)
        assert_close(exe(x, y), np.exp(x - y) * y)
    with raises("shape-mismatch", "cannot broadcast extents 4 and 5"):
        exe(random(2, 4), random(2, 5))


HAND_WRITTEN = {
    "plain": """
            for i in range(n):
                for j in range(40):
                    C[i, j] = 0.0
                    for k in range(24):
                        C[i, j] += A[i, k] * B[k, j]""",
    "reordered": """
            for i, j in T.grid(n, 40):
                C[i, j] = 0.0
            for k, i, j in T.grid(24, n, 40):
                C[i, j] = B[k, j] * A[i, k] + C[i, j]""",
    "block": """
            for i, j, k in T.grid(n, 40, 24):
                with T.block("product"):
                    vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                    with T.init():
                        C[vi, vj] = T.float32(0)
                    C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]""",
    "accumulator": """
            for i, j in T.grid(n, 40):
                total = T.decl_buffer((1,), "float32")
                total[0] = 0.0
                for k in range(24):
                    total[0] = total[0] + A[i, k] * B[k, j]
                C[i, j] = total[0]""",
    "shared accumulator": """
            total = T.alloc_buffer((1,), "float32")
            for i, j in T.grid(n, 40):
                total[0] = 0.0
                for k in range(24):
                    total[0] += A[i, k] * B[k, j]
                C[i, j] = total[0]""",
    "parallel": """
            for i in T.parallel(n):
                for j in range(40):
                    C[i, j] = 0.0
                    for k in range(24):
                        C[i, j] += A[i, k] * B[k, j]""",
}


def product_with(loops, index="int64"):
    return f"""
    @I.ir_module
    class Module:
        @T.prim_func(private=True)
        def product(a: T.handle, B: T.Buffer((24, 40), "float32"), c: T.handle):
            n = T.{index}()
            A = T.match_buffer(a, (n, 24), "float32")
            C = T.match_buffer(c, (n, 40), "float32"){loops}

        @R.function
        def main(a: R.Tensor(("n", 24), "float32"), b: R.Tensor((24, 40), "float32")):
            n = T.int64()
            return R.call_tir(Module.product, (a, b), R.Tensor((n, 40), "float32"))
    """


@pytest.mark.parametrize("index", ["int64", "int32"])
@pytest.mark.parametrize("style", HAND_WRITTEN)
def test_hand_written_products_get_register_tiles(style, index):
    text = product_with(HAND_WRITTEN[style], index)
    assert "registers[" in scheduled_text(text)
    assert "X.check" not in scheduled_text(text)
    exe = build(text)
    for n in [0, 1, 13]:
        a, b = random(n, 24), random(24, 40)
        assert_close(exe(a, b), a.astype("float64") @ b)


@pytest.mark.parametrize("style", HAND_WRITTEN)
def test_hand_written_products_fuse_with_what_follows(style):
    call = 'R.call_tir(Module.product, (a, b), R.Tensor((n, 40), "float32"))'
    text = product_with(HAND_WRITTEN[style]).replace(call, f"R.nn.relu({call})")
    scheduled = scheduled_text(text)
    assert scheduled.count("@T.prim_func") == 1
    assert "T.max(sums[" in scheduled
    a, b = random(13, 24), random(24, 40)
    assert_close(build(text)(a, b), np.maximum(a.astype("float64") @ b, 0))


def test_marked_loops_are_honoured():
    text = product_with("""
            for i in T.parallel(n):
                for j in T.vectorized(40):
                    C[i, j] = 0.0
                for k in T.unroll(24):
                    for j in T.vectorized(40):
                        C[i, j] += A[i, k] * B[k, j]""")
    scheduled = scheduled_text(text)
    assert all(word in scheduled for word in ["T.parallel(n)", "T.unroll(24)", "T.Ramp("])
    a, b = random(9, 24), random(24, 40)
    assert_close(build(text)(a, b), a.astype("float64") @ b)


def test_a_vectorized_loop_with_a_predicate():
    text = """
        @T.prim_func
        def main(A: T.Buffer((50,), "int32"), B: T.Buffer((50,), "int32")):
            for i in range(3):
                for j in T.vectorized(20):
                    with T.block("copy"):
                        T.where(i * 20 + j < 50)
                        v = T.axis.spatial(50, i * 20 + j)
                        if v % 2 == 0:
                            B[v] = 100 // A[v]
                        else:
                            B[v] = -1
        """
    assert "B.vstore(" in scheduled_text(text)
    a, b = np.arange(1, 51, dtype="int32") * (1 - np.arange(50, dtype="int32") % 2), np.zeros(60, "int32")
    build(text)(a, b[:50])
    assert b.tolist() == [100 // value if value else -1 for value in a[:50]] + [0] * 10


DEPENDENT_LOOPS = {
    "carried": "for i in range(1, 50):\n  A[i] = A[i - 1] + A[i]",
    "read before written": "for i in range(50):\n  B[i] = A[49 - i]\n  A[i] = B[i] * 2",
    "overwritten between": "for i in range(50):\n  B[i] = A[i]\n  A[i] = 7\n  B[i] = B[i] + A[i]",
    "partial sums used": "for i, k in T.grid(50, 4):\n  B[i] = B[i] + k\n  A[i] = A[i] + B[i]",
    "last wins": "for i, k in T.grid(50, 4):\n  B[i] = A[i] + k",
    "half covered": "for i in range(25):\n  B[i] = A[i] + A[i + 25]",
    "triangle": "for i in range(50):\n  for k in range(i):\n    B[i] = B[i] + A[k]",
    "first only": "for i, k in T.grid(50, 4):\n  B[i] = B[i] * 3\n  if k == 0:\n    B[i] = A[i]",
    "taken from": "for i, k in T.grid(50, 4):\n  B[i] = A[k] - B[i]",
    "taken away": "for i, k in T.grid(50, 4):\n  B[i] = B[i] - A[k]",
    "running total": "S = T.alloc_buffer((1,), 'int32')\nS[0] = 0\nfor i in range(50):\n  S[0] += A[i]\n  B[i] = S[0]",
    "sometimes set": (
        "S = T.alloc_buffer((1,), 'int32')\nfor i in range(50):\n  if i % 7 == 0:\n    S[0] = A[i]\n  B[i] = S[0]"
    ),
    "scattered": "for i in range(50):\n  B[A[i] % 50] = B[A[i] % 50] + i",
}


@pytest.mark.parametrize("name", DEPENDENT_LOOPS)
def test_loops_whose_order_matters_keep_it(name):
    loops = DEPENDENT_LOOPS[name]
    header = '@T.prim_func\ndef main(A: T.Buffer((50,), "int32"), B: T.Buffer((50,), "int32")):\n '
    expected = {"A": random(50, dtype="int32"), "B": random(50, dtype="int32", seed=1)}
    actual = {name: array.copy() for name, array in expected.items()}
    grid = type("T", (), {"grid": staticmethod(np.ndindex), "alloc_buffer": staticmethod(np.zeros)})
    exec(loops, {"T": grid, **expected})
    relaxc.compile(parse(header + loops.replace("\n", "\n ")))(**actual)
    np.testing.assert_equal(actual, expected)


def test_an_empty_sum_stores_nothing_where_only_its_terms_prove_room():
    exe = build("""
        @T.prim_func
        def main(a: T.handle, b: T.handle):
            n = T.int64()
            A, B = T.match_buffer(a, (n,), "int32"), T.match_buffer(b, (n,), "int32")
            for k in range(n):
                B[0] = B[0] + A[k]
        """)
    for length, expected in [(0, []), (3, [4, 1, 1])]:
        b = fenced(np.ones(length, "int32"), Fence.AFTER)
        exe(np.ones(length, "int32"), b)
        assert b.tolist() == expected


def test_a_kernel_given_one_tensor_twice_keeps_its_order():
    exe = build("""
        @I.ir_module
        class Module:
            @T.prim_func(private=True)
            def reverse(A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32")):
                for i in range(40):
                    B[i] = A[39 - i]

            @R.function(pure=False)
            def main(x: R.Tensor((40,), "int32")):
                Module.reverse(x, x)
                return x
        """)
    assert exe(np.arange(40, dtype="int32")).numpy().tolist() == [*range(39, 19, -1), *range(20, 40)]


def test_results_do_not_depend_on_the_threads():
    one, three = (build(ATTENTION, threads=threads) for threads in [1, 3])
    args = random(2, 3, 200, 8), random(2, 3, 8, 90), random(2, 3, 90, 20), random(2, 1, 1, 90)
    np.testing.assert_array_equal(one(*args).numpy(), three(*args).numpy())
