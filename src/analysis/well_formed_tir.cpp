#include "analysis/well_formed_tir.h"

#include <unordered_map>

#include "analysis/codes.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr int kMaxNesting = 512;

class PrimFuncChecker {
 public:
  PrimFuncChecker(const PrimFuncNode& func, std::vector<Diagnostic>& found)
      : func_(func), found_(found), span_(&func.span) {}

  void run() {
    for (const PrimParam& param : func_.params) define(param.var);
    for (const PrimParam& param : func_.params) {
      if (param.buffer) define_matched_vars(param.buffer);
    }
    for (const PrimParam& param : func_.params) {
      if (param.buffer) define(param.buffer);
    }
    check(func_.body);
  }

 private:
  struct Definition {
    bool is_live = true;
    bool is_reported = false;
    /// For a loop's variable, the number of blocks with axes around the loop.
    std::optional<int> loop_level;
  };

  void report(const Error& error) { append(found_, error.diagnostics()); }

  template <class Node>
  bool present(const Node& node) {
    if (!node) report(Error(codes::kIncompleteNode, *span_, "a statement lacks one of its parts"));
    return bool(node);
  }

  /// What `inside` defines ends with it.
  void scoped(FunctionRef<void()> inside) {
    const size_t before = live_.size();
    inside();
    for (; live_.size() > before; live_.pop_back()) live_.back()->is_live = false;
  }

  bool is_live(const Object* node) const {
    const Definition* definition = find_in(definitions_, node);
    return definition && definition->is_live;
  }

  Definition& define(const Object* node, const std::string& name, bool may_repeat) {
    const auto [entry, is_new] = definitions_.try_emplace(node);
    Definition& definition = entry->second;
    if (!is_new && !may_repeat && !definition.is_reported) {
      report(Error(codes::kRedefinedVariable, *span_, "`{}` is defined more than once", name));
    }
    if (is_new || !std::exchange(definition.is_live, true)) live_.push_back(&definition);
    return definition;
  }

  Definition* define(const PrimVar& var, bool may_repeat = false) {
    return present(var.is_var()) ? &define(var.get(), var->text, may_repeat) : nullptr;
  }

  /// Checks the description of `buffer`, whose data is defined already, and defines it.
  void define(const Buffer& buffer) {
    check(buffer->data);
    check_integers(buffer->shape, "an extent");
    check_integers(buffer->strides, "a stride");
    if (buffer->elem_offset) check_integers({buffer->elem_offset}, "an offset");
    if (!buffer->strides.empty() && buffer->strides.size() != buffer->shape.size()) {
      report(Error(codes::kRankMismatch, buffer->span.or_else(*span_), "`{}` has rank {}, but {}", buffer->name,
                   buffer->shape.size(), counted(buffer->strides.size(), "stride")));
    }
    define(buffer.get(), buffer->name, false);
  }

  void define_matched_vars(const Buffer& buffer) {
    PrimExprs parts = concatenated(buffer->shape, buffer->strides);
    parts.insert(parts.end(), {buffer->elem_offset, buffer->data});
    for (const PrimExpr& part : parts) {
      if (part.is_var() && !is_live(part.get())) define(part, true);
    }
  }

  /// Reports each variable or buffer once.
  void use(const Object* node, const std::string& name, Code code) {
    const auto [entry, is_unknown] = definitions_.try_emplace(node, Definition{.is_live = false});
    Definition& definition = entry->second;
    const bool crosses_block = definition.loop_level.value_or(level_) < level_;
    if ((definition.is_live && !crosses_block) || std::exchange(definition.is_reported, true)) return;
    if (definition.is_live) {
      report(Error(codes::kLoopVariableInBlock, *span_, "the loop variable `{}` is used inside a block with axes", name)
                 .help("bind it to an axis with `T.axis`, and use that"));
    } else {
      report(Error(code, *span_, "`{}` is used {}", name, is_unknown ? "but never defined" : "outside its scope"));
    }
  }

  void use(const Buffer& buffer) { use(buffer.get(), buffer->name, codes::kUndefinedBuffer); }

  void check(const PrimExpr& expr) {
    if (!present(expr)) return;
    if (expr.is_var()) return use(expr.get(), expr->text, codes::kUndefinedVariable);
    if (expr->kind == PrimKind::kLet) {
      check(expr->operands[1]);
      return scoped([&] {
        define(expr->operands[0], true);  // Substitution copies whole expressions.
        check(expr->operands[2]);
      });
    }
    if (expr->buffer) use(expr->buffer);
    for (const PrimExpr& operand : expr->operands) check(operand);
  }

  void check_integers(const PrimExprs& exprs, std::string_view role) {
    for (const PrimExpr& expr : exprs) {
      check(expr);
      if (!expr || (expr->dtype.is_integer() && !expr->dtype.is_vector())) continue;
      report(Error(codes::kInvalidExtent, *span_, "{} must be an integer, but `{}` is {}", role, expr, expr->dtype));
    }
  }

  void check_dtype(const PrimExpr& expr, DType wanted, std::string_view role) {
    check(expr);
    if (!expr || expr->dtype == wanted) return;
    report(Error(codes::kDTypeMismatch, *span_, "{} must be {}, but `{}` is {}", role, wanted, expr, expr->dtype));
  }

