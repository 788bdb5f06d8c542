#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/module.h"
#include "support/function_ref.h"

// Who uses what. A variable or symbol that appears in a type counts as used, as much as one that is an operand.

namespace relaxc {

struct UseVisitor {
  FunctionRef<void(const Var&)> on_var;
  FunctionRef<void(const PrimVar&)> on_symbol;
};

/// Reports each mention of a variable or symbol inside, in order, whether it is defined there or outside. A variable's
/// own definition is not a mention; a symbol's is.
void for_each_use(const Expr& expr, const UseVisitor& visitor);
void for_each_use(const Binding& binding, const UseVisitor& visitor);
void for_each_use(const Type& type, const UseVisitor& visitor);

/// As `for_each_use`, for the variables alone.
template <class Node>
void for_each_var_use(const Node& node, FunctionRef<void(const Var&)> on_var) {
  for_each_use(node, {on_var, [](const PrimVar&) {}});
}

/// The parameters and the variables of bindings inside `expr`, in order of definition.
Vars bound_vars(const Expr& expr);
/// The variables that `expr` uses but does not define, in order of first use.
Vars free_vars(const Expr& expr);
/// The symbols that `expr` mentions, in order of first mention.
PrimExprs mentioned_symbols(const Expr& expr);

/// How often each variable is used inside `expr`.
std::unordered_map<Var, int> count_uses(const Expr& expr);

/// Whether a packed call of `callee` runs a public PrimFunc of `module`, which it looks for before the registry.
bool names_kernel(const Module& module, const ExternFuncNode& callee);

/// The globals that `expr` refers to, in order of first use.
std::vector<std::string> referenced_globals(const Expr& expr);
/// The functions that can be reached from `roots` by one reference or more.
std::unordered_set<std::string> reachable_functions(const Module& module, const std::vector<std::string>& roots);

/// The sets of functions that call each other, or themselves, in a cycle.
std::vector<std::vector<std::string>> recursive_groups(const Module& module);

}  // namespace relaxc
