"""Checks of numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy


def assert_allclose(actual: Any, desired: Any, rtol: float = 1e-7, atol: float = 1e-7, verbose: bool = True) -> None:
    """As NumPy's, but the shapes must be equal too."""
    actual, desired = numpy.asanyarray(actual), numpy.asanyarray(desired)
    numpy.testing.assert_equal(actual.shape, desired.shape, "the shapes differ")
    numpy.testing.assert_allclose(actual, desired, rtol=rtol, atol=atol, verbose=verbose)


def check_numerical_grads(
    function: Callable[..., Any],
    input_values: Sequence[Any] | Mapping[str, Any],
    grad_values: Sequence[Any] | Mapping[str, Any],
    function_value: Any = None,
    delta: float = 1e-3,
    atol: float = 1e-2,
    rtol: float = 0.1,
) -> None:
    """Compares the gradients of a scalar function with its central differences, by the norm of what they differ by.

    Inputs and gradients are both in order, or both by name. That norm may be `atol` for each element, in quadrature,
    and `rtol` of the gradient's own.
    """
    inputs: dict[Any, Any] = dict(
        input_values.items() if isinstance(input_values, Mapping) else enumerate(input_values)
    )

    def slope(name: Any, index: tuple[int, ...]) -> float:
        ends = []
        for step in (delta, -delta):
            moved = {**inputs, name: numpy.array(inputs[name])}
            moved[name][index] += step
            ends.append(float(function(**moved) if isinstance(input_values, Mapping) else function(*moved.values())))
        return (ends[0] - ends[1]) / (2 * delta)

    for name, gradient in grad_values.items() if isinstance(grad_values, Mapping) else enumerate(grad_values):
        shape = numpy.shape(inputs[name])
        numpy.testing.assert_equal(numpy.shape(gradient), shape, f"the gradient for input {name} has the wrong shape")
        expected = numpy.reshape([slope(name, index) for index in numpy.ndindex(shape)], shape)
        distance = numpy.linalg.norm(expected - gradient)
        if not distance <= atol * expected.size**0.5 + rtol * numpy.linalg.norm(expected):
            raise AssertionError(f"the gradient for input {name} is\n{gradient}\nbut differences give\n{expected}")
