"""Joining a model to a loss, and gradients of kernels."""

from collections.abc import Callable
from typing import Any

from ... import _parts
from ...error import _invalid_argument
from ...ir import IRModule
from ...ir.transform import ModulePass, Pass, PassContext, PassInfo
from .._gradient import register_te_gradient
from ..block_builder import BlockBuilder
from ..expr import Expr, Function, Tuple, Var

__all__ = ["AppendLoss", "register_te_gradient"]


def dataflow_function(name: str, params: list[Var], body: Callable[[BlockBuilder], Any]) -> Function:
    """A public function of one dataflow block, which `body` fills and whose result it gives."""
    bb = BlockBuilder()
    with bb.function(name, params):
        with bb.dataflow():
            result = body(bb)
            result = bb.normalize(result) if isinstance(result, Var | Tuple) else bb.emit(result)
        bb._finish_function(result)
    return _parts.with_fresh_definitions(_parts.settle_dataflow_scopes(bb.get()[name]))


def AppendLoss(
    func_name: str, loss_function: Function, num_backbone_outputs: int = 1, new_func_name: str | None = None
) -> Pass:
    """Adds `<func_name>_loss`, which gives the first results of that function to the loss.

    It takes the function's parameters and then the loss's others. It returns the loss, and after it any other results.
    """

    def run(module: IRModule, context: PassContext) -> IRModule:
        backbone = _parts.with_fresh_definitions(module[func_name])
        last = backbone.body.body
        results: list[Expr] = list(last) if isinstance(last, Tuple) else [last]
        if not num_backbone_outputs <= min(len(results), len(loss_function.params)):
            counts = f"`{func_name}` has {len(results)} results, and the loss {len(loss_function.params)} parameters"
            raise _invalid_argument(f"{counts}, so {num_backbone_outputs} cannot be passed on")
        # The symbols of the loss become those of the results that it is given.
        known = dict(zip(loss_function.params, results[:num_backbone_outputs], strict=False))
        loss = _parts.with_symbols_of(loss_function, list(known.items()))
        extra = loss.params[num_backbone_outputs:]

        def body(bb: BlockBuilder) -> Expr:
            for binding in (binding for block in backbone.body.blocks for binding in block.bindings):
                bb.emit_normalized(binding)
            value = _parts.inline_call(bb._native, loss_function, [*results[:num_backbone_outputs], *extra])
            return Tuple([value, *results[num_backbone_outputs:]]) if len(results) > num_backbone_outputs else value

        name = new_func_name or f"{func_name}_loss"
        module[name] = dataflow_function(name, backbone.params + extra, body)
        return module

    return ModulePass(run, PassInfo(0, "AppendLoss"))
