"""Modules that mix Python with compiled code."""

import importlib.util
import numbers
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, arith, runtime, tir
from .._node import native
from ..error import Error, _invalid_argument, _make
from ..ir import GlobalVar, IRModule
from ..target import Target
from .analysis import all_global_vars
from .expr import ExternFunc, Function, ShapeExpr
from .struct_info import TensorStructInfo

_threads = threading.local()


def _is_torch(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_torch, value))
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _has_tensor(value: Any) -> bool:
    return any(map(_has_tensor, value)) if isinstance(value, list | tuple) else hasattr(value, "__dlpack__")


def _wants_torch(args: Any) -> bool:
    """Results are of the kind of the arguments. With no tensor to go by, they are PyTorch's if it is installed."""
    if _has_tensor(args):
        return _is_torch(args)
    return sys.modules.get("torch") is not None or importlib.util.find_spec("torch") is not None


def _incoming(value: Any) -> Any:
    if isinstance(value, list | tuple) and not isinstance(value, runtime.ShapeTuple):
        return tuple(map(_incoming, value))
    return value.detach() if _is_torch(value) else value


def _outgoing(value: Any, as_torch: bool) -> Any:
    """Tensors are handed over as PyTorch's or NumPy's, without a copy."""
    if isinstance(value, tuple) and not isinstance(value, runtime.ShapeTuple):
        return tuple(_outgoing(field, as_torch) for field in value)
    if not isinstance(value, runtime.Tensor):
        return value
    return importlib.import_module("torch").from_dlpack(value) if as_torch else value.__array__()


def _dispatcher(name: str) -> Callable[..., Any]:
    """What `R.call_py_func(name, ...)` reaches: the function of whichever module is being called on this thread."""
    outer = runtime.get_global_func(name, allow_missing=True)

    def dispatch(*args: Any) -> Any:
        module, as_torch = getattr(_threads, "caller", (None, False))
        if outer and (module is None or name not in module.pyfuncs):
            return outer(*args)
        if module is None:
            raise _make(
                f"error[undefined-name]: `{name}` belongs to a BasePyModule; call it through that", "undefined-name"
            )
        return _incoming(module.call_py_func(name, _outgoing(args, as_torch)))

    return dispatch


def _part_for(module: IRModule, names: Sequence[str]) -> IRModule:
    """`module` with only those functions, and the ones that they reach."""
    reached = list(names)
    for name in reached:
        used = all_global_vars(module[name]) if isinstance(module[name], Function) else []
        reached += [var.name_hint for var in used if var in module and var.name_hint not in reached]
    return IRModule({name: module[name] for name in reached}, module.attrs, module.global_infos)


def _compile_what_can_be(
    module: IRModule, names: list[str], target: Target
) -> tuple[_core.Executable | None, dict[str, Error]]:
    """An executable of those of `names` that compile, and the fault of each of the others."""
    from .._compile import compile

    try:
        return compile(module, target), {}
    except Error:
        faults = {}
    for name in names:
        try:
            compile(_part_for(module, [name]), target)
        except Error as error:
            faults[name] = error
    sound = [name for name in names if name not in faults]
    return compile(_part_for(module, sound), target) if sound else None, faults


def _failing(fault: Error) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        raise type(fault)(str(fault), fault.code)

    return call


