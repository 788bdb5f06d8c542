// The primitives that change where elements are kept.

#include "arith/build.h"
#include "ir/regions.h"
#include "ir/stmt_traverse.h"
#include "primitives/computation.h"
#include "primitives/primitives.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

Buffer cache_of(const Buffer& buffer, const std::string& scope) {
  return make_buffer(strf("{}_{}", buffer->name, scope), buffer->dtype, buffer->shape, scope);
}

/// A block that gives each element of `to` in `domain` a value. It lacks its loops.
BlockStmt filling(std::string name, const Buffer& to, const std::vector<IndexRange>& domain,
                  FunctionRef<PrimExpr(const PrimExprs&)> value) {
  BlockStmt block;
  block.name = std::move(name);
  PrimExprs at;
  for (const IndexRange& range : domain) {
    at.push_back(prim_var(strf("v{}", at.size()), range.extent->dtype));
    block.axes.push_back({at.back(), AxisKind::kSpatial, range, at.back()});
  }
  block.body = {store(to, at, value(at))};
  return with_inferred_regions(std::move(block))->to<BlockStmt>();
}

Body with_buffer(const Body& body, const Buffer& old, const Buffer& with) {
  StmtMutator mutator;
  mutator.buffers[old] = with;
  return mutator.mutate(body);
}

class LayoutChanger : public StmtMutator {
 public:
  LayoutChanger(Buffer old, Buffer with, const IndexMap& map)
      : old_(std::move(old)), new_(std::move(with)), map_(map) {}

  using StmtMutator::mutate;
  PrimExpr mutate(const PrimExpr& expr) override {
    PrimExpr result = StmtMutator::mutate(expr);
    return result && result->buffer == old_ ? load(new_, moved(result->indices()), result->mask()) : result;
  }

 private:
  void visit(const Stmt& stmt, Body& out) override {
    Stmt result = mutate_parts(stmt);
    if (const auto* write = result->as<StoreStmt>(); write && write->buffer == old_)
      result = store(new_, moved(write->indices), write->value, write->mask);
    if (result->is<BufferStmt>() && result->to<BufferStmt>().buffer == old_) result = allocate(new_);
    if (const auto* block = result->as<BlockStmt>()) {
      BlockStmt copy = *block;
      std::ranges::replace(copy.allocations, old_, new_);
      result = with_inferred_regions(std::move(copy));
    }
    out.push_back(result);
  }

  PrimExprs moved(const PrimExprs& indices) const {
    Substitution values;
    for (size_t i = 0; i < indices.size(); ++i) values[map_.inputs[i]] = cast(map_.inputs[i]->dtype, indices[i]);
    return substitute(map_.outputs, values);
  }

  Buffer old_;
  Buffer new_;
  const IndexMap& map_;
};

/// The shape that holds what `map` makes of the indices of `buffer`.
PrimExprs mapped_shape(const Draft& draft, const Buffer& buffer, const IndexMap& map) {
  if (map.inputs.size() != buffer->shape.size()) {
    throw Error(codes::kInvalidSchedule, buffer->span, "`{}` has rank {}, but the map takes {}", buffer->name,
                buffer->shape.size(), counted(map.inputs.size(), "index", "indices"));
  }
  Iterations iterations = iterations_within(draft, {}, 0);
  for (size_t i = 0; i < map.inputs.size(); ++i) {
    const DType dtype = map.inputs[i]->dtype;
    iterations.vary(map.inputs[i], {prim_const(dtype, 0), cast(dtype, buffer->shape[i])});
  }
  const PrimVarSet kept = iterations.determined_by(map.outputs);
  for (const PrimVar& input : map.inputs) {
    if (kept.contains(input)) continue;
    throw Error(codes::kInvalidSchedule, buffer->span,
                "the map may send elements of `{}` that differ in `{}` to one place", buffer->name, input);
  }
  return mapped(map.outputs, [&](const PrimExpr& index) {
    const auto [low, high] = iterations.ends_of(index);
    if (!low || !iterations.analyzer().can_prove(low >= 0))
      throw Error(codes::kInvalidSchedule, buffer->span, "the index `{}` may be negative, or has no bound", index);
    const bool is_remainder = index->kind == PrimKind::kFloorMod;
    return is_remainder ? index->operands[1] : iterations.analyzer().simplify(high + 1);
  });
}

}  // namespace

std::string cache_read(Draft& draft, const std::string& block, const Buffer& buffer, const std::string& scope) {
  const Path path = draft.path_of(block);
  const Accesses all = accesses_in(draft);
  if (loops_in(path).size() + 1 != path.size() || !path.back()->to<BlockStmt>().sub_buffers.empty())
    throw refusal(path.back(), "the block `{}` is inside another or a branch, or has buffers that are views", block);
  // The copy is made inside each loop in which the buffer may change.
  size_t depth = draft.loops_around_allocation(buffer).size();
  for (const Access& access : all) {
    if (!access.writes || (access.buffer && access.buffer->data != buffer->data)) continue;
    if (access.is_in(path.back())) throw refusal(path.back(), "the block `{}` also writes `{}`", block, buffer->name);
    depth = std::max(depth, shared_length(access.path, path));
  }
  const Path around(path.begin(), path.begin() + static_cast<ptrdiff_t>(depth));
  const Accesses reads =
      filtered(all, [&](const Access& read) { return read.buffer == buffer && read.is_in(path.back()); });
  if (reads.empty()) throw refusal(path.back(), "the block `{}` does not read `{}`", block, buffer->name);
  const Buffer cache = cache_of(buffer, scope);
  const BlockStmt copy = filling(draft.fresh_name(cache->name), cache, full_region(buffer).ranges,
                                 [&](const PrimExprs& at) { return load(buffer, at); });
  const PrimExprs& at = copy.body[0]->to<StoreStmt>().indices;
  draft.replace(path[depth], {nest_over(draft, copy, at, box_around(draft, reads, around), around), path[depth]});
  draft.rewrite_accesses(block, [&](const Body& body) { return with_buffer(body, buffer, cache); });
  draft.allocate_in(around.empty() ? PrimVar() : around.back()->to<ForStmt>().var, cache);
  draft.regular.insert(copy.name);
  draft.is_reordered = true;
  return copy.name;
}

