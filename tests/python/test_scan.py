"""`R.builtin.scan`, as a loop in bytecode and as one kernel."""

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
