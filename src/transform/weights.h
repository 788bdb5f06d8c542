#pragma once

#include <string>

#include "analysis/weights.h"
#include "ir/builder.h"

namespace relaxc {

/// `function` with its constant tensors of floats as weights, whose values are in its attribute `params`.
Function with_weights_as_params(const Function& function);

/// `function` taking `params.inputs`, and then `params.weights` as one tuple called `name`.
Function with_bundled_weights(Builder& builder, const FunctionNode& function, const SplitParams& params,
                              const std::string& name);

}  // namespace relaxc