std::string cache_write(Draft& draft, const std::string& block, const std::string& scope) {
  const Computation writer = Computation::regular(draft, block);
  const Accesses all = accesses_in(draft);
  require_sole_writer(all, writer);
  const Buffer output = writer.write->buffer;
  for (const Access& read : accesses_to(all, output)) {
    if (read.block != block && read.is_in(writer.path[0])) {
      throw refusal(read.path.back(), "{} reads `{}` in the same loop", read.who(), output->name)
          .help("call `cache_write` before moving blocks into loops");
    }
  }
  if (!draft.loops_around_allocation(output).empty())
    throw refusal(writer.path.back(), "`{}` is computed for its readers where they are", output->name);
  const Buffer cache = cache_of(output, scope);
  const BlockStmt copy = filling(draft.fresh_name(cache->name), output, writer.domain(),
                                 [&](const PrimExprs& at) { return load(cache, at); });
  draft.replace(writer.path[0], {writer.path[0], nest_over(draft, copy, {}, {}, {})});
  draft.rewrite_accesses(block, [&](const Body& body) { return with_buffer(body, output, cache); });
  draft.allocate_in({}, cache);
  draft.regular.insert(copy.name);
  draft.is_reordered = true;
  return copy.name;
}

void transform_layout(Draft& draft, const Buffer& buffer, const IndexMap& map, const PrimExpr& padding) {
  walk(draft.body, [&](const Stmt& stmt) {
    if (stmt->is<BlockStmt>() && std::ranges::count(stmt->to<BlockStmt>().sub_buffers, buffer, &SubBuffer::buffer) != 0)
      throw refusal(stmt, "`{}` is a part of another buffer, and has no layout of its own", buffer->name);
  });
  const Accesses all = accesses_in(draft);
  for (const Access& access : all) {
    const auto has_views = [](const Stmt& s) { return s->is<BlockStmt>() && !s->to<BlockStmt>().sub_buffers.empty(); };
    if (access.buffer && access.buffer->data != buffer->data) continue;
    if (access.buffer != buffer || !buffer->strides.empty() || std::ranges::any_of(access.path, has_views))
      throw refusal(access.path.back(), "{} may rely on how `{}` is laid out", access.who(), buffer->name);
  }
  const Buffer moved = edit(*buffer, [&](BufferNode& node) { node.shape = mapped_shape(draft, buffer, map); });
  PrimExprs given;
  for (PrimParam& param : draft.params) {
    if (param.buffer == buffer) param.buffer = moved;
    append(given, param.buffer ? param.buffer->shape : PrimExprs{param.var});
  }
  for (const PrimExpr& extent : buffer->shape) {
    if (extent.is_var() && draft.is_parameter(buffer) && !contains(given, extent))
      throw Error(codes::kInvalidSchedule, buffer->span, "no argument would then give `{}` its value", extent);
  }
  std::ranges::replace(draft.allocations, buffer, moved);
  draft.body = LayoutChanger(buffer, moved, map).mutate(draft.body);
  draft.is_reordered = true;

  const Accesses own = accesses_to(all, buffer);
  const auto write = std::ranges::find(own, true, &Access::writes);
  if (!padding || write == own.end() || Analyzer().can_prove_equal(product(moved->shape), product(buffer->shape)))
    return;
  // The whole is filled first, and then overwritten but for the gaps.
  const auto is_writer = [&](const Stmt& s) { return s->is<BlockStmt>() && s->to<BlockStmt>().name == write->block; };
  const Path writer(write->path.begin(), std::find_if(write->path.rbegin(), write->path.rend(), is_writer).base());
  if (writer.empty()) throw refusal(write->path.back(), "`{}` is written outside any block", buffer->name);
  const std::vector<IndexRange> written = Computation(writer).domain();
  for (size_t i = 0; i < written.size(); ++i) {
    if (write != own.begin() || !draft.regular.contains(write->block) ||
        !same_tree(written[i].extent, buffer->shape[i]))
      throw refusal(write->path.back(), "the gaps cannot be filled, as not all of `{}` is written first", buffer->name);
  }
  const BlockStmt fill = filling(draft.fresh_name(buffer->name + "_padding"), moved, full_region(moved).ranges,
                                 [&](const PrimExprs&) { return padding; });
  const Stmt first = draft.path_of(write->block)[draft.loops_around_allocation(moved).size()];
  draft.replace(first, {nest_over(draft, fill, {}, {}, {}), first});
}

}  // namespace relaxc::primitives
