import itertools
import math
import re

import numpy as np
import onnx
import onnxruntime
from op_cases import Case, Failure, anything, each, given, real

SIZES = [(2, 7), (1, 20), (0, 6)]


def arrangement(layout, logical):
    """The shape of each logical axis when it is split, and the order in which `layout` stores the parts."""
    parts = re.findall(r"(\d*)([A-Za-z])", layout)
    factors = {letter.upper(): int(factor) for factor, letter in parts if factor}
    letters = "".join(axis + axis.lower() * (axis in factors) for axis in logical)
    return factors, [letters.index(letter) for _, letter in parts]


def to_logical(x, layout, logical):
    factors, order = arrangement(layout, logical)
    x = x.transpose(np.argsort(order))
    extents = iter(x.shape)
    return x.reshape([next(extents) * (next(extents) if axis in factors else 1) for axis in logical])


def to_stored(x, layout, logical):
    factors, order = arrangement(layout, logical)
    parts = [(e // factors[a], factors[a]) if a in factors else (e,) for a, e in zip(logical, x.shape, strict=True)]
    return x.reshape(sum(parts, ())).transpose(order)


def window_options(rank, strides=1, padding=0, dilation=1):
    padding = np.resize(padding, 2 * rank)
    return np.resize(strides, rank), padding[:rank], padding[rank:], np.resize(dilation, rank)


def strided(tap, strides, dilation, counts):
    return (..., *(slice(t * d, t * d + c * s, s) for t, s, d, c in zip(tap, strides, dilation, counts, strict=True)))


def convolution(x, w, groups=1, **options):
    strides, before, after, dilation = window_options(x.ndim - 2, **options)
    x = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)])
    counts = (np.array(x.shape[2:]) - (np.array(w.shape[2:]) - 1) * dilation - 1) // strides + 1
    results = []
    for data, weight in zip(np.split(x, groups, 1), np.split(w, groups), strict=True):
        taps = np.ndindex(w.shape[2:])
        results.append(
            sum(
                np.einsum("nc...,oc->no...", data[strided(t, strides, dilation, counts)], weight[(..., *t)])
                for t in taps
            )
        )
    return np.concatenate(results, 1)


def transposed(x, w, groups=1, output_padding=0, **options):
    """`w` is logical, with the output channels of one group first."""
    strides, before, after, dilation = window_options(x.ndim - 2, **options)
    full = (np.array(x.shape[2:]) - 1) * strides + (np.array(w.shape[2:]) - 1) * dilation + 1 + output_padding
    results = []
    for data, weight in zip(np.split(x, groups, 1), np.split(w, groups, 1), strict=True):
        results.append(np.zeros([len(x), len(w), *full]))
        for t in np.ndindex(w.shape[2:]):
            results[-1][strided(t, strides, dilation, x.shape[2:])] += np.einsum(
                "nc...,oc->no...", data, weight[(..., *t)]
            )
    return np.concatenate(results, 1)[(..., *map(slice, before, full - after))]


def call(name, operands, options):
    return f"R.{name}({', '.join([operands, *(f'{key}={value!r}' for key, value in options.items())])})"


def conv(name, x, w, **options):
    spatial = "DHW"[3 - int(name[4]) :]
    is_transposed = name.endswith("transpose")

    def reference(data, weight):
        rest = dict(options)
        layout = rest.pop("data_layout", "NC" + spatial)
        out_layout = rest.pop("out_layout", layout)
        weight = to_logical(
            weight, rest.pop("kernel_layout", ("IO" if is_transposed else "OI") + spatial), "OI" + spatial
        )
        data = to_logical(data, layout, "NC" + spatial).astype(rest.pop("out_dtype", data.dtype))
        return to_stored(
            (transposed if is_transposed else convolution)(data, weight, **rest), out_layout, "NC" + spatial
        )

    return Case(call(f"nn.{name}", "x, y", options), reference, x, w, sizes=SIZES)


def pooled(x, windows, combine):
    """`windows` has, for each spatial axis, the indices of each window and the number of elements that count."""
    result = np.zeros([*x.shape[:2], *map(len, windows)], x.dtype)
    for at in np.ndindex(result.shape[2:]):
        indices, counts = zip(*(axis[i] for axis, i in zip(windows, at, strict=True)), strict=True)
        result[(..., *at)] = combine(x[(..., *np.ix_(*indices))], tuple(range(2, x.ndim)), math.prod(counts))
    return result


def sliding(x, pool_size, ceil_mode=False, count_include_pad=False, **options):
    axes = zip(x.shape[2:], np.resize(pool_size, x.ndim - 2), *window_options(x.ndim - 2, **options), strict=True)
    for extent, size, stride, before, after, dilation in axes:
        span = (size - 1) * dilation + 1
        starts = range(
            -before, min(extent + after - span + stride, extent) if ceil_mode else extent + after - span + 1, stride
        )
        taps = [range(start, min(start + span, extent + after), dilation) for start in starts]
        inside = [[i for i in window if 0 <= i < extent] for window in taps]
        yield [(own, len(window if count_include_pad else own)) for window, own in zip(taps, inside, strict=True)]


