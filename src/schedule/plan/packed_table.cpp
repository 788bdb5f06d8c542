#include "schedule/plan/packed_table.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// `code` where the byte that it loads has `value`, and its term is the one at `place` of `count` in that.
std::optional<int64_t> code_for(const PrimExpr& code, int64_t value, int place, int count) {
  return rewrite(code,
                 [&](const PrimExpr& e) {
                   if (e->kind == kLoad) return prim_const(Scalar::of(e->dtype, value));
                   if (e->kind == kFloorMod && e->operands[1].is_int(count) && e->operands[0]->kind != kConst)
                     return prim_const(e->dtype, place);
                   return e->operands.empty() ? e : rebuild(e, e->operands);
                 })
      .as_int();
}

/// The bits in which `code` differs from the field of its byte that its term names. Missing if it is not so simple.
std::optional<int64_t> flipped_bits(const PrimExpr& code, int bits) {
  const int count = 8 / bits;
  const int64_t mask = (1 << bits) - 1;
  const int64_t flipped = code_for(code, 0, 0, count).value_or(0) & mask;
  for (int64_t value = 0; value <= UINT8_MAX; ++value) {
    for (int place = 0; place < count; ++place) {
      const std::optional<int64_t> found = code_for(code, value, place, count);
      if (!found || ((*found ^ flipped ^ (value >> (place * bits))) & mask) != 0) return std::nullopt;
    }
  }
  return flipped;
}

}  // namespace

std::optional<PackedTable> as_packed_table(PlanBuilder& builder, const PanelLayout& layout, const PrimExpr& factor,
                                           const Buffer& flat) {
  const PrimExprs loads = loads_of({.value = factor});
  if (loads.size() != 1 || !layout.batch.empty() || !builder.buffers.is_table(loads[0]->buffer)) return std::nullopt;
  const Buffer matrix = builder.buffers.original_of(loads[0]->buffer);
  const int bits = layout.packing.bits;
  const std::optional<int64_t> flipped =
      bits > 0 && matrix->dtype.bits == 8 ? flipped_bits(factor, bits) : std::nullopt;
  const bool is_whole = factor == loads[0] || same_tree(factor, builder.buffers.exactly_narrowed(loads[0]));
  if (bits > 0 ? !flipped : !is_whole) return std::nullopt;

  Analyzer& analyzer = builder.analyzer;
  for (const Axis& axis : layout.depth) analyzer.bind_range(axis.var, 0, axis.extent);
  const int count = bits > 0 ? 8 / bits : 1;
  const PrimExprs depth = extents_of(layout.depth);
  const PrimExpr along = floordiv(flatten(vars_of(layout.depth), depth), count);
  for (const int side : {0, 1}) {
    const PrimExprs at = side == 0 ? PrimExprs{layout.columns.var, along} : PrimExprs{along, layout.columns.var};
    if (!analyzer.can_prove_equal(matrix->shape[side], layout.columns.extent) ||
        !analyzer.can_prove_equal(matrix->shape[1 - side] * count, product(depth)) ||
        !analyzer.can_prove_equal(flatten(at, matrix->shape), loads[0]->operands[0]))
      continue;
    PackedTable table{matrix, builder.buffers.original_of(flat), {prim_var("row"), prim_var("column")}};
    for (const int i : {0, 1}) analyzer.bind_range(table.indices[i], 0, matrix->shape[i]);
    for (int place = 0; place < count; ++place) {
      const PrimExprs terms = analyzer.simplify(unflatten(table.indices[1 - side] * count + place, depth));
      Substitution values = {{layout.columns.var, table.indices[side]}};
      for (size_t i = 0; i < terms.size(); ++i) values[layout.depth[i].var] = terms[i];
      const PrimExpr offset = substitute(layout.reading(builder, flat)->operands[0], values);
      PrimExpr part = load(table.panels, analyzer.simplify(unflatten(offset, table.panels->shape)));
      if (flipped)
        part = binary(kShiftLeft, binary(kBitXor, layout.packing.code_in(cast(kInt32, part), terms.back()), *flipped),
                      place * bits);
      table.element = table.element ? binary(kBitOr, table.element, part) : part;
    }
    table.element = cast(matrix->dtype, table.element);
    return table;
  }
  return std::nullopt;
}

}  // namespace relaxc
