"""Any valid plan must be right. These are drawn at random, and compared with the evaluator between guard pages."""

import os
import re

import numpy as np
import pytest
from fences import SIDES, fenced, fences
from support import TARGETS, parse, random, require_target, run_passes, with_random_plans

import relaxc
from relaxc import _core

SEEDS = int(os.environ.get("RELAXC_RANDOM_PLANS", "3"))


def weight(*shape):
    return f'R.const({random(*shape).round(2).tolist()}, "float32")'


def conv(inputs, outputs, size, groups=1, name="conv2d", **attributes):
    shape = (inputs, outputs // groups) if "transpose" in name else (outputs, inputs // groups)
    given = "".join(f", {key}={value}" for key, value in attributes.items())
    body = f"R.nn.relu(R.nn.{name}(x, {weight(*shape, size, size)}, groups={groups}{given}))"
    return {"x": ("b", inputs, "h", "w")}, body, [(1, 5, 6), (2, 4, 11)]


def attention(**attributes):
    given = "".join(f", {key}={value!r}" for key, value in attributes.items())
    shapes = {"q": (1, "n", 2, 5), "k": (1, "m", 2, 5), "v": (1, "m", 2, 9)}
    return shapes, f"R.nn.attention(q, k, v{given})", [(1, 7), (31, 31), (9, 40)]


# Each is the shapes of the parameters, the result, and values for the symbols in order of appearance.
KERNELS = {
    "product": ({"x": ("n", 13)}, f"R.sigmoid(R.matmul(x, {weight(13, 37)}) + {weight(37)})", [(1,), (0,), (23,)]),
    "batched product": (
        {"x": (2, "n", "k"), "y": (2, "k", "m")},
        "R.matmul(x, y)",
        [(1, 9, 20), (11, 30, 7), (2, 0, 3)],
    ),
    "transposed product": ({"x": (3, 45), "y": ("m", 45)}, "R.matmul(x, R.permute_dims(y))", [(1,), (13,)]),
    "skinny product": ({"x": ("n", 70)}, f"R.matmul(x, {weight(70, 3)})", [(1,), (10,)]),
    "convolution": conv(8, 10, 3, padding=1, strides=2),
    "dilated convolution": conv(32, 6, 3, padding=4, dilation=4),
    "depthwise convolution": conv(20, 20, 3, 20, padding=1),
    "narrow groups": conv(12, 24, 3, 6, padding=1),
    "odd groups": conv(12, 18, 2, 2, padding=1, strides=2),
    "transposed convolution": conv(5, 9, 3, name="conv2d_transpose", padding=1, strides=2, output_padding=1),
    "transposed groups": conv(4, 8, 3, 2, name="conv2d_transpose", strides=(4, 3), dilation=2),
    "transposed to few channels": conv(9, 2, 4, name="conv2d_transpose", padding=1, strides=(3, 2), dilation=(1, 2)),
    "pointwise groups": conv(12, 9, 1, 3),
    "short rows": ({"x": ("n", 6), "y": (7, 37)}, "R.max(x * x, 1, True) + R.sum(R.exp(y), 1)", [(1,), (19,)]),
    "pool": ({"x": (2, 3, "h", "w")}, "R.nn.max_pool2d(x, 3, 2, 1)", [(1, 1), (9, 37)]),
    "average": ({"x": (1, "h", "w", 10)}, 'R.nn.avg_pool2d(x, 3, 1, 1, layout="NHWC")', [(2, 2), (3, 11)]),
    "softmax": ({"x": ("n", "m", 2)}, "R.nn.softmax(x, 1)", [(1, 1), (7, 21)]),
    "norm": ({"x": ("n", 3, 19)}, f"R.nn.layer_norm(x, {weight(19)}, {weight(19)}, -1)", [(0,), (9,)]),
    "long sum": ({"x": ("n", 3)}, "R.sum(x, 0) + R.max(x)", [(0,), (1500,)]),
    "at most one column": (
        {"x": (4, "n", "m")},
        "R.max(R.strided_slice(x, [2], [0], [1]), 1)",
        [(3, 0), (9, 2)],
    ),
    "transposition": ({"x": ("a", 3, "b")}, "R.exp(R.permute_dims(x, [2, 1, 0]))", [(3, 20), (17, 11)]),
    "short axes": ({"x": (3, "n", 2)}, "R.flip(R.permute_dims(x, [1, 2, 0]), 0)", [(1,), (21,)]),
    "concatenation": ({"x": (3, "n"), "y": (3, 11)}, "R.nn.pad(R.concat([x, y, x], 1), [1, 0, 2, 3])", [(0,), (19,)]),
    "lookup": ({"x": ("n", 12)}, "R.take(x, R.argsort(R.sum(x, 1)), 0)", [(1,), (9,)]),
    "scan": ({"x": ("n", 3, 11)}, "R.cumsum(x, 0)", [(0,), (6,)]),
    "wide scan": ({"x": (2, "n", 3, 70)}, "R.cumsum(x, 1)", [(0,), (6,)]),
    "attention": attention(),
    "attention with a triangle": (
        {"x": (2, "n", 5)},
        "R.matmul(R.nn.softmax(R.linear(x, R.take(x, R.const(0), 0)) + R.triu(R.full((n, n), R.const(-1e999)), 1)), x)",
        [(1,), (31,)],
    ),
    "tiling": ({"x": (3, "n"), "y": (2, 9)}, "R.concat([R.tile(x, [2, 3]), R.tile(y, [3, 4])], 1)", [(0,), (11,)]),
    "causal attention": attention(causal_mask="TopLeft"),
    "attention in a window": attention(causal_mask="BottomRight", window_size=4),
}


def symbols_of(shapes):
    return list(dict.fromkeys(extent for shape in shapes.values() for extent in shape if isinstance(extent, str)))


def module_of(shapes, result):
    params = ", ".join(f'{name}: R.Tensor({shape}, "float32")' for name, shape in shapes.items())
    symbols = "".join(f"    {name} = T.int64()\n" for name in symbols_of(shapes))
    return parse(f"@R.function\ndef main({params}):\n{symbols}    return {result}")


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("target", TARGETS)
def test_random_plans_agree_with_the_evaluator(name, target):
    require_target(target)
    shapes, result, sizes = KERNELS[name]
    module = module_of(shapes, result)
    calls = []
    for size in sizes:
        values = dict(zip(symbols_of(shapes), size, strict=True))
        args = [random(*(values.get(n, n) for n in shape), seed=i) for i, shape in enumerate(shapes.values())]
        calls.append((args, relaxc.evaluate(module)(*args).numpy()))
    for seed in range(TARGETS.index(target) * SEEDS, (TARGETS.index(target) + 1) * SEEDS):
        exe = with_random_plans(seed, module, target)
        for args, expected in calls:
            for side in SIDES:
                with fences(side):
                    actual = exe(*(fenced(x, side) for x in args)).numpy()
                np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, strict=True, err_msg=f"seed {seed}")