def adaptive(x, output_size=None):
    for extent, count in zip(x.shape[2:], np.resize(output_size or x.shape[2:], x.ndim - 2), strict=True):
        windows = [range(i * extent // count, math.ceil((i + 1) * extent / count)) for i in range(count)]
        yield [(window, len(window)) for window in windows]


def pool(name, x, **options):
    logical = "NC" + "DHW"[3 - int(name[-2]) :]

    def combine(values, axes, count):
        return values.max(axes) if name.startswith("max") else values.sum(axes) / count

    def reference(data):
        rest = dict(options)
        layout = rest.pop("layout", logical)
        out_layout = rest.pop("out_layout", layout)
        data = to_logical(data, layout, logical)
        windows = list((adaptive if name.startswith("adaptive") else sliding)(data, **rest))
        return to_stored(pooled(data, windows, combine), out_layout, logical)

    return Case(call(f"nn.{name}", "x", options), reference, x, sizes=SIZES)


def onnx_runtime(op_type, inputs, **attributes):
    """One operator's result. An input that is None is left out."""
    feed = {f"i{n}": a.astype("float32") if a.dtype.kind == "f" else a for n, a in enumerate(inputs) if a is not None}
    node = onnx.helper.make_node(
        op_type, [f"i{n}" * (a is not None) for n, a in enumerate(inputs)], ["out"], **attributes
    )
    infos = [
        onnx.helper.make_tensor_value_info(n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for n, a in feed.items()
    ]
    graph = onnx.helper.make_graph([node], "", infos, [onnx.ValueInfoProto(name="out")])
    model = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 20)])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]


def resize(x, size, method, coordinates, rounding="round_prefer_floor", layout=None, roi=None, exclude=0):
    logical = "NC" + "DHW"[3 - len(size) :]
    options = {"roi": roi, "layout": layout or logical, "method": method, "coordinate_transformation_mode": coordinates}
    options |= {"rounding_method": rounding, "cubic_exclude": exclude, "extrapolation_value": 9.0}

    def reference(data):
        data = to_logical(data, layout or logical, logical)
        region = roi and np.float32([0, 0, *roi[:2], 1, 1, *roi[2:]])
        attributes = {"mode": method.split("_")[0], "coordinate_transformation_mode": coordinates}
        attributes |= {"nearest_mode": rounding, "exclude_outside": exclude, "extrapolation_value": 9.0}
        result = onnx_runtime("Resize", [data, region, None, np.int64([*data.shape[:2], *size])], **attributes)
        return to_stored(result, layout or logical, logical)

    return Case(call(f"image.resize{len(size)}d", f"x, {size}", options), reference, x, sizes=[(2, 6), (1, 16)])


def grid_sample(x, grid, method, padding, aligns):
    def reference(data, coordinates):
        mode = method.removeprefix("bi")
        inputs = [data, np.ascontiguousarray(np.moveaxis(coordinates, 1, -1))]
        return onnx_runtime("GridSample", inputs, mode=mode, padding_mode=padding, align_corners=aligns)

    layout = "NCHW" if len(x.shape) == 4 else "NCDHW"
    return Case(
        f'R.image.grid_sample(x, y, "{method}", "{layout}", "{padding}", {aligns})', reference, x, grid, sizes=SIZES[:1]
    )


def affine_grid(size, aligns):
    def reference(x):
        return np.moveaxis(onnx_runtime("AffineGrid", [x, np.int64([len(x), 1, *size])], align_corners=aligns), -1, 1)

    return Case(
        f"R.image.affine_grid(x, {size}, {aligns})", reference, real("n", len(size), len(size) + 1), sizes=SIZES[:2]
    )


IMAGE = real("n", 4, 8, "m")
SAMPLINGS = itertools.product(["bilinear", "nearest"], ["zeros", "border", "reflection"], [False, True])

