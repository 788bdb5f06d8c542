"""Modules: trees of parameters and effects, with methods that compute."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, TypeVar

from ....error import _invalid_argument, _make
from ....ir import IRModule
from ...block_builder import BlockBuilder
from ...expr import Expr, Var
from .tensor import Object, Parameter, Tensor, get_default_dtype, set_default_dtype, wrap_nested

if TYPE_CHECKING:
    from .jit import CompiledModule
    from .spec import ModuleSpec

__all__ = [
    "Effect",
    "Module",
    "ModuleDict",
    "ModuleList",
    "Object",
    "Parameter",
    "ParameterDict",
    "ParameterList",
    "Tensor",
    "get_default_dtype",
    "set_default_dtype",
    "wrap_nested",
]

T = TypeVar("T")


class Effect:
    """State that lasts from call to call. An exported function takes it after its inputs, and returns it changed."""

    def emit_init(self, name_hint: str, builder: BlockBuilder) -> list[Var]:
        """Emits the values that it starts with."""
        raise NotImplementedError

    def create(self, name_hint: str) -> list[Var]:
        """New variables for those values, as parameters of a function."""
        raise NotImplementedError

    def set_state(self, state_vars: list[Var]) -> None:
        """Makes these its values, before a method runs."""
        raise NotImplementedError

    def finalize(self) -> list[Expr]:
        """Its values, after the method has run."""
        raise NotImplementedError

    def to(self, dtype: str | None = None) -> None:
        """Changes the dtype of its tensors."""


class Module:
    """The base of models and layers. Its attributes that are parameters, effects or modules are its parts."""

    # If this is set, each call becomes a call of a private function, and is not written out in place.
    define_subroutine = False

    def _children(self) -> list[tuple[str, Any]]:
        return list(vars(self).items())

    def _find(self, kind: type[T], prefix: str = "") -> Iterator[tuple[str, T]]:
        for name, child in self._children():
            if isinstance(child, kind):
                yield prefix + name, child
            elif isinstance(child, Module):
                yield from child._find(kind, f"{prefix}{name}.")

    def named_parameters(self, prefix: str = "") -> Iterator[tuple[str, Parameter]]:
        """Each with its path, such as `layers.0.weight`."""
        return self._find(Parameter, prefix)

    def parameters(self) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters())

    def state_dict(self, *, prefix: str = "", destination: dict[str, Parameter] | None = None) -> dict[str, Parameter]:
        result = OrderedDict() if destination is None else destination
        result.update(self.named_parameters(prefix))
        return result

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> tuple[list[str], list[str]]:
        """Gives parameters their data. Returns the names that were missing and those that were not expected.

        If `strict`, there must be none of either.
        """
        own = self.state_dict()
        missing, unexpected = (
            [name for name in own if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        if strict and (missing or unexpected):
            raise _make(
                f"error[undefined-name]: these are missing: {missing}; and not expected: {unexpected}", "undefined-name"
            )
        for name in [name for name in own if name in state_dict]:
            try:
                own[name].data = state_dict[name]
            except ValueError as error:
                raise _invalid_argument(f"`{name}`: {str(error).split(']: ', 1)[-1]}") from None
        return missing, unexpected

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        forward: Callable[..., Any] | None = getattr(self, "forward", None)
        if forward is None:
            raise NotImplementedError(f"{type(self).__name__} has no method `forward`")
        if not self.define_subroutine:
            return forward(*args, **kwargs)
        from .exporter import call_subroutine

        return call_subroutine(self, forward, args, kwargs)

    def to(self, dtype: str | None = None) -> None:
        """Changes the dtype of all its parts."""
        for _, child in self._children():
            if isinstance(child, Module | Parameter | Effect):
                child.to(dtype)
        if dtype is not None and isinstance(vars(self).get("dtype"), str):
            self.dtype = dtype

    def export_tvm(
        self, spec: "ModuleSpec | Mapping[str, Any]", debug: bool = False, allow_extern: bool = False
    ) -> tuple[Any, ...]:
        """The `IRModule` with a function for each method in `spec`, and the parameters as `named_parameters` has them.

        Each function takes its inputs, the effects and then the weights. If there are effects, it returns its result
        and those, and `_initialize_effect` makes the first. `debug` adds the effect that `nn.print_` needs. With
        `allow_extern`, an empty list of external modules follows.
        """
        from .exporter import export
        from .spec import ModuleSpec

        exported = export(ModuleSpec.from_raw(spec, self), debug)
        return (exported.module, exported.parameters, *[[]] * allow_extern)

    def jit(
        self,
        spec: "ModuleSpec | Mapping[str, Any]",
        device: Any = "cpu",
        pipeline: str | Callable[[IRModule], IRModule] | None = "default_build",
        out_format: str = "torch",
        debug: bool = False,
        **options: Any,
    ) -> "CompiledModule":
        """Compiles the methods in `spec`, with the data of the parameters as constants. `result["forward"]` is one.

        They give `"torch"` or `"numpy"` tensors, and keep their effects between calls. `options` go to `compile`.
        """
        from .jit import CompiledModule
        from .spec import ModuleSpec

        return CompiledModule(
            ModuleSpec.from_raw(spec, self), device, out_format, debug, relax_pipeline=pipeline, **options
        )


class ModuleList(Module):
    """Modules by position. Calling it calls each on the result of the one before."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self.modules = list(modules)

    def _children(self) -> list[tuple[str, Any]]:
        return [(str(position), module) for position, module in enumerate(self.modules)]

    def __iter__(self) -> Iterator[Module]:
        return iter(self.modules)

    def __getitem__(self, idx: int) -> Module:
        return self.modules[idx]

    def __setitem__(self, idx: int, module: Module) -> None:
        self.modules[idx] = module

    def __len__(self) -> int:
        return len(self.modules)

    def append(self, module: Module) -> None:
        self.modules.append(module)

    def forward(self, x: Any) -> Any:
        for module in self.modules:
            x = module(x)
        return x


class ModuleDict(Module, MutableMapping[str, Any]):
    """Modules by name."""

    __hash__ = object.__hash__

    def __init__(self, modules: Mapping[str, Any] | None = None) -> None:
        self.modules = dict(modules or {})

    def _children(self) -> list[tuple[str, Any]]:
        return list(self.modules.items())

    def __iter__(self) -> Iterator[str]:
        return iter(self.modules)

    def __getitem__(self, key: str) -> Any:
        return self.modules[key]

    def __setitem__(self, key: str, module: Any) -> None:
        self.modules[key] = module

    def __delitem__(self, key: str) -> None:
        del self.modules[key]

    def __len__(self) -> int:
        return len(self.modules)


ParameterDict, ParameterList = ModuleDict, ModuleList
