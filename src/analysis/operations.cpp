#include "analysis/operations.h"

namespace relaxc {
namespace {

constexpr std::string_view kOperations = "relaxc.operations";

}  // namespace

Body with_operations(const PrimExpr& count, Body body) {
  if (body.empty()) return body;
  AttrStmt note;
  note.node = 0;
  note.key = kOperations;
  note.value = count;
  note.body = std::move(body);
  return {make(std::move(note))};
}

PrimExpr stated_operations(const PrimFuncNode& func) {
  const AttrStmt* note = func.body.size() == 1 ? func.body[0]->as<AttrStmt>() : nullptr;
  return note && note->key == kOperations && note->value->dtype == kInt64 ? note->value : PrimExpr();
}

}  // namespace relaxc
