#include "onnx/node_context.h"

#include "support/containers.h"

namespace relaxc::onnx {

const Expr& NodeContext::input(size_t i) const {
  if (!has_input(i)) throw Error(codes::kInvalidModel, {}, "input {} is missing", i);
  return inputs_[i];
}

Exprs NodeContext::inputs() const {
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) input(i);
  return inputs_;
}

const Attribute* NodeContext::attribute(std::string_view name, Attribute::Kind kind, std::string_view kind_name) {
  read_.emplace_back(name);
  const auto found = std::ranges::find(node_.attributes, name, &Attribute::name);
  if (found == node_.attributes.end()) return nullptr;
  if (found->kind != kind) throw Error(codes::kInvalidModel, {}, "the attribute `{}` must be {}", name, kind_name);
  return &*found;
}

template <class T>
std::optional<T> NodeContext::find(std::string_view name) {
  using enum Attribute::Kind;
  const auto field = [&](Attribute::Kind kind, std::string_view kind_name, auto member) {
    const Attribute* found = attribute(name, kind, kind_name);
    return found ? std::optional(found->*member) : std::nullopt;
  };
  if constexpr (std::same_as<T, int64_t>) {
    return field(kInt, "an integer", &Attribute::integer);
  } else if constexpr (std::same_as<T, double>) {
    return field(kFloat, "a float", &Attribute::real);
  } else if constexpr (std::same_as<T, std::string>) {
    return field(kString, "a string", &Attribute::text);
  } else if constexpr (std::same_as<T, Ints>) {
    return field(kInts, "a list of integers", &Attribute::integers);
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    return field(kFloats, "a list of floats", &Attribute::reals);
  } else {
    const std::optional<StoredTensor> stored = field(kTensor, "a tensor", &Attribute::tensor);
    return stored ? std::optional(tensors_.read(*stored)) : std::nullopt;
  }
}

template std::optional<int64_t> NodeContext::find(std::string_view);
template std::optional<double> NodeContext::find(std::string_view);
template std::optional<std::string> NodeContext::find(std::string_view);
template std::optional<Ints> NodeContext::find(std::string_view);
template std::optional<std::vector<double>> NodeContext::find(std::string_view);
template std::optional<Tensor> NodeContext::find(std::string_view);

const Graph& NodeContext::subgraph(std::string_view name) {
  const Attribute* found = attribute(name, Attribute::Kind::kGraph, "a graph");
  if (!found || !found->graph) throw Error(codes::kInvalidModel, {}, "the attribute `{}` is missing", name);
  return *found->graph;
}

void NodeContext::require_attributes_read() const {
  for (const Attribute& given : node_.attributes) {
    if (contains(read_, given.name)) continue;
    throw Error(codes::kUnsupportedAttribute, {}, "the attribute `{}` is not supported in opset {}", given.name,
                opset_);
  }
}

std::optional<PrimExprs> NodeContext::moved_integers(std::string_view name, size_t i, int64_t opset) {
  if (opset_ >= opset) return has_input(i) ? std::optional(graph_.integers_of(input(i))) : std::nullopt;
  const std::optional<Ints> values = find<Ints>(name);
  return values ? std::optional(PrimExprs(values->begin(), values->end())) : std::nullopt;
}

std::string NodeContext::choice(std::string_view name, const std::vector<std::string>& choices) {
  std::string value = get(name, choices[0]);
  if (contains(choices, value)) return value;
  throw Error(codes::kUnsupportedAttribute, {}, "the attribute `{}` is '{}', but only these are supported: {}", name,
              value, join(choices));
}

}  // namespace relaxc::onnx
