"""Helpers for tests written in TVM's style. All but `assert_allclose` need pytest."""

import sys
from collections.abc import Callable
from typing import Any

import numpy

from .error import _invalid_argument

__all__ = ["assert_allclose", "fixture", "main", "parameter"]


def assert_allclose(actual: Any, desired: Any, rtol: float = 1e-7, atol: float = 1e-7, verbose: bool = True) -> None:
    """As NumPy's, but the shapes must be equal too."""
    actual, desired = numpy.asanyarray(actual), numpy.asanyarray(desired)
    numpy.testing.assert_equal(actual.shape, desired.shape, "the shapes differ")
    numpy.testing.assert_allclose(actual, desired, rtol=rtol, atol=atol, verbose=verbose)


def parameter(*values: Any, ids: list[str] | None = None, by_dict: dict[str, Any] | None = None) -> Any:
    """A fixture, to be assigned to a name, that runs each test that uses it once for each value."""
    import pytest

    if by_dict and (values or ids):
        raise _invalid_argument("give either values or `by_dict`")
    params, names = (list(by_dict.values()), list(by_dict)) if by_dict else (values, ids)

    def value(*owner: Any, request: Any) -> Any:  # In a class, pytest binds it like a method.
        return request.param

    return pytest.fixture(params=params, ids=names)(value)


def fixture(func: Callable[..., Any] | None = None, *, cache_return_value: bool = False) -> Any:
    """`pytest.fixture`. The value is made anew for each test."""
    import pytest

    return pytest.fixture if func is None else pytest.fixture(func)


def main() -> None:
    """Runs the tests of the file that calls it."""
    import pytest

    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))
