#include "runtime/value.h"

#include "support/codes.h"

namespace relaxc {

bool Value::truth() const {
  if (const auto* prim = as<Scalar>()) return !prim->is_zero();
  const auto* flag = as<Tensor>();
  if (!flag || flag->size() != 1) fail_to_be("a condition with one element");
  return !flag->get(0).is_zero();
}

void Value::fail_to_be(std::string_view wanted) const {
  throw Error(codes::kTypeMismatch, {}, "expected {}, but got {}", wanted, describe(*this));
}

std::string describe(const Value& value) {
  if (const auto* tensor = value.as<Tensor>())
    return strf("a tensor of {} with shape {}", tensor->dtype, tensor->shape);
  if (const auto* shape = value.as<Extents>()) return strf("the shape {}", *shape);
  if (const auto* scalar = value.as<Scalar>()) return strf("the {} {}", scalar->dtype, *scalar);
  if (const auto* fields = value.as<Values>()) return "a tuple of " + counted(fields->size(), "field");
  if (value.as<DType>()) return "a dtype";
  if (value.as<Bytes>()) return "storage";
  if (value.as<std::string>()) return "a string";
  if (value.as<Callable>()) return "a function";
  return value.is_null() ? "None" : "an object";
}

std::string to_string(const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return to_string(*tensor);
  if (const auto* shape = value.as<Extents>()) return strf("[{}]", join(*shape));
  if (const auto* scalar = value.as<Scalar>()) return to_string(*scalar);
  if (const auto* dtype = value.as<DType>()) return to_string(*dtype);
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* fields = value.as<Values>()) return tuple_text(*fields);
  return describe(value);
}

}  // namespace relaxc
