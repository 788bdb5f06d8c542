#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attr.h"
#include "ir/expr.h"

// The operator record. An operator is one `OpDef` in its family's table in src/ops; the parser, the printer, the
// checker, the evaluator and the compiler all work from that entry.

namespace relaxc {

class Builder;
class GradientContext;
class LoopContext;
class TypeContext;

enum class Effect : uint8_t {
  kPure,
  /// Pure as far as the language goes, but each call gives new memory, so two calls are never merged or folded.
  kAllocating,
  kImpure,
};

/// What passes need to know of an operator, beyond its type rule and its definition.
enum class Trait : uint8_t {
  kNone,
  /// Each element of the result follows from those that broadcasting puts at its position.
  kElementwise,
  /// It treats all axes alike but the one that its attribute `axis` names.
  kAlongAxis,
  /// It picks elements of its first argument by indices that are data.
  kLooksUp,
  /// Its attribute `layout`, and `out_layout` if it has one, say where its channels are.
  kLaidOut,
  kConvolution,
  /// Its result may share the memory of its first argument.
  kView,
  /// It hands its arguments to a function.
  kCallsOut,
};

/// One parameter of an operator as a script calls it: an input, an attribute or the type arguments.
struct Param {
  /// What the parameter holds, and so how a script's value is converted.
  enum class Kind : uint8_t {
    // Inputs. Each also takes any Relax expression as it is.
    kExpr,    ///< Only an expression.
    kLeaf,    ///< A number becomes a prim value, a string a string, a tuple a tuple of these.
    kShape,   ///< A sequence of extents, or a single one, becomes a shape.
    kTuple,   ///< Like kLeaf, but a list is a tuple too, and a value that is not a tuple becomes a tuple of one.
    kDType,   ///< A string becomes a dtype.
    kExtern,  ///< A string names an extern function.
    kRest,    ///< `*args`: all remaining positional arguments, each as kLeaf. Later parameters are keyword-only.
    /// One type or a list of them, which become the call's type arguments.
    kTypes,
    /// As kTypes, but a list of several becomes one tuple type. Only tensors with a known shape are allowed.
    kOutType,
    // Attributes.
    kBoolAttr,
    kIntAttr,
    kFloatAttr,
    kStringAttr,
    kDTypeAttr,  ///< None is stored as void.
    kIntsAttr,   ///< A single integer is stored as a list of one.
    kFloatsAttr,
    kIndexMapAttr,
    kAnyAttr,
  };

  std::string_view name;
  Kind kind = Kind::kExpr;
  /// Missing for a required parameter. An optional input whose default is None is left out of the call's arguments,
  /// so only the last inputs can be like that.
  std::optional<AttrValue> fallback;

  Param(const char* name, Kind kind = Kind::kExpr, std::optional<AttrValue> fallback = std::nullopt)
      : name(name), kind(kind), fallback(std::move(fallback)) {}

