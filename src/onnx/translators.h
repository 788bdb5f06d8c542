#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "onnx/node_context.h"

namespace relaxc::onnx {

/// How one operator is translated, from one version of its domain until that of its next entry.
struct Translator {
  std::string_view op_type;
  int64_t since;
  /// Gives the outputs, of which the last may be missing if the node does not want them.
  std::function<Exprs(NodeContext&)> translate;
  std::string_view domain = {};
  /// Whether it may branch or loop, which a dataflow block cannot.
  bool has_control_flow = false;
};

inline constexpr std::string_view kMicrosoft = "com.microsoft";
inline constexpr std::string_view kMl = "ai.onnx.ml";

inline Translator with_control_flow(std::string_view op_type, int64_t since, Exprs (*translate)(NodeContext&)) {
  return {op_type, since, translate, {}, true};
}

/// An operator of one output that is worked out from its first input in at least float32, or in float64 if that holds
/// integers. The result is rounded once, to the dtype of that input.
Translator formula(std::string_view op_type, int64_t since, Term (*of)(NodeContext&, const Term&),
                   std::string_view domain = {});

/// `translator`, for an operator that only moves the elements of input `data` and others like it. So it takes small
/// types and strings too.
Translator moving(Translator translator, size_t data = 0);

/// Every entry, by domain, operator and version.
std::span<const Translator* const> all_translators();
/// The entry for an operator at that version of its domain, or null.
const Translator* find_translator(std::string_view domain, std::string_view op_type, int64_t opset);

// Each family is one table, in the file of its name.
std::span<const Translator> attention_translators();
std::span<const Translator> block_weight_translators();
std::span<const Translator> control_translators();
std::span<const Translator> detection_translators();
std::span<const Translator> elementwise_translators();
std::span<const Translator> experimental_translators();
std::span<const Translator> gguf_translators();
std::span<const Translator> indexing_translators();
std::span<const Translator> integer_product_translators();
std::span<const Translator> math_translators();
std::span<const Translator> microsoft_translators();
std::span<const Translator> microsoft_attention_translators();
std::span<const Translator> ml_encoder_translators();
std::span<const Translator> ml_feature_translators();
std::span<const Translator> ml_linear_translators();
std::span<const Translator> ml_tree_translators();
std::span<const Translator> normalization_translators();
std::span<const Translator> packing_translators();
std::span<const Translator> quantization_translators();
std::span<const Translator> random_translators();
std::span<const Translator> recurrent_translators();
std::span<const Translator> sampling_translators();
std::span<const Translator> sequence_translators();
std::span<const Translator> shape_translators();
std::span<const Translator> signal_translators();
std::span<const Translator> window_translators();

// Pieces that several families share.

/// The convolution that the attributes of the node describe. With a `zero` point, `x` holds codes.
Term convolve(NodeContext& c, const Term& x, const Term& weight, const std::optional<Term>& zero = std::nullopt);
/// The pool that they describe.
Term average_pool(NodeContext& c, const Term& x);
/// The operator `name` along the node's axis. Before opset 13, all the axes from that on count as one.
Term softmax_in_opset(NodeContext& c, const Term& x, std::string_view name, int64_t opset);
/// The attribute `name`: `count` integers, each at least `least`, which is also the default.
Ints list_of(NodeContext& c, std::string_view name, int count, int64_t least);
/// The result of the node as a Gemm, before it is rounded to the dtype of its inputs.
Term unrounded_gemm(NodeContext& c);
/// Over the axes from `first` on. `shift` may be null. The result may be wider than `x`, for the caller to round.
Term layer_normalized(const Term& x, int first, const Term& scale, const Expr& shift, double epsilon);
Term rms_normalized(const Term& x, int first, const Term& scale, double epsilon);
/// The activation that the recurrent and the fused operators call `name`. It takes its parameters, as far as there
/// are any left, from the front of `alphas` and `betas`.
std::function<Term(const Term&)> activation_named(std::string name, std::span<const double>& alphas,
                                                  std::span<const double>& betas);
/// The extents before `axis`, at it and after it, each multiplied together. Run time may choose the axis.
PrimExprs around_axis(GraphBuilder& graph, const PrimExprs& shape, const PrimExpr& axis);
/// The indices of what is not zero, with a row for each axis.
Term nonzero(const Term& x);

}  // namespace relaxc::onnx
