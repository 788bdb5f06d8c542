"""Replacing what patterns match, again and again until nothing changes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ... import _parts
from ...error import _invalid_argument, _make
from ...ir import BaseFunc, GlobalVar, IRModule, structural_equal
from ...ir.transform import ModulePass, PassContext, PassInfo
from .. import analysis
from ..expr import BindingBlock, Call, Expr, Function, PrimValue, ShapeExpr, Tuple, TupleGetItem, Var, VarBinding
from ..expr_functor import PyExprMutator
from ..struct_info import FuncStructInfo, ObjectStructInfo
from .context import Chosen, PatternContext
from .pattern import CallPattern, DFPattern, ExprPattern, Matches, TupleGetItemPattern, TuplePattern, wildcard

__all__ = [
    "ExprPatternRewriter",
    "OrRewriter",
    "PatternMatchingRewriter",
    "TupleRewriter",
    "rewrite_bindings",
    "rewrite_call",
]

Rule = Callable[[Expr, Matches], Expr | None]
Round = Callable[[Function], Function | None]

# Beyond one for each binding. A rule that needs more is taken to apply to its own results for ever.
_SPARE_ROUNDS = 200


def _to_fixed_point(function: Function, rounds: Sequence[Round]) -> Function:
    if not isinstance(function, Function):
        raise _invalid_argument(f"expected a Relax function, not a {type(function).__name__}")
    for _ in range(_SPARE_ROUNDS + len(analysis.bound_vars(function))):
        before = function
        for each in rounds:
            function = each(function) or function
        if function.same_as(before) or structural_equal(function, before):
            return function
    raise _make("error[limit]: the rewriting does not end, since a rule keeps matching what it has made", "limit")


class PatternMatchingRewriter(ModulePass):
    """A pass that applies a rule until nothing matches. It can also be called with a function. `|` joins two."""

    def __init__(self) -> None:
        super().__init__(self._run, PassInfo(0, "PatternMatchingRewriter"))

    def _rounds(self, added: IRModule) -> list[Round]:
        """Each makes one round of changes. The functions that those may call go in `added`."""
        raise NotImplementedError

    def _run(self, module: IRModule, context: PassContext) -> IRModule:
        whole = module.clone()
        rounds = self._rounds(whole)
        result = module.clone()
        result.update(
            {name: _to_fixed_point(f, rounds) for name, f in module.functions_items() if isinstance(f, Function)}
        )
        waiting = [function for _, function in result.functions_items()]
        while waiting:
            for callee in _callees(waiting.pop()):
                if callee not in result and callee in whole:
                    result[callee] = whole[callee]
                    waiting.append(whole[callee])
        return result

    def __call__(self, mod: Any) -> Any:
        if isinstance(mod, IRModule):
            return super().__call__(mod)
        added = IRModule()
        function = _to_fixed_point(mod, self._rounds(added))
        if any(callee in added for callee in _callees(function)):
            raise _invalid_argument("the replacement calls other functions, so the rewriter needs a whole module")
        return function

    def __or__(self, other: "PatternMatchingRewriter") -> "OrRewriter":
        return OrRewriter(self, other)

    @staticmethod
    def from_pattern(pattern: DFPattern, func: Rule) -> "PatternMatchingRewriter":
        return ExprPatternRewriter(pattern, func)

    @staticmethod
    def from_module(mod: IRModule) -> "PatternMatchingRewriter":
        """Puts the body of the function `replacement` wherever that of `pattern` is found. `R.rewriter` does this."""
        return _ModuleRewriter(mod)


def _callees(function: BaseFunc) -> list[GlobalVar]:
    return analysis.all_global_vars(function) if isinstance(function, Function) else []


class ExprPatternRewriter(PatternMatchingRewriter):
    """`func` is given the value of a binding and what each part matched. To decline, it returns that value or None."""

    def __init__(self, pattern: DFPattern, func: Rule) -> None:
        super().__init__()
        self.pattern, self.func = pattern, func

    def _rounds(self, added: IRModule) -> list[Round]:
        def rule(found: Any) -> Expr | None:
            matches = self.pattern._matches(found)
            return self.func(matches[self.pattern], matches)

        return [lambda function: _parts.rewrite_matches(function, self.pattern._native, rule)]


class TupleRewriter(PatternMatchingRewriter):
    """Replaces several bindings of a block together, by the fields of the tuple that `func` gives."""

    def __init__(self, patterns: Sequence[DFPattern], func: Rule) -> None:
        super().__init__()
        self.patterns, self.func = list(patterns), func

    def _rounds(self, added: IRModule) -> list[Round]:
        whole, natives = TuplePattern(self.patterns), [pattern._native for pattern in self.patterns]

        def rule(found: Any) -> Expr | None:
            matches = whole._matches(found)
            values = Tuple([matches[pattern] for pattern in self.patterns])
            result = self.func(values, matches)
            return None if values.same_as(result) else result

        return [lambda function: _parts.rewrite_joint_matches(function, natives, rule)]


class OrRewriter(PatternMatchingRewriter):
    def __init__(self, lhs: PatternMatchingRewriter, rhs: PatternMatchingRewriter) -> None:
        super().__init__()
        self.lhs, self.rhs = lhs, rhs

    def _rounds(self, added: IRModule) -> list[Round]:
        return self.lhs._rounds(added) + self.rhs._rounds(added)


def _pattern_of(expr: Expr, known: dict[Var, DFPattern]) -> DFPattern:
    match expr:
        case Var():
            return known[expr]
        case Call():
            args = [_pattern_of(arg, known) for arg in expr.args]
            return CallPattern(_pattern_of(expr.op, known), args, add_constraint=False).has_attr(expr.attrs or {})
        case Tuple():
            return TuplePattern([_pattern_of(field, known) for field in expr.fields])
        case TupleGetItem():
            return TupleGetItemPattern(_pattern_of(expr.tuple_value, known), expr.index)
        case ShapeExpr() | PrimValue():
            return wildcard().has_struct_info(expr.struct_info)
    return ExprPattern(expr)


class _Renamer(PyExprMutator):
    def __init__(self, module: IRModule, names: Mapping[str, str]) -> None:
        super().__init__(module)
        self._names = names

    def visit_global_var_(self, op: GlobalVar) -> Expr:
        return self.builder_.get().get_global_var(self._names[op.name_hint])


class _ModuleRewriter(PatternMatchingRewriter):
    def __init__(self, module: IRModule) -> None:
        super().__init__()
        for name in ("pattern", "replacement"):
            if not isinstance(module[name], Function):
                raise _invalid_argument(f"`{name}` must be a Relax function")
        signatures = [
            FuncStructInfo([p.struct_info for p in module[name].params], ObjectStructInfo())
            for name in ("pattern", "replacement")
        ]
        if not structural_equal(signatures[0], signatures[1], map_free_vars=True):
            raise _invalid_argument("`pattern` and `replacement` must have the same signature")
        self._others = {var.name_hint: f for var, f in module.functions_items() if var.name_hint != "pattern"}
        for name, function in self._others.items():
            if name != "replacement" and "global_symbol" in function.attrs:
                raise _invalid_argument(f"`{name}` is publicly exposed, but a rewriter can add only private functions")

        source: Function = module["pattern"]
        known: dict[Var, DFPattern] = {param: wildcard().has_struct_info(param.struct_info) for param in source.params}
        for binding in (binding for block in source.body.blocks for binding in block.bindings):
            value = _pattern_of(binding.value, known)
            known[binding.var] = (
                value if isinstance(binding, VarBinding) else value.has_struct_info(binding.var.struct_info)
            )
        self._inputs = [known[param] for param in source.params]
        self._result = _pattern_of(source.body.body, known)
        if unused := [param for param in source.params if known[param] not in self._result._by_identity.values()]:
            raise _invalid_argument(f"`pattern` does not use its parameter `{unused[0]}`, so nothing can match that")

    def _rounds(self, added: IRModule) -> list[Round]:
        names = {}
        for name, function in self._others.items():
            names[name] = next(n for i in itertools.count() if (n := f"{name}_{i}" if i else name) not in added)
            added[names[name]] = function.without_attr("global_symbol")
        for name in names.values():
            if isinstance(added[name], Function):
                added[name] = _Renamer(added, names).visit_expr(added[name])
        alone = IRModule({names["replacement"]: added[names["replacement"]]})

        def call(value: Expr, matches: Matches) -> Expr:
            return alone.get_global_var(names["replacement"])(*(matches[each] for each in self._inputs))

        def inlining(change: Round) -> Round:
            def run(function: Function) -> Function | None:
                changed = change(function)
                return changed and _tidied(_parts.inline_functions(changed, alone))

            return run

        rewriter: PatternMatchingRewriter = ExprPatternRewriter(self._result, call)
        if isinstance(self._result, TuplePattern):
            rewriter |= TupleRewriter(self._result.fields, call)
        return [inlining(change) for change in rewriter._rounds(added)]


def _tidied(function: Function) -> Function:
    result: Function = analysis.remove_all_unused(_parts.canonicalize_bindings(function))
    return result


def rewrite_call(pattern: DFPattern, rewriter: Rule, func: Function) -> Function:
    """`func` with each binding that `pattern` matches given the value `rewriter(value, matches)`.

    To decline, the rewriter returns the value. Afterwards aliases, repeated computations and dead bindings are gone.
    """
    return _to_fixed_point(func, ExprPatternRewriter(pattern, rewriter)._rounds(IRModule()))


def rewrite_bindings(
    ctx: PatternContext, rewriter: Callable[[Chosen, dict[Var, Expr]], Mapping[Var, Expr]], func: Function
) -> Function:
    """For each match of `ctx` in a dataflow block, gives variables the values that `rewriter` returns for them.

    It is given the variable of each pattern, and the value of each variable of the block.
    """

    def rule(variables: list[Var], block: BindingBlock) -> list[tuple[Var, Expr]]:
        chosen = ctx._accepted(variables)
        values = {binding.var: binding.value for binding in block.bindings}
        return [] if chosen is None else list(rewriter(chosen, values).items())

    return _to_fixed_point(func, [lambda function: _parts.rewrite_block(*ctx._graph(), function, rule)])