  bool is_input() const { return kind <= Kind::kRest; }
  bool is_attr() const { return kind >= Kind::kBoolAttr; }
  /// Whether None is a value that it can take.
  bool is_nullable() const { return fallback && fallback->is_none(); }
};

inline Param optional_input(const char* name, Param::Kind kind = Param::Kind::kExpr) {
  return {name, kind, AttrValue()};
}

/// How an attribute of the C++ type `T` is declared and read.
template <class T>
struct AttrTraits;

template <class T, Param::Kind K>
struct PlainAttrTraits {
  static constexpr Param::Kind kKind = K;
  static T read(const AttrValue& value) { return *value.as<T>(); }
};

template <class T, Param::Kind K>
struct ListAttrTraits {
  static constexpr Param::Kind kKind = K;
  static std::vector<T> read(const AttrValue& value) {
    std::vector<T> items;
    for (const AttrValue& item : *value.as<AttrList>()) items.push_back(*item.as<T>());
    return items;
  }
};

// clang-format off
template <> struct AttrTraits<bool> : PlainAttrTraits<bool, Param::Kind::kBoolAttr> {};
template <> struct AttrTraits<int64_t> : PlainAttrTraits<int64_t, Param::Kind::kIntAttr> {};
template <> struct AttrTraits<double> : PlainAttrTraits<double, Param::Kind::kFloatAttr> {};
template <> struct AttrTraits<std::string> : PlainAttrTraits<std::string, Param::Kind::kStringAttr> {};
template <> struct AttrTraits<DType> : PlainAttrTraits<DType, Param::Kind::kDTypeAttr> {};
template <> struct AttrTraits<Ref<IndexMap>> : PlainAttrTraits<Ref<IndexMap>, Param::Kind::kIndexMapAttr> {};
template <> struct AttrTraits<Ints> : ListAttrTraits<int64_t, Param::Kind::kIntsAttr> {};
template <> struct AttrTraits<std::vector<double>> : ListAttrTraits<double, Param::Kind::kFloatsAttr> {};
// clang-format on

template <>
struct AttrTraits<AttrValue> {
  static constexpr Param::Kind kKind = Param::Kind::kAnyAttr;
  static AttrValue read(const AttrValue& value) { return value; }
};

template <class T>
struct AttrTraits<std::optional<T>> {
  static constexpr Param::Kind kKind = AttrTraits<T>::kKind;
  static std::optional<T> read(const AttrValue& value) {
    return value.is_none() ? std::nullopt : std::optional<T>(AttrTraits<T>::read(value));
  }
};

/// A typed attribute: listed in `OpDef::params`, and read with `of`. An `std::optional` one defaults to None.
template <class T>
struct Attr : Param {
  explicit Attr(const char* name) : Param(name, AttrTraits<T>::kKind) {
    if constexpr (requires(T value) { value.has_value(); }) fallback = AttrValue();
  }
  Attr(const char* name, const T& value) : Param(name, AttrTraits<T>::kKind, AttrValue(value)) {}

  T of(const CallNode& call) const { return AttrTraits<T>::read(call.attrs[name]); }
};

using Indices = const PrimExprs&;

struct OpDef {
  /// As written after `R.`: "add", "nn.softmax".
  std::string_view name;
  std::string_view doc;
  /// In the order in which a script passes them.
  std::vector<Param> params;
  Effect effect = Effect::kPure;
  /// Whether keywords that are not in `params` are kept as attributes.
  bool takes_any_attrs = false;
  Trait trait = Trait::kNone;

  /// Optional. The canonical form of a call whose arguments are typed, or null if it has that form already.
  /// Also for names that only stand for other operators, which then need nothing below.
  Expr (*canonical)(TypeContext& context) = nullptr;
  /// The type rule. It rejects bad calls, and records what can only be checked at run time.
  Type (*infer)(TypeContext& context) = nullptr;

  // What the operator computes, in at most one of three ways. With none, the runtime implements it.

  /// One element of the result.
  PrimExpr (*element)(LoopContext& context, Indices indices) = nullptr;
  /// The results as stages of loops.
  void (*loops)(LoopContext& context) = nullptr;
  /// The result in terms of other operators or of kernels. The inputs' shapes are known.
  Expr (*expand)(Builder& builder, const CallNode& call) = nullptr;

  /// Optional. The gradient with respect to each argument. Those that are null or left out are none.
  Exprs (*gradient)(GradientContext& context) = nullptr;

  bool is(Trait wanted) const { return trait == wanted; }
  bool has_loops() const { return element || loops; }
};

/// `given`, converted to the kinds that `op` declares and completed with its defaults.
Attrs complete_attrs(const OpDef& op, const Attrs& given, const Span& span);

/// Raises an `Error` unless `op` takes that many inputs.
void check_input_count(const OpDef& op, size_t count, const Span& span);

}  // namespace relaxc
