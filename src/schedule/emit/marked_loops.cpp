#include "ir/stmt_traverse.h"
#include "schedule/emit/nests.h"
#include "schedule/vector_loops.h"
#include "support/containers.h"

namespace relaxc {
namespace {

class LoopVectorizer : public StmtMutator {
 public:
  LoopVectorizer(NestBuilder& builder, const Target& target) : builder_(builder), target_(target) {}

 private:
  void visit(const Stmt& stmt, Body& out) override {
    const auto* nest = stmt->as<ForStmt>();
    const std::optional<StoreLoop> simple =
        nest && nest->loop_kind == LoopKind::kVectorized ? as_store_loop(*nest) : std::nullopt;
    if (!simple) return StmtMutator::visit(stmt, out);
    const std::vector<StoreStmt>& stores = simple->stores;
    const int lanes =
        std::ranges::min(mapped(stores, [&](const StoreStmt& s) { return target_.lanes(s.buffer->dtype); }));
    append(out, builder_.vector_loop(simple->axis, 0, lanes, Tail::kNarrow, [&](Vectorizer& vectorizer) {
      return mapped(stores, [&](const StoreStmt& s) { return vectorizer.store(s.buffer, s.indices, s.value, s.mask); });
    }));
  }

  NestBuilder& builder_;
  const Target& target_;
};

}  // namespace

Body with_vectors(NestBuilder& builder, const Stmt& stmt, const Target& target) {
  if (stmt->is<LetStmt>() || stmt->is<BufferStmt>()) return {stmt};
  return LoopVectorizer(builder, target).mutate(Body{stmt});
}

}  // namespace relaxc
