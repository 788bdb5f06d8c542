"""The two operators from which random numbers are made."""

import numpy as np
import pytest

import relaxc

CASES = []
BITS = """
@R.function
def main(key: R.Tensor(("n",), "uint64"), counter: R.Tensor(("n",), "uint64")):
    return R.builtin.random_bits(key, counter)
"""
STATE = """
@R.function(pure=False)
def main():
    first = R.builtin.random_state()
    second = R.builtin.random_state()
    return (first, second)
"""
OTHER_PROGRAMS = [BITS, STATE]
WAYS = [relaxc.compile, relaxc.evaluate]


@pytest.mark.parametrize("way", WAYS)
def test_the_bits_are_the_known_answers_of_threefry(way):
    """Those that Random123 publishes, as the words of a key, a counter and a result."""
    ones = 0xFFFFFFFF
    known = [
        [0, 0, 0, 0, 0x6B200159, 0x99BA4EFE],
        [ones, ones, ones, ones, 0x1CB996FC, 0xBB002BE7],
        [0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3, 0xC4923A9C, 0x483DF7A0],
    ]
    key, counter, wanted = np.array(known * 13, "uint32").view("uint64").T.copy()
    np.testing.assert_array_equal(way(relaxc.script.from_source(BITS))(key, counter).numpy(), wanted)


@pytest.mark.parametrize("way", WAYS)
def test_the_state_is_the_seed_and_a_count(way):
    relaxc.set_seed(2**63 + 5)
    try:
        states = way(relaxc.script.from_source(STATE))()
    finally:
        relaxc.set_seed(None)
    assert [state.numpy().tolist() for state in states] == [[2**63 + 5, 0], [2**63 + 5, 1]]
