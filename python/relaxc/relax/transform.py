"""The passes. Each function returns a `Pass`; docs/passes.md says what they do."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import _core
from ..error import _invalid_argument
from ..ir import IRModule, Op
from ..ir.transform import ModulePass, Pass, PassContext, PassInfo, _pass_decorator
from .block_builder import BlockBuilder
from .expr import Call, Constant, DataflowBlock, Expr, Function
from .expr_functor import PyExprMutator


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
    function: str = "",
    dims: dict[str, int] | None = None,
    params: dict[str, Any] | None = None,
    quantize: str | None = None,
) -> Pass:
    return ModulePass(
        lambda mod, context: _core.transform(
            mod, context, name, target, function, dims or {}, params or {}, quantize or ""
        ),
        PassInfo(0, name),
    )


def _plain(name: str, doc: str) -> Callable[[], Pass]:
    def make() -> Pass:
        return _native(name)

    make.__name__, make.__qualname__, make.__doc__ = name, name, doc
    return make


AnnotateTIROpPattern = _plain("AnnotateTIROpPattern", "Gives each PrimFunc the `op_pattern` that fusion goes by.")
ApplyWinograd = _plain("ApplyWinograd", "Computes 3x3 convolutions with fewer products, where that is quicker.")
BundleModelParams = _plain("BundleModelParams", "Packs the parameters after `num_input` into one tuple.")
CanonicalizeBindings = _plain("CanonicalizeBindings", "Removes aliases, redundant casts and projections of tuples.")
CombineParallelMatmul = _plain("CombineParallelMatmul", "Merges products that share their first operand.")
CopyExpansions = _plain("CopyExpansions", "Gives each user of a large, cheap mask a copy of its own to fuse.")
DecomposeOpsForInference = _plain("DecomposeOpsForInference", "Expands batch norm on its moving statistics.")
EliminateCommonSubexpr = _plain("EliminateCommonSubexpr", "Shares repeated pure computations.")
FoldConstant = _plain("FoldConstant", "Evaluates calls whose inputs are all constant.")
FuseForLocality = _plain("FuseForLocality", "As `FuseOps`, and fuses views and attention too.")
FuseScans = _plain("FuseScans", "Makes a loop whose state keeps its shape one PrimFunc.")
FuseTIR = _plain("FuseTIR", "Makes each group of `FuseOps` one PrimFunc.")
InlinePrivateFunctions = _plain("InlinePrivateFunctions", "Inlines private functions that are not recursive.")
LambdaLift = _plain("LambdaLift", "Makes local functions global.")
LiftTransformParams = _plain("LiftTransformParams", "Moves work on the weights alone to a function of its own.")
Normalize = _plain("Normalize", "Restores normal form and fills in struct info.")
PlaceChannelsLast = _plain("PlaceChannelsLast", "Keeps the channels of images innermost around convolutions.")
PlaceInPlace = _plain("PlaceInPlace", "Makes the kernels that update slices of state write over it.")
PlanMemory = _plain("PlanMemory", "Places intermediate tensors in one block of storage.")
RecognizeAttention = _plain("RecognizeAttention", "Replaces attention, where it is spelled out, with the operator.")
RecognizeGelu = _plain("RecognizeGelu", "Replaces GELU, where it is spelled out, with the operators.")
RecognizeNorms = _plain("RecognizeNorms", "Replaces layer and RMS norm, where spelled out, with the operators.")
RemoveDeadComputations = _plain(
    "RemoveDeadComputations", "As `DeadCodeElimination`, but packed calls and callbacks stay."
)
RemovePurityChecking = _plain("RemovePurityChecking", "Forces purity and unwraps the pure call forms.")
ResolveGlobals = _plain("ResolveGlobals", "Ties each global to the module's function of that name.")
RewriteDataflowReshape = _plain("RewriteDataflowReshape", "Replaces kernels that only reshape with views.")
ShareComputations = _plain("ShareComputations", "As `EliminateCommonSubexpr`, but packed calls and callbacks stay.")
SimplifyDataMovement = _plain("SimplifyDataMovement", "Merges neighbouring transposes and reshapes.")
SinkDequantize = _plain("SinkDequantize", "Moves the codes of a quantised tensor in place of its floats.")
StoreDiagonals = _plain("StoreDiagonals", "Computes a bias by relative position once for each distance.")
ToNonDataflow = _plain("ToNonDataflow", "Dissolves dataflow blocks.")
UseIntegerProducts = _plain("UseIntegerProducts", "Computes products of quantised tensors on their codes.")
WidenHalfArithmetic = _plain("WidenHalfArithmetic", "Carries chains of float16 and bfloat16 arithmetic in float32.")


def _name_of(key: Any) -> str:
    name = getattr(key, "name_hint", key)
    if not isinstance(name, str):
        raise _invalid_argument(f"expected a variable or its name, not a {type(key).__name__}")
    return name


def BindParams(func_name: str, params: Mapping[Any, Any]) -> Pass:
    """Replaces parameters of one function, given by name or as variables, with arrays or constants."""
    values = {_name_of(key): value.data if isinstance(value, Constant) else value for key, value in params.items()}
    return _native("BindParams", function=func_name, params=values)


def BindSymbolicVars(binding_map: Mapping[Any, Any], func_name: str | None = None) -> Pass:
    """Replaces symbols with numbers, in one function or else in every public one."""
    if not all(hasattr(value, "__index__") for value in binding_map.values()):
        raise _invalid_argument("a symbol can be bound only to an integer")
    dims = {_name_of(key): int(value) for key, value in binding_map.items()}
    return _native("BindSymbolicVars", function=func_name or "", dims=dims)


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
