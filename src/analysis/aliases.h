#pragma once

#include <unordered_map>

#include "ir/module.h"
#include "support/function_ref.h"

namespace relaxc {

/// Sorts the variables of a function into classes that may share memory. Two variables are in different classes only if
/// they are known not to, except that the parameters are taken to be distinct.
class Aliases {
 public:
  /// `module` has the functions that it calls.
  Aliases(const Function& function, const Module& module);

  /// One variable that stands for the whole class.
  Var representative(const Var& var) const;
  /// Whether the memory may change after it is first filled, by a call in place or by code that cannot be seen.
  bool may_be_written(const Var& var) const { return written_.contains(representative(var)); }
  /// Whether the memory may be reached from outside the sequence that made it.
  bool may_escape(const Var& var) const { return escaping_.contains(representative(var)); }
  /// Whether `binding` defines or reads memory that may be written. It can then be neither moved, shared nor folded.
  bool touches_written(const Binding& binding) const;

 private:
  void visit(const Binding& binding, FunctionRef<bool(const CallNode&)> may_write, Vars& written, Vars& escaping);

  mutable std::unordered_map<Var, Var> parents_;
  VarSet written_;
  VarSet escaping_;
};

}  // namespace relaxc
