"""The passes. Each function returns a `Pass`; docs/passes.md says what they do."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import _core, _parts
from .._node import native
from .._paths import add_path
from ..error import _invalid_argument, _make
from ..ir import IRModule, Op
from ..ir.transform import ModulePass, Pass, PassContext, PassInfo, _pass_decorator
from ._gradient import Gradient as Gradient
from ._pattern_fusion import FuseOpsByPattern as FuseOpsByPattern
from ._pattern_fusion import FusionPattern as FusionPattern
from ._pattern_fusion import PatternCheckContext as PatternCheckContext
from .analysis import get_var2val
from .block_builder import BlockBuilder
from .expr import Call, DataflowBlock, Expr, Function, Var
from .expr_functor import PyExprMutator
from .struct_info import StructInfo


class FunctionPass(Pass):
    """A pass that is applied to each Relax function on its own."""

    def __init__(self, transform: Callable[[Function, IRModule, PassContext], Function], info: PassInfo) -> None:
        def run(module: IRModule, context: PassContext) -> IRModule:
            result = module.clone()
            functions = [(name, f) for name, f in module.functions_items() if isinstance(f, Function)]
            result.update({name: transform(function, module, context) for name, function in functions})
            return result

        super().__init__(run, info)


class DataflowBlockPass(FunctionPass):
    """A pass that is applied to each dataflow block on its own."""

    def __init__(
        self, transform: Callable[[DataflowBlock, IRModule, PassContext], DataflowBlock], info: PassInfo
    ) -> None:
        def run(function: Function, module: IRModule, context: PassContext) -> Any:
            class Applier(PyExprMutator):
                def visit_dataflow_block_(self, block: Any) -> Any:
                    return super().visit_dataflow_block_(transform(block, module, context))

            return Applier(module).visit_expr(function)

        super().__init__(run, info)


def function_pass(
    pass_func: Any = None,
    opt_level: int | None = None,
    name: str | None = None,
    required: Iterable[str] | None = None,
    traceable: bool = False,
) -> Any:
    """Makes a pass of a function `(func, mod, ctx)`, or of a class with such a method `transform_function`."""
    return _pass_decorator(FunctionPass, "transform_function", pass_func, opt_level, name, required)


def dataflowblock_pass(
    pass_func: Any = None,
    opt_level: int | None = None,
    name: str | None = None,
    required: Iterable[str] | None = None,
    traceable: bool = False,
) -> Any:
    """Makes a pass of a function `(block, mod, ctx)`, or of a class with such a method `transform_dataflowblock`."""
    return _pass_decorator(DataflowBlockPass, "transform_dataflowblock", pass_func, opt_level, name, required)


def _native(
    name: str,
    *,
    target: str = "host",
    quantize: str | None = None,
) -> Pass:
    return ModulePass(
        lambda mod, context: _core.transform(mod, context, name, target, quantize or ""),
        PassInfo(0, name),
    )


def _plain(name: str, doc: str) -> Callable[[], Pass]:
    def make() -> Pass:
        return _native(name)

    make.__name__, make.__qualname__, make.__doc__ = name, name, doc
    return make


AdjustMatmulOrder = _plain("AdjustMatmulOrder", "Brackets products of three matrices in the cheaper way.")
AnnotateTIROpPattern = _plain("AnnotateTIROpPattern", "Gives each PrimFunc the `op_pattern` that fusion goes by.")
ApplyWinograd = _plain("ApplyWinograd", "Computes 3x3 convolutions with fewer products, where that is quicker.")
CanonicalizeBindings = _plain("CanonicalizeBindings", "Removes aliases, redundant casts and projections of tuples.")
CopyExpansions = _plain("CopyExpansions", "Gives each user of a large, cheap mask a copy of its own to fuse.")


ExpandMatmulOfSum = _plain("ExpandMatmulOfSum", "Makes `x @ (a + b)` a sum of two products.")
ExpandTupleArguments = _plain("ExpandTupleArguments", "Flattens the tuples that private functions take.")
FoldConstant = _plain("FoldConstant", "Evaluates calls whose inputs are all constant.")
FuseForLocality = _plain("FuseForLocality", "As `FuseOps`, and fuses views and attention too.")
FuseScans = _plain("FuseScans", "Makes a loop whose state keeps its shape one PrimFunc.")
FuseTIR = _plain("FuseTIR", "Makes each group of `FuseOps` one PrimFunc.")
InlinePrivateFunctions = _plain("InlinePrivateFunctions", "Inlines private functions that are not recursive.")
LambdaLift = _plain("LambdaLift", "Makes local functions global.")
Normalize = _plain("Normalize", "Restores normal form and fills in struct info.")
PlaceChannelsLast = _plain("PlaceChannelsLast", "Keeps the channels of images innermost around convolutions.")
PlaceInPlace = _plain("PlaceInPlace", "Makes the kernels that update slices of state write over it.")
PlanMemory = _plain("PlanMemory", "Places intermediate tensors in one block of storage.")
RealizeVDevice = _plain("RealizeVDevice", "Spreads what hints and types say of devices to all connected tensors.")
RecognizeAttention = _plain("RecognizeAttention", "Replaces attention, where it is spelled out, with the operator.")
RecognizeGelu = _plain("RecognizeGelu", "Replaces GELU, where it is spelled out, with the operators.")
RecognizeNorms = _plain("RecognizeNorms", "Replaces layer and RMS norm, where spelled out, with the operators.")
RemoveDeadComputations = _plain(
    "RemoveDeadComputations", "As `DeadCodeElimination`, but packed calls and callbacks stay."
)
RemovePurityChecking = _plain("RemovePurityChecking", "Forces purity and unwraps the pure call forms.")
RemoveUnusedOutputs = _plain("RemoveUnusedOutputs", "Drops the results of private functions that no caller takes.")
RemoveUnusedParameters = _plain("RemoveUnusedParameters", "Drops the parameters that private functions do not use.")
ReorderPermuteDimsAfterConcat = _plain("ReorderPermuteDimsAfterConcat", "Transposes a concatenation, not its parts.")
ReorderTakeAfterMatmul = _plain("ReorderTakeAfterMatmul", "Picks the columns of a product, not those of its weights.")
ResolveGlobals = _plain("ResolveGlobals", "Ties each global to the module's function of that name.")
RewriteDataflowReshape = _plain("RewriteDataflowReshape", "Replaces kernels that only reshape with views.")
ShareComputations = _plain("ShareComputations", "As `EliminateCommonSubexpr`, but packed calls and callbacks stay.")
SimplifyDataMovement = _plain("SimplifyDataMovement", "Merges neighbouring transposes and reshapes.")
SinkDequantize = _plain("SinkDequantize", "Moves the codes of a quantised tensor in place of its floats.")
StoreDiagonals = _plain("StoreDiagonals", "Computes a bias by relative position once for each distance.")
ToNonDataflow = _plain("ToNonDataflow", "Dissolves dataflow blocks.")
UseIntegerProducts = _plain("UseIntegerProducts", "Computes products of quantised tensors on their codes.")
WidenHalfArithmetic = _plain("WidenHalfArithmetic", "Carries chains of float16 and bfloat16 arithmetic in float32.")


def _with_options(name: str, run: Callable[..., IRModule], *options: Any) -> Pass:
    return ModulePass(lambda module, context: run(module, *options), PassInfo(0, name))


def _relax_function(module: IRModule, name: str) -> Function:
    if not isinstance(function := module[name], Function):
        raise _invalid_argument(f"`{name}` is not a Relax function")
    return function


def BindParams(func_name: str, params: Mapping[Any, Any]) -> Pass:
    """Replaces parameters of one function, given by name or as variables, with arrays, shapes or scalars."""

    def run(module: IRModule, context: PassContext) -> IRModule:
        module[func_name] = _relax_function(module, func_name).bind_params(params)
        return module

    return ModulePass(run, PassInfo(0, "BindParams"))


def BindSymbolicVars(binding_map: Mapping[Any, Any], func_name: str | None = None) -> Pass:
    """Replaces symbols, given by name or as variables, in one function or else in every one that has them."""

    def run(module: IRModule, context: PassContext) -> IRModule:
        if func_name is not None:
            module[func_name] = _relax_function(module, func_name).bind_symbolic_vars(binding_map)
            return module
        unused, names = dict(binding_map), set()
        for var, function in module.functions_items():
            symbols = (
                native.symbols_of(function)[1]
                if isinstance(function, Function) and "global_symbol" in function.attrs
                else []
            )
            names |= {symbol.name for symbol in symbols}
            own = {
                key: value
                for key, value in binding_map.items()
                if any(each.name == key if isinstance(key, str) else each.same_as(key) for each in symbols)
            }
            unused = {key: value for key, value in unused.items() if key not in own}
            module[var] = function.bind_symbolic_vars(own) if own else function
        for key in unused:
            message = (
                f"there is no dimension named `{key}` to bind"
                + f"\nhelp: there are: {', '.join(sorted(names))}" * bool(names)
            )
            raise _make(f"error[undefined-name]: {message}", "undefined-name")
        return module

    return ModulePass(run, PassInfo(0, "BindSymbolicVars"))


def BundleModelParams(param_tuple_name: str | None = None) -> Pass:
    """Packs the parameters after `num_input` into one tuple."""
    return _with_options("BundleModelParams", _parts.bundle_model_params, param_tuple_name or "model_params")


def LiftTransformParams(shared_transform: bool = False, *, pack: bool = False) -> Pass:
    """Moves the work on the weights alone to `<name>_transform_params`, or to one shared `transform_params`.

    With `pack`, compiling adds to that work: the weights are laid out for the kernels, as constants would be. Its
    results are then of use only to the same executable.
    """
    return _with_options("LiftTransformParams", _parts.lift_transform_params, bool(shared_transform), bool(pack))


def EliminateCommonSubexpr(call_only: bool = False) -> Pass:
    """Shares repeated pure computations, or only calls."""
    return _with_options("EliminateCommonSubexpr", _parts.eliminate_common_subexprs, bool(call_only))


def DecomposeOpsForInference(func_name: str | None = None) -> Pass:
    """Expands batch norm on its moving statistics, in one function or in all."""
    return _with_options("DecomposeOpsForInference", _parts.decompose_ops_for_inference, func_name or "")


def DecomposeOpsForTraining(func_name: str | None = None) -> Pass:
    """Expands batch norm on the statistics of the batch, and layer norm."""
    return _with_options("DecomposeOpsForTraining", _parts.decompose_ops_for_training, func_name or "")


def CombineParallelMatmul(check: Callable[[Expr, list[Expr], list[Expr], dict[Var, Expr]], bool] | None = None) -> Pass:
    """Merges products that share their first operand.

    `check(operand, weights, biases, bindings)` says whether to merge a group. `biases` is empty unless all have one.
    """
    if check is None:
        return _native("CombineParallelMatmul")

    def combine(module: IRModule) -> IRModule:
        functions = [function for _, function in module.functions_items() if isinstance(function, Function)]
        bindings = {var: value for function in functions for var, value in get_var2val(function).items()}
        return _parts.combine_chosen_matmuls(module, lambda x, weights, biases: check(x, weights, biases, bindings))

    return _with_options("CombineParallelMatmul", combine)


def AttachGlobalSymbol() -> Pass:
    """Makes every function public."""
    return _with_options("AttachGlobalSymbol", _parts.attach_global_symbols)


def NormalizeGlobalVar() -> Pass:
    """Names each public function by its `global_symbol`. A private one that had such a name gets another."""
    return _with_options("NormalizeGlobalVar", _parts.normalize_global_vars)


def UpdateParamStructInfo(sinfo_func: Callable[[Var], StructInfo | None]) -> Pass:
    """Gives each parameter the struct info that `sinfo_func` gives for it, if any, and infers the rest again."""
    return _with_options("UpdateParamStructInfo", _parts.update_param_types, sinfo_func)


def ConvertLayout(desired_layouts: Mapping[str, Sequence[str]]) -> Pass:
    """Gives operators other layouts, such as `{"relax.nn.conv2d": ["NHWC", "OHWI"]}`, which those after them keep."""
    if any(isinstance(layouts, str) for layouts in desired_layouts.values()):
        raise _invalid_argument('the layouts of an operator are a list, such as `["NHWC", "OHWI"]`')
    return _with_options("ConvertLayout", _parts.convert_layout, dict(desired_layouts))


def ToMixedPrecision(out_dtype: str = "float32", fp16_input_names: Sequence[str] | None = None) -> Pass:
    """Gives products float16 operands and results in `out_dtype`. What then has only such operands works in float16."""
    return _with_options("ToMixedPrecision", _parts.to_mixed_precision, str(out_dtype), list(fp16_input_names or ()))


def TopologicalSort(order: str = "depth-first", direction: str = "from-inputs") -> Pass:
    """Orders the bindings of each dataflow block. The other choices are `"breadth-first"` and `"from-outputs"`."""
    searches = {"depth-first": _parts.Search.DEPTH_FIRST, "breadth-first": _parts.Search.BREADTH_FIRST}
    directions = {"from-inputs": _parts.Direction.FROM_INPUTS, "from-outputs": _parts.Direction.FROM_OUTPUTS}
    if order not in searches or direction not in directions:
        raise _invalid_argument(f"`order` is one of {list(searches)}, and `direction` one of {list(directions)}")
    return _with_options("TopologicalSort", _parts.topological_sort, searches[order], directions[direction])


def ConvertToDataflow(min_size: int = 1) -> Pass:
    """Puts each run of pure bindings in a dataflow block, however short it is."""
    return _native("ConvertToDataflow")


def DeadCodeElimination(entry_functions: Iterable[str] | None = None) -> Pass:
    """Drops unused pure bindings, and private functions that neither a public one nor an entry function reaches."""

    def run(module: IRModule, context: PassContext) -> IRModule:
        private = [name for name in entry_functions or () if "global_symbol" not in module[name].attrs]
        module.update({name: module[name].with_attr("global_symbol", name) for name in private})
        result = _native("DeadCodeElimination")._transform(module, context)
        result.update({name: result[name].without_attr("global_symbol") for name in private})
        return result

    return ModulePass(run, PassInfo(0, "DeadCodeElimination"))


def FuseOps(fuse_opt_level: int = -1) -> Pass:
    """Groups kernel calls by their patterns. At level 0, which is also taken from the context, it does nothing."""

    def run(module: IRModule, context: PassContext) -> IRModule:
        level = context.opt_level if fuse_opt_level == -1 else fuse_opt_level
        return _native("FuseOps")._transform(module, context) if level > 0 else module

    return ModulePass(run, PassInfo(0, "FuseOps"))


def LegalizeOps(
    customize_legalize_map: Mapping[str, Callable[[BlockBuilder, Call], Expr]] | None = None,
    enable_warning: bool = False,
) -> Pass:
    """Lowers operators to kernels. `customize_legalize_map` rewrites the operators that it names first."""
    if isinstance(customize_legalize_map, IRModule):
        raise _invalid_argument("`LegalizeOps` makes a pass; apply that, as in `LegalizeOps()(module)`")
    custom = customize_legalize_map or {}

    class Customizer(PyExprMutator):
        def visit_call_(self, op: Call) -> Any:
            call = self.visit_expr_post_order(op)
            is_custom = isinstance(call.op, Op) and call.op.name in custom
            return custom[call.op.name](self.builder_, self.builder_.normalize(call)) if is_custom else call

    def run(module: IRModule, context: PassContext) -> IRModule:
        if custom:
            customizer = Customizer(module)
            for name, function in module.functions_items():
                if isinstance(function, Function):
                    customizer.builder_.update_func(name, customizer.visit_expr(function))
            module = customizer.builder_.get()
        return _native("LegalizeOps")._transform(module, context)

    return ModulePass(run, PassInfo(0, "LegalizeOps"))


def QuantizeWeights(quantize: str | None = None) -> Pass:
    """Narrows float weights, as `relaxc.compile` does with this `quantize`. With `None` it does nothing."""
    return _native("QuantizeWeights", quantize=quantize)


def ScheduleKernels(target: str = "host") -> Pass:
    """Gives each PrimFunc tiled, vector and parallel loops for an instruction set."""
    return _native("ScheduleKernels", target=target)


add_path(__name__, "transform", sys.modules[__name__])
