#pragma once

#include <unordered_map>

#include "ir/stmt.h"
#include "support/function_ref.h"

namespace relaxc {

/// Visits the bodies directly inside `stmt`, in the order in which they run.
void for_each_body(const Stmt& stmt, FunctionRef<void(const Body&)> visit);

/// Visits every statement, each before those inside it.
void walk(const Body& body, FunctionRef<void(const Stmt&)> visit);

/// Visits the expressions that `stmt` itself evaluates: not those of inner statements, nor a block's regions.
void for_each_expr(const Stmt& stmt, FunctionRef<void(const PrimExpr&)> visit);

/// Visits every node of every expression that `body` evaluates.
void walk_exprs(const Body& body, FunctionRef<void(const PrimExpr&)> visit);

/// Whether `expr` is a call that may do anything: not a mere hint such as `likely` or `assume`.
bool is_opaque_call(const PrimExpr& expr);

/// Rebuilds TensorIR. As it stands it applies `vars` and `buffers`; passes override the parts that they change.
class StmtMutator {
 public:
  virtual ~StmtMutator() = default;

  PrimFunc mutate(const PrimFunc& func);
  Body mutate(const Body& body);
  PrimExprs mutate(const PrimExprs& exprs);
  /// A null expression stays null.
  virtual PrimExpr mutate(const PrimExpr& expr);

  /// Replacements for uses. Definitions are added as they are met, if they change.
  Substitution vars;
  std::unordered_map<Buffer, Buffer> buffers;
  /// Whether to define a new variable or buffer in place of each that is defined, so that code can be copied.
  bool refreshes = false;

 protected:
  /// Appends what takes the place of `stmt`.
  virtual void visit(const Stmt& stmt, Body& out) { out.push_back(mutate_parts(stmt)); }

  Stmt mutate_parts(const Stmt& stmt);
  PrimVar define(const PrimVar& var);
  Buffer define(const Buffer& buffer, bool defines_data);
  Buffer use(const Buffer& buffer) const;
  Region mutate(const Region& region);

 private:
  void mutate_block(BlockStmt& block);
  /// Defines the variables that take their values from whatever `buffer` is matched with.
  void define_matched_vars(const Buffer& buffer);
};

/// A copy of `body` with `vars` substituted and everything that it defines made anew.
Body instantiate(const Body& body, Substitution vars, std::unordered_map<Buffer, Buffer> buffers = {});

}  // namespace relaxc
