"""Products of narrow numbers, with references in NumPy. Every input and result is float32, so any runner can take them.

Integers are rounded from the input, and their sums stay below 2^24, which float32 holds exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from support import parse, random
from test_convolutions import convolve

import relaxc


@dataclass
class Case:
    module: relaxc.IRModule
    inputs: list
    reference: Callable
    is_exact: bool

    def check(self, run):
        for x in self.inputs:
            expected = self.reference(x.astype("float64"))
            actual = np.asarray(run(x)).reshape(expected.shape)
            bound = 0 if self.is_exact else 1e-5 * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=bound)


def module_of(shape, body, **weights):
    params = "".join(f', {name}: R.Tensor({array.shape}, "{array.dtype}")' for name, array in weights.items())
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    module = parse(f'@R.function\ndef main(x: R.Tensor({shape}, "float32"){params}):\n{lines}')
    return relaxc.relax.transform.BindParams("main", weights)(module)


def codes(dtype, *shape, least=None, greatest=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if least is None else least, limits.max if greatest is None else greatest
    return np.random.default_rng([1, *shape]).integers(low, high, shape, dtype, endpoint=True)


def extreme(dtype, *shape):
    return np.full(shape, 255 if dtype == "uint8" else -128, dtype)


def rows_of(dtype, depth):
    return [
        x.astype("float32") for x in [*(codes(dtype, rows, depth) for rows in (1, 3, 29)), extreme(dtype, 9, depth)]
    ]


def byte_product(left, weights):
    body = f'return R.astype(R.matmul(R.astype(x, "{left}"), w, out_dtype="int32"), "float32")'
    depth = len(weights)
    return Case(module_of(("n", depth), body, w=weights), rows_of(left, depth), lambda x: x @ weights, True)


def square_product():
    """Neither factor is known, and nor is the depth."""
    right = 'R.astype(R.permute_dims(x) - R.const(128.0), "int8")'
    body = f'return R.astype(R.matmul(R.astype(x, "uint8"), {right}, out_dtype="int32"), "float32")'
    inputs = [codes("uint8", *shape).astype("float32") for shape in [(1, 1), (1, 70), (19, 3), (37, 64), (70, 41)]]
    return Case(module_of(("n", "k"), body), inputs, lambda x: x @ (x.T - 128), True)


def centered(x, zero):
    return f"R.builtin.subtract_zero_point({x}, {zero})"


def product_with_zero_points(left, right, depth=45, columns=37):
    w, zero, zeros = codes(right, depth, columns), codes(left), codes(right, columns)
    product = f"R.matmul({centered(f'R.astype(x, {left!r})', 'zero')}, {centered('w', 'zeros')})"
    module = module_of(("n", depth), f'return R.astype({product}, "float32")', w=w, zero=zero, zeros=zeros)
    return Case(module, rows_of(left, depth), lambda x: (x - zero) @ (w.astype(int) - zeros), True)


def convolution(left, right, inputs, outputs, size, stride=1, groups=1, has_zeros=True, sides=((5, 6), (9, 17))):
    w = codes(right, outputs, inputs // groups, size, size, least=-50 if inputs > 64 else None)
    zero, zeros = codes(left) * has_zeros, codes(right, outputs, 1, 1, 1) * (right == "uint8")
    operands = f"{centered(f'R.astype(x, {left!r})', 'zero')}, {centered('w', 'zeros')}"
    body = f'return R.astype(R.nn.conv2d({operands}, {stride}, {size // 2}, groups={groups}), "float32")'
    images = [codes(left, 2, inputs, *side).astype("float32") for side in sides]
    return Case(
        module_of(("b", inputs, "h", "v"), body, w=w, zero=np.asarray(zero), zeros=zeros),
        images,
        lambda x: convolve(x - zero, w.astype(float) - zeros, stride, (size // 2,) * 4, groups),
        True,
    )


def float_rows(depth):
    return [random(rows, depth) for rows in (1, 2, 31)]


def half_product(dtype):
    w = (codes("int8", 70, 75) / 64).astype("float32")
    body = f'return R.matmul(x, R.astype(R.astype(w, "{dtype}"), "float32"))'
    return Case(module_of(("n", 70), body, w=w), float_rows(70), lambda x: x @ w, False)


def scaled_columns(dtype, depth):
    w, scales, zeros = codes(dtype, depth, 75), random(75), codes(dtype, 75)
    module = module_of(("n", depth), "return R.matmul(x, R.dequantize(w, s, z))", w=w, s=scales, z=zeros)
    return Case(module, float_rows(depth), lambda x: x @ ((w.astype(int) - zeros) * scales), False)


def block_product(bits, dtype, block, depth, columns=131, in_bytes=False, rows="n"):
    """Unsigned codes have zero points. With `in_bytes` the input is quantised too, which these inputs survive."""
    half = 2 ** (bits - 1)
    least, greatest = (-half, half - 1) if dtype == "int8" else (0, 2 * half - 1)
    blocks = -(-depth // block)
    w = codes(dtype, columns, depth, least=least, greatest=greatest)
    zeros = codes(dtype, columns, blocks, least=0, greatest=greatest * (dtype == "uint8"))
    scales = random(columns, blocks, dtype="float16")
    bytes_ = ((w.astype(int) % 2**bits).reshape(columns, -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1).astype(dtype)
    weights = f"R.dequantize({'w' if bits == 8 else f'R.unpack_bits(w, {bits})'}, s, z, block_size={block})"
    body = f"return R.linear(x, {weights})"
    inputs = float_rows(depth) if rows == "n" else [random(rows, depth)]
    if in_bytes:
        left = f'R.dequantize(q[0], q[1], R.const(0, "int8"), block_size={block})'
        body = f"q = R.builtin.quantize_blocks(x, {block}); return R.linear({left}, {weights})"
        inputs = [np.rint(x * 127) for x in inputs]
        for x in inputs:
            x[:, ::block] = -127
            x *= np.repeat(2.0 ** codes("int8", len(x), blocks, least=-2, greatest=2), block, 1)
    real = (w - np.repeat(zeros, block, 1)[:, :depth].astype(float)) * np.repeat(scales, block, 1)[:, :depth]
    return Case(module_of((rows, depth), body, w=bytes_, s=scales, z=zeros), inputs, lambda x: x @ real.T, False)


def planar_product(bits, block, in_bytes, depth=256, columns=70):
    """As GGUF's K-quants are: codes in two planes, scales that are codes themselves, and offsets."""
    low, high = codes("uint8", columns, depth // 2), codes("uint8", columns, depth * (bits - 4) // 8)
    multiples, scales = codes("int8", columns, depth // block), random(columns, depth // 128, dtype="float16")
    offsets = random(columns, depth // block, 1)
    raised = f'R.left_shift(R.unpack_bits(high, {bits - 4}), R.const(4, "uint8"))'
    joined = f'R.bitwise_and(R.bitwise_or(R.unpack_bits(low, 4), {raised}), R.const({2**bits - 1}, "uint8"))'
    factors = f'R.dequantize(m, s, R.const(0, "int8"), block_size={128 // block})'
    scaled = f'R.dequantize({joined}, {factors}, R.const(3, "uint8"), block_size={block})'
    weights = f"R.reshape(R.reshape({scaled}, ({columns}, {depth // block}, {block})) + o, ({columns}, {depth}))"
    left = 'R.dequantize(q[0], q[1], R.const(0, "int8"), block_size=32)' if in_bytes else "x"
    body = f"q = R.builtin.quantize_blocks(x, 32); return R.linear({left}, {weights})"

    def fields(packed, width):
        return ((packed[..., None] >> np.arange(0, 8, width)) % 2**width).reshape(columns, -1, block)

    factor = multiples * np.repeat(scales.astype(float), 128 // block, 1)
    real = ((fields(low, 4) + 16 * fields(high, bits - 4) - 3) * factor[..., None] + offsets).reshape(columns, depth)
    inputs = [np.where(np.arange(depth) % 32 == 0, 127, np.rint(x * 127)) for x in float_rows(depth)]
    module = module_of(("n", depth), body, low=low, high=high, m=multiples, s=scales, o=offsets)
    return Case(module, inputs, lambda x: x @ real.T, False)


def extreme_blocks(block):
    """A block of 32 just fits in 16 bits, and one of 64 does not."""
    left = f'R.dequantize(R.astype(x, "int8"), s, R.const(0, "int8"), block_size={block})'
    body = f'return R.linear({left}, R.dequantize(R.unpack_bits(w, 4), t, R.const(0, "uint8"), block_size={block}))'
    ones = {name: np.ones((rows, 128 // block), "float32") for name, rows in [("s", 9), ("t", 70)]}
    module = module_of((9, 128), body, w=extreme("uint8", 70, 64), **ones)
    return Case(module, rows_of("int8", 128)[-1:], lambda x: x @ np.full((128, 70), 15), True)


def packed_columns(depth):
    w, scales = codes("uint8", depth, 70), random(-(-depth // 32), 140)
    body = 'return R.matmul(x, R.dequantize(R.unpack_bits(w, 4), s, R.const(8, "uint8"), 0, block_size=32))'
    real = (np.stack([w % 16, w // 16], -1).reshape(depth, 140) - 8.0) * np.repeat(scales, 32, 0)[:depth]
    return Case(module_of(("n", depth), body, w=w, s=scales), float_rows(depth), lambda x: x @ real, False)


def weights_on_the_left():
    w, scales = codes("int8", 19, 40), (2.0 ** codes("int8", 19, least=-3, greatest=3)).astype("float32")
    right = 'R.dequantize(R.astype(x, "uint8"), R.const(0.5), R.const(7, "uint8"))'
    body = f'return R.matmul(R.dequantize(w, s, R.const(0, "int8"), 0), {right})'
    inputs = [codes("uint8", 40, columns).astype("float32") for columns in (1, 70)]
    return Case(module_of((40, "n"), body, w=w, s=scales), inputs, lambda x: w * scales[:, None] @ (x - 7) / 2, True)


def table_product():
    w, table, scales = codes("uint8", 131, 32), random(16), random(131, 1)
    body = 'return R.linear(x, R.take(t, R.astype(R.unpack_bits(w, 4), "int32"), axis=0) * s)'
    real = table[np.stack([w % 16, w // 16], -1).reshape(131, 64)].astype(float) * scales
    return Case(module_of(("n", 64), body, w=w, t=table, s=scales), float_rows(64), lambda x: x @ real.T, False)


def convolution_with_coded_weights():
    w, scales = codes("int8", 40, 24, 3, 3), random(40)
    body = 'return R.nn.conv2d(x, R.dequantize(w, s, R.const(0, "int8"), 0), padding=1)'
    real = w * scales[:, None, None, None].astype(float)
    images = [random(1, 24, 1, 1), random(2, 24, 7, 9)]
    return Case(
        module_of(("b", 24, "h", "v"), body, w=w, s=scales), images, lambda x: convolve(x, real, 1, (1,) * 4), False
    )


BYTES = ["uint8", "int8"]
CASES = {
    **{f"{a} by {b}": (byte_product, a, codes(b, 67, 70)) for a in BYTES for b in BYTES},
    **{f"{a} by the extreme of {b}": (byte_product, a, extreme(b, 256, 33)) for a in BYTES for b in BYTES},
    "by weights of 7 bits": (byte_product, "uint8", codes("int8", 128, 48, least=-64, greatest=64)),
    "by weights of just over 7 bits": (byte_product, "uint8", codes("int8", 128, 48, least=64, greatest=65)),
    "by weights that pair up only across columns": (byte_product, "uint8", np.tile(np.int8([127, -127]), (64, 20))),
    **{f"{a} by many columns": (byte_product, a, codes("int8", 72, 150)) for a in BYTES},
    "the extremes in many columns": (byte_product, "uint8", extreme("int8", 256, 130)),
    "by few columns": (byte_product, "uint8", codes("int8", 300, 3)),
    "a square of unknown depth": (square_product,),
    **{f"{a} by {b} with zero points": (product_with_zero_points, a, b) for a in BYTES for b in BYTES},
    "a convolution of three channels": (convolution, "int8", "int8", 3, 24, 5, 2),
    "a convolution with zero points": (convolution, "uint8", "uint8", 10, 20, 3),
    "a convolution that skips padding": (convolution, "uint8", "int8", 132, 20, 3, 1, 1, False, [(3, 4)]),
    "a pointwise convolution": (convolution, "uint8", "int8", 24, 40, 1),
    "a depthwise convolution": (convolution, "uint8", "int8", 24, 24, 3, 1, 24, False),
    "a depthwise convolution with zero points": (convolution, "int8", "uint8", 19, 19, 5, 2, 19),
    "a convolution in narrow groups": (convolution, "uint8", "int8", 32, 32, 3, 1, 8),
    "a convolution in wide groups": (convolution, "uint8", "int8", 48, 48, 3, 1, 2),
    **{f"{dtype} weights": (half_product, dtype) for dtype in ["float16", "bfloat16"]},
    **{f"columns of {depth} scaled {dtype}": (scaled_columns, dtype, depth) for dtype in BYTES for depth in (70, 192)},
    **{
        f"blocks of {bits} bits of {dtype}{' by bytes' * in_bytes}": (
            block_product,
            bits,
            dtype,
            32,
            160,
            131,
            in_bytes,
        )
        for bits in (8, 4, 2)
        for dtype in BYTES
        for in_bytes in (False, True)
    },
    **{
        f"planes of {bits} bits{' by bytes' * in_bytes}": (planar_product, bits, block, in_bytes)
        for bits, block in [(5, 32), (6, 16)]
        for in_bytes in (False, True)
    },
    **{f"the extremes in blocks of {block}": (extreme_blocks, block) for block in (32, 64)},
    "one block by bytes": (block_product, 4, "uint8", 128, 128, 70, True),
    "blocks for three rows": (block_product, 4, "uint8", 16, 128, 70, False, 3),
    "a last block that is cut short": (block_product, 4, "uint8", 32, 100),
    **{f"{depth} codes packed along the columns": (packed_columns, depth) for depth in (64, 31)},
    "weights on the left": (weights_on_the_left,),
    "codes for a table": (table_product,),
    "a convolution with coded weights": (convolution_with_coded_weights,),
}


def case_named(name):
    make, *arguments = CASES[name]
    return make(*arguments)
