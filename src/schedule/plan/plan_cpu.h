#pragma once

#include "schedule/plan.h"
#include "schedule/plan/flat_buffers.h"
#include "target/target.h"

namespace relaxc {

struct PlanOptions {
  Constants constants;
  /// If not 0, some choices are made at random from this seed. The plan is still valid.
  uint64_t seed = 0;
};

/// Makes every choice about `func`, after `lower_to_loops`. No two of its buffers may overlap. If it marks a loop or
/// makes an alias, its author has chosen, and it stays as written.
KernelPlan plan_cpu(const PrimFuncNode& func, const Target& target, const PlanOptions& options = {});

/// The plan that leaves the loops of `func` as they are.
KernelPlan plan_as_written(const PrimFuncNode& func);

}  // namespace relaxc
