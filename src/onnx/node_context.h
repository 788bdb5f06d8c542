#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/graph_builder.h"
#include "frontend/term.h"
#include "onnx/codes.h"
#include "onnx/model.h"
#include "onnx/tensor_reader.h"

namespace relaxc::onnx {

// A translation is written in the front ends' vocabulary.
using namespace frontend;
using frontend::dtype_of;

/// What the elements of a tensor stand for, if they are codes.
struct Coding {
  const SmallType* small = nullptr;
  /// Positions in the model's `StringTable`.
  bool is_string = false;

  static Coding of(int64_t data_type) { return {find_small_type(data_type), data_type == kStringType}; }
};

/// What the translation of one node works with. Errors raised during it are placed at the node.
class NodeContext {
 public:
  using GraphRunner = std::function<Exprs(const Graph&, const Exprs& inputs)>;

  /// An input that is left out is null.
  NodeContext(const Node& node, int64_t opset, Exprs inputs, std::vector<Coding> codings, GraphBuilder& graph,
              TensorReader& tensors, GraphRunner run)
      : node_(node),
        opset_(opset),
        inputs_(std::move(inputs)),
        is_input_read_(inputs_.size()),
        codings_(std::move(codings)),
        takes_codes_(inputs_.size()),
        graph_(graph),
        tensors_(tensors),
        run_(std::move(run)) {}

  GraphBuilder& graph() { return graph_; }
  Expr op(std::string_view name, Exprs args, Attrs attrs = {}) {
    return graph_.op(name, std::move(args), std::move(attrs));
  }
  Expr elementwise(std::string_view name, Exprs args) { return graph_.elementwise(name, std::move(args)); }
  /// The version of the node's domain that the model uses.
  int64_t opset() const { return opset_; }

  /// A tensor or a `Sequence`. Raises an `Error` if it is left out.
  const Expr& value(size_t i);
  /// A tensor.
  const Expr& input(size_t i);
  Term term(size_t i) { return {graph_, input(i)}; }
  bool has_input(size_t i);
  size_t input_count() const { return inputs_.size(); }
  /// All of them, of which there must be at least one.
  Exprs inputs();
  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t i) const { return i < output_count() && !node_.outputs[i].empty(); }

  /// The small type of input `i`, or null. Reading an input of such a type gives its codes, and raises an `Error`
  /// unless this was asked first.
  const SmallType* small_type(size_t i);
  /// Says that the outputs are codes of that type, unless it is null.
  void give_small_type(const SmallType* type) { given_small_type_ = type; }
  /// Whether input `i` is the codes of strings. As for a small type, this must be asked before they are read.
  bool holds_strings(size_t i);
  /// Says that the first `count` outputs are the codes of strings.
  void give_strings(size_t count = 1) { given_strings_ = count; }
  Coding given_coding(size_t i) const { return {given_small_type_, i < given_strings_}; }
  /// A vector, for strings that are attributes of the node.
  Term codes_of(const std::vector<std::string>& strings) {
    return {graph_, make_constant(tensors_.strings().codes_of(strings))};
  }
  /// The attribute `name`, as a tensor whose coding is that of the outputs.
  std::optional<Term> find_constant(std::string_view name);
  /// The attribute `name`, which must be a tensor of numbers.
  std::optional<Tensor> find_numbers(std::string_view name);
  /// The elements of the attribute `name`, if it is a tensor of strings.
  std::optional<std::vector<std::string>> find_string_tensor(std::string_view name);

  /// The attribute `name`, if the node has it. `T` is int64_t, double, std::string, or a vector of one of those.
  template <class T>
  std::optional<T> find(std::string_view name);
  template <class T>
  T get(std::string_view name, const T& fallback) {
    return find<T>(name).value_or(fallback);
  }
  template <class T>
  T get(std::string_view name) {
    if (std::optional<T> value = find<T>(name)) return std::move(*value);
    throw Error(codes::kInvalidModel, {}, "the attribute `{}` is missing", name);
  }
  bool flag(std::string_view name, bool fallback = false) { return get<int64_t>(name, fallback ? 1 : 0) != 0; }
  /// A string that must be among `choices`, of which the first is the default.
  std::string choice(std::string_view name, const std::vector<std::string>& choices);
  /// An integer that must be given, and be at least 1.
  int64_t positive(std::string_view name);
  /// Raises an `Error` if the attribute is given another value than `supported`.
  template <class T>
  void require(std::string_view name, const T& supported) {
    if (get(name, supported) == supported) return;
    throw Error(codes::kUnsupportedAttribute, {}, "the attribute `{}` is supported only as {}", name, supported);
  }
  const Graph* find_subgraph(std::string_view name);
  const Graph& subgraph(std::string_view name);
  /// Translates a graph, which also sees the values that this node sees, and gives its outputs.
  Exprs run(const Graph& subgraph, const Exprs& inputs = {}) { return run_(subgraph, inputs); }
  /// Accepts an attribute that makes no difference to anything that can be imported.
  void ignore(std::string_view name) { read_.emplace_back(name); }
  void ignore_input(size_t i) { has_input(i); }
  /// Raises an `Error` if the node has an attribute or an input that was neither read nor ignored.
  void require_all_read() const;

  /// A list that was the attribute `name` before `opset`, and is input `i` from then on.
  std::optional<PrimExprs> moved_integers(std::string_view name, size_t i, int64_t opset);

 private:
  const Attribute* attribute(std::string_view name, Attribute::Kind kind, std::string_view kind_name);

  const Node& node_;
  int64_t opset_;
  Exprs inputs_;
  std::vector<bool> is_input_read_;
  std::vector<Coding> codings_;
  std::vector<bool> takes_codes_;
  const SmallType* given_small_type_ = nullptr;
  size_t given_strings_ = 0;
  GraphBuilder& graph_;
  TensorReader& tensors_;
  GraphRunner run_;
  std::vector<std::string> read_;
};

}  // namespace relaxc::onnx
