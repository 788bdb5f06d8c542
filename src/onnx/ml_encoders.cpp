// Operators that look each element up in a list.

#include "frontend/lookup.h"
#include "onnx/ml_scores.h"

namespace relaxc::onnx {
namespace {

using Strings = std::vector<std::string>;

/// A list of numbers, or of the codes of strings.
struct List {
  Tensor elements;
  bool holds_strings = false;
};

const Tensor& tensor_in(const Expr& constant) { return constant->to<ConstantNode>().value; }
List integer_list(const Ints& values) { return {tensor_in(constant_vector(kInt64, values))}; }
List float_list(const Reals& values) { return {tensor_in(constant_vector(kFloat32, values))}; }
List string_list(NodeContext& c, const Strings& values) { return {tensor_in(c.codes_of(values)), true}; }

/// The first input, which must be of the kind of `keys`, in their dtype.
Term input_for(NodeContext& c, const List& keys) {
  const bool holds_strings = c.holds_strings(0);
  const Term x = c.term(0);
  if (holds_strings == keys.holds_strings && x.dtype().is_float() == keys.elements.dtype.is_float())
    return x.astype(keys.elements.dtype);
  const auto kind = [](bool is_string, DType dtype) { return is_string ? "strings" : strf("{}", dtype); };
  throw Error(codes::kDTypeMismatch, {}, "the keys are {}, but the input holds {}",
              kind(keys.holds_strings, keys.elements.dtype), kind(holds_strings, x.dtype()));
}

std::optional<List> tensor_list(NodeContext& c, std::string_view name) {
  if (const std::optional<Strings> strings = c.find_string_tensor(name)) return string_list(c, *strings);
  const std::optional<Tensor> numbers = c.find_numbers(name);
  return numbers ? std::optional(List{numbers->reshaped({numbers->size()})}) : std::nullopt;
}

/// What stands for a key that is not listed: one element, of the kind of `values`.
Scalar default_for(NodeContext& c, const List& values) {
  const List string =
      values.holds_strings ? string_list(c, {c.get<std::string>("default_string", kDefaultString)}) : List();
  const List real = float_list({c.get("default_float", -0.0)});
  const List integer = integer_list({c.get<int64_t>("default_int64", -1)});
  c.ignore("default_string");
  const DType dtype = values.elements.dtype;
  const List given =
      tensor_list(c, "default_tensor").value_or(values.holds_strings ? string : (dtype.is_float() ? real : integer));
  if (given.elements.size() != 1 || given.holds_strings != values.holds_strings)
    throw Error(codes::kInvalidModel, {}, "`default_tensor` must be one element of the type of the values");
  return given.elements.get(0).cast(dtype);
}

Exprs look_up(NodeContext& c, const List& keys, const List& values) {
  if (keys.elements.size() != values.elements.size()) {
    throw Error(codes::kInvalidModel, {}, "there are {} for {}", counted(values.elements.size(), "value"),
                counted(keys.elements.size(), "key"));
  }
  if (values.holds_strings) c.give_strings();
  return {mapped_through(input_for(c, keys), keys.elements, values.elements, default_for(c, values))};
}

/// In whichever direction suits the input.
Exprs between(NodeContext& c, const Ints& integers, const Strings& strings) {
  if (c.holds_strings(0)) return look_up(c, string_list(c, strings), integer_list(integers));
  return look_up(c, integer_list(integers), string_list(c, strings));
}

Exprs category_mapper(NodeContext& c) { return between(c, c.get<Ints>("cats_int64s"), c.get<Strings>("cats_strings")); }

Exprs label_encoder_by_position(NodeContext& c) {
  const auto strings = c.get<Strings>("classes_strings");
  return between(c, axes_from(0, static_cast<int>(strings.size())), strings);
}

/// The one attribute that starts with `prefix`.
List listed(NodeContext& c, const std::string& prefix) {
  std::vector<List> given;
  if (const auto integers = c.find<Ints>(prefix + "_int64s")) given.push_back(integer_list(*integers));
  if (const auto reals = c.find<Reals>(prefix + "_floats")) given.push_back(float_list(*reals));
  if (const auto strings = c.find<Strings>(prefix + "_strings")) given.push_back(string_list(c, *strings));
  if (const auto tensor = tensor_list(c, prefix + "_tensor")) given.push_back(*tensor);
  if (given.size() == 1) return given[0];
  throw Error(codes::kInvalidModel, {}, "exactly one attribute must list the {}, but {} do", prefix, given.size());
}

Exprs label_encoder(NodeContext& c) {
  const List keys = listed(c, "keys");
  return look_up(c, keys, listed(c, "values"));
}

/// `positions`, of which none may be `absent`.
Term checked_known(const Term& positions, const Term& categories, int64_t absent) {
  KernelBuilder k;
  const Array found = k.read("positions", positions);
  const Array given = k.read("categories", categories);
  const Array known = k.compute("known", found.shape(), [&](Indices i) {
    return checked(found[i] < absent, found[i], codes::kInvalidArgument,
                   "the category {} is not listed, and `zeros` is 0", {cast(kInt64, given[i])});
  });
  return {positions.graph(), positions.graph().run(k, "check", {known.buffer()})[0]};
}

Exprs one_hot_encoder(NodeContext& c) {
  const bool holds_strings = c.holds_strings(0);
  const List categories =
      holds_strings ? string_list(c, c.get<Strings>("cats_strings")) : integer_list(c.get<Ints>("cats_int64s"));
  const int64_t count = categories.elements.size();
  const Term given = c.term(0);
  const Term x = given.astype(categories.elements.dtype);
  const List numbers = integer_list(axes_from(0, static_cast<int>(count)));
  Term positions = mapped_through(x, categories.elements, numbers.elements, {kInt64, count});
  if (given.dtype().is_float()) positions = Term::scalar(c.graph(), count).where(given.op("isnan"), positions);
  if (!c.flag("zeros", true)) positions = checked_known(positions, x, count);
  return {positions.unsqueeze(x.rank()).with("equal", Term::iota(c.graph(), count)).astype(kFloat32)};
}

}  // namespace

std::span<const Translator> ml_encoder_translators() {
  static const Translator translators[] = {
      {"CategoryMapper", 1, category_mapper, kMl},
      {"LabelEncoder", 1, label_encoder_by_position, kMl},
      {"LabelEncoder", 2, label_encoder, kMl},
      {"OneHotEncoder", 1, one_hot_encoder, kMl},
  };
  return translators;
}

}  // namespace relaxc::onnx
