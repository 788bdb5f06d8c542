"""`te`, `topi` and `emit_te`."""

import numpy as np
import pytest
from support import assert_close, raises, random

import relaxc
from relaxc import relax, te, tir, topi
from relaxc.script import ir as I
from relaxc.script import relax as R


def product(a, b):
    k = te.reduce_axis((0, a.shape[1]), "k")
    return te.compute((a.shape[0], b.shape[1]), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="product")


def test_a_prim_func_of_stages_with_symbolic_extents():
    a, b = te.placeholder((te.var("n"), 6), name="a"), te.placeholder((6, te.var("m")), name="b")
    c, j = product(a, b), te.reduce_axis((1, b.shape[1]), "j")
    largest = te.compute((a.shape[0],), lambda i: te.max(te.exp(c[i, j]), axis=j), name="largest")
    function = te.create_prim_func([a, b, largest])
    assert len(tir.Schedule(function).get_loops("product")) == 3
    run = tir.build(function)
    for n, m in [(1, 2), (37, 19)]:
        run(random(n, 6), random(6, m), out := relaxc.runtime.empty((n,), "float32"))
        assert_close(out, np.exp(random(n, 6) @ random(6, m))[:, 1:].max(1))


def test_emitted_kernels_fuse_and_are_scheduled_like_operators():
    n = tir.Var("n", "int64")
    x, w = relax.Var("x", R.Tensor((n, 64), "float32")), relax.Var("w", R.Tensor((64, 48), "float32"))
    bb = relax.BlockBuilder()
    with bb.function("main", [x, w]):
        with bb.dataflow():
            y = bb.emit_output(bb.call_te(topi.nn.relu, bb.emit_te(product, x, w, primfunc_name_hint="mine")))
        bb.emit_func_output(y)
    passes = relax.transform
    fused = passes.FuseTIR()(passes.FuseOps()(passes.AnnotateTIROpPattern()(bb.get())))
    assert sorted(var.name_hint for var in fused.get_global_vars()) == ["fused_mine_relu", "main"]
    assert "T.parallel" in passes.ScheduleKernels()(fused).script()
    assert_close(relaxc.compile(bb.get())(random(9, 64), random(64, 48)), np.maximum(random(9, 64) @ random(64, 48), 0))


def test_a_reduction_over_a_symbolic_extent():
    a, b = te.placeholder((3, k := te.var("k")), name="a"), te.placeholder((k, 2), name="b")
    schedule = tir.Schedule(te.create_prim_func([a, b, product(a, b)]))
    schedule.rfactor(schedule.split(schedule.get_loops("product")[2], [None, 4])[1], 0)
    run, out = tir.build(schedule.mod), relaxc.runtime.empty((3, 2), "float32")
    run(random(3, 9), random(9, 2), out)
    assert_close(out, random(3, 9) @ random(9, 2))
    with raises("shape-mismatch", "no terms"):
        run(random(3, 0), random(0, 2), out)


def test_a_reducer_of_ones_own():
    a, k = te.placeholder((4,), name="a"), te.reduce_axis((0, 4))
    times = te.comm_reducer(lambda x, y: x * y, lambda dtype: tir.const(1, dtype))
    run = tir.build(te.create_prim_func([a, te.compute((), lambda: times(a[k], axis=k))]))
    run(random(4), out := relaxc.runtime.empty((), "float32"))
    assert_close(out, random(4).prod())
    with raises("invalid-argument", "must be a sum"):
        te.comm_reducer(lambda x, y: x * y, lambda dtype: tir.const(2, dtype))
    with raises("invalid-argument", "depends on the element"):
        te.compute((4,), lambda i: te.sum(a[j := te.reduce_axis((0, i + 1))], axis=j))


def test_in_a_script():
    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor(("n", 1), "float32")):
            with R.dataflow():
                y = R.emit_te(topi.squeeze, R.emit_te(topi.add, x, x))
                R.output(y)
            return y

    assert_close(relaxc.compile(Module)(random(1, 1)), 2 * random(1, 1)[0])


def test_an_index_out_of_range_is_an_error_when_run():
    a = te.placeholder((4,), name="a")
    run = tir.build(te.create_prim_func([a, te.compute((4,), lambda i: a[i + 1])]))
    with raises("index-out-of-range", "`a`"):
        run(random(4), random(4))


def test_mistakes():
    a, b = te.placeholder((4, 4), name="a"), te.placeholder((4, 4), name="b")
    with pytest.raises(relaxc.Error, match="`b`"):
        te.create_prim_func([a, product(a, b)])
    with pytest.raises(relaxc.Error, match="2"):
        a[0]
    with pytest.raises(relaxc.Error, match="has rank 2"):
        te.compute((4, 4), lambda i: a[i, i])


X, Y = random(3, 4), random(3, 4, seed=1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, y: topi.multiply(x, 2.0) - y, 2 * X - Y),
        (lambda x, y: topi.where(topi.less(x, y), x, topi.exp(y)), np.where(X < Y, X, np.exp(Y))),
        (lambda x, y: topi.max(x, axis=1, keepdims=True), X.max(1, keepdims=True)),
        (lambda x, y: topi.argmax(x, 0), X.argmax(0)),
        (lambda x, y: topi.reshape(topi.transpose(x), (2, 6)), X.T.reshape(2, 6)),
        (lambda x, y: topi.concatenate([x, y], 1), np.concatenate([X, Y], 1)),
        (lambda x, y: topi.split(x, 2, 1)[1], X[:, 2:]),
        (lambda x, y: topi.strided_slice(x, [2, 0], [0, 4], [-1, 2]), X[2:0:-1, ::2]),
        (lambda x, y: topi.nn.dense(x, y), X @ Y.T),
        (lambda x, y: topi.matmul(x, y, transp_a=True), X.T @ Y),
        (lambda x, y: topi.nn.softmax(x, 0), np.exp(X) / np.exp(X).sum(0)),
        (
            lambda x, y: topi.nn.rms_norm(x, topi.sum(y, 0), [1], 0),
            X / np.sqrt((X * X).mean(1, keepdims=True)) * Y.sum(0),
        ),
        (lambda x, y: topi.nn.layer_norm(x, y, y, [0, 1], 0), (X - X.mean()) / X.std() * Y + Y),
        (
            lambda x, y: topi.nn.conv2d_nchw(*(topi.reshape(each, (1, 1, 3, 4)) for each in (x, y)), 1, 0, 1),
            (X * Y).sum().reshape(1, 1, 1, 1),
        ),
        (lambda x, y: topi.nn.pad(x, [1, 0], [0, 2], 5.0), np.pad(X, [(1, 0), (0, 2)], constant_values=5)),
    ],
)
def test_topi(function, expected):
    x, y = (te.placeholder((3, 4), name=name) for name in "xy")
    result = function(x, y)
    tir.build(te.create_prim_func([x, y, result]))(X, Y, out := relaxc.runtime.empty(expected.shape, result.dtype))
    assert_close(out, expected)


def test_numpy_references():
    from relaxc.topi import testing

    assert testing.strided_slice_python(np.arange(12).reshape(3, 4), [3], [0], [-2], axes=[1]).tolist()[1] == [7, 5]
    np.testing.assert_allclose(testing.softmax_python(np.log([[1, 3]])), [[0.25, 0.75]])
