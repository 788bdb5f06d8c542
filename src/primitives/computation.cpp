#include "primitives/computation.h"

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

const StoreStmt* sole_store(const Body& body) { return body.size() == 1 ? body[0]->as<StoreStmt>() : nullptr; }

bool reads(const PrimExpr& expr, const Buffer& buffer) {
  return any_node(expr, [&](const PrimExpr& e) { return e->buffer && e->buffer->data == buffer->data; });
}

bool commutes(PrimKind kind) {
  using enum PrimKind;
  return contains(std::array{kAdd, kMul, kMin, kMax, kAnd, kOr, kBitAnd, kBitOr, kBitXor}, kind);
}

}  // namespace

Computation::Computation(Path at) : path(std::move(at)), write(sole_store(block().body)) {
  const BlockStmt& own = block();
  const auto because = [&](std::string_view why) { return refusal(path.back(), "the block `{}` {}", own.name, why); };
  if (!write || write->mask || !own.allocations.empty() || !own.sub_buffers.empty())
    throw because("is not one assignment to an element");
  size_t spatial = 0;
  bool has_reduce_axis = false;
  for (const BlockAxis& axis : own.axes) {
    const auto uses = std::ranges::count(write->indices, axis.var);
    if (axis.kind == AxisKind::kSpatial && uses != 1 && !(uses == 0 && axis.domain.extent.is_int(1)))
      throw because(strf("does not have its spatial axis `{}` as one index of what it writes", axis.var));
    if (axis.kind != AxisKind::kSpatial && (axis.kind != AxisKind::kReduce || uses > 0))
      throw because(strf("has the axis `{}`, which is neither spatial nor reduced", axis.var));
    spatial += uses;
    has_reduce_axis |= axis.kind == AxisKind::kReduce;
  }
  const auto is_constant = [](const PrimExpr& index) { return index.as_int().has_value(); };
  if (spatial + std::ranges::count_if(write->indices, is_constant) != write->indices.size())
    throw because("writes at an index that is not an axis");

  const PrimExpr& value = write->value;
  const PrimExpr element = load(write->buffer, write->indices);
  if (!has_reduce_axis && !own.init) {
    if (reads(value, write->buffer)) throw because(strf("reads `{}`, which it writes", write->buffer->name));
    return;
  }
  for (size_t side = 0; side < 2 && commutes(value->kind); ++side) {
    if (same_tree(value->operands[side], element)) term = value->operands[1 - side];
  }
  if (!term || reads(term, write->buffer))
    throw because("does not reduce by a sum, a product, a minimum or a maximum, so the order of its steps matters");
  combiner = value->kind;
  const StoreStmt* start = own.init ? sole_store(*own.init) : write.get();
  if (!start || start->buffer != write->buffer || !same_trees(start->indices, write->indices) ||
      (own.init && reads(start->value, write->buffer))) {
    throw because("has an init that does more than give the element its first value");
  }
}

Computation Computation::regular(const Draft& draft, const std::string& block) {
  Computation computation(draft.path_of(block));
  if (draft.regular.contains(block)) return computation;
  throw refusal(computation.path.back(), "the loops around the block `{}` may not visit each point of its axes once",
                block);
}

bool Computation::feeds(const ForStmt& loop, AxisKind kind) const {
  return std::ranges::any_of(
      block().axes, [&](const BlockAxis& axis) { return axis.kind == kind && uses_var(axis.value, loop.var); });
}

std::vector<IndexRange> Computation::domain() const {
  return mapped(write->indices, [&](const PrimExpr& index) {
    const auto axis = std::ranges::find(block().axes, index, &BlockAxis::var);
    return axis == block().axes.end() ? IndexRange{index, prim_const(index->dtype, 1)} : axis->domain;
  });
}

void require_sole_writer(const Accesses& all, const Computation& computation) {
  const Buffer& output = computation.write->buffer;
  const std::string& name = computation.block().name;
  for (const Access& access : all) {
    if (!access.buffer) throw refusal(access.path.back(), "{} may have any effect", access.who());
    if (access.buffer->data != output->data) continue;
    const auto is_view = [](const Stmt& s) { return s->is<BlockStmt>() && !s->to<BlockStmt>().sub_buffers.empty(); };
    if (access.buffer != output || std::ranges::any_of(access.path, is_view))
      throw refusal(access.path.back(), "{} sees `{}` through another buffer", access.who(), output->name);
    if (access.writes && access.block != name)
      throw refusal(access.path.back(), "{} writes `{}`, as the block `{}` does", access.who(), output->name, name);
  }
  if (computation.reduces() && !computation.block().init)
    throw refusal(computation.path.back(), "the block `{}` goes on from what `{}` held before", name, output->name);
}

