"""How the compiler calls the rules that `ir.register_op_attr` gave to an operator."""

from typing import Any, cast

from ..error import _invalid_argument
from ..ir import IRModule, Op, structural_equal
from .block_builder import BlockBuilder
from .expr import Call, SeqExpr

_MOST_ROUNDS = 100


def _op_of(call: Call) -> Op:
    return cast(Op, call.op)


def _rule(call: Call, key: str) -> Any:
    op = _op_of(call)
    if not op.has_attr(key):
        raise _invalid_argument(f"the operator `{op.name}` has no {key}\nhelp: give it one with `register_op_attr`")
    return op.get_attr(key)


def _untyped(call: Call) -> Call:
    return Call(call.op, call.args, call.attrs, call.sinfo_args, call.span)


def _is_same(result: Any, call: Call) -> bool:
    return isinstance(result, Call) and structural_equal(_untyped(result), _untyped(call))


def infer(call: Call) -> Any:
    return _rule(call, "FInferStructInfo")(call, BlockBuilder())


def normalize(call: Call) -> Any:
    """None if the rule changes nothing. One that never settles stops here, since the compiler would ask for ever."""
    current = call
    for _ in range(_MOST_ROUNDS):
        result = _rule(call, "FNormalize")(BlockBuilder(), current)
        if result is None or _is_same(result, current):
            return None if current is call else _untyped(current)
        if not isinstance(result, Call) or result.op != call.op or any(a.struct_info_ is None for a in result.args):
            return result
        current = result
    raise _invalid_argument(f"FNormalize of `{_op_of(call).name}` still changes a call after {_MOST_ROUNDS} rounds")


def legalize(call: Call, module: IRModule) -> tuple[SeqExpr, IRModule]:
    """What computes the call, and `module` with the kernels that this needs."""
    builder = BlockBuilder(module)
    with builder._sequence([]):
        result = _rule(call, "FLegalize")(builder, call)
        body = builder._close(call if result is None else result)
    if any(_is_same(binding.value, call) for block in body.blocks for binding in block.bindings):
        raise _invalid_argument(f"FLegalize of `{_op_of(call).name}` must give something else in place of the call")
    return body, builder.get()
