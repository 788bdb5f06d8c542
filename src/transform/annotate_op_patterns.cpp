#include "analysis/patterns.h"
#include "transform/passes.h"

namespace relaxc {

Module annotate_op_patterns(const Module& module) {
  Module result = module;
  for (auto& [name, function] : result.functions) {
    const auto* kernel = function->as<PrimFuncNode>();
    if (!kernel || kernel->attrs.contains(attr::kOpPattern)) continue;
    function = with_attr(function, attr::kOpPattern, static_cast<int64_t>(infer_op_pattern(*kernel)));
  }
  return result;
}

}  // namespace relaxc
