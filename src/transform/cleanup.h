#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "support/function_ref.h"

// Steps that several passes end with.

namespace relaxc {

/// Drops the pure bindings that nothing uses, but for those that `is_kept`. A cast stays if it defines a symbol that is
/// used.
Function remove_dead_bindings(const Function& function, FunctionRef<bool(const Binding&)> is_kept);
/// Keeps each binding that `may_hide_effect`.
Function remove_dead_bindings(const Function& function);

/// Makes each variable of a dataflow block an output exactly if it is used outside, and every other variable ordinary.
/// A pass that moves bindings between blocks can ignore the difference and finish with this.
Function settle_dataflow_scopes(const Function& function);

/// A copy that shares no variable or symbol with `function`, which must define all that it uses.
Function with_fresh_definitions(const Function& function);

/// Removes those of `candidates` that are private and that nothing refers to any more.
Module remove_if_unused(Module module, const std::vector<std::string>& candidates);

/// The symbols that `function` mentions but that neither its parameters nor its casts can define.
PrimExprs undefined_symbols(const Function& function);

}  // namespace relaxc
