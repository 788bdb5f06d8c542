"""Chains of layers that each change a symbolic extent, whose formula must not grow with them."""

import numpy as np
import pytest
from text_models import agrees, model, noise

END = 2**63 - 1


def chain(signature, step, length, /, **weights):
    steps = " ".join(step.format(x=f"x{i}", y=f"x{i + 1}") for i in range(length))
    return model(f"{signature} {{ {steps} y = Identity(x{length}) }}", **weights)


@pytest.mark.parametrize(
    ("begin", "end", "step"), [(1, -1, 1), (1, END, 1), (-90, -1, 1), (1, 95, 1), (-2, 0, -1), (0, -1, 2), (-99, 98, 1)]
)
def test_an_axis_is_sliced_many_times(begin, end, step):
    bounds = {"begin": [begin], "end": [end], "axis": [0], "step": [step]}
    proto = chain("(float[n] x0) => (float[m] y)", "{y} = Slice({x}, begin, end, axis, step)", 30, **bounds)
    agrees(proto, *({"x0": noise(n)} for n in [0, 1, 45, 61, 200]))


def test_an_axis_is_sliced_by_bounds_that_follow_from_it():
    step = "{y}n = Shape({x}) {y}a = Div({y}n, nine) {y}b = Sub({y}n, {y}a) {y} = Slice({x}, {y}a, {y}b)"
    agrees(chain("(float[n] x0) => (float[m] y)", step, 7, nine=[9]), *({"x0": noise(n)} for n in [0, 8, 500]))


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(
    "layer",
    [
        "Conv<strides=[2,3], auto_pad={padding}>({{x}}, k)",
        "MaxPool<strides=[2,2], kernel_shape=[3,2], auto_pad={padding}>({{x}})",
        "AveragePool<strides=[2,1], kernel_shape=[4,3], auto_pad={padding}>({{x}})",
    ],
)
def test_strided_layers_keep_the_same_padding(layer, padding):
    step = "{y} = " + layer.format(padding=f'"{padding}"')
    proto = chain("(float[b,4,h,w] x0) => (float[b,4,i,j] y)", step, 5, k=noise(4, 4, 3, 4) / 7)
    agrees(proto, *({"x0": noise(1, 4, h, w)} for h, w in [(1, 1), (64, 81), (77, 250)]))


def test_hundreds_of_different_extents_are_joined():
    names = [f"x{i}" for i in range(300)]
    inputs = ", ".join(f"float[n{name}] {name}" for name in names)
    proto = model(f"({inputs}) => (float[m] y) {{ y = Concat<axis=0>({', '.join(names)}) }}")
    agrees(proto, {name: noise(i % 4) for i, name in enumerate(names)})


def test_long_sums_of_extents_are_multiplied():
    parts = {axis: [f"{axis}{i}" for i in range(8)] for axis in "abc"}
    inputs = ", ".join(f"float[n{name}] {name}" for names in parts.values() for name in names)
    joined = " ".join(f"{axis} = Concat<axis=0>({', '.join(names)})" for axis, names in parts.items())
    text = f"""({inputs}) => (float[m] y) {{ {joined}
        p = Einsum<equation="i,j,k->ijk">(a, b, c) f = Reshape(p, all) y = Relu(f) }}"""
    agrees(model(text, all=np.array([-1])), {name: noise(1 + int(name[1]) % 2) for n in parts.values() for name in n})


@pytest.mark.parametrize(
    ("dtype", "to", "factor", "size"), [("int32", 6, 30011, 1000003), ("int64", 7, 1103515245, 2**31)]
)
def test_a_hash_of_an_extent_wraps(dtype, to, factor, size):
    text = f"""(float[n] x) => (bool y, {dtype} e) {{
        s = Size(x) c = Cast<to={to}>(s) m = Mul(c, factor) r = Mod(m, size)
        q = Mul(r, r) e = Mul(q, factor) y = Less(e, zero) }}"""
    numbers = {name: np.array(value, dtype) for name, value in {"factor": factor, "size": size, "zero": 0}.items()}
    agrees(model(text, **numbers), *({"x": noise(n)} for n in range(9)))


def test_a_padded_axis_is_reversed_from_beyond_its_end():
    text = "(float[n] x) => (float[m] y) { p = Pad(x, widths) y = Slice(p, begin, end, axis, step) }"
    agrees(model(text, widths=[3, 4], begin=[END], end=[-END], axis=[0], step=[-1]), {"x": noise(5)}, {"x": noise(0)})


def test_an_empty_axis_has_no_position_to_find_if_no_result_needs_one():
    agrees(model("(float[a,3,b] x) => (int64[1,3,b] y) { y = ArgMin(x) }"), {"x": noise(0, 3, 0)})
