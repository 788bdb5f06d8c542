"""Differentiation, and the rules that users add to it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _parts
from ..error import _invalid_argument, _make
from ..ir import IRModule, Op
from ..ir.transform import ModulePass, Pass, PassContext, PassInfo
from . import op
from .block_builder import BlockBuilder
from .expr import Call, Expr, Function, Tuple, Var
from .struct_info import TensorStructInfo

# From the variable of a call, the call, the gradient with respect to that and a builder, to one for each argument.
Rule = Callable[[Var, Call, Expr, BlockBuilder], Sequence[Expr]]

_by_operator: dict[str, Rule] = {}
_by_kernel: dict[str, Callable[..., Any]] = {}


def register_te_gradient(te_grad_name: str, te_grad_func: Callable[..., Any] | None = None) -> Any:
    """Names a tensor expression `(output_grad, *inputs, **kwargs)` for `call_tir_with_grad`. Also a decorator."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _by_kernel[te_grad_name] = function
        return function

    return register if te_grad_func is None else register(te_grad_func)


def _registered(result: Var, call: Call, gradient: Expr, bb: BlockBuilder) -> Sequence[Expr] | None:
    name = call.op.name if isinstance(call.op, Op) else ""
    if name != "relax.call_tir_with_grad":
        return _by_operator[name](result, call, gradient, bb) if name in _by_operator else None
    attrs: Any = call.attrs
    if attrs.te_grad_name not in _by_kernel:
        message = f"no gradient is registered as `{attrs.te_grad_name}`\nhelp: use `register_te_gradient`"
        raise _make(f"error[undefined-name]: {message}", "undefined-name")
    inputs = [each for each in call.args[1] if isinstance(each.struct_info, TensorStructInfo)]
    found = bb.emit_te(
        _by_kernel[attrs.te_grad_name],
        gradient,
        *inputs,
        **attrs.te_grad_kwargs or {},
        primfunc_name_hint=attrs.te_grad_name,
    )
    each = [found] if isinstance(found.struct_info, TensorStructInfo) else list(found)
    if len(each) != len(inputs):
        raise _invalid_argument(f"`{attrs.te_grad_name}` gives {len(each)} gradients for {len(inputs)} inputs")
    return [op.grad.no_grad(call.args[0]), Tuple([*each, *call.args[1].fields[len(each) :]])]  # type: ignore[attr-defined]


def primal_gradient(result: Var, call: Call, gradient: Expr, bb: BlockBuilder) -> list[Expr]:
    """An operator's attribute `FPrimalGradient`. An argument that has no gradient gets `R.grad.no_grad`."""
    call = bb.normalize(call)
    found = _registered(result, call, gradient, bb) or _parts.gradients_of(bb._native, result, call, gradient)
    if found is None:
        raise _make(f"error[unsupported]: {call.op} has no rule for its gradient", "unsupported")
    padded = [*found, *[None] * (len(call.args) - len(found))]
    return [op.grad.no_grad(arg) if each is None else each for arg, each in zip(call.args, padded, strict=True)]


def Gradient(func_name: str, require_grads: Var | Sequence[Var] | None = None, target_index: int = 0) -> Pass:
    """Adds `<func_name>_adjoint`, which gives the function's result and a tuple of gradients.

    They are those of the scalar `target_index` in the result, with respect to `require_grads`: by default, all the
    parameters.
    """

    def run(module: IRModule, context: PassContext) -> IRModule:
        function, bb = module[func_name], BlockBuilder(module)
        if not isinstance(function, Function):
            raise _invalid_argument(f"`{func_name}` is not a Relax function")
        given = (
            [require_grads]
            if isinstance(require_grads, Var)
            else function.params
            if require_grads is None
            else require_grads
        )
        if len(set(given)) < len(given):
            raise _invalid_argument("a variable is in `require_grads` twice")
        with bb._adopting():
            adjoint = _parts.differentiate(bb._native, function, given, target_index, partial(_registered, bb=bb))
        name = f"{func_name}_adjoint"
        bb.update_func(name, adjoint.with_attr("global_symbol", name))
        return bb.get()

    return ModulePass(run, PassInfo(0, "Gradient"))
