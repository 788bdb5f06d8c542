"""Running a model's methods on tensors without elements, to get their functions."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from .... import _parts, tir
from ...._node import native
from ....error import _invalid_argument, _misplaced
from ....ir import IRModule, PrimExpr
from ... import analysis
from ...block_builder import BlockBuilder
from ...expr import Expr, ShapeExpr, Tuple, Var
from ...struct_info import ObjectStructInfo, ShapeStructInfo, StructInfo, TensorStructInfo, TupleStructInfo
from . import spec as specs
from .core import Effect, Module
from .effects import IOEffect, KVCache
from .tensor import Extent, Object, Parameter, Tensor, builder, unwrapped, wrap_nested


class Exported(NamedTuple):
    module: IRModule
    parameters: list[tuple[str, Parameter]]
    effects: list[tuple[str, Effect]]


def _identifier(path: str) -> str:
    return path.replace(".", "_")


class _Signature:
    """Makes the parameters of one function. In it, one name is one symbol."""

    def __init__(self) -> None:
        self._symbols: dict[str, tir.Var] = {}

    def _extent(self, extent: Extent) -> Any:
        if isinstance(extent, str):
            return self._symbols.setdefault(extent, tir.Var(extent, "int64"))
        if not isinstance(extent, PrimExpr):
            return extent
        own = analysis.tir_vars_in_struct_info(ShapeStructInfo([extent]))
        return native.substitute(extent, [(symbol, self._symbols.setdefault(symbol.name, symbol)) for symbol in own])

    def tensor(self, shape: Sequence[Extent], dtype: str) -> TensorStructInfo:
        return TensorStructInfo([self._extent(extent) for extent in shape], dtype)

    def type_of(self, name: str, spec: specs.Spec) -> StructInfo:
        match spec:
            case specs.Int():
                return ShapeStructInfo([self._extent(name)])
            case specs.Tensor():
                return self.tensor(spec.shape, spec.dtype)
            case specs.Tuple():
                return TupleStructInfo([self.type_of(f"{name}_{i}", each) for i, each in enumerate(spec.elements)])
        return ObjectStructInfo()


def _argument(value: Expr, spec: specs.Spec) -> Any:
    """`value` as the method sees it."""
    match spec:
        case specs.Int():
            return value.struct_info.values[0]  # type: ignore[attr-defined]
        case specs.Tuple():
            items = [_argument(builder().emit(value[i]), each) for i, each in enumerate(spec.elements)]
            return items if isinstance(spec.elements, list) else tuple(items)
        case specs.Object():
            return spec.object_type(_expr=value, _name=getattr(value, "name_hint", "object"))
    return Tensor(_expr=value)


def _result(value: Any) -> Expr:
    if isinstance(value, list | tuple):
        return Tuple([_result(item) for item in value])
    if not isinstance(value, Tensor | Object | None):
        raise _invalid_argument(f"a method returns tensors, objects, or tuples of them, not a {type(value).__name__}")
    return Tuple([]) if value is None else value._expr


class _Group:
    """The weights or the effects of a function, in one of the modes of `MethodSpec`."""

    def __init__(self, variables: list[Var], mode: str, name: str) -> None:
        self._variables, self._is_packed = variables, mode == "packed"
        self.params = (
            [Var(name, TupleStructInfo([each.struct_info for each in variables]))] if self._is_packed else variables
        )

    def unpacked(self) -> list[Var]:
        if not self._is_packed:
            return self._variables
        return [builder().emit(self.params[0][i], each.name_hint) for i, each in enumerate(self._variables)]


@contextmanager
def _standing_for(parameters: Sequence[Parameter], values: Sequence[Expr]) -> Iterator[None]:
    before = [parameter._expr for parameter in parameters]
    try:
        for parameter, value in zip(parameters, values, strict=True):
            parameter._expr = value
        yield
    finally:
        for parameter, value in zip(parameters, before, strict=True):
            parameter._expr = value


def _export_method(bb: BlockBuilder, name: str, spec: specs.MethodSpec, model: Exported) -> None:
    signature = _Signature()
    inputs = [Var(arg, signature.type_of(arg, each)) for arg, each in zip(spec.arg_names, spec.arg_specs, strict=True)]
    parameters = model.parameters if spec.param_mode != "none" else []
    effects = model.effects if spec.effect_mode != "none" else []
    created = [effect.create(_identifier(path)) for path, effect in effects]
    state = _Group([var for each in created for var in each], spec.effect_mode, "packed_effects")
    weights = _Group(
        [Var(_identifier(path), signature.tensor(each.shape, each.dtype)) for path, each in parameters],
        spec.param_mode,
        "packed_params",
    )
    attrs: dict[str, Any] = {"num_input": len(inputs) + len(state.params)}
    with bb.function(name, inputs + state.params + weights.params, attrs):
        with bb.dataflow():
            arguments = {var.name_hint: _argument(var, each) for var, each in zip(inputs, spec.arg_specs, strict=True)}
            values = iter(state.unpacked())
            for (_, effect), own in zip(effects, created, strict=True):
                effect.set_state([next(values) for _ in own])
            try:
                with _standing_for([each for _, each in parameters], weights.unpacked()):
                    result = _result(spec.method(**arguments))
            finally:
                finals = [effect.finalize() for _, effect in effects]
            output = bb.emit_output(Tuple([result, Tuple([v for each in finals for v in each])]) if effects else result)
        bb.emit_func_output(output)
    function = bb.get()[name]
    if strays := analysis.free_vars(function):
        raise _misplaced(
            f"`{name}` uses the tensor `{strays[0]}`, which is neither an input nor a parameter of the module"
            "\nhelp: keep several layers in an `nn.ModuleList` or an `nn.ModuleDict`"
        )
    # Only a parameter of its own can be written in place.
    caches = [
        (own[0], final[0])
        for (_, effect), own, final in zip(effects, created, finals, strict=True)
        if isinstance(effect, KVCache)
    ]
    if changed := [old.name_hint for old, new in caches if spec.effect_mode == "plain" and old != new]:
        function = function.with_attr("relaxc.state", changed)
    bb.update_func(name, _parts.with_fresh_definitions(function))


def export(spec: specs.ModuleSpec, debug: bool) -> Exported:
    effects: list[tuple[str, Effect]] = [("_io", IOEffect())] if debug else []
    model = Exported(IRModule(), list(spec.module.named_parameters()), effects + list(spec.module._find(Effect)))
    bb = BlockBuilder()
    if model.effects:
        with bb.function("_initialize_effect", []):
            with bb.dataflow():
                values = [var for path, effect in model.effects for var in effect.emit_init(_identifier(path), bb)]
                output = bb.emit_output(bb.emit(Tuple(values)))
            bb.emit_func_output(output)
    for name, method in zip(spec.method_names, spec.method_specs, strict=True):
        _export_method(bb, name, method, model)
    return model._replace(module=bb.get())


def call_subroutine(module: Module, forward: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Makes `forward` a private function of its tensor arguments and of the module's weights, and calls it."""
    if next(module._find(Effect), None):
        raise _invalid_argument(f"{type(module).__name__} has effects, so it cannot be a subroutine")
    given = inspect.signature(forward).bind(*args, **kwargs)
    tensors = {name: value for name, value in given.arguments.items() if isinstance(value, Tensor)}
    outer = [*tensors.items(), *module.named_parameters()]
    params = [Var(_identifier(name), each._expr.struct_info) for name, each in outer]
    given.arguments.update({name: Tensor(_expr=var) for name, var in zip(tensors, params, strict=False)})
    bb = builder()
    with bb._sequence(params), _standing_for(list(module.parameters()), params[len(tensors) :]):
        with bb.dataflow():
            output = bb.emit_output(_result(forward(*given.args, **given.kwargs)))
        function = native.Function(params, bb._close(output), None, True, None, None)
    arguments = list(unwrapped([each for _, each in outer]))
    if symbols := analysis.free_symbolic_vars(function):
        arguments.append(ShapeExpr(symbols))
        function = native.Function(
            [*params, Var("dims", ShapeStructInfo(symbols))], function.body, None, True, None, None
        )
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(module).__name__).lower()
    return wrap_nested(bb.add_func(_parts.with_fresh_definitions(function), name)(*arguments), name)
