"""Constants that are only rearranged are folded without compiling, if they are of a middling size."""

import numpy as np
import pytest
from support import parse, random

import relaxc
from relaxc import relax

SHAPE = (37, 29, 19)
COPIES = {
    "R.permute_dims(w, [2, 0, 1])": lambda w: w.transpose(2, 0, 1),
    "R.flip(w, 1)": lambda w: w[:, ::-1],
    "R.strided_slice(w, [0, 2], [30, 1], [2, 18], [-3, 2])": lambda w: w[30:2:-3, :, 1:18:2],
    "R.nn.pad(w, [1, 2, 0, 3, 4, 1])": lambda w: np.pad(w, [(1, 2), (0, 3), (4, 1)]),
    "R.nn.pad(w, [1, 2, 0, 3, 4, 1], pad_value=1.0)": lambda w: np.pad(w, [(1, 2), (0, 3), (4, 1)], constant_values=1),
    "R.nn.pad(w, [0, 0, 0, 0, 4, 1], 'reflect')": lambda w: np.pad(w, [(0, 0), (0, 0), (4, 1)], "reflect"),
    "R.broadcast_to(w, (2, 37, 29, 19))": lambda w: np.stack([w, w]),
}


def with_weights(module, weights):
    return relaxc.compile(relax.transform.BindParams("main", {"w": weights})(module))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
@pytest.mark.parametrize("copy", COPIES)
def test_an_operator(copy, dtype):
    main = parse(f"@R.function\ndef main(w: R.Tensor({SHAPE}, '{dtype}')):\n    return {copy}")
    weights = random(*SHAPE, dtype=dtype)
    result = with_weights(relaxc.IRModule({"main": main}), weights)().numpy()
    np.testing.assert_array_equal(result, COPIES[copy](weights), strict=True)


def gathering(value):
    return parse(f"""
        @I.ir_module
        class Module:
            @T.prim_func(private=True)
            def gather(w: T.Buffer((90, 100), "float32"), y: T.Buffer((90, 70), "float32")):
                for i, j in T.grid(T.int64(90), T.int64(70)):
                    y[i, j] = {value}

            @R.function
            def main(w: R.Tensor((90, 100), "float32")):
                return R.call_tir(Module.gather, (w,), R.Tensor((90, 70), "float32"))
    """)


@pytest.mark.parametrize("index", ["2 * j + i - 31", "120 - 3 * j + i", "i + 40", "j - i"])
def test_padding_with_a_slanted_edge(index):
    module = gathering(f"T.if_then_else(0 <= {index} and {index} < 100, w[i, {index}], T.float32(0))")
    weights = random(90, 100)
    i, j = np.indices((90, 70))
    at = eval(index, {"i": i, "j": j})
    expected = np.where((at >= 0) & (at < 100), weights[i, at.clip(0, 99)], 0)
    np.testing.assert_array_equal(with_weights(module, weights)().numpy(), expected)


def test_a_copy_that_reads_too_far_is_an_error():
    with pytest.raises(relaxc.Error, match="out of range"):
        with_weights(gathering("w[i, 2 * j]"), random(90, 100))()
