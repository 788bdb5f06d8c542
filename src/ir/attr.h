#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "arith/prim_expr.h"
#include "support/dtype.h"
#include "support/tensor.h"

namespace relaxc {

class AttrValue;
using AttrList = std::vector<AttrValue>;
using Ints = std::vector<int64_t>;

/// Values by name, kept sorted so that their order never matters.
class Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs();
  Attrs(std::initializer_list<Entry> entries);
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(Attrs other) noexcept;
  ~Attrs();

  /// None if there is no such entry.
  const AttrValue& operator[](std::string_view name) const;
  bool contains(std::string_view name) const;
  /// Whether the entry is there and is true or a non-zero integer.
  bool flag(std::string_view name) const;
  void set(std::string_view name, AttrValue value);
  void erase(std::string_view name);

  bool empty() const;
  const Entry* begin() const;
  const Entry* end() const;

 private:
  std::vector<Entry> entries_;
};

/// `lambda i, j: (j, i // 4, i % 4)`.
struct IndexMap : Object {
  PrimExprs inputs;
  PrimExprs outputs;
  /// Null unless the user gave one.
  Ref<IndexMap> inverse;
};

/// The value of an attribute of a call, function, module, loop or block.
class AttrValue {
 public:
  /// None.
  AttrValue() = default;
  AttrValue(bool value) : value_(value) {}
  template <std::integral T>
  AttrValue(T value) : value_(static_cast<int64_t>(value)) {}
  AttrValue(double value) : value_(value) {}
  AttrValue(std::string value) : value_(std::move(value)) {}
  AttrValue(const char* value) : value_(std::string(value)) {}
  AttrValue(DType value) : value_(value) {}
  AttrValue(PrimExpr value) : value_(std::move(value)) {}
  AttrValue(Ref<IndexMap> value) : value_(std::move(value)) {}
  AttrValue(Tensor value) : value_(std::make_shared<const Tensor>(std::move(value))) {}
  AttrValue(Attrs value) : value_(std::move(value)) {}
  template <class T>
  AttrValue(const std::vector<T>& items) : value_(AttrList(items.begin(), items.end())) {}
  template <class T>
  AttrValue(const std::optional<T>& value) : AttrValue(value ? AttrValue(*value) : AttrValue()) {}

  bool is_none() const { return value_.index() == 0; }
  /// The value if it is exactly a `T`, else null. `T` is bool, int64_t, double, std::string, DType, PrimExpr,
  /// Ref<IndexMap>, Tensor, Attrs or AttrList.
  template <class T>
  const T* as() const {
    if constexpr (std::same_as<T, Tensor>) {
      const auto* tensor = std::get_if<std::shared_ptr<const Tensor>>(&value_);
      return tensor ? tensor->get() : nullptr;
    } else {
      return std::get_if<T>(&value_);
    }
  }
  /// The value of a bool, an integer or a constant integer expression.
  std::optional<int64_t> as_int() const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, DType, PrimExpr, Ref<IndexMap>,
               std::shared_ptr<const Tensor>, Attrs, AttrList>
      value_;
};

/// For messages.
std::string to_string(const AttrValue& value);

/// Attributes that mean something to the compiler.
namespace attr {
inline constexpr std::string_view kGlobalSymbol = "global_symbol";
inline constexpr std::string_view kForcePure = "relax.force_pure";
inline constexpr std::string_view kPrimitive = "Primitive";
inline constexpr std::string_view kNumInput = "num_input";
inline constexpr std::string_view kOpPattern = "op_pattern";
inline constexpr std::string_view kNoAlias = "tir.noalias";
inline constexpr std::string_view kIsScheduled = "tir.is_scheduled";
/// On a PrimFunc: every access is known to be in range, so none needs a check.
inline constexpr std::string_view kInBounds = "relaxc.in_bounds";
/// On a PrimFunc: a user has chosen the order of its loops, so it is neither fused nor planned anew.
inline constexpr std::string_view kKeepsLoops = "relaxc.keeps_loops";
/// On a Relax function: the names that callers know its results by.
inline constexpr std::string_view kResultNames = "relaxc.result_names";
/// On a Relax function: the names of the parameters that callers give up, to be updated in place.
inline constexpr std::string_view kState = "relaxc.state";
/// What `PlaceInPlace` makes of that: for each, its position, that of the result which it becomes, and the updated
/// axis.
inline constexpr std::string_view kTied = "relaxc.tied";
}  // namespace attr

}  // namespace relaxc
