import numpy as np
from op_cases import Case, Failure, anything, each, given, real, whole


def quantized(x, scale, zero, dtype):
    return np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def spread(values, block, like, axis):
    return np.repeat(values, block, axis).take(range(like.shape[axis]), axis)


def unpacked(x, bits):
    codes = (x[..., None].astype(int) >> np.arange(0, 8, bits)) % 2**bits
    signed = np.where(codes >= 2 ** (bits - 1), codes - 2**bits, codes)
    return (signed if x.dtype == "int8" else codes).reshape(len(x), x.shape[1] * 8 // bits).astype(x.dtype)


def packed(x, bits):
    digits = np.unpackbits(x.astype("uint8")[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(digits.reshape(len(x), x.shape[1] * bits), axis=-1, bitorder="little").astype(x.dtype)


def quantized_rows(x):
    least, greatest = x.min(-1, keepdims=True, initial=0), x.max(-1, keepdims=True, initial=0)
    scale = (greatest - least) / 255
    zero = np.nan_to_num(np.rint(-least / scale))
    return quantized(x, np.where(scale == 0, 1, scale), zero, "uint8"), scale, zero.astype("uint8")


def quantized_blocks(x, block):
    scale = np.abs(x).reshape(len(x), x.shape[1] // block, block).max(-1) / 127
    return quantized(x, spread(np.where(scale == 0, 1, scale), block, x, 1), 0, "int8"), scale


CASES = [
    Case("R.quantize(x, y, z)", lambda *a: quantized(*a, "int8"), real("n", "m"), given(1 / 128), whole(dtype="int8")),
    Case(
        'R.quantize(x, y, z, 0, "uint8")',
        lambda x, y, z: quantized(x, y[:, None], z[:, None], "uint8"),
        given([[0.25, 0.75, -9], [3, 5, 900]]),
        given([0.5, 2]),
        given([3, 101], "uint8"),
    ),
    Case(
        "R.dequantize(x, y, z)",
        lambda x, y, z: (x.astype(int) - z) * y,
        anything("n", "m", dtype="int8"),
        real("m"),
        anything("m", dtype="int8"),
    ),
    Case(
        "R.quantize(x, y, z, 0, block_size=4)",
        lambda x, y, z: quantized(x, spread(y, 4, x, 0), z, "int8"),
        real(10, "m"),
        real(3, "m", low=0.01, high=0.1),
        whole(dtype="int8"),
    ),
    Case(
        "R.dequantize(x, y, z, block_size=8)",
        lambda x, y, z: (x.astype(int) - spread(z, 8, x, 1)) * spread(y, 8, x, 1),
        anything("n", 20, dtype="uint8"),
        real("n", 3),
        anything("n", 3, dtype="uint8"),
    ),
    *(
        Case(f"R.{name}(x, {bits})", lambda x, f=f, bits=bits: f(x, bits), anything("n", "m", dtype=dtype))
        for name, f in [("unpack_bits", unpacked), ("pack_bits", packed)]
        for bits in (1, 2, 4)
        for dtype in ("int8", "uint8")
    ),
    Case(
        "R.builtin.subtract_zero_point(x, y)",
        lambda x, y: x.astype("int32") - y,
        anything("n", "m", dtype="uint8"),
        anything("m", dtype="int8"),
    ),
    Case("R.builtin.quantize_rows(x)", quantized_rows, real("n", "m")),
    Case("R.builtin.quantize_rows(x)", quantized_rows, given([[0, 0, 0], [1, 2, 5], [-5, -2, -1]])),
    Case("R.builtin.quantize_blocks(x, 32)", lambda x: quantized_blocks(x, 32), real("n", 96)),
    Case("R.builtin.quantize_blocks(x, 2)", lambda x: quantized_blocks(x, 2), given([[0, 0, -3, 1]])),
    Failure("R.builtin.quantize_blocks(x, 2)", "shape-mismatch", real("n", "m")),
    Failure("R.dequantize(x, y, z, block_size=2)", "shape-mismatch", whole("n", 3), real("n", "m"), whole()),
]


@each(CASES)
def test_quantization(case):
    case.check()
