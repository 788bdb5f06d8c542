#include "onnx/node_context.h"

#include "support/containers.h"

namespace relaxc::onnx {

bool NodeContext::has_input(size_t i) {
  if (i >= inputs_.size()) return false;
  is_input_read_[i] = true;
  return static_cast<bool>(inputs_[i]);
}

const Expr& NodeContext::value(size_t i) {
  if (!has_input(i)) throw Error(codes::kInvalidModel, {}, "input {} is missing", i);
  if (codings_[i].is_string && !takes_codes_[i])
    throw Error(codes::kUnsupported, {}, "input {} holds strings, which this operator does not take", i);
  if (codings_[i].small && !takes_codes_[i]) {
    throw Error(codes::kUnsupported, {}, "input {} is {}, which this operator does not take", i,
                name_of(codings_[i].small->data_type))
        .help("convert it with Cast or DequantizeLinear");
  }
  return inputs_[i];
}

const Expr& NodeContext::input(size_t i) {
  if (!is_tensor(value(i))) throw Error(codes::kInvalidModel, {}, "input {} must be a tensor, but is a sequence", i);
  return inputs_[i];
}

Exprs NodeContext::inputs() {
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) input(i);
  return inputs_;
}

const SmallType* NodeContext::small_type(size_t i) {
  if (!has_input(i) || !codings_[i].small) return nullptr;
  takes_codes_[i] = true;
  return codings_[i].small;
}

bool NodeContext::holds_strings(size_t i) {
  if (!has_input(i) || !codings_[i].is_string) return false;
  takes_codes_[i] = true;
  return true;
}

std::optional<Term> NodeContext::find_constant(std::string_view name) {
  const Attribute* found = attribute(name, Attribute::Kind::kTensor, "a tensor");
  if (!found) return std::nullopt;
  give_small_type(find_small_type(found->tensor.data_type));
  if (found->tensor.data_type == kStringType) give_strings();
  return unpacked_constant({graph_, make_constant(tensors_.read(found->tensor))}, found->tensor);
}

std::optional<Tensor> NodeContext::find_numbers(std::string_view name) {
  const Attribute* found = attribute(name, Attribute::Kind::kTensor, "a tensor");
  if (!found) return std::nullopt;
  dtype_of(found->tensor.data_type);  // Which refuses codes.
  return tensors_.read(found->tensor);
}

std::optional<std::vector<std::string>> NodeContext::find_string_tensor(std::string_view name) {
  const Attribute* found = attribute(name, Attribute::Kind::kTensor, "a tensor");
  return found && found->tensor.data_type == kStringType ? std::optional(found->tensor.strings) : std::nullopt;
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
    return field(kStrings, "a list of strings", &Attribute::texts);
  }
}

template std::optional<int64_t> NodeContext::find(std::string_view);
template std::optional<double> NodeContext::find(std::string_view);
template std::optional<std::string> NodeContext::find(std::string_view);
template std::optional<Ints> NodeContext::find(std::string_view);
template std::optional<std::vector<double>> NodeContext::find(std::string_view);
template std::optional<std::vector<std::string>> NodeContext::find(std::string_view);

int64_t NodeContext::positive(std::string_view name) {
  const auto value = get<int64_t>(name);
  if (value < 1) throw Error(codes::kInvalidModel, {}, "`{}` must be positive, but is {}", name, value);
  return value;
}

const Graph* NodeContext::find_subgraph(std::string_view name) {
  const Attribute* found = attribute(name, Attribute::Kind::kGraph, "a graph");
  return found ? found->graph.get() : nullptr;
}

const Graph& NodeContext::subgraph(std::string_view name) {
  if (const Graph* found = find_subgraph(name)) return *found;
  throw Error(codes::kInvalidModel, {}, "the attribute `{}` is missing", name);
}

void NodeContext::require_all_read() const {
  for (const Attribute& given : node_.attributes) {
    if (given.is_internal() || contains(read_, given.name)) continue;
    throw Error(codes::kUnsupportedAttribute, {}, "the attribute `{}` is not supported in opset {}", given.name,
                opset_);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i] || is_input_read_[i]) continue;
    throw Error(codes::kUnsupported, {}, "input {} ('{}') is not supported", i, node_.inputs[i]);
  }
}

std::optional<PrimExprs> NodeContext::moved_integers(std::string_view name, size_t i, int64_t opset) {
  if (opset_ >= opset) return has_input(i) ? std::optional(graph_.integers_of(input(i))) : std::nullopt;
  const std::optional<Ints> values = find<Ints>(name);
  return values ? std::optional(PrimExprs(values->begin(), values->end())) : std::nullopt;
}

std::string NodeContext::choice(std::string_view name, const std::vector<std::string>& choices) {
  std::string value = get(name, choices[0]);
  if (value.empty()) return choices[0];
  if (contains(choices, value)) return value;
  throw Error(codes::kUnsupportedAttribute, {}, "the attribute `{}` is '{}', but only these are supported: {}", name,
              value, join(choices));
}

}  // namespace relaxc::onnx
