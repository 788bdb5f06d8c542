#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace relaxc::script {

class Evaluator;
class Value;
struct Arguments;

/// A parse-time value that is neither a number, a string nor IR. A host's own objects derive from this too.
class Item : public Object {
 public:
  /// For messages: "a list".
  virtual std::string describe() const = 0;
  /// Each of these gives nothing if the item does not support it.
  virtual std::optional<Value> attribute(Evaluator& evaluator, std::string_view name) const;
  virtual std::optional<Value> subscript(Evaluator& evaluator, const Value& index) const;
  virtual std::optional<Value> call(Evaluator& evaluator, const Arguments& arguments) const;
  /// The elements, if it is an array of the host's.
  virtual std::optional<Tensor> as_tensor() const { return std::nullopt; }
  /// What a misspelt attribute may have meant.
  virtual std::vector<std::string> attribute_names() const { return {}; }
  /// Of a lambda. One that takes any number is "*".
  virtual std::optional<std::vector<std::string>> parameter_names() const { return std::nullopt; }
};

/// What an expression in a script evaluates to while it is parsed.
class Value {
 public:
  /// None.
  Value() = default;
  template <std::same_as<bool> T>
  Value(T value) : value_(value) {}
  Value(int64_t value) : value_(value) {}
  /// Only for what does not fit an int64.
  Value(uint64_t value) : value_(value) {}
  Value(double value) : value_(value) {}
  Value(std::string value) : value_(std::move(value)) {}
  Value(PrimExpr value) : value_(std::move(value)) {}
  Value(Buffer value) : value_(std::move(value)) {}
  template <std::derived_from<ExprNode> T>
  Value(Ref<T> value) : value_(Expr(std::move(value))) {}
  template <std::derived_from<TypeNode> T>
  Value(Ref<T> value) : value_(Type(std::move(value))) {}
  template <std::derived_from<Item> T>
  Value(Ref<T> value) : value_(Ref<Item>(std::move(value))) {}

  bool is_none() const { return value_.index() == 0; }
  /// The value if it is a `T`, which is one of the types above or a kind of item. Else null.
  template <class T>
  const T* as() const {
    if constexpr (std::derived_from<T, Item>) {
      const auto* item = std::get_if<Ref<Item>>(&value_);
      return item ? dynamic_cast<const T*>(item->get()) : nullptr;
    } else {
      return std::get_if<T>(&value_);
    }
  }
  /// Of a Python int or bool.
  std::optional<int64_t> as_int() const;
  /// Of any Python number.
  std::optional<double> as_real() const;
  bool is_number() const { return as_real().has_value(); }

 private:
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, PrimExpr, Buffer, Expr, Type, Ref<Item>>
      value_;
};

using Values = std::vector<Value>;

/// A new item with the given fields.
template <class T, class... Fields>
Value make_item(Fields&&... fields) {
  return make(T(std::forward<Fields>(fields)...));
}

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string, Value>> keywords;
};

/// For messages: "the number 3", "`x`", "a list".
std::string describe(const Value& value);

/// Raises an `Error` if `value`, written out in full, is too deep or too large to work with. Naming a value lets a
/// short script double it again and again, so whatever is named is checked.
void check_size(const Value& value);

}  // namespace relaxc::script
