#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/tensor.h"

// The parts of an ONNX file that the importer uses. Errors raised here have no place.

namespace relaxc::onnx {

/// A TensorProto. Its elements are decoded only when it is used, by a `TensorReader`.
struct StoredTensor {
  std::string name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<Bytes> raw_data;
  /// The elements that are listed one by one: integers, or the bits of floats.
  std::vector<uint64_t> listed_data;
  std::vector<std::string> strings;
  std::map<std::string, std::string> external_data;
  bool is_external = false;
};

struct Graph;

struct Attribute {
  /// Numbered as in the file.
  enum class Kind : uint8_t {
    kOther = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8
  };

  std::string name;
  Kind kind = Kind::kOther;
  double real = 0;
  int64_t integer = 0;
  std::string text;
  StoredTensor tensor;
  std::shared_ptr<const Graph> graph;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  /// In a function, the attribute of its caller that this one stands for.
  std::string reference;

  /// ONNX leaves names that start with two underscores to tools, and they never change a result.
  bool is_internal() const { return name.starts_with("__"); }
};

struct Node {
  std::string name;
  /// Empty for the default domain.
  std::string domain;
  std::string op_type;
  /// Tells apart functions of one name.
  std::string overload;
  /// An empty name stands for one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

/// An extent, a name for one, or neither.
struct Dimension {
  std::optional<int64_t> value;
  std::string name;
};

struct ValueInfo {
  std::string name;
  /// 0 unless it is a tensor.
  int64_t data_type = 0;
  std::optional<std::vector<Dimension>> shape;
  /// If it is a sequence of tensors, their `data_type`.
  int64_t item_type = 0;
  /// If it is a sequence of maps, the `data_type` of their keys. That of their values is `item_type`.
  int64_t key_type = 0;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

/// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

/// An operator that the model defines itself.
struct LocalFunction {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  std::vector<std::string> attribute_names;
  /// Further attributes, with the values that they have if a caller gives none.
  std::vector<Attribute> defaults;
  Graph body;
};

struct Model {
  Opsets opsets;
  Graph graph;
  std::vector<LocalFunction> functions;
  std::string producer;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::map<std::string, std::string> metadata;
};

/// The result shares `content`.
Model read_model(const Bytes& content);

}  // namespace relaxc::onnx
