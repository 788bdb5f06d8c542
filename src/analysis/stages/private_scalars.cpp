#include "analysis/stages/private_scalars.h"

#include <algorithm>
#include <optional>

#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

bool reads(const Stmt& stmt, const Buffer& buffer) {
  bool found = false;
  walk_exprs({stmt},
             [&](const PrimExpr& e) { found |= e == buffer->data || (e->buffer && e->buffer->data == buffer->data); });
  return found;
}

bool touches(const Stmt& stmt, const Buffer& buffer) {
  bool found = reads(stmt, buffer);
  walk({stmt}, [&](const Stmt& s) {
    if (const auto* write = s->as<StoreStmt>()) found |= write->buffer->data == buffer->data;
    if (const auto* view = s->as<BufferStmt>()) found |= view->buffer->data == buffer->data;
  });
  return found;
}

/// `body` with `allocation` as deep in it as it can go. Missing if `body` may read what the buffer held before.
std::optional<Body> with_allocation(Body body, const Stmt& allocation) {
  const Buffer& buffer = allocation->to<BufferStmt>().buffer;
  const auto is_user = [&](const Stmt& stmt) { return touches(stmt, buffer); };
  const auto first = std::ranges::find_if(body, is_user);
  if (first == body.end()) return std::nullopt;
  if (const auto* nest = (*first)->as<ForStmt>(); nest && std::none_of(first + 1, body.end(), is_user)) {
    const std::optional<Body> inner = with_allocation(nest->body, allocation);
    const bool bounds_read_it = reads(edit(*nest, [](ForStmt& own) { own.body.clear(); }), buffer);
    if (!inner || bounds_read_it) return std::nullopt;
    *first = edit(*nest, [&](ForStmt& own) { own.body = *inner; });
    return body;
  }
  const auto* write = (*first)->as<StoreStmt>();
  if (!write || write->mask || reads(*first, buffer)) return std::nullopt;
  body.insert(first, allocation);
  return body;
}

}  // namespace

Body with_private_scalars(Body body) {
  for (const Stmt& stmt : Body(body)) {
    const auto* definition = stmt->as<BufferStmt>();
    if (!definition || !definition->allocates ||
        !std::ranges::all_of(definition->buffer->shape, [](const PrimExpr& extent) { return extent.is_int(1); }))
      continue;
    Body rest = body;
    std::erase(rest, stmt);
    body = with_allocation(std::move(rest), stmt).value_or(body);
  }
  return body;
}

}  // namespace relaxc
