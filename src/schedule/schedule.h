#pragma once

#include <functional>

#include "ir/module.h"
#include "target/target.h"

namespace relaxc {

struct ScheduleOptions {
  Target target;
  /// If not 0, some choices are made at random from this seed. That is for testing: any such plan must be right.
  uint64_t seed = 0;
  /// If not empty, it is given the name and the plan of each kernel, as text.
  std::function<void(const std::string& name, std::string_view plan)> on_plan;
  /// How many may plan kernels at once. It changes nothing in the result.
  int threads = 1;
};

/// Gives each PrimFunc tiled, vector and parallel loops for the target, from what its loops do and never from its name.
///
/// Where a schedule wants a constant operand in another layout, the call gets a packing kernel before it, which
/// constant folding then runs once. Functions marked `tir.is_scheduled` are left alone.
Module schedule_kernels(const Module& module, const ScheduleOptions& options);

}  // namespace relaxc
