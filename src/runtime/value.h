#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "support/tensor.h"

namespace relaxc {

class Value;
using Values = std::vector<Value>;
using Arguments = std::span<const Value>;

/// Anything that can be called: a registered function, a compiled one or a closure.
using Callable = std::function<Value(Arguments)>;

/// A value of the host language that compiled code only passes along.
struct Opaque {
  std::shared_ptr<void> object;
};

/// A Relax value at run time. Copies are cheap and share their contents.
class Value {
 public:
  /// Null.
  Value() = default;
  Value(Tensor tensor) : value_(std::move(tensor)) {}
  Value(Extents shape) : value_(std::move(shape)) {}
  Value(Scalar scalar) : value_(scalar) {}
  Value(DType dtype) : value_(dtype) {}
  Value(Bytes storage) : value_(std::move(storage)) {}
  Value(Opaque object) : value_(std::move(object)) {}
  Value(std::string text) : value_(std::make_shared<const std::string>(std::move(text))) {}
  /// A tuple.
  explicit Value(Values fields) : value_(std::make_shared<const Values>(std::move(fields))) {}
  explicit Value(Callable function) : value_(std::make_shared<const Callable>(std::move(function))) {}

  bool is_null() const { return value_.index() == 0; }

  /// The value if it is a `T`, else null. `T` is any type that a constructor takes.
  template <class T>
  const T* as() const {
    if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Values> || std::is_same_v<T, Callable>) {
      const auto* shared = std::get_if<std::shared_ptr<const T>>(&value_);
      return shared ? shared->get() : nullptr;
    } else {
      return std::get_if<T>(&value_);
    }
  }

  // Each raises an `Error` if the value is of another kind.
  const Tensor& tensor() const { return expect<Tensor>("a tensor"); }
  const Extents& shape() const { return expect<Extents>("a shape"); }
  const Scalar& scalar() const { return expect<Scalar>("a prim value"); }
  DType dtype() const { return expect<DType>("a dtype"); }
  const Bytes& storage() const { return expect<Bytes>("storage"); }
  const std::string& string() const { return expect<std::string>("a string"); }
  const Values& tuple() const { return expect<Values>("a tuple"); }
  const Callable& function() const { return expect<Callable>("a function"); }
  /// The truth of a prim value, or of a tensor with one element.
  bool truth() const;

 private:
  template <class T>
  const T& expect(std::string_view wanted) const {
    const T* value = as<T>();
    if (!value) fail_to_be(wanted);
    return *value;
  }
  [[noreturn]] void fail_to_be(std::string_view wanted) const;

  std::variant<std::monostate, Tensor, Extents, Scalar, DType, Bytes, Opaque, std::shared_ptr<const std::string>,
               std::shared_ptr<const Values>, std::shared_ptr<const Callable>>
      value_;
};

/// What kind of value it is, for messages: "a tensor of float32 with shape (2, 3)".
std::string describe(const Value& value);
/// Its contents, as `R.print` shows them.
std::string to_string(const Value& value);

}  // namespace relaxc
