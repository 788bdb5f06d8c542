#include "ir/regions.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Inclusive; both are null if nothing is known.
struct Ends {
  PrimExpr low;
  PrimExpr high;
};

class RegionFinder {
 public:
  Regions run(const BlockStmt& block) {
    for (const BlockAxis& axis : block.axes) outside_.bind_range(axis.var, axis.domain.min, axis.domain.extent);
    for (const Buffer& buffer : block.allocations) own_.insert(buffer->data);
    for (const SubBuffer& part : block.sub_buffers) sources_[part.buffer] = part.source;
    if (block.init) visit(*block.init);
    visit(block.body);
    if (block.init) std::erase_if(result_.reads, [&](const Region& read) { return find(result_.writes, read.buffer); });
    return std::move(result_);
  }

 private:
  struct Loop {
    PrimVar var;
    Ends ends;
  };

  static Region* find(std::vector<Region>& regions, const Buffer& buffer) {
    const auto found = std::ranges::find(regions, buffer, &Region::buffer);
    return found == regions.end() ? nullptr : &*found;
  }

  void visit(const Body& body) {
    for (const Stmt& stmt : body) visit(stmt);
  }

  void visit(const Stmt& stmt) {
    if (const auto* block = stmt->as<BlockStmt>()) {
      for (const BlockAxis& axis : block->axes) values_[axis.var] = substitute(axis.value, values_);
      return under(block->predicate, [&] {
        for (const Region& region : block->reads) add(result_.reads, region);
        for (const Region& region : block->writes) add(result_.writes, region);
      });
    }
    for_each_expr(stmt, [&](const PrimExpr& expr) { visit(expr); });
    if (const auto* write = stmt->as<StoreStmt>()) return add(result_.writes, accessed(write->buffer, write->indices));
    if (const auto* binding = stmt->as<LetStmt>()) values_[binding->var] = substitute(binding->value, values_);
    if (const auto* definition = stmt->as<BufferStmt>(); definition && definition->allocates) {
      own_.insert(definition->buffer->data);
    }
    if (const auto* branch = stmt->as<IfStmt>()) {
      under(branch->condition, [&] { visit(branch->then_body); });
      return under(logical_not(branch->condition), [&] { visit(branch->else_body); });
    }
    const auto* nest = stmt->as<ForStmt>();
    if (nest) {
      const PrimExpr first = substitute(nest->min, values_);
      loops_.push_back({nest->var, {first, first + substitute(nest->extent, values_) - 1}});
    }
    for_each_body(stmt, [&](const Body& body) { visit(body); });
    if (nest) loops_.pop_back();
  }

  void visit(const PrimExpr& expr) {
    const PrimExprs& operands = expr->operands;
    if (expr.is_var() && expr->dtype.is_handle()) result_.raw_access = expr;
    if (expr->kind == PrimKind::kIfThenElse) {
      visit(operands[0]);
      under(operands[0], [&] { visit(operands[1]); });
      return under(logical_not(operands[0]), [&] { visit(operands[2]); });
    }
    if (expr->kind == PrimKind::kLet) values_[operands[0]] = substitute(operands[1], values_);
    if (expr->kind == PrimKind::kLoad) add(result_.reads, accessed(expr->buffer, expr->indices()));
    for (const PrimExpr& operand : operands) visit(operand);
  }

  /// Runs `inside` with the loops narrowed by `condition`, which may be null.
  void under(const PrimExpr& condition, FunctionRef<void()> inside) {
    const std::vector<Loop> before = loops_;
    if (condition && !loops_.empty()) narrow(substitute(condition, values_));
    inside();
    loops_ = before;
  }

  void narrow(const PrimExpr& condition) {
    if (condition->kind == PrimKind::kAnd) {
      narrow(condition->operands[0]);
      return narrow(condition->operands[1]);
    }
    Analyzer analyzer;
    for (const Loop& each : loops_) analyzer.bind_range(each.var, each.ends.low, each.ends.high - each.ends.low + 1);
    analyzer.assume(condition);
    for (Loop& each : loops_) {
      const Interval known = analyzer.bounds(each.var);
      const DType dtype = each.var->dtype;
      if (known.min > each.ends.low.as_int().value_or(INT64_MAX)) each.ends.low = prim_const(dtype, known.min);
      if (known.max < each.ends.high.as_int().value_or(INT64_MIN)) each.ends.high = prim_const(dtype, known.max);
    }
  }

