"""Tensors share memory even where nothing says which is the larger."""

import re

import numpy as np
import pytest
from fences import Fence, fences
from support import assert_close, parse, random, run_passes

import relaxc


def planned(text):
    return run_passes(parse(text), ["LegalizeOps", "PlanMemory"])


def offsets_in(module):
    return set(re.findall(r"alloc_tensor\((arena\w*, R\.prim_value\(.*?\)), R\.shape", module.script()))


PYRAMID = """
    @R.function
    def main(x: R.Tensor((1, 4, "h", "w"), "float32")):
        a = R.nn.max_pool2d(R.negative(x), 1, 2)
        b = R.nn.max_pool2d(R.repeat(a, 3, 1), 1, 2)
        return R.abs(R.nn.max_pool2d(R.repeat(b, 3, 1), 1, 2))
"""


def test_a_chain_of_shrinking_images_needs_two_slots():
    assert len(offsets_in(planned(PYRAMID))) == 2


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 300), (3, 5), (64, 65)])
def test_a_slot_has_room_for_whichever_is_larger(height, width):
    x = random(1, 4, height, width)
    exe = relaxc.compile(planned(PYRAMID))
    with fences(Fence.AFTER):
        assert_close(exe(x), np.abs(x[:, :, ::8, ::8]).repeat(9, 1))


def test_a_small_tensor_leaves_a_large_slot_to_the_next_large_one():
    module = planned("""
        @R.function
        def main(x: R.Tensor((1024, 16), "float32")):
            first = R.sum(R.abs(x), axis=0)
            kept = R.negative(first)
            return R.add(R.sum(R.exp(x), axis=0), kept)
    """)
    (size,) = re.findall(r"alloc_storage\(R\.shape\(\[(\d+)\]", module.script())
    assert int(size) == (1024 + 2) * 16 * 4


def test_a_tensor_of_fewer_symbols_takes_a_slot_that_nothing_else_wants():
    module = planned("""
        @R.function
        def main(image: R.Tensor(("b", "h", "w"), "float32"), text: R.Tensor(("n",), "float32")):
            total = R.sum(R.abs(image))
            return R.multiply(R.add(text, total), text)
    """)
    assert len(offsets_in(module)) == 2


def test_hundreds_of_unrelated_sizes():
    count = 300
    params = ", ".join(f'x{i}: R.Tensor(("n{i}",), "float32")' for i in range(count))
    steps = "".join(f"    total = R.add(total, R.sum(R.abs(R.negative(x{i}))))\n" for i in range(count))
    module = planned(f"@R.function\ndef main({params}):\n    total = R.const(0.0)\n{steps}    return total")
    assert len(offsets_in(module)) < count / 4
    inputs = [random(i * 37 % 101, seed=i) for i in range(count)]
    with fences(Fence.AFTER):
        assert_close(relaxc.compile(module)(*inputs), sum(np.abs(x).sum(dtype="float64") for x in inputs))
