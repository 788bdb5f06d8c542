"""Outlining what patterns match."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _parts
from ..ir import GlobalVar, IRModule, Op
from ..ir.transform import ModulePass, Pass, PassContext, PassInfo
from . import analysis
from .block_builder import BlockBuilder
from .expr import Binding, Call, Constant, DataflowBlock, Expr, Function, SeqExpr, ShapeExpr, Tuple, Var, VarBinding
from .struct_info import ShapeStructInfo

if TYPE_CHECKING:
    from .dpl.pattern import DFPattern


class PatternCheckContext(NamedTuple):
    """What the `check` of a pattern is told of a match."""

    matched_expr: Expr
    annotated_expr: dict[str, Expr]
    matched_bindings: dict[Var, Expr]
    var_usages: dict[Var, list[Var]]
    value_to_bound_var: dict[Expr, Var]


class FusionPattern(NamedTuple):
    """`check` may refuse a match, and `attrs_getter` gives the new function further attributes."""

    name: str
    pattern: "DFPattern"
    annotation_patterns: Mapping[str, "DFPattern"] | None = None
    check: Callable[[PatternCheckContext], bool] | None = None
    attrs_getter: Callable[[dict[str, Expr]], Mapping[str, Any]] | None = None


class _Fuser:
    def __init__(self, module: IRModule, binds_constants: bool, annotates: bool) -> None:
        self.builder, self._binds_constants, self._annotates = BlockBuilder(module), binds_constants, annotates

    def fuse_block(self, block: DataflowBlock, fusion: FusionPattern, uses: Counter[Var]) -> DataflowBlock:
        """From the last binding on, so that a match takes in as much as it can."""
        values = {each.var: each.value for each in block.bindings if isinstance(each, VarBinding)}
        variables, users = (
            {value: var for var, value in values.items() if not isinstance(value, Var)},
            analysis.udchain(block),
        )
        bindings: dict[Var, Binding] = {each.var: each for each in block.bindings}
        taken: set[Var] = set()
        for value, root in reversed(variables.items()):
            matches = None if root in taken else fusion.pattern.extract_matched_expr(value, values)
            inside = {variables[each] for each in (matches or {}).values() if each in variables}
            if (
                not matches
                or inside & taken
                or any(uses[var] > len(users[var]) or set(users[var]) - inside for var in inside - {root})
            ):
                continue
            named = {
                name: matches[part] for name, part in (fusion.annotation_patterns or {}).items() if part in matches
            }
            if fusion.check and not fusion.check(
                PatternCheckContext(value, named, {var: values[var] for var in inside}, users, variables)
            ):
                continue
            attrs = {"Composite": fusion.name, **(fusion.attrs_getter(named) if fusion.attrs_getter else {})}
            call = self._outlined([each for var, each in bindings.items() if var in inside], attrs)
            bindings = {
                var: VarBinding(root, call) if var == root else each
                for var, each in bindings.items()
                if var == root or var not in inside
            }
            taken |= inside
        return DataflowBlock(list(bindings.values()))

    def _outlined(self, bindings: list[Binding], attrs: dict[str, Any]) -> Expr:
        constants: dict[Var, Expr] = {}

        def as_param(arg: Expr) -> Expr:
            if isinstance(arg, Tuple):
                return Tuple([as_param(field) for field in arg])
            if not isinstance(arg, Constant):
                return arg
            constants[param := Var("constant", arg.struct_info)] = arg
            return param

        for i, each in enumerate([] if self._binds_constants else bindings):
            if isinstance(call := each.value, Call):
                bindings[i] = VarBinding(
                    each.var, Call(call.op, [*map(as_param, call.args)], call.attrs, call.sinfo_args)
                )
        body = SeqExpr([DataflowBlock(bindings)], bindings[-1].var)
        outer = analysis.free_vars(body)
        args = [constants.get(var, var) for var in outer]
        if symbols := analysis.free_symbolic_vars(Function(outer, body, bindings[-1].var.struct_info)):
            outer.append(Var("dims", ShapeStructInfo(symbols)))
            args.append(ShapeExpr(symbols))
        function = _parts.as_function_of(outer, body).with_attrs(attrs)
        operators = [
            each.value.op.name for each in bindings if isinstance(each.value, Call) and isinstance(each.value.op, Op)
        ]
        name = "_".join(["fused", *operators]).replace(".", "_")
        if self._annotates:
            backend = attrs["Composite"].split(".")[0]
            function, name = self._wrapped(function).with_attr("Codegen", backend), f"{name}_{backend}"
        callee: GlobalVar = self.builder.add_func(
            function if self._annotates else function.with_attr("Primitive", True), name
        )
        return self.builder.normalize(callee(*args))  # type: ignore[no-any-return]

    @staticmethod
    def _wrapped(function: Function) -> Function:
        params, local = _parts.with_fresh_definitions(function).params, Var("local_func", function.struct_info)
        bb = BlockBuilder()
        with bb.function("wrapper", params, private=True):
            bb.emit_normalized(VarBinding(local, function))
            bb.emit_func_output(bb.emit(local(*params)))
        return bb.get()["wrapper"]  # type: ignore[no-any-return]


def FuseOpsByPattern(
    patterns: Sequence[FusionPattern | tuple[Any, ...]],
    bind_constants: bool = True,
    annotate_codegen: bool = False,
    entry_functions: Iterable[str] | None = None,
) -> Pass:
    """Makes each match in a dataflow block a private function, whose attribute `Composite` is the pattern's name.

    Earlier patterns go first, and a match whose inner values are also used elsewhere stays. Without `bind_constants`,
    constants become arguments. `annotate_codegen` wraps each function in one whose `Codegen` is the name's first part.
    """

    def run(module: IRModule, context: PassContext) -> IRModule:
        fuser = _Fuser(module, bind_constants, annotate_codegen)
        for name in entry_functions or [var.name_hint for var in module]:
            function = module[name]
            if not isinstance(function, Function) or function.attrs.keys() & {"Primitive", "Composite", "Codegen"}:
                continue
            for fusion in (FusionPattern(*each) for each in patterns):
                parts = [each.value for block in function.body.blocks for each in block.bindings] + [function.body.body]
                uses = Counter(var for part in parts for var in analysis.free_vars(part))
                blocks = [
                    fuser.fuse_block(block, fusion, uses) if isinstance(block, DataflowBlock) else block
                    for block in function.body.blocks
                ]
                function = Function(
                    function.params,
                    SeqExpr(blocks, function.body.body),
                    function.ret_struct_info,
                    function.is_pure,
                    function.attrs,
                )
            fuser.builder.update_func(name, _parts.settle_dataflow_scopes(function))
        return fuser.builder.get()

    return ModulePass(run, PassInfo(0, "FuseOpsByPattern"))