class BasePyModule:
    """Compiles a module, and makes its functions methods that take PyTorch or NumPy tensors and return the same kind.

    Use it as the base of an `@I.ir_module` class with `@I.pyfunc` methods, or call it on a module. A function
    that does not compile is a warning, and an error when it is called.
    """

    _dispatched: set[str] = set()  # noqa: RUF012

    def __init__(
        self, ir_mod: IRModule, device: runtime.Device | None = None, target: str | Target | None = None
    ) -> None:
        self.ir_mod = ir_mod
        self.device = runtime.device(device or "cpu")
        self.target = Target(target or "llvm")
        self.pyfuncs: dict[str, Callable[..., Any]] = {}
        functions = {name.name_hint: function for name, function in ir_mod.functions_items()}
        self.tir_func_names = [name for name, f in functions.items() if isinstance(f, tir.PrimFunc)]
        self.relax_func_names = [name for name, f in functions.items() if isinstance(f, Function)]

        exposed = ir_mod.clone()
        names = self.tir_func_names + self.relax_func_names
        exposed.update({name: functions[name].with_attr("global_symbol", name) for name in names})
        executable, faults = _compile_what_can_be(exposed, names, self.target)
        compiled = {name: executable[name] for name in names if name not in faults} if executable is not None else {}
        self.relax_vm = executable if compiled.keys() & self.relax_func_names else None
        self.compiled_tir_funcs = {name: compiled[name] for name in self.tir_func_names if name in compiled}
        for name, entry in compiled.items():
            setattr(self, name, self._method(entry))
        for name, fault in faults.items():
            warnings.warn(f"`{name}` could not be compiled: {fault}", RuntimeWarning, stacklevel=2)
            setattr(self, name, _failing(fault))
        for name, function in functions.items():
            if isinstance(function, ExternFunc) and function.attrs.get("is_pyfunc") and hasattr(self, name):
                self.add_python_function(name, getattr(type(self), name))

    def _method(self, function: _core.Function) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            as_torch = _wants_torch(args)
            outer, _threads.caller = getattr(_threads, "caller", (None, False)), (self, as_torch)
            try:
                return _outgoing(function(*_incoming(args)), as_torch)
            finally:
                _threads.caller = outer

        return call

    def add_python_function(self, name: str, func: Callable[..., Any]) -> None:
        """Makes `func` a method, and lets Relax call it. If its first parameter is `self`, that is this module."""
        code = getattr(func, "__code__", None)
        takes_self = code is not None and code.co_varnames[: min(code.co_argcount, 1)] == ("self",)
        bound = func.__get__(self) if takes_self and not hasattr(func, "__self__") else func
        setattr(self, name, bound)
        self.pyfuncs[name] = bound
        if name not in self._dispatched:
            runtime.register_global_func(name, _dispatcher(name), override=True)
            self._dispatched.add(name)

    def call_py_func(self, func_name: str, args: Sequence[Any]) -> Any:
        if func_name not in self.pyfuncs:
            raise _invalid_argument(f"the module has no Python function `{func_name}`")
        return self.pyfuncs[func_name](*args)

    def call_tir(self, tir_func: Any, args: Any, out_sinfo: Any = None, *, out_ty: Any = None) -> Any:
        """Allocates outputs and calls a PrimFunc, given by name or as a method. `args` give symbols their values."""
        out_sinfo = out_sinfo if out_ty is None else out_ty
        name = tir_func.name_hint if isinstance(tir_func, GlobalVar) else tir_func
        name = next(
            (each for each in self.tir_func_names if name in (each, getattr(self, each), self.ir_mod[each])), None
        )
        if name is None:
            raise _invalid_argument(f"the module has no PrimFunc {tir_func!r}")
        return self._call_with_outputs(getattr(self, name), args, out_sinfo, self.ir_mod[name].struct_info.params)

    def call_dps_packed(self, func_name: str, args: Any, out_sinfo: Any = None, *, out_ty: Any = None) -> Any:
        """Allocates outputs and calls a registered function, or a method of the module, on `args` and them.

        A method that can be called on `args` alone is, and its result is returned.
        """
        inputs, out_sinfo = (
            list(args) if isinstance(args, list | tuple) else [args],
            out_sinfo if out_ty is None else out_ty,
        )
        if func_name in self.tir_func_names:
            return self.call_tir(func_name, inputs, out_sinfo)
        if callable(method := getattr(self, func_name, None)):
            return method(*inputs) if _accepts(method, inputs) else self._call_with_outputs(method, args, out_sinfo, [])
        function = runtime.get_global_func(func_name, allow_missing=True)
        if function is None:
            raise _invalid_argument(f"`{func_name}` is neither a method of the module nor a registered function")

        def call_registered(*values: Any) -> None:
            function(*(_core.tensor(each) if hasattr(each, "__dlpack__") else each for each in _incoming(values)))

        return self._call_with_outputs(call_registered, args, out_sinfo, [])

    def _call_with_outputs(self, function: Callable[..., Any], args: Any, out_sinfo: Any, declared: list[Any]) -> Any:
        inputs = list(args) if isinstance(args, list | tuple) else [args]
        wanted = native.TupleStructInfo(out_sinfo if isinstance(out_sinfo, list | tuple) else [out_sinfo]).fields
        sizes = _symbol_values(declared, inputs)
        outputs = []
        for sinfo, own in zip(wanted, [*declared[len(inputs) :], *[None] * len(wanted)], strict=False):
            # A symbol is known by the PrimFunc's name for it, by the PrimFunc's own output, or by an input.
            shape = next((s for s in (_concrete(sinfo, sizes), _concrete(own, sizes)) if s is not None), None)
            if shape is None:
                if not isinstance(getattr(sinfo, "shape", None), ShapeExpr):
                    raise _invalid_argument(f"an output must be a tensor with a shape, but is {sinfo}")
                shape = self._infer_concrete_shape_from_args(sinfo.shape, inputs)
            outputs.append(_outgoing(runtime.empty(shape, sinfo.dtype), _wants_torch(inputs)))
            outputs[-1][...] = 0
        function(*inputs, *outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _infer_concrete_shape_from_args(self, shape: Sequence[Any], in_args: Sequence[Any]) -> list[int]:
        """`shape`, with its symbols taken from the first argument of its rank."""
        sinfo = TensorStructInfo(list(shape))
        alike = [arg for arg in in_args if len(getattr(arg, "shape", ())) == len(shape)]
        extents = _concrete(sinfo, _symbol_values([sinfo], alike))
        if extents is None:
            raise _invalid_argument(f"the shape of the output {sinfo} cannot be worked out from the arguments")
        return extents

    def _convert_pytorch_to_tvm(self, tensors: Any) -> Any:
        """A tensor, or a list of them, as relaxc's. Memory is shared where it is contiguous. Numbers become float32."""
        if isinstance(tensors, list | tuple):
            return [self._convert_pytorch_to_tvm(each) for each in tensors]
        if isinstance(tensors, runtime.Tensor):
            return tensors
        if hasattr(tensors, "__dlpack__"):
            return runtime.from_dlpack(_incoming(tensors))
        if not isinstance(tensors, numbers.Real):
            raise _invalid_argument(f"a {type(tensors).__name__} cannot be made a tensor")
        return runtime.tensor(importlib.import_module("numpy").array(tensors, "float32"))

    def _convert_tvm_to_pytorch(self, tvm_tensors: Any) -> Any:
        """A tensor, or a list of them, as PyTorch's, which share its memory."""
        if isinstance(tvm_tensors, list | tuple):
            return [self._convert_tvm_to_pytorch(each) for each in tvm_tensors]
        return importlib.import_module("torch").as_tensor(_outgoing(tvm_tensors, as_torch=True))

    def list_functions(self) -> dict[str, list[str]]:
        externs = [var.name_hint for var, f in self.ir_mod.functions_items() if isinstance(f, ExternFunc)]
        return {
            "tir": self.tir_func_names,
            "relax": self.relax_func_names,
            "python": list(self.pyfuncs),
            "extern": [name for name in externs if name not in self.pyfuncs],
        }

    def get_function(self, name: str) -> Any:
        return getattr(self, name, None)

    def script(self, **options: Any) -> str:
        return self.ir_mod.script(**options)

    def show(self, **options: Any) -> None:
        self.ir_mod.show(**options)


def _accepts(function: Callable[..., Any], args: list[Any]) -> bool:
    import inspect

    try:
        inspect.signature(function).bind(*args)
    except TypeError:
        return False
    return True


def _symbol_values(declared: list[Any], args: list[Any]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for sinfo, arg in zip(declared, args, strict=False):
        shape = getattr(sinfo, "shape", None)
        if isinstance(shape, ShapeExpr) and len(shape) == len(getattr(arg, "shape", ())):
            sizes |= {e.name: size for e, size in zip(shape, arg.shape, strict=True) if isinstance(e, tir.Var)}
    return sizes


def _concrete(sinfo: Any, sizes: dict[str, int]) -> list[int] | None:
    if not isinstance(sinfo, TensorStructInfo) or not isinstance(sinfo.shape, ShapeExpr):
        return None
    analyzer = arith.Analyzer()
    for symbol in native.symbols_of(sinfo)[0]:
        if symbol.name not in sizes:
            return None
        analyzer.bind(symbol, sizes[symbol.name])
    return [int(analyzer.simplify(extent)) for extent in sinfo.shape]  # type: ignore[call-overload]
