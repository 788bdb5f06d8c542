#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/module.h"

namespace relaxc {

/// How variables that are used but not defined are compared.
enum class FreeVars : uint8_t { kByIdentity, kPaired };

/// Whether two pieces of IR are the same once their bound variables are paired up.
///
/// Source spans and the names of variables, buffers and blocks are ignored, so a module equals its printed and
/// reparsed copy. No algebra is applied: `n + 1` differs from `1 + n`; ask the `Analyzer` for that. Floats compare by
/// bits. Time is linear in the nodes, and stack use does not grow with length.
bool structural_equal(const Module& a, const Module& b);
bool structural_equal(const Expr& a, const Expr& b, FreeVars free_vars = FreeVars::kByIdentity);
bool structural_equal(const Type& a, const Type& b, FreeVars free_vars = FreeVars::kByIdentity);
bool structural_equal(const Body& a, const Body& b, FreeVars free_vars = FreeVars::kByIdentity);
bool structural_equal(const AttrValue& a, const AttrValue& b);
/// Either may be null.
bool same_device(const Ref<VDevice>& a, const Ref<VDevice>& b);

/// Equal for things that are structurally equal.
uint64_t structural_hash(const Module& module);
uint64_t structural_hash(const Expr& expr, FreeVars free_vars = FreeVars::kByIdentity);

/// For keying a hash table by structure.
struct StructuralHash {
  size_t operator()(const Expr& expr) const { return structural_hash(expr); }
};
struct StructuralEqual {
  bool operator()(const Expr& a, const Expr& b) const { return structural_equal(a, b); }
};

/// Where two programs first differ: "function `main`, binding `y`", and the place in each.
struct Difference {
  std::string where;
  Span first;
  Span second;
};
std::optional<Difference> first_difference(const Module& a, const Module& b);
std::optional<Difference> first_difference(const Expr& a, const Expr& b, FreeVars free_vars = FreeVars::kByIdentity);

}  // namespace relaxc