  static Region accessed(const Buffer& buffer, const PrimExprs& indices) {
    Region region = full_region(buffer);
    for (size_t i = 0; i < indices.size(); ++i) {
      const PrimExpr& index = indices[i];
      if (!index->dtype.is_vector()) {
        region.ranges[i] = {index, prim_const(index->dtype, 1)};
      } else if (index->kind == PrimKind::kRamp && index->operands[1].as_int() > 0) {
        region.ranges[i] = {index->operands[0], index->operands[1] * (index->dtype.lanes - 1) + 1};
      }
    }
    return region;
  }

  /// The least or greatest value of `expr` over the enclosing loops, or null.
  PrimExpr extreme(PrimExpr expr, bool greatest) {
    for (const Loop& each : reversed(loops_)) {
      if (!uses_var(expr, each.var)) continue;
      const std::optional<Analyzer::Linear> linear = Analyzer().as_linear(expr, each.var);
      if (!linear) return constant_extreme(expr, greatest);
      const bool grows = linear->stride.as_int().value_or(1) > 0;
      expr = linear->base + linear->stride * (grows == greatest ? each.ends.high : each.ends.low);
    }
    return expr;
  }

  PrimExpr constant_extreme(const PrimExpr& expr, bool greatest) {
    Analyzer analyzer;
    for (const Loop& each : loops_) analyzer.bind_range(each.var, each.ends.low, each.ends.high - each.ends.low + 1);
    const Interval known = analyzer.bounds(expr);
    const int64_t end = greatest ? known.max : known.min;
    return std::abs(end) == Interval::kInfinity ? PrimExpr() : prim_const(expr->dtype, end);
  }

  IndexRange widen(const IndexRange& range, const PrimExpr& extent) {
    const PrimExpr first = substitute(range.min, values_);
    const PrimExpr count = substitute(range.extent, values_);
    const auto varies = [&](const Loop& each) { return uses_var(first, each.var) || uses_var(count, each.var); };
    // What the block keeps in its own memory means nothing outside it.
    const auto is_known = [&](const PrimExpr& end) {
      return end && !any_node(end, [&](const PrimExpr& e) { return e->buffer && own_.contains(e->buffer->data); });
    };
    if (std::ranges::none_of(loops_, varies) && is_known(first) && is_known(count)) return {first, count};
    const PrimExpr low = extreme(first, false);
    const PrimExpr high = extreme(first + count - 1, true);
    if (!is_known(low) || !is_known(high)) return {prim_const(extent->dtype, 0), extent};
    return {Analyzer().simplify(low), Analyzer().simplify(high - low + 1)};
  }

  void add(std::vector<Region>& regions, Region region) {
    if (const Region* source = find_in(sources_, region.buffer)) {
      Region outer = *source;
      const size_t dropped = outer.ranges.size() - std::min(outer.ranges.size(), region.ranges.size());
      for (size_t i = dropped; i < outer.ranges.size(); ++i) {
        outer.ranges[i] = {outer.ranges[i].min + region.ranges[i - dropped].min, region.ranges[i - dropped].extent};
      }
      return add(regions, std::move(outer));
    }
    if (own_.contains(region.buffer->data)) return;
    for (size_t i = 0; i < region.ranges.size(); ++i)
      region.ranges[i] = widen(region.ranges[i], region.buffer->shape[i]);
    Region* known = find(regions, region.buffer);
    if (!known) return regions.push_back(std::move(region));
    for (size_t i = 0; i < region.ranges.size(); ++i) {
      const IndexRange a = known->ranges[i];
      const IndexRange& b = region.ranges[i];
      if (same_tree(a.min, b.min) && same_tree(a.extent, b.extent)) continue;
      const PrimExpr low = outside_.simplify(minimum(a.min, b.min));
      known->ranges[i] = {low, outside_.simplify(maximum(a.min + a.extent, b.min + b.extent) - low)};
    }
  }

  Regions result_;
  Analyzer outside_;
  std::vector<Loop> loops_;
  /// Of lets and of the axes of inner blocks.
  Substitution values_;
  PrimVarSet own_;
  std::unordered_map<Buffer, Region> sources_;
};

}  // namespace

Regions infer_regions(const BlockStmt& block) { return RegionFinder().run(block); }

Stmt with_inferred_regions(BlockStmt block) {
  Regions regions = infer_regions(block);
  block.reads = std::move(regions.reads);
  block.writes = std::move(regions.writes);
  return make(std::move(block));
}

Region full_region(const Buffer& buffer) {
  return {buffer, mapped(buffer->shape, [](const PrimExpr& n) { return IndexRange{prim_const(n->dtype, 0), n}; })};
}

}  // namespace relaxc