CASES = [
    conv("conv1d", real("n", 4, "m"), real(6, 2, 3), strides=2, padding=(2, 1), dilation=2, groups=2),
    conv("conv1d", real("n", "m", 3), real(2, 3, 5), data_layout="NWC", kernel_layout="WIO"),
    conv("conv2d", IMAGE, real(5, 4, 3, 3), padding=1),
    conv("conv2d", IMAGE, real(18, 4, 1, 1)),
    conv("conv2d", IMAGE, real(4, 1, 3, 3), strides=2, padding=(0, 1, 2, 3), groups=4),
    conv(
        "conv2d",
        real("n", 6, "m", 3),
        real(3, 2, 3, 17),
        strides=(1, 2),
        dilation=(2, 1),
        data_layout="NHWC",
        kernel_layout="HWIO",
    ),
    conv(
        "conv2d",
        real("n", 2, 5, "m", 4),
        real(2, 2, 3, 3, 4, 2),
        padding=1,
        data_layout="NCHW4c",
        kernel_layout="OIHW4i2o",
        out_layout="NCHW2c",
    ),
    conv("conv2d", real("n", 4, 5, "m", dtype="float16"), real(3, 4, 2, 2, dtype="float16"), out_layout="NHWC"),
    conv(
        "conv2d",
        anything("n", 4, 5, "m", dtype="int8"),
        anything(3, 4, 2, 2, dtype="int8"),
        padding=1,
        out_dtype="int32",
    ),
    conv("conv2d", real(1, 2, 4, 4, special=True), real(2, 2, 2, 2)),
    conv("conv3d", real("n", 2, 4, 3, "m"), real(3, 2, 2, 3, 2), strides=(2, 1, 1), padding=(1, 0, 1)),
    conv("conv1d_transpose", real("n", 4, "m"), real(4, 3, 3), strides=3, padding=(4, 1), output_padding=2, groups=2),
    conv("conv2d_transpose", real("n", 3, 4, "m"), real(3, 2, 3, 2), strides=2, padding=1, dilation=(1, 2)),
    conv("conv2d_transpose", real("n", 3, "m", 2), real(2, 2, 3, 2), data_layout="NHWC", kernel_layout="HWOI"),
    conv("conv3d_transpose", real("n", 2, 2, 2, "m"), real(2, 1, 2, 2, 2), strides=(1, 2, 2)),
    Failure("R.nn.conv1d(x, y)", "shape-mismatch", real(1, "n", 4), real(1, "m", 2)),
    Failure("R.nn.conv1d(x, y)", "shape-mismatch", real(1, 1, "n"), real(1, 1, 9)),
    pool("max_pool1d", real("n", 2, "m", special=True), pool_size=3, strides=2, padding=1),
    pool("max_pool2d", IMAGE, pool_size=(3, 2), strides=2, dilation=(1, 2), ceil_mode=True),
    pool("max_pool2d", IMAGE, pool_size=2, strides=2, padding=1, ceil_mode=True),
    pool(
        "max_pool2d",
        anything("n", 2, 5, "m", 4, dtype="int8"),
        pool_size=2,
        padding=1,
        layout="NCHW4c",
        out_layout="NHWC",
    ),
    pool("max_pool3d", real("n", 3, 4, "m", 2), pool_size=2, layout="NDHWC"),
    *(
        pool(
            "avg_pool1d",
            real("n", 2, "m"),
            pool_size=3,
            strides=3,
            padding=(1, 2),
            dilation=2,
            ceil_mode=c,
            count_include_pad=p,
        )
        for c in [False, True]
        for p in [False, True]
    ),
    pool("avg_pool2d", IMAGE, pool_size=3, strides=2, padding=1),
    pool("avg_pool2d", real("n", 4, "m", 3, dtype="float16"), pool_size=2, strides=2, layout="NHWC"),
    pool("avg_pool3d", real("n", 2, 3, 4, "m"), pool_size=2, padding=(0, 1, 1), count_include_pad=True),
    pool("adaptive_avg_pool1d", real("n", 2, "m"), output_size=9),
    *(pool("adaptive_avg_pool2d", IMAGE, output_size=size) for size in [1, (4, 3), None]),
    pool("adaptive_avg_pool3d", real("n", 1, 3, 4, "m", 2), output_size=2, layout="NCDHW2c"),
    *(
        resize(IMAGE, (16, 4), "nearest_neighbor", "asymmetric", rounding)
        for rounding in ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
    ),
    *(
        resize(IMAGE, (1, 11), "linear", mode)
        for mode in ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    ),
    resize(real("n", 2, 5, "m", 2), (7, 4), "linear", "half_pixel", layout="NCHW2c"),
    resize(IMAGE, (5, 4), "linear", "tf_crop_and_resize", roi=[0.25, -0.25, 0.75, 1.125]),
    *(resize(IMAGE, (11, 5), "cubic", "half_pixel", exclude=exclude) for exclude in [0, 1]),
    resize(real("n", 2, 3, 4, "m"), (5, 2, 7), "linear", "align_corners"),
    Case(
        'R.image.resize2d(x, (4, m * 2), method="nearest_neighbor")',
        lambda x: x.repeat(2, 2).repeat(2, 3),
        anything("n", 1, 2, "m", dtype="int64"),
    ),
    *(grid_sample(IMAGE, real("n", 2, 3, 5, low=-2.5, high=2.5), *options) for options in SAMPLINGS),
    *(
        grid_sample(IMAGE, real("n", 2, 3, 5, low=-0.9, high=0.9), "bicubic", padding, False)
        for padding in ["zeros", "border", "reflection"]
    ),
    grid_sample(real("n", 2, 3, 4, "m"), real("n", 3, 2, 2, 3), "bilinear", "zeros", False),
    Case(
        "R.image.grid_sample(x, y)",
        lambda *_: np.zeros((1, 1, 1, 2)),
        real(1, 1, 2, 2),
        given([[[[1e30, -np.inf]], [[0, 0]]]]),
    ),
    affine_grid((3, 4), True),
    affine_grid((2, 3, 4), False),
]


@each(CASES)
def test_image(case):
    case.check()
