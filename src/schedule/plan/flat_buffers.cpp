#include "schedule/plan/flat_buffers.h"

#include "arith/build.h"
#include "ir/type.h"
#include "schedule/flat.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Whether two maps that cover their outputs compute the same.
bool are_alike(const Stage& a, const Stage& b) {
  if (a.output->dtype != b.output->dtype || !same_trees(extents_of(a.axes), extents_of(b.axes))) return false;
  Substitution renaming;
  for (size_t i = 0; i < a.axes.size(); ++i) renaming[a.axes[i].var] = b.axes[i].var;
  return same_tree(Analyzer().simplify(substitute(a.value, renaming)), Analyzer().simplify(b.value));
}

}  // namespace

PrimExprs FlatBuffers::shape_of(const Buffer& buffer) const { return names(as_extents(buffer->shape)); }

Buffer FlatBuffers::flat_view(const Buffer& buffer) {
  const auto known = std::ranges::find(whole_, buffer, &std::pair<Buffer, Buffer>::first);
  if (known != whole_.end()) return known->second;
  const PrimExpr size = analyzer_.simplify(product(shape_of(buffer)));
  return whole_.emplace_back(buffer, edit(*buffer, [&](BufferNode& flat) { flat.shape = {size}; })).second;
}

std::pair<Buffer, PrimExpr> FlatBuffers::locate(const Buffer& buffer, PrimExprs indices) {
  const Window* window = find_in(windows, buffer);
  if (!window) return {flat_view(buffer), flatten(indices, shape_of(buffer))};
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = indices[i] - window->origin[i];
  return {window->flat, flatten(indices, window->shape)};
}

Stage FlatBuffers::flattened(const Stage& stage) {
  Stage flat = map_exprs(names(stage), [&](const PrimExpr& expr) {
    return rewrite(expr, [&](const PrimExpr& node) {
      if (node->kind != PrimKind::kLoad) return node;
      const auto [buffer, offset] = locate(node->buffer, node->indices());
      return load(buffer, {offset});
    });
  });
  const auto bind = [&](Axes& axes) {
    for (Axis& axis : axes) {
      axis.extent = analyzer_.simplify(maximum(axis.extent, 0));
      analyzer_.bind_range(axis.var, 0, axis.extent);
    }
  };
  bind(flat.axes);
  if (flat.reduction) bind(flat.reduction->axes);
  const auto [output, offset] = locate(stage.output, flat.indices);
  flat.output = output;
  flat.indices = {offset};
  return at(analyzer_, flat, {});
}

const FlatBuffers::Window& FlatBuffers::open_window(const Buffer& buffer, const std::vector<int>& axes,
                                                    const Stretches& parts) {
  Window window{.origin = PrimExprs(buffer->shape.size(), 0), .shape = shape_of(buffer)};
  for (size_t i = 0; i < axes.size(); ++i) {
    window.origin[axes[i]] = parts[i].first;
    window.shape[axes[i]] = parts[i].count;
  }
  window.flat = make_buffer(buffer->name, buffer->dtype, {analyzer_.simplify(product(window.shape))}, "local");
  return windows[buffer] = window;
}

void FlatBuffers::close_windows() {
  std::erase_if(whole_, [&](const auto& entry) { return windows.contains(entry.first); });
  windows.clear();
}

Steps FlatBuffers::take_definitions(const std::vector<Buffer>& intermediates) {
  return mapped(std::exchange(whole_, {}), [&](const auto& entry) {
    return PlanStep{contains(intermediates, entry.first) ? allocate(entry.second) : declare_alias(entry.second)};
  });
}

Buffer FlatBuffers::original_of(const Buffer& flat) const {
  const auto known = std::ranges::find(whole_, flat, &std::pair<Buffer, Buffer>::second);
  return known == whole_.end() ? Buffer() : known->first;
}

bool FlatBuffers::reads_only_constants(const PrimExpr& expr) const {
  return has_load(expr) && !any_node(expr, [&](const PrimExpr& e) {
           return e->buffer && !constants_.contains(e->buffer) && !constants_.contains(original_of(e->buffer));
         });
}

bool FlatBuffers::is_zero(const Buffer& buffer) const {
  const ConstantFacts* facts = find_in(constants_, constants_.contains(buffer) ? buffer : original_of(buffer));
  return facts && facts->is_zero;
}

bool FlatBuffers::is_table(const Buffer& flat) const {
  const ConstantFacts* facts = find_in(constants_, original_of(flat));
  return facts && facts->is_table;
}

PrimExpr FlatBuffers::exactly_narrowed(const PrimExpr& expr) const {
  const ConstantFacts* facts = expr->kind == PrimKind::kLoad ? find_in(constants_, original_of(expr->buffer)) : nullptr;
  return facts && facts->half_kind != kVoid.kind ? cast({facts->half_kind, 16}, expr) : expr;
}

bool FlatBuffers::has_small_pairs(const PrimExpr& weight, const PrimVar& var) const {
  const Buffer original = weight->kind == PrimKind::kLoad ? original_of(weight->buffer) : Buffer();
  const ConstantFacts* facts = find_in(constants_, original);
  if (!facts) return false;
  const PrimExprs indices = analyzer_.simplify(unflatten(weight->operands[0], as_extents(original->shape)));
  return std::ranges::any_of(facts->small_pairs, [&](int axis) {
    PrimExprs origin = indices;
    origin[axis] = analyzer_.simplify(origin[axis] - var);
    return analyzer_.can_prove_divisible(origin[axis], 2) &&
           std::ranges::none_of(origin, [&](const PrimExpr& index) { return uses_var(index, var); });
  });
}

Buffer FlatBuffers::precompute(const Stage& map) {
  const auto varies = [&](const PrimExpr& e) { return e.is_var() && !contains(map.indices, e); };
  if (!reads_only_constants(map.value) || any_node(map.value, varies) || !constant_extents(map.output->shape))
    return {};
  const Stage own = map_exprs(map, [&](const PrimExpr& expr) {
    return rewrite(expr, [&](const PrimExpr& e) {
      const Buffer original = e->buffer ? original_of(e->buffer) : Buffer();
      return original ? load(original, unflatten(e->operands[0], as_extents(original->shape))) : e;
    });
  });
  const auto known = std::ranges::find_if(precomputed, [&](const Stage& other) { return are_alike(own, other); });
  return flat_view(known != precomputed.end() ? known->output : precomputed.emplace_back(own).output);
}

}  // namespace relaxc