def test_seeds_give_different_plans():
    def scheduled(seed):
        with relaxc.transform.PassContext(config={"relaxc.plan_seed": seed}):
            return run_passes(module_of(*KERNELS["product"][:2]), _core.pipeline(), "x86-64-v3").script()

    assert scheduled(5) == scheduled(5)
    assert len({scheduled(seed) for seed in range(6)}) == 6


def allocations(text):
    return re.findall(r"T\.decl_buffer\(\((.*?),\), \"float32\"(?:, scope=\"local\")?\)", text)


MASK = "R.where(R.reshape(R.arange(n), (n, 1)) >= R.arange(n), R.const(0.0), R.const(-1e9))"
TRIANGLE = "R.tril(R.ones((n, n), 'bool'))"
WEIGHTS = "R.exp(R.linear(x, x) - R.max(R.linear(x, x), -1, True))"
HEADS = "R.reshape(x, (1, 2, n, 4))"
SCORES = f"R.matmul({HEADS}, R.permute_dims({HEADS}, [0, 1, 3, 2]))"
DISTANCE = "(R.arange(n) - R.reshape(R.arange(n), (n, 1)))"
BUCKET = f"R.astype(R.log(R.astype(R.abs({DISTANCE}), 'float32') + R.const(1.5)), 'int64')"
BIAS = f"R.permute_dims(R.take({weight(9, 2)}, {BUCKET}, axis=0), [2, 0, 1])"
SPELLINGS = {
    "with a bias by distance": f"R.matmul(R.nn.softmax({SCORES} + {BIAS}), {HEADS})",
    "without a batch": "R.matmul(R.nn.softmax(R.matmul(x, R.permute_dims(x))), x)",
    "with a computed mask": f"R.matmul(R.nn.softmax(R.matmul(x, R.permute_dims(x)) + {MASK}), x)",
    "with a triangle": f"R.matmul(R.nn.softmax(R.where({TRIANGLE}, R.linear(x, x), R.const(-1e9))), x)",
    "as einsums": "R.einsum((R.nn.softmax(R.einsum((x, x), 'id,jd->ij')), x), 'ij,jd->id')",
    "with its softmax written out": f"R.matmul({WEIGHTS} / R.sum({WEIGHTS}, -1, True), x)",
    "divided last": f"R.matmul({WEIGHTS}, x) / R.sum({WEIGHTS}, -1, True)",
    "with the values first": "R.matmul(R.permute_dims(x), R.permute_dims(R.nn.softmax(R.linear(x, R.exp(x)))))",
    "with the keys first": "R.matmul(R.permute_dims(x), R.nn.softmax(R.linear(R.exp(x), x) / R.const(3.0), 0))",
    "reshaped": f"R.matmul(R.reshape(R.nn.softmax(R.reshape({SCORES}, (2, n, n))), (1, 2, n, n)), {HEADS})",
    "with a sink": "R.matmul(R.strided_slice(R.nn.softmax(R.nn.pad(R.linear(x, x), [0, 0, 0, 1])), [1], [0], [n]), x)",
    "with two products": "R.matmul(R.nn.softmax(R.linear(x, x) + R.linear(x, R.tanh(x))), x)",
    "as the operator": f"R.nn.attention(*[R.reshape(x, (1, n, 1, 8))] * 3, R.reshape({MASK}, (1, 1, n, n)))",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_attention_takes_linear_memory(spelling):
    module = parse(f"""
        @R.function
        def main(x: R.Tensor(("n", 8), "float32")):
            n = T.int64()
            return {SPELLINGS[spelling]}
        """)
    text = run_passes(module, _core.pipeline()).script()
    assert allocations(text)
    assert not re.search(r"n \* n|\bn, n\)", "\n".join(line for line in text.splitlines() if "relaxc.oper" not in line))
    x = random(70, 8)
    np.testing.assert_allclose(relaxc.compile(module)(x).numpy(), relaxc.evaluate(module)(x).numpy(), 1e-4, 1e-5)


def test_causal_attention_skips_what_is_hidden():
    """It would otherwise multiply the last value by a weight of 0, which gives NaN."""
    q, k, v = (random(1, 300, 2, width, seed=i) for i, width in enumerate([5, 5, 9]))
    exe = relaxc.compile(module_of(*KERNELS["causal attention"][:2]))
    expected = exe(q, k, v).numpy()
    v[:, -1] = np.inf
    np.testing.assert_array_equal(exe(q, k, v).numpy()[:, :250], expected[:, :250])


HIDDEN = "R.const(-1e999)"
MASKED_SCORES = {
    "compared": f"R.where(R.reshape(R.arange(n), (n, 1)) >= R.arange(n), R.linear(q, k), {HIDDEN})",
    "added": f"R.linear(q, k) * R.const(0.5) + R.triu(R.full((n, n), {HIDDEN}), 1)",
    "filled": f"R.where(R.equal(R.tril(R.ones((n, n), 'float32')), R.const(0.0)), {HIDDEN}, R.tanh(R.linear(q, k)))",
}


def attention_over(scores):
    return module_of({"q": ("n", 5), "k": ("n", 5), "v": ("n", 9)}, f"R.matmul(R.nn.softmax({scores}), v)")


@pytest.mark.parametrize("spelling", MASKED_SCORES)
def test_a_causal_mask_that_is_written_out_skips_what_is_hidden(spelling):
    module = attention_over(MASKED_SCORES[spelling])
    q, k, v = (random(300, width, seed=i) for i, width in enumerate([5, 5, 9]))
    expected = relaxc.evaluate(module)(q, k, v).numpy()
    v[-1] = np.inf
    np.testing.assert_allclose(relaxc.compile(module)(q, k, v).numpy()[:250], expected[:250], 1e-4, 1e-5)


def test_a_row_that_a_written_mask_hides_whole_is_nan():
    exe = relaxc.compile(attention_over(f"R.linear(q, k) + R.triu(R.full((n, n), {HIDDEN}))"))
    is_nan = np.isnan(exe(random(40, 5), random(40, 5), random(40, 9)).numpy())
    assert is_nan[0].all()
    assert not is_nan[1:].any()
