#include "driver/pipeline.h"

#include "analysis/stages/strided_copy.h"
#include "codegen/codegen.h"
#include "runtime/executable.h"
#include "runtime/thread_pool.h"
#include "schedule/schedule.h"
#include "support/codes.h"
#include "support/containers.h"
#include "transform/optional_passes.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

/// For folding: the kernel runs here, whatever the program is being compiled for.
Callable compile_for_host(const PrimFunc& kernel) {
  if (const std::optional<StridedCopy> copy = StridedCopy::of(kernel)) {
    return [copy = *copy](Arguments args) {
      copy.run(mapped(args, [](const Value& arg) { return arg.tensor(); }));
      return Value();
    };
  }
  Module module;
  module.functions["kernel"] = with_attr(kernel, attr::kGlobalSymbol, "kernel");
  const Target host = Target::host();
  const auto executable = Executable::load(generate_program(schedule_kernels(module, {host}), host));
  return [executable](Arguments args) { return executable->call(executable->entry(), args); };
}

}  // namespace

std::vector<Pass> cpu_pipeline(const PassOptions& options) {
  return passes_named(
      {
          "LambdaLift",
          "InlinePrivateFunctions",
          "ConvertToDataflow",  // Fusion works within dataflow blocks.
          "CanonicalizeBindings",
          "FoldConstant",  // Patterns look for constants.
          "ShareComputations",
          "SimplifyDataMovement",  // Exporters leave copies and reshapes that would hide patterns.
          "CanonicalizeBindings",
          "RecognizeGelu",  // While the dtype says how its constants were rounded.
          "WidenHalfArithmetic",
          "ShareComputations",  // Patterns need a value that is widened twice to be one.
          "RecognizeNorms",
          "RecognizeAttention",
          "QuantizeWeights",
          "SinkDequantize",
          "FoldConstant",  // Quantised weights that were transposed.
          "UseIntegerProducts",
          "PlaceChannelsLast",
          "ApplyWinograd",
          "SimplifyDataMovement",  // Attention and layouts leave transposes that cancel.
          "CanonicalizeBindings",
          "FoldConstant",  // And weights to rearrange.
          "ShareComputations",
          "RemoveDeadComputations",
          "LegalizeOps",
          "RewriteDataflowReshape",  // Before fusion can turn a view into index arithmetic.
          "StoreDiagonals",
          "AnnotateTIROpPattern",
          "CopyExpansions",
          "FuseForLocality",
          "FuseTIR",
          "FoldConstant",  // Weights that no kernel could take in as they are stored.
          "FuseScans",
          "RemoveDeadComputations",
          "PlaceInPlace",  // After fusion, which keeps away from memory that is written.
          "ScheduleKernels",
          "FoldConstant",  // After scheduling, so that weights are packed now.
          "RemoveDeadComputations",
          "PlanMemory",  // Last, when the tensors that remain are known.
      },
      options);
}

std::vector<Pass> all_passes(const PassOptions& options) {
  return {
      {"AdjustMatmulOrder", adjust_matmul_order},
      {"AnnotateTIROpPattern", annotate_op_patterns},
      {"ApplyWinograd", [target = options.target](const Module& module) { return apply_winograd(module, target); }},
      {"BindParams", [options](const Module& module) { return bind_params(module, options.params, options.function); }},
      {"BindSymbolicVars",
       [options](const Module& module) { return bind_symbolic_vars(module, options.dims, options.function); }},
      {"BundleModelParams", [](const Module& module) { return bundle_model_params(module); }},
      {"CanonicalizeBindings", canonicalize_bindings},
      {"CombineParallelMatmul", combine_parallel_matmuls},
      {"ConvertToDataflow", convert_to_dataflow},
      {"CopyExpansions", copy_expansions},
      {"DeadCodeElimination", eliminate_dead_code},
      {"DecomposeOpsForInference", [](const Module& module) { return decompose_ops_for_inference(module); }},
      {"DecomposeOpsForTraining", [](const Module& module) { return decompose_ops_for_training(module); }},
      {"EliminateCommonSubexpr", [](const Module& module) { return eliminate_common_subexprs(module); }},
      {"ExpandMatmulOfSum", expand_matmul_of_sum},
      {"ExpandTupleArguments", expand_tuple_arguments},
      {"FoldConstant", [](const Module& module) { return fold_constants(module, compile_for_host); }},
      {"FuseForLocality", fuse_for_locality},
      {"FuseOps", fuse_ops},
      {"FuseScans", fuse_scans},
      {"FuseTIR", fuse_tir},
      {"InlinePrivateFunctions", inline_private_functions},
      {"LambdaLift", lift_lambdas},
      {"LegalizeOps", legalize_ops},
      {"LiftTransformParams", [](const Module& module) { return lift_transform_params(module); }},
      {"Normalize", normalize},
      {"PlaceChannelsLast", place_channels_last},
      {"PlaceInPlace", place_in_place},
      {"PlanMemory", plan_memory},
      {"QuantizeWeights", [how = options.quantization](const Module& module) { return quantize_weights(module, how); }},
      {"RealizeVDevice", realize_vdevice},
      {"RecognizeAttention", recognize_attention},
      {"RecognizeGelu", recognize_gelu},
      {"RecognizeNorms", recognize_norms},
      {"RemoveDeadComputations", remove_dead_computations},
      {"RemovePurityChecking", remove_purity_checking},
      {"RemoveUnusedOutputs", remove_unused_outputs},
      {"RemoveUnusedParameters", remove_unused_parameters},
      {"ReorderPermuteDimsAfterConcat", reorder_permute_dims_after_concat},
      {"ReorderTakeAfterMatmul", reorder_take_after_matmul},
      {"ResolveGlobals", resolve_globals},
      {"RewriteDataflowReshape", rewrite_dataflow_reshapes},
      {"ScheduleKernels",
       [own = ScheduleOptions{options.target, options.plan_seed, options.on_plan, available_threads()}](
           const Module& module) { return lift_packing(schedule_kernels(module, own)); }},
      {"ShareComputations", share_computations},
      {"SimplifyDataMovement", simplify_data_movement},
      {"SinkDequantize", [target = options.target](const Module& module) { return sink_dequantize(module, target); }},
      {"StoreDiagonals", store_diagonals},
      {"ToNonDataflow", to_non_dataflow},
      {"UseIntegerProducts",
       [target = options.target](const Module& module) { return use_integer_products(module, target); }},
      {"WidenHalfArithmetic", widen_half_arithmetic},
  };
}

std::vector<Pass> passes_named(const std::vector<std::string>& names, const PassOptions& options) {
  const std::vector<Pass> passes = all_passes(options);
  const std::vector<std::string> known = mapped(passes, [](const Pass& pass) { return pass.name; });
  return mapped(names, [&](const std::string& name) {
    if (contains(known, name)) return passes[index_of(known, name)];
    throw Error(codes::kUndefinedName, {}, "there is no pass `{}`", name)
        .help("the passes are: {}", join(known))
        .suggest(name, known);
  });
}

}  // namespace relaxc
