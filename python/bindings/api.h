#pragma once

#include <string>
#include <vector>

#include "script/meta/builtin.h"
#include "script/meta/convert.h"

// What the Python package can ask of the IR. It is declared as the functions of `R` and `T` are, on the values of the
// script evaluator, so one set of conversions serves scripts and hand-built IR. None of it depends on Python itself.

namespace relaxc::python {

using script::Bound;
using script::Evaluator;
using script::Namespace;
using Meta = script::Value;

/// The block of a `BlockRealize`. Both are one statement here.
struct BlockOnly {
  Stmt stmt;
};

template <class T>
Meta box(T value) {
  return script::make_item<script::Boxed<T>>(std::move(value), "a piece of IR");
}

template <class T>
const T* boxed(const Meta& value) {
  const auto* item = value.as<script::Boxed<T>>();
  return item ? &item->value : nullptr;
}

template <class T>
const T& unbox(const Meta& value, std::string_view wanted) {
  if (const T* content = boxed<T>(value)) return *content;
  throw script::wrong_value(wanted, value);
}

/// `value` as the Relax node `Node`.
template <class Node>
Ref<Node> to_node(const Meta& value, std::string_view wanted) {
  const Expr* expr = value.as<Expr>();
  if (!expr || !(*expr)->is<Node>()) throw script::wrong_value(wanted, value);
  return (*expr)->as<Node>();
}

/// None for a null handle.
template <class Handle>
Meta or_none(const Handle& handle) {
  return handle ? Meta(handle) : Meta();
}

template <class Range>
Meta boxes(const Range& items) {
  script::Values values;
  for (const auto& item : items) values.push_back(box(item));
  return script::list_of(std::move(values));
}

inline Var to_var(const Meta& value) { return to_node<VarNode>(value, "a Relax variable"); }
PrimVar to_symbol(Evaluator& e, const Meta& value);
/// None is the empty span.
Span to_span(const Meta& value);
/// None for the empty span.
inline Meta from_span(const Span& span) { return span ? box(span) : Meta(); }
/// A module, or a function as a module of its own.
Module to_module(const Meta& value);
Meta from_attr(const AttrValue& value);

using Fields = std::vector<std::pair<std::string, Meta>>;

/// The Python class that stands for `value`, as "relax.Call". Empty if it is not IR.
std::string class_of(const Meta& value);
/// By TVM's names.
Fields fields_of(const Meta& value);
/// Raises an `Error` if `value` is nested too deeply, or is too large when written out, for the compiler to walk.
void check_extent(const Meta& value);

// relax_nodes.cpp and tir_nodes.cpp
std::string relax_class_of(const Meta& value);
std::string tir_class_of(const Meta& value);
Fields relax_fields_of(const Meta& value);
Fields tir_fields_of(const Meta& value);
void add_relax_constructors(Namespace& api);
void add_tir_constructors(Namespace& api);

void add_modules(Namespace& api);
void add_analyses(Namespace& api);
void add_builder(Namespace& api);

Namespace api();

}  // namespace relaxc::python
