"""`StoreDiagonals` may only take matrices that are constant along their diagonals."""

import numpy as np
import pytest
from support import assert_close, parse, random, run_passes

import relaxc
from relaxc import _core

# Each is written for Relax, and for NumPy as a function of the positions.
INDICES = {
    "a distance": ("R.abs(j - i)", lambda i, j: abs(j - i), True),
    "after a cache": ("R.abs(j - (i + R.const(4, 'int64')))", lambda i, j: abs(j - i - 4), True),
    "to one side": ("R.maximum(i - j, R.const(0, 'int64'))", lambda i, j: np.maximum(i - j, 0), True),
    "scaled": ("R.abs(j * R.const(2, 'int64') - i - i)", lambda i, j: abs(2 * (j - i)), True),
    "narrow": ("R.abs(R.astype(j, 'int32') - R.astype(i, 'int32'))", lambda i, j: abs(j - i), True),
    "a sum": ("i + j", lambda i, j: i + j, False),
    "a product": ("i * j", lambda i, j: i * j, False),
    "unevenly scaled": ("R.abs(j * R.const(2, 'int64') - i)", lambda i, j: abs(2 * j - i), False),
    "clamped first": ("R.abs(R.minimum(j, R.const(2, 'int64')) - i)", lambda i, j: abs(np.minimum(j, 2) - i), False),
}


def lookup(index):
    return parse(f"""
        @R.function
        def main(table: R.Tensor((40, 3), "float32"), x: R.Tensor(("n", "m"), "float32")):
            n, m = T.int64(), T.int64()
            with R.dataflow():
                i = R.reshape(R.arange(n), (n, 1))
                j = R.arange(m)
                y = R.permute_dims(R.take(table, {index}, axis=0), [2, 0, 1]) + x
                R.output(y)
            return y
        """)


@pytest.mark.parametrize("name", INDICES)
def test_a_lookup_by_position_is_right_at_every_shape(name):
    index, reference, is_diagonal = INDICES[name]
    module = lookup(index)
    text = run_passes(module, ["LegalizeOps", "RewriteDataflowReshape", "StoreDiagonals"]).script()
    assert ("spread_diagonals" in text) == is_diagonal
    exe, table = relaxc.compile(module), random(40, 3)
    for n, m in [(5, 7), (7, 5), (1, 19), (19, 1), (1, 1), (0, 4), (4, 0), (0, 0)]:
        x = random(n, m)
        expected = table[reference(np.arange(n)[:, None], np.arange(m))].transpose(2, 0, 1) + x
        np.testing.assert_array_equal(exe(table, x).numpy(), expected)


def test_only_distances_that_occur_are_checked():
    exe, table = relaxc.compile(lookup("R.abs(j - i)")), random(40, 3)
    assert exe(table, random(40, 40)).shape == (3, 40, 40)
    assert exe(table, random(0, 90)).shape == (3, 0, 90)
    for shape in [(41, 2), (2, 41)]:
        with pytest.raises(relaxc.Error, match="40"):
            exe(table, random(*shape))


def test_a_chain_of_lookups_does_each_once():
    def checks(depth):
        index = "j - i"
        for _ in range(depth):
            index = f"R.take(R.const({list(range(39, -1, -1))}, 'int64'), {index}, axis=0)"
        text = run_passes(lookup(index), ["LegalizeOps", "RewriteDataflowReshape", "StoreDiagonals"]).script()
        return text.count("index-out-of-range")

    assert 0 < checks(4) <= 4 * checks(1)


def test_a_masked_bias_after_a_cache_is_never_made_whole():
    module = parse("""
        @R.function
        def main(table: R.Tensor((40, 2), "float32"), q: R.Tensor((1, "n", 2, 8), "float32"),
                 cache: R.Tensor((1, "past", 2, 8), "float32")):
            n, past = T.int64(), T.int64()
            with R.dataflow():
                i = R.reshape(R.arange(past, past + n), (n, 1))
                j = R.arange(past + n)
                bias = R.expand_dims(R.permute_dims(R.take(table, R.abs(j - i), axis=0), [2, 0, 1]), 0)
                k = R.concat([cache, q], 1)
                y = R.nn.attention(q, k, k, R.where(j <= i, bias, R.const(-1e9)))
                R.output(y)
            return y
        """)
    square = 'n, n + past), "'
    assert square in module.script()
    assert square not in run_passes(module, _core.pipeline()).script().partition("def main")[2]
    args = random(40, 2), random(1, 9, 2, 8), random(1, 5, 2, 8)
    assert_close(relaxc.compile(module)(*args), relaxc.evaluate(module)(*args).numpy())
