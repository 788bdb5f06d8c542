#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "support/function_ref.h"

// Graph passes that `compile` has no need of, for pipelines that users put together. What `passes.h` promises holds for
// these too.

namespace relaxc {

// change_signatures.cpp. These change private functions that are only ever called by name, and their callers.

/// A parameter stays if it defines a symbol that is needed.
Module remove_unused_parameters(const Module& module);
/// Drops the fields of a result that no caller takes. If one is left, it is the result.
Module remove_unused_outputs(const Module& module);
/// Makes each leaf of a tuple a parameter of its own.
Module expand_tuple_arguments(const Module& module);

/// Gives each parameter the type that `type_of` gives for it, unless that is null, and infers the other types again.
Module update_param_types(const Module& module, FunctionRef<Type(const Var&)> type_of);

// global_names.cpp

/// Names each public function by its `global_symbol`. A private one that had such a name gets another. The module need
/// not be well-formed in that respect.
Module normalize_global_vars(const Module& module);
/// Makes every function public.
Module attach_global_symbols(const Module& module);

// rearrange_matmuls.cpp. None of these takes apart what can be computed from the weights alone.

/// Brackets a product of three matrices in the way that provably takes fewer operations.
Module adjust_matmul_order(const Module& module);
/// `x @ (a + b)` becomes `x @ a + x @ b`.
Module expand_matmul_of_sum(const Module& module);
/// Picks columns of a product, in place of those of its weights.
Module reorder_take_after_matmul(const Module& module);
/// Transposes a concatenation, in place of each of its parts.
Module reorder_permute_dims_after_concat(const Module& module);

/// It is given the shared operand of some products, their weights, and their biases if all have one.
using ProductsFilter = FunctionRef<bool(const Expr& input, const Exprs& weights, const Exprs& biases)>;
/// As `combine_parallel_matmuls`, for the groups that `is_wanted` accepts.
Module combine_chosen_matmuls(const Module& module, ProductsFilter is_wanted);

/// For operators by name, the layout of their data, and for a convolution then that of its weights.
using DesiredLayouts = std::map<std::string, std::vector<std::string>>;
/// Gives operators those layouts where the extents allow, and lets the operators after them keep them.
Module convert_layout(const Module& module, const DesiredLayouts& desired);

/// Gives products and convolutions operands in float16, and results in `out_dtype`. What then has only such operands
/// works in float16 too. The parameters in `half_inputs` become float16.
Module to_mixed_precision(const Module& module, DType out_dtype, const std::vector<std::string>& half_inputs);

enum class Search : uint8_t { kDepthFirst, kBreadthFirst };
enum class Direction : uint8_t { kFromInputs, kFromOutputs };
/// Orders the bindings of each dataflow block as a search of the graph meets them.
Module topological_sort(const Module& module, Search search, Direction direction);

/// Spreads what `hint_on_device` and types say of devices to all connected tensors, and moves those that are hinted to
/// be elsewhere.
Module realize_vdevice(const Module& module);

}  // namespace relaxc
