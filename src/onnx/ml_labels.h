#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "onnx/model.h"

// Compiled code holds only numbers. The strings that a model can give are all written in it, so a tensor of strings is
// held as their positions in one table. A sequence of maps is held as the matrix of their values. What turns either
// back follows from the file alone, with no translation.

namespace relaxc::onnx {

/// What ONNX numbers the element type `string`.
inline constexpr int64_t kStringType = 8;

/// The distinct labels and constant strings of a model, in the order in which it first has them.
class StringTable {
 public:
  static constexpr DType kCodeDType = kUInt32;

  StringTable() = default;
  explicit StringTable(const Model& model);

  const std::vector<std::string>& strings() const { return strings_; }
  /// A vector.
  Tensor codes_of(std::span<const std::string> strings) const;

 private:
  void add(const Graph& graph);
  void add(const Node& node);
  void add(std::span<const std::string> strings);

  std::vector<std::string> strings_;
  std::unordered_map<std::string, int64_t> codes_;
};

/// What an encoder gives for a key that it lacks, unless it says otherwise.
inline constexpr const char* kDefaultString = "_Unused";

using MapKeys = std::variant<std::vector<int64_t>, std::vector<std::string>>;

/// The key of each column, if a ZipMap in `graph` gives `output`. No operator passes maps on.
std::optional<MapKeys> zipped_keys(const Graph& graph, const std::string& output);

}  // namespace relaxc::onnx
