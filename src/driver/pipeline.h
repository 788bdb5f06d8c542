#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/tensor.h"
#include "target/target.h"
#include "transform/pass.h"
#include "transform/passes.h"

namespace relaxc {

/// What the passes that need more than a module are given.
struct PassOptions {
  Target target = Target::host();
  /// For `BindSymbolicVars`.
  std::map<std::string, int64_t> dims;
  /// For `BindParams`.
  std::map<std::string, Tensor> params;
  /// The one function that those two act on; empty for all the public ones.
  std::string function;
  /// For `ScheduleKernels`: see `ScheduleOptions`.
  uint64_t plan_seed = 0;
  std::function<void(const std::string& name, std::string_view plan)> on_plan;
  /// For `QuantizeWeights`.
  Quantization quantization = Quantization::kNone;
};

/// Every pass, by TVM's name where it has one.
std::vector<Pass> all_passes(const PassOptions& options);

/// The passes of these names, in this order. Raises an `Error` for a name that none has.
std::vector<Pass> passes_named(const std::vector<std::string>& names, const PassOptions& options);

/// From a well-formed module to one that `generate_program` takes.
std::vector<Pass> cpu_pipeline(const PassOptions& options);

}  // namespace relaxc
