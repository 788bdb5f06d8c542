"""The operators that gradients are made of. `api/test_gradients.py` checks them against finite differences too."""

import numpy as np
from op_cases import NONEMPTY, Case, each, index, real, whole

import relaxc


def take_backward(gradient, x, indices):
    result = np.zeros_like(x)
    np.add.at(result, indices, gradient)
    return result


def nll_backward(gradient, x, labels):
    return -np.eye(x.shape[1])[labels] * gradient / len(x)


def in_windows(x):
    return x.reshape(len(x), 1, 2, 2, 2, 2)


def max_pool_backward(gradient, x):
    is_largest = in_windows(x) == in_windows(x).max((3, 5), keepdims=True)
    return is_largest.reshape(x.shape) * gradient.repeat(2, 2).repeat(2, 3)


POOLED = [real("n", 1, 2, 2), real("n", 1, 4, 4)]
CASES = [
    Case("R.grad.end_checkpoint(R.grad.no_grad(R.grad.start_checkpoint(x)))", lambda x: x, real("n")),
    Case(
        "R.grad.take_backward(x, y, z, 0)", take_backward, real("m", 2), real("n", 2), index("n", "m"), sizes=NONEMPTY
    ),
    Case(
        "R.grad.nll_loss_backward(x, y, z)",
        nll_backward,
        real(),
        real("n", 4),
        whole("n", low=0, high=3),
        sizes=NONEMPTY,
    ),
    Case("R.grad.max_pool2d_backward(x, y, 2, 2)", max_pool_backward, *POOLED),
    Case("R.grad.avg_pool2d_backward(x, y, 2, 2)", lambda gradient, _: gradient.repeat(2, 2).repeat(2, 3) / 4, *POOLED),
]
OTHER_PROGRAMS = [
    """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def negate(a: T.Buffer((), "float32"), b: T.Buffer((), "float32")):
        b[()] = -a[()]

    @R.function
    def main(x: R.Tensor((), "float32")):
        return R.call_tir_with_grad(Module.negate, (x,), R.Tensor((), "float32"), te_grad_name="unused")
"""
]


@each(CASES)
def test_case(case):
    case.check()


def test_a_kernel_with_a_gradient_is_called_like_any():
    for run in (relaxc.compile, relaxc.evaluate):
        assert run(relaxc.script.from_source(OTHER_PROGRAMS[0]))(np.array(2, "float32")).numpy() == -2
