"""Convolutions and what lies between them, through layouts, Winograd's method and their schedules, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import TARGETS, assert_close, compile_for, parse, raises, random, run_passes

import relaxc
from relaxc import _core

# Batch, height and width: one pixel, both sides of a tile, several tasks, and nothing.
SIZES = [(1, 1, 1), (2, 4, 5), (1, 9, 7), (1, 30, 41), (0, 3, 3)]


def windows(x, size, stride=1, padding=(0, 0, 0, 0), fill=0):
    top, left, bottom, right = padding
    padded = np.pad(x.astype("float64"), [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    return sliding_window_view(padded, size, (2, 3))[:, :, ::stride, ::stride]


def convolve(x, w, stride=1, padding=(0, 0, 0, 0), groups=1):
    pairs = zip(np.split(windows(x, w.shape[2:], stride, padding), groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", a, b, optimize=True) for a, b in pairs], 1)


def scatter(x, w, stride, padding, extra):
    """A transposed convolution, from its definition."""
    (n, _, height, width), size = x.shape, w.shape[2]
    full = np.zeros((n, w.shape[1], (height - 1) * stride + size + extra, (width - 1) * stride + size + extra))
    for i, j in np.ndindex(size, size):
        view = full[:, :, i : i + height * stride : stride, j : j + width * stride : stride]
        view[:, :, :height, :width] += np.einsum("nchw,co->nohw", x.astype("float64"), w[:, :, i, j])
    return full[:, :, padding : full.shape[2] - padding, padding : full.shape[3] - padding]


def network(channels, body, image='"h", "w"', **weights):
    params = "".join(f', {name}: R.Tensor({w.shape}, "float32")' for name, w in weights.items())
    lines = "".join(f"    {line.strip()}\n" for line in body.strip().splitlines())
    module = parse(f'@R.function\ndef main(x: R.Tensor(("n", {channels}, {image}), "float32"){params}):\n{lines}')
    return relaxc.relax.transform.BindParams("main", weights)(module)


def before_legalizing(module):
    names = _core.pipeline()
    return run_passes(module, names[: names.index("LegalizeOps")]).script()


def weight(*shape):
    return random(*shape) / np.sqrt(np.prod(shape[1:]), dtype="float32")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("inputs", "outputs", "size", "stride", "groups"),
    [
        (3, 20, 7, 2, 1),
        (16, 3, 3, 1, 1),
        (24, 144, 1, 1, 1),
        (9, 70, 3, 2, 1),
        (100, 100, 3, 1, 100),
        (48, 48, 5, 2, 48),
        (12, 24, 3, 1, 12),
        (16, 32, 3, 1, 4),
    ],
)
def test_direct(target, inputs, outputs, size, stride, groups):
    w, bias, padding = weight(outputs, inputs // groups, size, size), random(outputs, 1, 1), (size // 2,) * 4
    body = f"return R.nn.relu(R.nn.conv2d(x, k, strides={stride}, padding={padding}, groups={groups}) + bias)"
    exe = compile_for(target, network(inputs, body, k=w, bias=bias))
    for n, height, width in SIZES:
        x = random(n, inputs, height, width)
        assert_close(exe(x), np.maximum(convolve(x, w, stride, padding, groups) + bias, 0))


def after_halving(w, stride):
    """Both extents of the depthwise convolution are quotients."""
    body = f"return R.nn.conv2d(R.nn.max_pool2d(x, 1, 2), k, strides={stride}, padding={w.shape[2] // 2}, groups=32)"
    return network(32, body, k=w)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 2), (7, 3)])
def test_depthwise_at_every_width(target, size, stride):
    w = weight(32, 1, size, size)
    exe = compile_for(target, after_halving(w, stride))
    for width in range(1, 80):
        x = random(1, 32, 5, width)
        assert_close(exe(x), convolve(x[:, :, ::2, ::2], w, stride, (size // 2,) * 4, 32))


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_only_the_ends_of_a_row_of_windows_are_tested_for_padding(target):
    text = run_passes(after_halving(weight(32, 1, 3, 3), 2), _core.pipeline(), target).script()
    loads = [line for line in text.splitlines() if line.lstrip().startswith("shared[")]
    assert ["if_then_else" in line for line in loads] == [True, *[False] * (len(loads) - 2), True]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("inputs", "outputs", "points"), [(32, 40, 6), (500, 240, 4)])
@pytest.mark.parametrize("padding", [(1, 1, 1, 1), (0, 1, 1, 0)])
def test_winograd(target, inputs, outputs, points, padding):
    w = weight(outputs, inputs, 3, 3)
    module = network(inputs, f"return R.nn.conv2d(x, k, padding={padding})", k=w)
    if padding == (1, 1, 1, 1):
        assert f"T.int64({points}), T.int64({points})" in before_legalizing(module)
    exe = compile_for(target, module)
    for n, height, width in SIZES[1:]:
        x = random(n, inputs, height, width)
        assert_close(exe(x), convolve(x, w, 1, padding))


@pytest.mark.parametrize("shape", [(2048, 512, 1, 1), (1000, 1100, 1, 1), (130, 70, 3, 3), (3, 300, 5, 5)])
def test_weights_are_packed_when_compiling(shape):
    module = network(shape[1], "return R.nn.conv2d(x, k, padding=1)", k=weight(*shape))
    text = run_passes(module, _core.pipeline()).script()
    assert "_packed(" in text
    assert "def pack" not in text


def test_winograd_keeps_a_nan_within_its_tiles():
    w, x = weight(32, 32, 3, 3), random(1, 32, 16, 16)
    x[0, 5, 0, 9] = np.nan
    actual = relaxc.compile(network(32, "return R.nn.conv2d(x, k, padding=1)", k=w))(x).numpy()
    assert np.isnan(actual[:, :, :2, 8:11]).all()
    actual[:, :, :4, 8:12] = 0
    assert np.isfinite(actual).all()


def test_a_tiny_image_is_convolved_directly():
    body, w = "return R.nn.conv2d(x, k, padding=1)", weight(32, 32, 3, 3)
    assert "winograd" in before_legalizing(network(32, body, "14, 14", k=w))
    assert "winograd" not in before_legalizing(network(32, body, "2, 2", k=w))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("size", "stride", "padding", "extra"), [(2, 2, 0, 0), (4, 2, 1, 1), (6, 3, 2, 0), (3, 2, 1, 1), (2, 3, 0, 2)]
)
def test_transposed(target, size, stride, padding, extra):
    w = weight(10, 7, size, size)
    body = f"return R.nn.conv2d_transpose(x, k, strides={stride}, padding={padding}, output_padding={extra})"
    module = network(10, body, k=w)
    exe = compile_for(target, module)
    for n, height, width in SIZES:
        x = random(n, 10, height, width)
        assert_close(exe(x), scatter(x, w, stride, padding, extra))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("between", "reference"),
    [
        ("y * R.sigmoid(R.mean(y, [2, 3], keepdims=True))", lambda y: y / (1 + np.exp(-y.mean((2, 3), keepdims=True)))),
        ("R.nn.max_pool2d(y, 3, 2, 1)", lambda y: windows(y, (3, 3), 2, (1,) * 4, -np.inf).max((4, 5))),
        ("R.nn.avg_pool2d(y, 3, 1, 1, count_include_pad=True)", lambda y: windows(y, (3, 3), 1, (1,) * 4).mean((4, 5))),
        ("R.concat([y, R.abs(y)], axis=-1)", lambda y: np.concatenate([y, abs(y)], -1)),
        (
            "R.concat([R.strided_slice(y, [1], [5], [20]), R.strided_slice(y, [-3], [0], [5])], axis=1)",
            lambda y: np.roll(y, -5, 1),
        ),
        ("R.nn.pad(y, [0, 0, 0, 0, 1, 2, 3, 0])", lambda y: np.pad(y, [(0, 0), (0, 0), (1, 2), (3, 0)])),
        ("R.nn.softmax(y, axis=1)", softmax),
        ("R.repeat(R.flip(y, 1), 2, 2)", lambda y: np.repeat(y[:, ::-1], 2, 2)),
        ("R.take(y, R.const([0, -1, 0], 'int64'), axis=3)", lambda y: y[..., [0, -1, 0]]),
        ("y - R.max(y, 1, keepdims=True)", lambda y: y - y.max(1, keepdims=True)),
    ],
)
def test_channels_stay_innermost_between_convolutions(between, reference):
    first, second = weight(20, 3, 3, 3), weight(6, 20, 1, 1)
    body = f"y = R.nn.conv2d(x, a, padding=1)\nreturn R.sum(R.nn.conv2d({between}, b), [2, 3])"
    module = network(3, body, a=first, b=second)
    assert "permute_dims" not in before_legalizing(module)
    exe = relaxc.compile(module)
    for n, height, width in SIZES[:3]:
        x = random(n, 3, height, width)
        assert_close(exe(x), convolve(reference(convolve(x, first, 1, (1,) * 4)), second).sum((2, 3)))


def test_what_leaves_the_layout_is_transposed_back():
    w = weight(20, 20, 1, 1)
    body = "y = R.nn.conv2d(x, k)\nreturn y + x, R.sum(y, 2), R.sum(y, 0), R.argmax(y, 1), R.cumsum(y, 3), R.flatten(y)"
    x = random(2, 20, 5, 19)
    y = convolve(x, w)
    expected = [y + x, y.sum(2), y.sum(0), y.argmax(1), y.cumsum(3), y.ravel()]
    for actual, wanted in zip(relaxc.compile(network(20, body, k=w))(x), expected, strict=True):
        assert_close(actual, wanted)


def test_every_stage_prints_and_means_the_same():
    dense, depthwise, x = weight(32, 32, 3, 3), weight(32, 1, 3, 3), random(1, 32, 3, 2)
    body = "return R.nn.conv2d(R.nn.relu(R.nn.conv2d(x, a, padding=1)), b, strides=2, padding=1, groups=32)"
    module = run_passes(network(32, body, a=dense, b=depthwise), _core.pipeline())
    reread = parse(module.script(show_meta=True))
    relaxc.ir.assert_structural_equal(module, reread)
    expected = convolve(np.maximum(convolve(x, dense, 1, (1,) * 4), 0), depthwise, 2, (1,) * 4, 32)
    assert_close(relaxc.evaluate(reread)(x), expected)


def test_channels_stay_last_through_a_cast():
    module = parse("""
        @R.function
        def main(x: R.Tensor((1, 16, "n", "n"), "float32"), w: R.Tensor((16, 16, 2, 2), "float32")):
            n = T.int64()
            with R.dataflow():
                skipped = R.nn.conv2d(x, w, padding=[1, 1, 0, 0])
                up = R.nn.conv2d_transpose(R.nn.max_pool2d(skipped, 2, 2), w, strides=2)
                fitted = R.match_cast(up, R.Tensor((1, 16, n, n), "float32"))
                y = R.nn.conv2d(skipped + fitted, w)
                R.output(y)
            return y
        """)
    placed = run_passes(relaxc.IRModule({"main": module}), ["PlaceChannelsLast", "SimplifyDataMovement"])
    assert 'R.Tensor((1, n, n, 16), "float32"))' in placed.script()
    x, w, compiled = random(1, 16, 6, 6), random(16, 16, 2, 2), relaxc.compile(module)
    assert_close(compiled(x, w), relaxc.evaluate(module)(x, w).numpy(), 1e-3)
    with raises("shape-mismatch", ""):
        compiled(random(1, 16, 7, 7), w)
