"""A model that is compiled with its weights, and keeps its effects."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .... import runtime, tir
from ...._compile import compile
from ...._node import native
from ....arith import Analyzer
from ....error import _invalid_argument, _make
from ...expr import Function
from ...struct_info import ShapeStructInfo, StructInfo, TensorStructInfo, TupleStructInfo
from . import spec as specs
from .effects import KVCache
from .exporter import export


def _argument(value: Any, spec: specs.Spec) -> Any:
    if isinstance(spec, specs.Tuple):
        return tuple(_argument(item, each) for item, each in zip(value, spec.elements, strict=True))
    return (value,) if isinstance(spec, specs.Int) else value.detach() if hasattr(value, "detach") else value


def _symbols_in(info: StructInfo, value: Any) -> list[tuple[tir.Var, int]]:
    if isinstance(info, TupleStructInfo):
        return [pair for field, item in zip(info.fields, value, strict=False) for pair in _symbols_in(field, item)]
    if not isinstance(info, TensorStructInfo | ShapeStructInfo):
        return []
    extents, sizes = (info.shape, value.shape) if isinstance(info, TensorStructInfo) else (info.values, value)
    return [
        (extent, int(size)) for extent, size in zip(extents or (), sizes, strict=False) if isinstance(extent, tir.Var)
    ]


class CompiledModule:
    """What `Module.jit` gives. `model["forward"]` is a method, and `effects` its state, which `reset` empties."""

    def __init__(self, spec: specs.ModuleSpec, device: Any, out_format: str, debug: bool, **options: Any) -> None:
        runtime.device(device)
        if out_format not in ("torch", "numpy"):
            raise _invalid_argument(f'`out_format` must be "torch" or "numpy", not {out_format!r}')
        self._convert = __import__(out_format).from_dlpack
        methods = [specs.MethodSpec(m.method, m.arg_names, m.arg_specs) for m in spec.method_specs]
        self._methods = dict(zip(spec.method_names, methods, strict=True))
        module, parameters, effects = export(specs.ModuleSpec(spec.module, spec.method_names, methods), debug)
        if unset := [name for name, parameter in parameters if parameter.data is None]:
            raise _invalid_argument(f"these parameters have no data: {', '.join(unset)}; call `load_state_dict` first")
        weights = [native.Constant(parameter.data, None, None) for _, parameter in parameters]
        self._functions: dict[str, Function] = {}
        for name in self._methods:
            own = module[name].params[int(module[name].attrs.num_input) :]
            module[name] = self._functions[name] = module[name].bind_params(dict(zip(own, weights, strict=True)))
        self.executable = compile(module, **options)
        self._caches: list[int] = []
        count = 0
        for name, effect in effects:
            self._caches += [count] * isinstance(effect, KVCache)
            count += len(effect.create(name))
        self._has_effects = bool(effects)
        self.reset()

    def reset(self) -> None:
        self.effects: list[Any] = list(self.executable["_initialize_effect"]()) if self._has_effects else []

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._methods:
            raise _make(f"error[undefined-name]: `{name}` is not among: {', '.join(self._methods)}", "undefined-name")
        return functools.partial(self._call, name, self.executable[name])

    def _call(self, name: str, function: Callable[..., Any], *args: Any) -> Any:
        spec = self._methods[name]
        if len(args) != len(spec.arg_specs):
            raise _invalid_argument(
                f"`{name}` takes {', '.join(spec.arg_names) or 'nothing'}, but is given {len(args)} arguments"
            )
        inputs = list(map(_argument, args, spec.arg_specs))
        try:
            result = function(*inputs, *self.effects)
        except IndexError:
            # What a failed call has written lies beyond the rows that count.
            if not self._make_room(self._functions[name], inputs):
                raise
            result = function(*inputs, *self.effects)
        if self._has_effects:
            result, self.effects = result[0], list(result[1])
        return self._converted(result)

    def _make_room(self, function: Function, inputs: Sequence[Any]) -> bool:
        """Doubles the caches that are too small for a call, and tells whether there were any."""
        symbols = _symbols_in(
            TupleStructInfo([param.struct_info for param in function.params]), [*inputs, *self.effects]
        )
        has_grown = False
        for position in self._caches:
            (rows,) = function.ret_struct_info.fields[1].fields[position + 1].values  # type: ignore[attr-defined]
            needed, old = int(Analyzer().simplify(native.substitute(rows, symbols))), self.effects[position]  # type: ignore[call-overload]
            if needed > old.shape[0]:
                self.effects[position] = runtime.empty((max(needed, 2 * old.shape[0]), *old.shape[1:]), old.dtype)
                self.effects[position][: old.shape[0]] = old
                has_grown = True
        return has_grown

    def _converted(self, value: Any) -> Any:
        if isinstance(value, runtime.Tensor):
            return self._convert(value)
        return [self._converted(item) for item in value] if isinstance(value, tuple) else value
