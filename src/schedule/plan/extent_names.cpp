#include "schedule/plan/extent_names.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {

Body ExtentNames::name_divisions_in(const PrimExprs& extents) {
  Body definitions;
  for (const PrimExpr& extent : extents) {
    walk(analyzer_.simplify(extent), [&](const PrimExpr& e) {
      if (e->kind != PrimKind::kFloorDiv || e->dtype != kInt64 || e->operands[1].as_int().value_or(0) <= 0) return;
      const PrimExpr value = (*this)(e);
      if (value.is_var()) return;
      const PrimVar& name = names_.emplace_back(prim_var("extent"), value).first;
      if (analyzer_.can_prove(value >= 0)) analyzer_.assume_extents({name});
      definitions.push_back(let_stmt(name, value));
    });
  }
  return definitions;
}

void ExtentNames::reveal() {
  for (const auto& [name, value] : names_) {
    const bool is_extent = analyzer_.can_prove(name >= 0);
    analyzer_.bind(name, value);
    if (is_extent) analyzer_.assume_extents({name});
  }
}

PrimExpr ExtentNames::operator()(const PrimExpr& expr) const {
  if (names_.empty()) return expr;
  return rewrite(expr, [&](const PrimExpr& e) {
    if (e->kind != PrimKind::kFloorDiv) return e;
    const auto known = std::ranges::find_if(names_, [&](const auto& entry) { return same_tree(entry.second, e); });
    return known == names_.end() ? e : known->first;
  });
}

PrimExprs ExtentNames::operator()(const PrimExprs& exprs) const { return mapped(exprs, *this); }

Axes ExtentNames::operator()(Axes axes) const {
  for (Axis& axis : axes) axis.extent = (*this)(axis.extent);
  return axes;
}

Stage ExtentNames::operator()(const Stage& stage) const {
  Stage result = map_exprs(stage, [&](const PrimExpr& expr) { return (*this)(expr); });
  result.axes = (*this)(result.axes);
  if (result.reduction) result.reduction->axes = (*this)(result.reduction->axes);
  return result;
}

}  // namespace relaxc