  void check(const Region& region) {
    if (!present(region.buffer)) return;
    use(region.buffer);
    for (const IndexRange& range : region.ranges) check_integers({range.min, range.extent}, "a bound");
    if (region.ranges.size() == region.buffer->shape.size()) return;
    report(Error(codes::kRankMismatch, *span_, "`{}` has rank {}, but its region has rank {}", region.buffer->name,
                 region.buffer->shape.size(), region.ranges.size()));
  }

  void check(const Body& body) {
    if (nesting_ >= kMaxNesting) {
      return report(Error(codes::kLimit, *span_, "statements are nested more than {} levels deep", kMaxNesting));
    }
    const Span* outer = span_;
    ++nesting_;
    scoped([&] {
      for (const Stmt& stmt : body) {
        if (!present(stmt)) continue;
        span_ = &stmt->span.or_else(*outer);
        check(*stmt);
      }
    });
    --nesting_;
    span_ = outer;
  }

  void check_loop_body(const Body& body) {
    ++loops_;
    check(body);
    --loops_;
  }

  void check(const StmtNode& stmt) {
    switch (stmt.kind) {
      case StmtKind::kStore: return check_store(stmt.to<StoreStmt>());
      case StmtKind::kEvaluate: return check(stmt.to<EvaluateStmt>().value);
      case StmtKind::kAssert: return check_dtype(stmt.to<AssertStmt>().condition, kBool, "a condition");
      case StmtKind::kJump: return check_jump(stmt.to<JumpStmt>());
      case StmtKind::kFor: return scoped([&] { check_loop(stmt.to<ForStmt>()); });
      case StmtKind::kBlock: return scoped([&] { check_block(stmt.to<BlockStmt>()); });
      case StmtKind::kLet: {
        const auto& let = stmt.to<LetStmt>();
        if (let.var) check_dtype(let.value, let.var->dtype, "the value of this variable");
        define(let.var);
        return;
      }
      case StmtKind::kBuffer: {
        const auto& definition = stmt.to<BufferStmt>();
        if (!present(definition.buffer)) return;
        if (definition.allocates) define(definition.buffer->data);
        return define(definition.buffer);
      }
      case StmtKind::kWhile: check(stmt.to<WhileStmt>().condition); return check_loop_body(stmt.to<WhileStmt>().body);
      case StmtKind::kIf:
        check_dtype(stmt.to<IfStmt>().condition, kBool, "a condition");
        check(stmt.to<IfStmt>().then_body);
        return check(stmt.to<IfStmt>().else_body);
      case StmtKind::kAttr:
        return scoped([&] {
          const auto& attribute = stmt.to<AttrStmt>();
          check(attribute.value);
          if (attribute.thread_var) define(attribute.thread_var, true);
          check(attribute.body);
        });
    }
  }

  void check_store(const StoreStmt& store) {
    if (!present(store.buffer) || !present(!contains(store.indices, PrimExpr()))) return;
    use(store.buffer);
    for (const PrimExpr& index : store.indices) check(index);
    if (store.mask) check(store.mask);
    try {
      check_dtype(store.value, access_dtype(store.buffer, store.indices, store.mask), "the stored value");
    } catch (Error& error) {
      report(error.locate(*span_));
    }
  }

  void check_jump(const JumpStmt& jump) {
    if (jump.value) check(jump.value);
    if (jump.target == JumpStmt::Target::kReturn || loops_ > 0) return;
    report(Error(codes::kMisplacedJump, *span_, "`{}` is outside any loop",
                 jump.target == JumpStmt::Target::kBreak ? "break" : "continue"));
  }

  void check_loop(const ForStmt& loop) {
    check_integers({loop.min, loop.extent}, "a loop's bound");
    if (loop.step) check_integers({loop.step}, "a loop's step");
    if (Definition* definition = define(loop.var)) definition->loop_level = level_;
    check_loop_body(loop.body);
  }

  void check_block(const BlockStmt& block) {
    if (block.predicate) check_dtype(block.predicate, kBool, "a condition");
    for (const BlockAxis& axis : block.axes) check_integers({axis.value}, "the value of an axis");
    for (const BlockAxis& axis : block.axes) {
      check_integers({axis.domain.min, axis.domain.extent}, "a bound");
      define(axis.var);
    }
    const int outer = std::exchange(level_, level_ + (block.axes.empty() ? 0 : 1));
    for (const Buffer& buffer : block.allocations) {
      if (!present(buffer)) continue;
      define(buffer->data);
      define(buffer);
    }
    for (const SubBuffer& part : block.sub_buffers) {
      check(part.source);
      if (!present(part.buffer)) continue;
      define_matched_vars(part.buffer);
      define(part.buffer);
    }
    if (block.init) check(*block.init);
    check(block.body);
    // Last, so that a fault which inferred regions repeat is reported at its statement.
    for (const Region& region : block.reads) check(region);
    for (const Region& region : block.writes) check(region);
    level_ = outer;
  }

  const PrimFuncNode& func_;
  std::vector<Diagnostic>& found_;
  const Span* span_;
  std::unordered_map<const Object*, Definition> definitions_;
  std::vector<Definition*> live_;
  /// How many blocks with axes, loops and bodies are open.
  int level_ = 0;
  int loops_ = 0;
  int nesting_ = 0;
};

}  // namespace

void check_prim_func(const PrimFuncNode& func, std::vector<Diagnostic>& found) { PrimFuncChecker(func, found).run(); }

}  // namespace relaxc
