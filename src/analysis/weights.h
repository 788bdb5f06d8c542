#pragma once

#include <optional>

#include "ir/module.h"

namespace relaxc {

/// On a Relax function: its weights come from the function of this name, which may be made to pack them.
inline constexpr std::string_view kPackedBy = "relaxc.packed_by";

struct SplitParams {
  Vars inputs;
  Vars weights;
};

/// The parameters before and after the function's `num_input`; missing if it has no such attribute.
std::optional<SplitParams> split_params(const FunctionNode& function);

/// The weights of `function`, and the variables that can be computed from them alone, in order.
Vars known_before_inputs(const Function& function, const Module& module);

}  // namespace relaxc
