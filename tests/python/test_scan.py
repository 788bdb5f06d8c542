"""`R.builtin.scan`, as a loop in bytecode and as one kernel."""

import re

import numpy as np
import pytest
from support import assert_close, parse, raises, random, run_passes, with_random_plans

import relaxc
from relaxc import _core


def recurrence(step_result="(h, R.reshape(h, (1, 20)))", options="", joined="R.zeros((0, 20), 'float32')"):
    return parse(f"""
        @R.function
        def main(x: R.Tensor(("n", 20), "float32"), w: R.Tensor((20, 20), "float32")):
            n = T.int64()

            @R.function
            def step(position: R.Shape(["i"]), old: R.Tensor((20,), "float32")):
                i = T.int64()
                row = R.reshape(R.strided_slice(x, [0], [i], [i + 1], assume_inbound=True), (20,))
                h = R.tanh(R.matmul(old, w) + row)
                return {step_result}

            return R.builtin.scan(step, (n,), (R.ones((20,), "float32"),), ({joined},), (){options})
        """)


def history(x, w):
    states = [np.ones(20)]
    for row in x:
        states.append(np.tanh(states[-1] @ w + row))
    return np.array(states)


def in_bytecode(module):
    with relaxc.transform.PassContext(disabled_pass=["FuseScans"]):
        return relaxc.compile(module)


@pytest.mark.parametrize("build", [relaxc.evaluate, relaxc.compile, in_bytecode, lambda m: with_random_plans(1, m)])
def test_state_and_pieces(build):
    run, w = build(recurrence()), random(20, 20) / 4
    for n in [0, 1, 2, 37]:
        last, rows = run(random(n, 20), w)
        expected = history(random(n, 20), w)
        assert_close(last, expected[-1])
        assert_close(rows, expected[1:])


def test_state_of_a_fixed_shape_makes_one_kernel():
    text = run_passes(recurrence(), _core.pipeline()).script()
    assert "R.builtin.scan" not in text
    assert "def scan_" in text


@pytest.mark.parametrize("build", [relaxc.evaluate, relaxc.compile])
def test_a_condition_ends_the_loop(build):
    module = recurrence("(h, R.reshape(h, (1, 20)), R.sum(row) < R.const(100.0))", ", conditional=True")
    x, w = random(9, 20), random(20, 20) / 4
    x[4] = 50
    assert_close(build(module)(x, w)[1], history(x[:5], w)[1:])


@pytest.mark.parametrize("build", [relaxc.evaluate, relaxc.compile])
def test_pieces_must_fit_together(build):
    with raises("shape-mismatch", "a loop cannot append"):
        build(recurrence(joined="R.zeros((1, 3), 'float32')"))(random(2, 20), random(20, 20))


def test_the_body_must_give_a_field_for_each_result():
    with raises("type-mismatch", "must give a tuple of 2 tensors"):
        recurrence("(h,)")


WEIGHTS = (random(20, 20) / 4).round(2)
# What a step multiplies by the weights: for Relax, for NumPy, and whether each row needs only itself.
STATES = {
    "as it is": ("old", lambda h: h, True),
    "normalised": ("R.nn.softmax(old)", lambda h: np.exp(h) / np.exp(h).sum(1, keepdims=True), True),
    "with its columns reversed": ("R.flip(old, 1)", lambda h: h[:, ::-1], True),
    "with its rows reversed": ("R.flip(old, 0)", lambda h: h[::-1], False),
    "with the other rows": ("old - R.sum(old, 0) * R.const(0.1)", lambda h: h - h.sum(0) * 0.1, False),
}


def batched_recurrence(state):
    return parse(f"""
        @R.function
        def main(x: R.Tensor(("n", "b", 20), "float32")):
            n, b = T.int64(), T.int64()

            @R.function
            def step(position: R.Shape(["i"]), old: R.Tensor((b, 20), "float32")):
                i = T.int64()
                rows = R.squeeze(R.strided_slice(x, [0], [i], [i + 1], assume_inbound=True), [0])
                h = R.tanh(R.matmul({state}, R.const({WEIGHTS.tolist()}, "float32")) + rows)
                return h, R.expand_dims(h, 0)

            return R.builtin.scan(step, (n,), (R.ones((b, 20), "float32"),), (R.zeros((0, b, 20), "float32"),), ())
        """)


@pytest.mark.parametrize("seed", [None, *range(6)])
@pytest.mark.parametrize("name", STATES)
def test_a_batch_of_sequences(name, seed):
    state, reference, _ = STATES[name]
    module = batched_recurrence(state)
    run = relaxc.compile(module, threads=2) if seed is None else with_random_plans(seed, module)
    for n, b in [(0, 3), (3, 0), (5, 1), (5, 2), (1, 7), (4, 19)]:
        x, states = random(n, b, 20), [np.ones((b, 20))]
        for rows in x:
            states.append(np.tanh(reference(states[-1]) @ WEIGHTS + rows))
        last, joined = run(x)
        assert_close(last, states[-1])
        assert_close(joined, np.array(states)[1:])


@pytest.mark.parametrize("name", STATES)
def test_threads_take_whole_sequences_if_those_never_meet(name):
    state, _, stay_apart = STATES[name]
    text = run_passes(batched_recurrence(state), _core.pipeline()).script()
    assert bool(re.search(r"for row in T\.parallel", text)) == stay_apart


@pytest.mark.parametrize("seed", range(16))
def test_a_step_can_fail_without_any_rows(seed):
    module = parse("""
        @T.prim_func
        def main(state: T.handle, steps: T.int64):
            b = T.int64()
            h = T.match_buffer(state, (b, 8))
            for t in range(steps):
                share = T.decl_buffer((1,), "int64")
                share[0] = T.int64(10) // (t - 2)
                sums = T.decl_buffer((b, 8), "float32")
                for i, j in T.grid(b, 8):
                    sums[i, j] = h[i, j] + T.Cast("float32", share[0])
                for i, j in T.grid(b, 8):
                    h[i, j] = sums[i, 7 - j] + T.Cast("float32", share[0])
        """)
    with pytest.raises(relaxc.Error, match="division-by-zero"):
        with_random_plans(seed, module)(random(0, 8), 5)
