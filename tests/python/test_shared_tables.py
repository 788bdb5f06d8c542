"""A matrix that is both looked up and multiplied is stored once."""

import numpy as np
import pytest
from narrow_cases import codes, module_of
from support import random, with_random_plans

import relaxc

ROWS, DEPTH = 1003, 256
SCALES = random(ROWS, DEPTH // 32, dtype="float16")
BYTES = codes("uint8", ROWS, DEPTH)
IN_BYTES = 'R.dequantize(q[0], q[1], R.const(0, "int8"), block_size=32)'


def in_blocks(values):
    return values * np.repeat(SCALES.astype(float), 32, 1)


def fields(packed, bits):
    return ((packed[..., None] >> np.arange(0, 8, bits)) % 2**bits).reshape(ROWS, -1).astype(float)


# The expression, its weights, and its value.
TABLES = {
    "float32": ("w", {"w": random(ROWS, DEPTH)}, random(ROWS, DEPTH)),
    "float16": ('R.astype(w, "float32")', {"w": (half := random(ROWS, DEPTH, dtype="float16"))}, half),
    "int8 in rows": (
        'R.dequantize(w, s, R.const(0, "int8"), 0)',
        {"w": BYTES.view("int8"), "s": random(ROWS)},
        BYTES.view("int8") * random(ROWS)[:, None],
    ),
    "int8 in blocks": (
        'R.dequantize(w, s, R.const(0, "int8"), block_size=32)',
        {"w": BYTES.view("int8"), "s": SCALES},
        in_blocks(BYTES.view("int8")),
    ),
    "float32 scales that fit in 16 bits": (
        'R.dequantize(w, s, R.const(0, "int8"), block_size=32)',
        {"w": BYTES.view("int8"), "s": SCALES.astype("float32")},
        in_blocks(BYTES.view("int8")),
    ),
    "signed 4 bits": (
        'R.dequantize(R.unpack_bits(w, 4), s, R.const(0, "int8"), block_size=32)',
        {"w": BYTES[:, :128].copy().view("int8"), "s": SCALES},
        in_blocks((fields(BYTES[:, :128], 4) + 8) % 16 - 8),
    ),
    "6 bits": (
        "R.dequantize(R.bitwise_and(R.bitwise_or(R.unpack_bits(w, 4), "
        'R.left_shift(R.unpack_bits(h, 2), R.const(4, "uint8"))),'
        ' R.const(63, "uint8")), s, R.const(32, "uint8"), block_size=32)',
        {"w": BYTES[:, :128].copy(), "h": BYTES[:, 192:].copy(), "s": SCALES},
        in_blocks(fields(BYTES[:, :128], 4) + 16 * fields(BYTES[:, 192:], 2) - 32),
    ),
}


@pytest.mark.parametrize("left", ["x", IN_BYTES], ids=["floats", "bytes"])
@pytest.mark.parametrize("name", TABLES)
def test_a_tied_table(name, left, tmp_path):
    table, weights, real = TABLES[name]
    rows = 'R.take(t, R.astype(R.abs(R.take(x, R.const(1), 1)) * R.const(7.0), "int64"), 0)'
    body = f"t = {table}; q = R.builtin.quantize_blocks(x, 32); return {rows}, R.linear({left}, t)"
    module = module_of(("n", DEPTH), body, **weights)
    x = np.rint(random(5, DEPTH) * 127)
    x[:, ::32] = 127
    executable = relaxc.compile(module)
    for run in [executable, with_random_plans(len(name), module)]:
        looked_up, product = run(x)
        np.testing.assert_allclose(looked_up.numpy(), real[np.abs(x[:, 1]).astype(int) * 7], rtol=1e-6)
        np.testing.assert_allclose(
            product.numpy(), expected := x.astype(float) @ real.T, atol=1e-5 * np.abs(expected).max()
        )
    executable.save(tmp_path / "a.rlx")
    assert (tmp_path / "a.rlx").stat().st_size < 1.7 * sum(array.nbytes for array in weights.values())
