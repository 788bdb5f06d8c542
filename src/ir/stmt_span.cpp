#include "ir/stmt_span.h"

namespace relaxc {
namespace {

template <class... Kinds>
Stmt copy_at(const Stmt& stmt, const Span& span) {
  Stmt result;
  const auto copy = [&]<class Kind>(const Kind* node) {
    if (node) result = edit(*node, [&](Kind& each) { each.span = span; });
  };
  (copy(stmt->as<Kinds>()), ...);
  RELAXC_ASSERT(result);
  return result;
}

}  // namespace

Stmt with_span(const Stmt& stmt, const Span& span) {
  return copy_at<StoreStmt, LetStmt, BufferStmt, EvaluateStmt, AssertStmt, ForStmt, WhileStmt, IfStmt, AttrStmt,
                 BlockStmt, JumpStmt>(stmt, span);
}

}  // namespace relaxc
