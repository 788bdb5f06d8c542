#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ops/kernel_builder.h"

// Tensor expressions. A tensor is a buffer, and one that is computed carries the stages that fill it, so whatever loads
// from it knows them. Any other buffer is a placeholder.
//
//     const Buffer x = make_buffer("x", kFloat32, {n});
//     const Buffer y = reduced_tensor("y", {n}, {i}, Reducer::kSum, {}, load(x, {i}) * 2);
//     const PrimFunc twice = function_of({x, y});

namespace relaxc {

struct ReductionAxis {
  PrimVar var;
  IndexRange range;
};
/// The tensor whose element at `indices` combines `term` over `axes`, or is `term` if there are none.
Buffer reduced_tensor(const std::string& name, const PrimExprs& shape, const PrimExprs& indices, Reducer reducer,
                      const std::vector<ReductionAxis>& axes, const PrimExpr& term);

/// The tensors that `operators` give, by their own definitions, if each of `vars` is the one beside it in `tensors`.
std::vector<Buffer> operator_results(const Expr& operators, const Vars& vars, const std::vector<Buffer>& tensors);

/// Computes those of `params` that are not placeholders.
PrimFunc function_of(const std::vector<std::variant<Buffer, PrimVar>>& params);
/// The same, as a call would pass it `inputs`, which are placeholders.
Kernel kernel_of(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs);

}  // namespace relaxc
