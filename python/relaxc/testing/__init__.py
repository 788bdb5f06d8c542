"""Helpers for tests written in TVM's style. All but `assert_allclose` and `check_numerical_grads` need pytest."""

import inspect
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .. import runtime
from .._node import native
from ..error import Error, _invalid_argument
from ..ir import assert_structural_equal
from ..ir.transform import Pass
from .utils import assert_allclose, check_numerical_grads

__all__ = [
    "CompareBeforeAfter",
    "assert_allclose",
    "check_numerical_grads",
    "fixture",
    "main",
    "parameter",
    "parameters",
    "parametrize_targets",
    "requires_cuda",
    "requires_gpu",
    "requires_llvm",
]

Test = Callable[..., Any]

_tables = itertools.count()


def parameter(*values: Any, ids: list[str] | None = None, by_dict: dict[str, Any] | None = None) -> Any:
    """A fixture, to be assigned to a name, that runs each test that uses it once for each value."""
    import pytest

    if by_dict and (values or ids):
        raise _invalid_argument("give either values or `by_dict`")
    params, names = (list(by_dict.values()), list(by_dict)) if by_dict else (values, ids)

    def value(*owner: Any, request: Any) -> Any:  # In a class, pytest binds it like a method.
        return request.param

    return pytest.fixture(params=params, ids=names)(value)


def parameters(*value_sets: Sequence[Any], ids: list[str] | None = None) -> list[Any]:
    """A fixture for each column of `value_sets`. A test that uses any of them runs once for each row."""
    import pytest

    # The fixture of the rows has to be where pytest will find it: beside those of the columns.
    table = f"_parameters_{next(_tables)}"
    sys._getframe(1).f_locals[table] = parameter(*value_sets, ids=ids)

    def column(index: int) -> Any:
        def value(*owner: Any, **rows: Any) -> Any:
            return rows[table][index]

        kind = inspect.Parameter
        value.__signature__ = inspect.Signature([kind("owner", kind.VAR_POSITIONAL), kind(table, kind.KEYWORD_ONLY)])  # type: ignore[attr-defined]
        return pytest.fixture(value)

    return [column(index) for index in range(len(value_sets[0]))]


def parametrize_targets(*targets: Any) -> Any:
    """A decorator that runs a test with `target` and `dev` for each of `targets`, or for `"llvm"`. GPUs are skipped."""
    import pytest

    if len(targets) == 1 and callable(targets[0]):
        return parametrize_targets()(targets[0])

    def case(target: str, names: list[str]) -> Any:
        try:
            values = {"target": target, "dev": runtime.device(target)}
        except Error as error:
            return pytest.param(*names, id=target, marks=pytest.mark.skip(reason=str(error)))
        return pytest.param(*(values[name] for name in names), id=target)

    def mark(names: list[str]) -> Any:
        return pytest.mark.parametrize(names, [case(each, names) for each in targets or ["llvm"]])

    def decorate(test: Test) -> Test:
        names = [name for name in ("target", "dev") if name in inspect.signature(test).parameters]
        return mark(names)(test) if names else test

    decorate.mark = mark(["target", "dev"]).mark  # type: ignore[attr-defined]  # For `pytestmark`.
    return decorate


def requires_llvm(test: Test) -> Test:
    """Changes nothing, since LLVM is always there."""
    return test


def requires_gpu(test: Test) -> Test:
    """Skips the test."""
    import pytest

    return pytest.mark.skip(reason="relaxc runs on CPUs")(test)


requires_cuda = requires_gpu


class CompareBeforeAfter:
    """A base class whose test is that `transform` makes `expected` of `before`, or raises it if it is an exception.

    Each is an attribute, or a method that gives it. `Before` and `Expected` may be capitalised.
    """

    def __init_subclass__(cls) -> None:
        cls.__test__ = all(hasattr(cls, name) or hasattr(cls, name.title()) for name in ("before", "expected"))  # type: ignore[attr-defined]

    def _part(self, name: str) -> Any:
        value = getattr(self, name if hasattr(self, name) else name.title())
        return value() if inspect.ismethod(value) else value

    def test_compare(self) -> None:
        import pytest

        transform: Pass = self._part("transform")
        before, expected = native.as_module(self._part("before")), self._part("expected")
        if isinstance(expected, type):
            with pytest.raises(expected):
                transform(before)
        else:
            assert_structural_equal(transform(before), native.as_module(expected))


def fixture(func: Callable[..., Any] | None = None, *, cache_return_value: bool = False) -> Any:
    """`pytest.fixture`. The value is made anew for each test."""
    import pytest

    return pytest.fixture if func is None else pytest.fixture(func)


def main() -> None:
    """Runs the tests of the file that calls it."""
    import pytest

    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))
