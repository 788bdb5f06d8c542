"""The random operators. Each test has a seed, so none passes by luck on one day and fails on another."""

import math

import numpy as np
import onnx.parser
import pytest

import relaxc

COUNT = 200_000
# A sample from the right distribution is further from it than this once in a thousand.
KOLMOGOROV = 1.95 / math.sqrt(COUNT)


@pytest.fixture(autouse=True)
def seeded():
    relaxc.set_seed(7)
    yield
    relaxc.set_seed(None)


def model(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 22]>\n' + text).SerializeToString()


def draw(text, *inputs, **options):
    results = relaxc.compile(model(text), **options)(*inputs)
    return [each.numpy() for each in results] if isinstance(results, tuple) else results.numpy()


def distance(sample, cdf):
    return np.abs(cdf(np.sort(sample.ravel()).astype("float64")) - np.linspace(0, 1, sample.size)).max()


@pytest.mark.parametrize(("name", "number"), [("float", 1), ("double", 11), ("float16", 10)])
def test_uniform_and_normal_follow_their_distributions(name, number):
    outputs = ", ".join(f"{name}[n,5] {each}" for each in "abcd")
    a, b, c, d = draw(
        f"""g (int32[n,5] x) => ({outputs}) {{
            a = RandomUniform<shape=[{COUNT // 5},5], low=-1.0, high=3.0, dtype={number}>()
            b = RandomUniformLike<low=-1.0, high=3.0, dtype={number}>(x)
            c = RandomNormal<shape=[{COUNT // 5},5], mean=1.0, scale=2.0, dtype={number}>()
            d = RandomNormalLike<mean=1.0, scale=2.0, dtype={number}>(x) }}""",
        np.zeros((COUNT // 5, 5), "int32"),
    )
    for each in a, b:
        assert each.min() >= -1 and each.max() <= 3
        assert distance(each, lambda x: (x + 1) / 4) < KOLMOGOROV
    for each in c, d:
        assert distance(each, np.vectorize(lambda x: (1 + math.erf((x - 1) / 2 / math.sqrt(2))) / 2)) < KOLMOGOROV
    assert {(x.shape, x.dtype) for x in (a, b, c, d)} == {
        ((COUNT // 5, 5), onnx.helper.tensor_dtype_to_np_dtype(number))
    }
    series = [np.roll(x.ravel(), lag).astype("float64") for x in (a, b, c, d) for lag in (0, 1, 8)]
    assert np.abs(np.corrcoef(series) - np.eye(len(series))).max() < 4.5 / math.sqrt(COUNT)


def test_bernoulli():
    chances = np.tile(np.float32([0, 0.1, 0.7, 1]), (COUNT, 1))
    drawn = draw("g (float[n,4] p) => (bool[n,4] y) { y = Bernoulli<dtype=9>(p) }", chances)
    assert drawn.dtype == bool and not drawn[:, 0].any() and drawn[:, 3].all()
    np.testing.assert_allclose(drawn.mean(0), chances[0], atol=KOLMOGOROV)


def test_multinomial():
    logits = np.float32([[-np.inf, 0, 1, -np.inf], [1000, 1001, 999, 1000]])
    drawn = draw(f"g (float[b,c] x) => (int32[b,s] y) {{ y = Multinomial<sample_size={COUNT}>(x) }}", logits)
    assert (drawn.dtype, drawn.shape, set(drawn[0])) == ("int32", (2, COUNT), {1, 2})
    weights = np.exp(logits - logits.max(1, keepdims=True))
    shares = [np.bincount(row, minlength=4) / COUNT for row in drawn]
    np.testing.assert_allclose(shares, weights / weights.sum(1, keepdims=True), atol=KOLMOGOROV)


@pytest.mark.parametrize(("is_training", "kept"), [(True, 0.25), (False, 1)])
def test_dropout(is_training, kept):
    x = np.linspace(1, 2, COUNT, dtype="float32")
    text = "g (float[n] x, float r, bool t) => (float[n] y, bool[n] mask) { y, mask = Dropout(x, r, t) }"
    y, mask = draw(text, x, np.array(0.75, "float32"), np.array(is_training))
    assert abs(mask.mean() - kept) < KOLMOGOROV
    np.testing.assert_allclose(y, x * mask / kept, rtol=1e-6)


def two_runs(attribute, **options):
    text = f"g (float[n] x) => (float[n] y) {{ y = RandomNormalLike{attribute}(x) }}"
    session = relaxc.InferenceSession(model(text), relaxc.SessionOptions(**options))
    first, second = (session.run(None, {"x": np.zeros(COUNT, "float32")})[0] for _ in range(2))
    assert (first == second).mean() < 1e-3
    return first.tobytes() + second.tobytes()


def test_runs_differ_and_a_seed_repeats_them():
    under_seven = two_runs("", intra_op_num_threads=1)
    assert two_runs("", intra_op_num_threads=2) == under_seven
    own = two_runs("<seed=3.0>")
    relaxc.set_seed(8)
    assert two_runs("") != under_seven
    relaxc.set_seed(None)
    assert two_runs("") != two_runs("")
    assert two_runs("<seed=3.0>") == own != two_runs("<seed=3.5>")


def test_each_step_of_nested_loops_draws_afresh():
    text = """g (int64 count) => (float[n,n,4] y) <bool yes = {1}> {
        y = Loop(count, yes) <body = outer (int64 i, bool c) => (bool d, float[n,4] rows) {
            d = Identity(c)
            rows = Loop(count, yes) <body = inner (int64 j, bool e) => (bool f, float[4] row) {
                f = Identity(e) row = RandomUniform<shape=[4]>() }> }> }"""
    drawn = draw(text, np.array(5))
    assert len(np.unique(drawn)) == 100
    np.testing.assert_array_equal(relaxc.evaluate(model(text), "main")(np.array(5)).numpy(), drawn)


def test_every_use_of_a_draw_sees_the_same_values():
    text = """g (float[n] x) => (float[n] y, float[n] z) {
        r = RandomNormalLike(x) y = Neg(r) s = Relu(r) z = Sub(s, r) }"""
    y, z = draw(text, np.zeros(100, "float32"))
    np.testing.assert_array_equal(z, np.maximum(y, 0))
    assert draw(text, np.zeros(0, "float32"))[0].shape == (0,)


def test_the_function_is_impure_and_prints():
    module = relaxc.relax.frontend.onnx.from_onnx(model("g () => (float[3] y) { y = RandomUniform<shape=[3]>() }"))
    assert "pure=False" in module.script()
    relaxc.ir.assert_structural_equal(relaxc.script.from_source(module.script(show_meta=True)), module)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("RandomNormal<shape=[-1]>()", "negative extent"),
        ("RandomUniformLike<dtype=7>(x)", "floats, not int64"),
        ("Multinomial(x)", "rank 2"),
    ],
)
def test_bad_nodes(node, message):
    with pytest.raises(relaxc.Error, match=message):
        relaxc.compile(model(f"g (float[3] x) => (float[3] y) {{ y = {node} }}"))