void require_intermediate(const Draft& draft, const Accesses& all, const Computation& computation) {
  require_sole_writer(all, computation);
  const Buffer& output = computation.write->buffer;
  const std::string& name = computation.block().name;
  if (draft.is_parameter(output))
    throw refusal(computation.path.back(), "the block `{}` writes `{}`, which the caller sees", name, output->name);
  for (const Access& read : accesses_to(all, output)) {
    if (read.block != name && !comes_before(draft, computation.path, read.path))
      throw refusal(read.path.back(), "{} reads `{}` before the block `{}` writes it", read.who(), output->name, name);
  }
}

void require_lasting_inputs(const Draft& draft, const Accesses& all, const Computation& computation,
                            const Path& later) {
  const std::string& name = computation.block().name;
  const Buffer& output = computation.write->buffer;
  const auto is_apart = [&](const Buffer& buffer, const Path& loop) {
    const auto in_loop = [&](const Access& access) { return access.is_in(loop.back()); };
    return loops_kept_apart(draft, filtered(accesses_to(all, buffer), in_loop), loop, loop.size() - 1)
        .contains(loop.back()->to<ForStmt>().var);
  };
  for (const Access& read : all) {
    if (read.block != name || read.buffer == output) continue;
    for (const PrimVar& loop : draft.loops_around_allocation(read.buffer)) {
      if (!contains(later, draft.path_of(loop).back())) {
        throw refusal(read.path.back(), "the block `{}` reads `{}`, which lasts for one iteration of the loop `{}`",
                      name, read.buffer->name, loop);
      }
    }
    for (const Access& write : accesses_to(all, read.buffer)) {
      if (!write.writes) continue;
      if (!comes_before(draft, write.path, computation.path)) {
        throw refusal(write.path.back(), "{} overwrites `{}` after the block `{}` has read it", write.who(),
                      read.buffer->name, name);
      }
      // In a loop that they share, either an input stays as it is, or what is made of it is used at once.
      for (Path loop(write.path.begin(), write.path.begin() + shared_length(write.path, computation.path));
           !loop.empty(); loop.pop_back()) {
        const auto& nest = loop.back()->to<ForStmt>();
        const bool is_private = contains(draft.loops_around_allocation(read.buffer), nest.var);
        const bool stays_inside = contains(later, loop.back());
        if (!stays_inside && is_apart(read.buffer, loop)) continue;
        if (stays_inside && (contains(draft.loops_around_allocation(output), nest.var) || is_apart(output, loop) ||
                             (!is_private && is_apart(read.buffer, loop)))) {
          continue;
        }
        throw dependence_error(accesses_to(all, read.buffer), nest);
      }
    }
  }
}

Stmt nest_over(const Draft& draft, BlockStmt block, const PrimExprs& indices, const std::vector<IndexRange>& box,
               const Path& around) {
  Iterations iterations = iterations_within(draft, around, around.size());
  Analyzer& analyzer = iterations.analyzer();
  std::vector<std::pair<PrimVar, PrimExpr>> loops;
  PrimExprs conditions;
  for (auto& [var, kind, domain, value] : block.axes) {
    const int position = index_of(indices, var);
    IndexRange range = position < 0 ? domain : box[position];
    if (analyzer.can_prove(range.extent >= domain.extent)) range = domain;
    value = analyzer.simplify(cast(var->dtype, range.min));
    if (!range.extent.is_int(1)) {
      const auto& [step, extent] =
          loops.emplace_back(prim_var(strf("ax{}", loops.size()), var->dtype), cast(var->dtype, range.extent));
      analyzer.bind_range(step, 0, extent);
      value = value.is_int(0) ? step : value + step;
    }
    for (const PrimExpr& condition : {value >= domain.min, value < domain.min + domain.extent}) {
      if (!analyzer.can_prove(condition)) conditions.push_back(condition);
    }
  }
  block.predicate = all_of(conditions);
  Stmt nest = make(std::move(block));
  for (const auto& [var, extent] : reversed(loops)) nest = loop(var, extent, {nest});
  return nest;
}

}  // namespace relaxc::primitives
