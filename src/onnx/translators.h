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
};

/// Every entry, by domain, operator and version.
std::span<const Translator* const> all_translators();
/// The entry for an operator at that version of its domain, or null.
const Translator* find_translator(std::string_view domain, std::string_view op_type, int64_t opset);

// Each family is one table, in the file of its name.
std::span<const Translator> attention_translators();
std::span<const Translator> control_translators();
std::span<const Translator> elementwise_translators();
std::span<const Translator> math_translators();
std::span<const Translator> shape_translators();
std::span<const Translator> indexing_translators();
std::span<const Translator> normalization_translators();
std::span<const Translator> quantization_translators();
std::span<const Translator> sampling_translators();
std::span<const Translator> window_translators();

/// The convolution that the attributes of the node describe.
Term convolve(NodeContext& c, const Term& x, const Term& weight);

}  // namespace relaxc::onnx
