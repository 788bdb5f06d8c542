"""Sequences of passes, by name."""

from collections.abc import Callable
from typing import Any

from .. import _core
from ..error import _invalid_argument
from ..ir.transform import Pass, Sequential
from ..target import Target, _instruction_set
from .transform import _native


def _sequence(names: list[str], target: str | Target | None = None) -> Pass:
    return Sequential([_native(name, target=_instruction_set(target)) for name in names])


def _default(target: str | Target | None = None) -> Pass:
    return _sequence(_core.pipeline(), target)


def _zero(enable_warning: bool = False) -> Pass:
    return _sequence(["LegalizeOps", "AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR"])


_PIPELINES: dict[str, Callable[..., Pass]] = {"zero": _zero, "default": _default, "default_build": _default}


def get_pipeline(name: str = "zero", **kwargs: Any) -> Pass:
    """`"zero"` legalises, folds and fuses. `"default"`, which takes a `target`, is all that `compile` runs."""
    if name not in _PIPELINES:
        raise _invalid_argument(f"there is no pipeline `{name}`; there are: {', '.join(_PIPELINES)}")
    return _PIPELINES[name](**kwargs)


def get_default_pipeline(target: str | Target) -> Pass:
    """All that `compile` runs for `target`."""
    return _default(target)


def register_pipeline(name: str) -> Callable[[Callable[..., Pass]], Callable[..., Pass]]:
    """A decorator that adds a function which makes a pass to those of `get_pipeline`."""

    def register(make: Callable[..., Pass]) -> Callable[..., Pass]:
        _PIPELINES[name] = make
        return make

    return register
