#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/equal.h"
#include "ir/module.h"

namespace relaxc {

/// Makes Relax in normal form: nested calls are hoisted into bindings, types are inferred, and blocks are merged.
/// A call that its operator rejects raises an `Error` and leaves the builder usable. Other faults, such as an unbound
/// variable, are left for the checker.
///
///     builder.begin_sequence({x});
///     const Var y = builder.emit(call_op("add", {x, call_op("exp", {x})}));
///     const Function f = builder.end_function({x}, y);
class Builder {
 public:
  explicit Builder(Module module = {}) : module_(std::move(module)) {}

  Module& module() { return module_; }
  /// Adds a private function under a name like `hint`, unless an equal one was added before. Returns its global.
  Expr add_function(const std::string& hint, const Expr& function);

  /// Opens a function's body or a branch. `params` define their symbols in it.
  void begin_sequence(const Vars& params = {});
  /// Its type mentions nothing that was defined inside it, except by `params`.
  Expr end_sequence(const Expr& result, Span span = {});
  /// Closes a sequence as a function. A `result_type` that is a base of the body's type, or null, is replaced by that.
  Function end_function(Vars params, const Expr& result, const Type& result_type = {}, bool pure = true,
                        Attrs attrs = {}, Span span = {});
  /// Drops the innermost sequence, after an error.
  void abandon_sequence();

  void begin_dataflow();
  void end_dataflow();
  bool in_dataflow() const;

  /// `expr` with leaves as its operands, and typed. What had to be hoisted out of it is emitted.
  Expr normalize(const Expr& expr);
  /// `expr` normalised, and bound to a new variable unless it is a leaf.
  Expr leaf(const Expr& expr);

  /// Binds a new variable, which in a dataflow block is a dataflow variable.
  Var emit(const Expr& value, std::string name = {});
  /// Binds a new variable that outlives the dataflow block.
  Var emit_output(const Expr& value, std::string name = {});
  Var match_cast(const Expr& value, const Type& type, std::string name = {});
  /// Appends a binding exactly as it is.
  void append(Binding binding);

  /// The value that `expr` was bound to, if it is a variable whose value can still be used here. Else null.
  Expr value_of(const Expr& expr) const;
  bool is_defined(const PrimVar& symbol) const;

  /// The place of whatever is emitted without one.
  void set_span(Span span) { span_ = std::move(span); }
  const Span& span() const { return span_; }

 private:
  friend class Mutator;

  struct Sequence {
    std::vector<BindingBlock> blocks;
    bool in_dataflow = false;
    /// Those that it defines, by its parameters or its casts.
    PrimVarSet symbols;
    PrimVarSet cast_symbols;
    VarSet vars;
  };

  /// Binds a value that is in normal form.
  Var bind(const Expr& value, std::string name, bool is_dataflow, const Type& cast = {});
  /// `end_sequence`, for a result that is a typed leaf.
  Expr close_sequence(const Expr& result, Span span);
  Sequence& current();

  Module module_;
  std::vector<Sequence> sequences_;
  std::unordered_map<Var, Expr> values_;
  std::unordered_map<Expr, std::string, StructuralHash, StructuralEqual> added_;
  NameSupply function_names_;
  bool knows_function_names_ = false;
  Span span_;
};

/// The type of a function's result, given its annotation (or null) and the type of its body.
Type settle_result_type(const Type& annotation, const Type& body);

}  // namespace relaxc
