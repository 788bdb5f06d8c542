"""Floats of 8 bits and narrower types, against `ml_dtypes` and ONNX's reference evaluator."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import Fed, Graph, Weights, fed

import relaxc

F32 = np.float32
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOAT8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz]
FLOATS = [*FLOAT8, ml_dtypes.float4_e2m1fn]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def number(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def samples(dtype, *shape):
    return (np.random.default_rng(0).integers(-8, 8, shape)).astype(dtype)


def check(graph, results):
    evaluator = ReferenceEvaluator(graph.model(results))
    graph.check(results, [(3, 2)], reference=lambda feed: evaluator.run(None, feed), rtol=1e-6, atol=0)


def every_value(dtype):
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype="uint8").view(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, ml_dtypes.float8_e8m0fnu])
def test_every_code_is_decoded(dtype):
    g = Graph(25)
    check(g, g.Cast(every_value(dtype), to=TensorProto.FLOAT))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_every_tie_and_its_neighbours_are_encoded(dtype, saturate):
    values = every_value(dtype).astype(F32)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, 2 * values[-1] - values[-2])
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-42, 3e38, np.inf, np.nan]])
    g = Graph(25)
    check(g, g.Cast(g.Cast(fed([x, -x], F32), to=number(dtype), saturate=saturate), to=TensorProto.FLOAT))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
def test_powers_of_two_are_rounded_as_asked(round_mode, saturate):
    x = np.append(np.outer(2.0 ** np.array([-130, -127, -126, -1, 0, 9, 127]), [1, 1.01, 1.49, 1.5, 1.99]), [0, np.nan])
    g = Graph(25)
    y = g.Cast(fed(x, F32), to=TensorProto.FLOAT8E8M0, saturate=saturate, round_mode=round_mode)
    check(g, g.Cast(y, to=TensorProto.FLOAT))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_cast_wraps_integers_and_rounds_floats(dtype):
    g, whole, real = Graph(25), np.arange(-20, 20), F32([0.4, 0.5, 0.6, 1.4])
    results = [g.Cast(g.Cast(x, to=number(dtype)), to=TensorProto.INT8) for x in (fed(whole), fed(real, F32))]
    g.check(results, [(1, 1)], reference=lambda feed: [whole.astype(dtype).astype("int8"), np.int8([0, 0, 1, 1])])


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
@pytest.mark.parametrize("columns", [24, 21])
def test_blocks_there_and_back(dtype, columns):
    g, scale = Graph(25), Weights()(5, 3, low=0.1, high=0.4)
    zero = samples(dtype, 5, 3) if dtype in INTEGERS else np.zeros((5, 3), dtype)
    codes = g.QuantizeLinear(Fed(5, columns, low=-4, high=4), scale, zero, block_size=8)
    check(g, [g.DequantizeLinear(x, scale, zero, block_size=8) for x in (codes, samples(dtype, 5, columns))])


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.float8_e4m3fn])
def test_moving_elements_keeps_their_type(dtype):
    g = Graph(25)
    x = g.Concat(g.Constant(value=numpy_helper.from_array(samples(dtype, 3, 5))), samples(dtype, 3, 1), axis=1)
    x = g.Pad(g.Transpose(g.Reshape(g.Identity(x), [2, 9])), [1, 0, 0, 0])
    x = g.Gather(g.Slice(x, [0], [8]), fed([7, 0, 3]))
    filled = g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(np.array([-3], dtype)))
    like = g.CastLike(fed([9, -9, 1], F32), x)
    check(g, [g.Cast(each, to=TensorProto.FLOAT) for each in (x, filled, like)])


def test_a_packed_initializer_is_seen_by_both_branches_and_after_them():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        main (bool c) => (float[80] y) {
            a = If(c) <then_branch = t () => (float[80] p) { p = Cast<to=1>(w) },
                       else_branch = e () => (float[80] q) { r = Cast<to=1>(w)  q = Add(r, r) }>
            b = Cast<to=1>(w)
            y = Add(a, b)
        }""")
    w = samples(ml_dtypes.int4, 80)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [80], w.astype("int8")))
    session = relaxc.InferenceSession(model.SerializeToString())
    for condition, factor in [(True, 2), (False, 3)]:
        np.testing.assert_array_equal(session.run(None, {"c": np.array(condition)})[0], w.astype(F32) * factor)


def test_packed_external_data(tmp_path):
    g, w = Graph(21), samples(ml_dtypes.int4, 3, 7)
    model = g.model(g.Cast(w, to=TensorProto.FLOAT))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    np.testing.assert_array_equal(relaxc.compile(tmp_path / "model.onnx")().numpy(), w.astype(F32))


@pytest.mark.parametrize(("dtype", "held"), [(ml_dtypes.int4, "int8"), (ml_dtypes.float8_e5m2, "uint8")])
def test_a_session_has_ml_dtypes_and_an_executable_has_codes(dtype, held):
    g, x = Graph(25), samples(dtype, 2, 3)
    model = g.model(g.Transpose(Fed(2, 3, dtype=dtype)))
    model.graph.output[0].type.tensor_type.elem_type = number(dtype)
    codes = x.astype(held) if held == "int8" else x.view(held)
    session = relaxc.InferenceSession(model.SerializeToString())
    for given in (x, x.astype(F32).tolist(), codes):
        [y] = session.run(None, {"x0": given})
        assert y.dtype == dtype
        np.testing.assert_array_equal(y.astype(F32), x.T.astype(F32))
    np.testing.assert_array_equal(relaxc.compile(model.SerializeToString())(codes).numpy(), codes.T, strict=True)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Add(x, x), "input 0 is float8e5m2, which this operator does not take"),
        (lambda g, x: g.Concat(x, np.uint8([1]), axis=0), "input 1 must be float8e5m2"),
        (lambda g, x: g.Concat(np.uint8([1]), x, axis=0), "input 1 is float8e5m2"),
        (lambda g, x: g.Cast(x, to=TensorProto.FLOAT6E2M3), "the element type float6e2m3 is not supported"),
    ],
)
def test_codes_are_never_taken_for_numbers(build, message):
    g = Graph(25)
    with pytest.raises(relaxc.Error, match=message):
        relaxc.compile(g.model(build(g, samples(ml_dtypes.float8_e5m2, 2))).SerializeToString())
