#include "analysis/stages/roles.h"

#include "analysis/patterns.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using Kind = KernelRole::Kind;

PrimExpr without_casts(const PrimExpr& e) { return e->kind == PrimKind::kCast ? without_casts(e->operands[0]) : e; }

/// A tile of registers needs only whole rows of one factor, so rows of such a product can come and go.
KernelRole role_of_product(const PrimFuncNode& func, const Stage& stage, const Contraction& product) {
  const auto position = [&](const PrimExpr& factor) {
    const Buffer& buffer = without_casts(factor)->buffer;
    return buffer ? index_of(mapped(func.params, [](const PrimParam& param) { return param.buffer; }), buffer) : -1;
  };
  if (position(product.left) < 0 || position(product.right) < 0) return {};
  return {Kind::kProduct, position(product.left), position(product.right), streams_result(stage, product),
          streams_left(stage, product)};
}

Kind kind_of_map(const Stage& stage) {
  if (expands(stage)) return Kind::kExpansion;
  const PrimExpr& value = stage.value;
  if (value->kind != PrimKind::kLoad || value->operands.empty() || stage.indices.empty() || !only_moves(value))
    return Kind::kOther;
  if (stage.axes.empty()) return Kind::kView;
  const auto step = Analyzer().as_linear(flat_offset(value->buffer, value->indices()), stage.axes.back().var);
  return step && step->stride.is_int(1) ? Kind::kView : Kind::kTransposition;
}

/// As padding, slicing and concatenating along the last axis do.
bool moves_within_rows(const Stage& stage) {
  return stage.indices.size() >= 2 && is_cheap(stage.value) &&
         std::ranges::all_of(loads_of(stage), [&](const PrimExpr& load) {
           const PrimExprs& at = load->operands;
           return at.size() == stage.indices.size() &&
                  std::equal(at.begin(), at.end() - 1, stage.indices.begin(), same_tree);
         });
}

bool is_widening(const Stage& stage) {
  constexpr int64_t kMostCost = 50;
  PrimExprs whole = loads_of(stage);
  std::erase_if(whole, [&](const PrimExpr& load) { return !same_trees(load->operands, stage.indices); });
  const auto is_narrow = [](const PrimExpr& load) { return load->dtype.bits <= 16 && !load->dtype.is_bool(); };
  return !stage.axes.empty() && !whole.empty() && std::ranges::all_of(whole, is_narrow) &&
         stage.output->dtype.bits > whole[0]->dtype.bits && cost_of(stage.value) <= kMostCost;
}

/// Such an axis is read with a stride that is chosen to be 0 or 1.
bool may_repeat(const Stage& stage) {
  const PrimExprs& at = stage.value->operands;
  const auto has_chosen_stride = [](const PrimExpr& index) {
    return index->kind == PrimKind::kMul &&
           std::ranges::any_of(index->operands, [](const PrimExpr& e) { return e->kind == PrimKind::kSelect; });
  };
  return stage.value->kind == PrimKind::kLoad && std::ranges::any_of(at, has_chosen_stride) &&
         std::ranges::equal(at, stage.indices, [&](const PrimExpr& index, const PrimExpr& own) {
           return has_chosen_stride(index) || same_tree(index, own);
         });
}

}  // namespace

KernelRole role_of(const PrimFuncNode& func) {
  const std::optional<Stages> found = stages_as_written(func);
  if (!found || found->stages.empty()) return {};
  const std::vector<Stage>& stages = found->stages;
  if (stages.size() == 1 && !stages[0].reduction) {
    const bool is_in_order = pattern_of(*found) <= OpPattern::kBroadcast;
    return {.kind = kind_of_map(stages[0]),
            .keeps_rows = is_in_order || moves_within_rows(stages[0]),
            .widens = is_widening(stages[0]),
            .may_repeat = may_repeat(stages[0])};
  }
  if (std::ranges::any_of(stages, slides)) return {};
  if (std::ranges::none_of(stages, [](const Stage& stage) { return as_contraction(stage).has_value(); }))
    return {pattern_of(*found) == OpPattern::kOutEWiseFusable && !is_stencil(*found) ? Kind::kRowwise : Kind::kOther};
  const std::optional<Contraction> product = as_contraction(stages[0]);
  const bool is_alone = std::all_of(stages.begin() + 1, stages.end(), [](const Stage& s) { return !s.reduction; });
  return product && is_alone ? role_of_product(func, stages[0], *product) : KernelRole();
}

bool can_share_tiles(const KernelRole& producer, const KernelRole& consumer, int operand) {
  if (producer.keeps_rows && consumer.kind == Kind::kRowwise) return true;
  switch (producer.kind) {
    case Kind::kView:
    case Kind::kExpansion: return true;
    // A product rearranges its right factor anyway.
    case Kind::kTransposition: return operand == consumer.right;
    case Kind::kProduct: return producer.streams_result && consumer.kind == Kind::kRowwise;
    case Kind::kRowwise: return consumer.streams_left && operand == consumer.left;
    case Kind::kOther: return false;
  }
  RELAXC_UNREACHABLE();
}

bool is_cheap_map(const PrimFuncNode& func) {
  const std::optional<Stages> found = stages_as_written(func);
  return found && found->stages.size() == 1 && !found->stages[0].reduction && is_cheap(found->stages[0].value);
}

}  // namespace relaxc
