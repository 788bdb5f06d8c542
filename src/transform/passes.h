#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/module.h"
#include "runtime/value.h"
#include "target/target.h"

// The graph passes, each in the file of its name. All but the first two take a well-formed module and give one, and
// none drops, duplicates or reorders an impure call.

namespace relaxc {

// Tidying.

/// Restores normal form and fills in types. Other faults are left for the checker.
Module normalize(const Module& module);
/// Gives each reference to a global the type of the module's function of that name, and normalises.
Module resolve_globals(const Module& module);
/// Removes aliases, casts that say nothing new, and projections of known tuples.
Module canonicalize_bindings(const Module& module);
/// Drops pure bindings that nothing uses, and private functions that no public one reaches.
Module eliminate_dead_code(const Module& module);
/// The same, but a call of a packed function, of a callback or in place stays, even if it is declared pure.
Module remove_dead_computations(const Module& module);
Module eliminate_common_subexprs(const Module& module, bool only_calls = false);
/// The same, but for the calls that `remove_dead_computations` keeps.
Module share_computations(const Module& module);

/// Turns a PrimFunc into something that runs it quickly, on its inputs and outputs.
using KernelCompiler = std::function<Callable(const PrimFunc&)>;
/// Evaluates pure calls on constants, unless the result would be far larger than the inputs, or is decoded weights, or
/// the call fails. Large ones run through `compile`, if there is one.
Module fold_constants(const Module& module, const KernelCompiler& compile = {});

// Parameters.

/// Replaces the parameters of these names with constants, in the function `only` or else in every public one.
Module bind_params(const Module& module, const std::map<std::string, Tensor>& values, const std::string& only = {});
/// The same for the symbols in a signature, and numbers.
Module bind_symbolic_vars(const Module& module, const std::map<std::string, int64_t>& values,
                          const std::string& only = {});
/// The same two for one function. A parameter may also become a shape or a scalar, and a symbol a formula of others.
Function bind_params(const Function& function, const std::unordered_map<Var, Expr>& values);
Function bind_symbols(const Function& function, const Substitution& values);
/// Moves the work on a function's weights (the parameters after its `num_input`) to `<name>_transform_params`.
/// If `is_shared`, one `transform_params` serves all functions. If it `packs`, `lift_packing` may add to its work.
Module lift_transform_params(const Module& module, bool is_shared = false, bool packs = false);
/// Moves the packing of weights, which scheduling asks for, to the function that transforms them.
Module lift_packing(const Module& module);
/// Packs a function's weights into one tuple called `name`.
Module bundle_model_params(const Module& module, const std::string& name = "model_params");

// Structure.

/// Makes local functions global. What they capture becomes further parameters.
Module lift_lambdas(const Module& module);
/// Inlines private functions that are not recursive.
Module inline_private_functions(const Module& module);
/// Puts each run of pure bindings in a dataflow block.
Module convert_to_dataflow(const Module& module);
Module to_non_dataflow(const Module& module);
/// Marks every pure function `force_pure` and unwraps the pure call forms, so that lowering may add effects.
Module remove_purity_checking(const Module& module);

// Operators.

/// Expands batch norm to arithmetic on its moving statistics, in the function `only` or else in all.
Module decompose_ops_for_inference(const Module& module, const std::string& only = {});
/// Expands it on the statistics of the batch, which move the others, and layer norm too.
Module decompose_ops_for_training(const Module& module, const std::string& only = {});
/// Replaces layer norm and RMS norm, where they are spelled out in arithmetic, with the operators.
Module recognize_norms(const Module& module);
/// Replaces `softmax(q @ k * scale + bias) @ v` with `nn.attention`, which never stores all the scores.
Module recognize_attention(const Module& module);
/// Replaces GELU, where it is spelled out with `erf` or `tanh`, with the operators.
Module recognize_gelu(const Module& module);
/// Makes convolutions, and the operators between them, keep the channels of an image innermost.
Module place_channels_last(const Module& module);
/// Computes channels-last 3x3 convolutions with constant weights by Winograd's method, where that is quicker.
Module apply_winograd(const Module& module, const Target& target);
/// Merges neighbouring transposes and reshapes, drops those that change nothing, and moves reshapes out of fusion's
/// way.
Module simplify_data_movement(const Module& module);
/// Carries chains of float16 and bfloat16 arithmetic in float32, and rounds where they end.
Module widen_half_arithmetic(const Module& module);
/// Merges products of one matrix with several others into one product, with their biases.
Module combine_parallel_matmuls(const Module& module);

// Narrow numbers.

enum class Quantization : uint8_t { kNone, kFloat16, kInt8, kQ8, kQ4 };
/// As `--quantize` spells it. Raises an `Error` for any other name.
Quantization quantization_named(std::string_view name);
/// Rounds the float weights of products and tables, and for integer products their other operands too.
Module quantize_weights(const Module& module, Quantization quantization);
/// Moves the codes of a quantised tensor in place of its floats, and quantises to the bytes that the target multiplies.
Module sink_dequantize(const Module& module, const Target& target);
/// Computes products of quantised tensors on their codes.
Module use_integer_products(const Module& module, const Target& target);

// Kernels.

/// Lowers operators to `call_tir`. A call on something of unknown rank or dtype stays as it is.
Module legalize_ops(const Module& module);
Module annotate_op_patterns(const Module& module);
/// Replaces kernels that only reshape with `R.reshape`, which the runtime does without a copy.
Module rewrite_dataflow_reshapes(const Module& module);
/// Groups kernel calls by their `op_pattern`, and outlines each group as a `Primitive` function.
Module fuse_ops(const Module& module);
/// Computes a costly matrix that is constant along its diagonals, such as a bias by relative position, once for each
/// diagonal.
Module store_diagonals(const Module& module);
/// Gives each user of a cheap map that is larger than its inputs its own copy to fuse: a mask of attention, or a
/// tensor that is decoded from narrow numbers.
Module copy_expansions(const Module& module);
/// As `fuse_ops`, but a kernel also takes in the transposes and slices that it can read in place, and a row kernel such
/// as softmax joins the batched products on both sides of it.
Module fuse_for_locality(const Module& module);
/// Makes each `Primitive` function one PrimFunc.
Module fuse_tir(const Module& module);
/// Makes a `builtin.scan` one PrimFunc, if its body only calls kernels and its state keeps its shape.
Module fuse_scans(const Module& module);
/// Makes the kernels that update slices of a function's `relaxc.state` write over it. Raises an `Error` where none
/// does, or where the old contents are still needed.
Module place_in_place(const Module& module);
/// Places the tensors that do not outlive a function in one block of storage, sharing it where lifetimes allow.
Module plan_memory(const Module& module);

}  // namespace relaxc
