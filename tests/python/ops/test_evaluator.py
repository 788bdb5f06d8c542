"""The evaluator on its own, with the expected values written out."""

import textwrap

import numpy as np
import pytest

import relaxc


def run_kernel(body):
    """Runs TensorIR on `A`, which counts from 0 to 7, and gives it back."""
    text = '@T.prim_func\ndef main(A: T.Buffer((8,), "int32")):\n' + textwrap.indent(textwrap.dedent(body), "    ")
    a = np.arange(8, dtype="int32")
    relaxc.evaluate(relaxc.script.from_source(text))(a)
    return a.tolist()


KERNELS = {
    "a vector store reads before it writes": ("A[1:5] = A[0:4]", [0, 0, 1, 2, 3, 5, 6, 7]),
    "a vector condition guards each lane": (
        "A[0:4] = T.if_then_else(T.Ramp(6, 1, 4) < T.Broadcast(8, 4), A[T.Ramp(6, 1, 4)], T.Broadcast(-1, 4))",
        [6, 7, -1, -1, 4, 5, 6, 7],
    ),
    "and is lazy": (
        """
        for i in range(9):
            if i < 8 and A[i] > 5:
                A[i] = 0
        """,
        [0, 1, 2, 3, 4, 5, 0, 0],
    ),
    "an alias shares memory": (
        """
        B = T.decl_buffer((2, 2), "int32", data=A.data, strides=(4, 1), elem_offset=1)
        C = T.decl_buffer((32,), "uint8", data=A.data)
        B[1, 1] = 60
        C[1] = T.uint8(1)
        """,
        [256, 1, 2, 3, 4, 5, 60, 7],
    ),
    "a sub-buffer moves with its block": (
        """
        for i in range(2):
            with T.block("half"):
                v = T.axis.spatial(2, i)
                B = T.match_buffer(A[v * 4 : v * 4 + 4], (4,), "int32", offset_factor=1)
                B[0] = B[3] * 10
        """,
        [30, 1, 2, 3, 70, 5, 6, 7],
    ),
    "init runs once for each element": (
        """
        for k, i in T.grid(3, 3):
            with T.block("sum"):
                vk, vi = T.axis.remap("RS", [k, i])
                T.where(i != 1)
                with T.init():
                    A[vi] = 100
                A[vi] = A[vi] + A[vk + 5]
        """,
        [118, 1, 118, 3, 4, 5, 6, 7],
    ),
    "jumps leave the innermost loop": (
        """
        for i in range(1, 8, 2):
            if i == 3:
                continue
            while A[i] < 100:
                A[i] = A[i] * 3
                if A[i] == 15:
                    break
        """,
        [0, 243, 2, 3, 4, 15, 6, 189],
    ),
    "reinterpret regroups lanes": (
        'A[0] = T.reinterpret("int32", T.Cast("uint8x4", A[1:5]))',
        [0x04030201, 1, 2, 3, 4, 5, 6, 7],
    ),
}
FAULTS = {
    "A[A[7] + 1] = 0": "index-out-of-range",
    "A[0:4] = A[T.Ramp(6, 1, 4)]": "index-out-of-range",
    'B = T.decl_buffer((9,), "int32", data=A.data)\nB[8] = 0': "index-out-of-range",
    "A[1] = A[1] // A[0]": "division-by-zero",
    'assert A[0] > 0, "not positive"': "assertion-failed",
}
RECURSION = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((), "int32"), step: R.Tensor((), "int32")):
        @R.function
        def total(k: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
            if R.greater(k, R.const(0)):
                result = R.add(k, total(R.subtract(k, step)))
            else:
                result = R.const(0)
            return result

        return total(x)
"""


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name):
    body, expected = KERNELS[name]
    assert run_kernel(body) == expected


@pytest.mark.parametrize("body", FAULTS)
def test_fault(body):
    with pytest.raises(relaxc.Error) as raised:
        run_kernel(body)
    assert raised.value.code == FAULTS[body]


def test_a_local_function_captures_and_recurses_within_a_limit():
    main = relaxc.evaluate(relaxc.script.from_source(RECURSION))
    with pytest.raises(relaxc.Error, match="nested more than"):
        main(np.array(1, "int32"), np.array(0, "int32"))
    assert main(np.array(900, "int32"), np.array(1, "int32")).numpy() == 900 * 901 // 2


def test_an_extent_is_checked_against_a_symbol_that_a_later_parameter_defines():
    text = '@R.function\ndef main(x: R.Tensor(("n + 1",), "int32"), y: R.Tensor(("n",), "int32")):\n    return x'
    with pytest.raises(relaxc.Error, match=r"`x` must be .* where n \+ 1 is 3"):
        relaxc.evaluate(relaxc.script.from_source(text))(np.zeros(2, "int32"), np.zeros(2, "int32"))
