"""What the methods of a model take: `{"forward": {"x": spec.Tensor(("n", 8), "float32"), "length": int}}`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....error import _invalid_argument
from .core import Module
from .tensor import Extent


@dataclass
class Int:
    """An integer, which the method sees as a `tir.Var`. The exported function takes it as a shape of rank 1."""


@dataclass
class Tensor:
    """An extent that is a string is a symbol, and within a method one name is one symbol."""

    shape: Sequence[Extent]
    dtype: str


@dataclass
class Object:
    """A value that the method sees as an `object_type`, which is a subclass of `nn.Object`."""

    object_type: type


@dataclass
class Tuple:
    """A list or a tuple."""

    name: str
    elements: Sequence[Any]


Spec = Int | Tensor | Object | Tuple


def _from_raw(name: str, raw: Any) -> Spec:
    if raw is int or raw is Int or raw == "int":
        return Int()
    if isinstance(raw, list | tuple):
        return Tuple(name, type(raw)(_from_raw(f"{name}_{i}", item) for i, item in enumerate(raw)))
    if not isinstance(raw, Spec):
        raise _invalid_argument(
            f"`{name}` must be a `spec.Tensor`, `int`, a `spec.Object` or a list of them, not {raw!r}"
        )
    return raw


@dataclass
class MethodSpec:
    """Each mode is `"plain"` for separate parameters, `"packed"` for one tuple, or `"none"` to leave them out."""

    method: Callable[..., Any]
    arg_names: list[str]
    arg_specs: list[Spec]
    param_mode: str = "plain"
    effect_mode: str = "plain"

    def __post_init__(self) -> None:
        for mode in (self.param_mode, self.effect_mode):
            if mode not in ("plain", "packed", "none"):
                raise _invalid_argument(f'a mode is "plain", "packed" or "none", not {mode!r}')

    @staticmethod
    def from_raw(spec: "MethodSpec | Mapping[str, Any]", method: Callable[..., Any]) -> "MethodSpec":
        """From a dict by the names of the method's parameters. Its entry `"$"` may hold the modes."""
        if isinstance(spec, MethodSpec):
            return spec
        parameters = inspect.signature(method).parameters
        for name in spec.keys() - {"$", *parameters}:
            raise _invalid_argument(f"`{method.__name__}` has no parameter `{name}`; it has: {', '.join(parameters)}")
        for name, each in parameters.items():
            if name not in spec and each.default is each.empty and each.kind == each.POSITIONAL_OR_KEYWORD:
                raise _invalid_argument(f"the spec of `{method.__name__}` lacks `{name}`")
        names = [name for name in parameters if name in spec]
        return MethodSpec(method, names, [_from_raw(name, spec[name]) for name in names], **spec.get("$", {}))


@dataclass
class ModuleSpec:
    module: Module
    method_names: list[str]
    method_specs: list[MethodSpec]

    @staticmethod
    def from_raw(spec: "ModuleSpec | Mapping[str, Any]", module: Module) -> "ModuleSpec":
        """From a dict by the names of methods."""
        if isinstance(spec, ModuleSpec):
            return spec
        for name in spec:
            if not callable(getattr(module, name, None)):
                raise _invalid_argument(f"{type(module).__name__} has no method `{name}`")
        return ModuleSpec(module, list(spec), [MethodSpec.from_raw(spec[name], getattr(module, name)) for name in spec])
