#pragma once

#include <nanobind/nanobind.h>

#include "bridge.h"
#include "ir/builder.h"

// Pieces of IR as the arguments and results of bound functions. None stands for a null handle.

namespace relaxc::python {

/// A `tir.PrimExpr`. "casters.h" takes a bare `PrimExpr` as importers have it.
struct Prim {
  PrimExpr expr;
};

/// The native part of a `BlockBuilder`.
using SharedBuilder = std::shared_ptr<Builder>;

inline bool read(const Meta& meta, Prim& prim) {
  if (const auto* expr = meta.as<PrimExpr>()) prim.expr = *expr;
  if (const auto* number = meta.as<int64_t>()) prim.expr = *number;
  return prim.expr || meta.is_none();
}

template <class T>
bool read(const Meta& meta, T& value) {
  const T* found = nullptr;
  if constexpr (std::same_as<T, Type> || std::same_as<T, Buffer> || std::same_as<T, Expr>) {
    found = meta.as<T>();
  } else if constexpr (std::convertible_to<T, Expr>) {
    const Expr* expr = meta.as<Expr>();
    value = expr ? (*expr)->as<std::remove_cvref_t<decltype(*value)>>() : nullptr;
    return static_cast<bool>(value);
  } else {
    found = boxed<T>(meta);
  }
  if (found) value = *found;
  return found != nullptr;
}

inline Meta written(const Prim& prim) { return or_none(prim.expr); }

template <class T>
Meta written(const T& value) {
  if constexpr (std::same_as<T, Type> || std::same_as<T, Buffer> || std::convertible_to<T, Expr>) {
    return or_none(value);
  } else {
    return box(value);
  }
}

template <class T>
concept Ir =
    std::same_as<T, Prim> || std::same_as<T, Expr> || std::same_as<T, Var> || std::same_as<T, Call> ||
    std::same_as<T, Function> || std::same_as<T, PrimFunc> || std::same_as<T, Type> || std::same_as<T, Buffer> ||
    std::same_as<T, Module> || std::same_as<T, BindingBlock> || std::same_as<T, SharedBuilder>;

/// A Python function's result as a `T`. Raises an `Error` that says it should have been `wanted`.
template <class T>
T result_as(nb::handle result, std::string_view wanted) {
  T value;
  if (!nb::try_cast(result, value)) throw script::wrong_value(wanted, from_python(result));
  return value;
}

}  // namespace relaxc::python

template <relaxc::python::Ir T>
struct nanobind::detail::type_caster<T> {
  NB_TYPE_CASTER(T, const_name("Node"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    return relaxc::python::read(relaxc::python::from_python(source), value);
  }
  static handle from_cpp(const T& ir, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return relaxc::python::meta_to_python(relaxc::python::written(ir)).release();
  }
};
