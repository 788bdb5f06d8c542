// The primitives that move a block to its consumers or to its producer.

#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "primitives/computation.h"
#include "primitives/primitives.h"
#include "support/containers.h"

namespace relaxc::primitives {
namespace {

/// The path of `loop`, if `block` can be put in it.
Path destination(const Draft& draft, const Computation& moved, const PrimVar& loop) {
  Path path = draft.path_of(loop);
  if (loops_in(path).size() != path.size())
    throw refusal(path.back(), "the loop `{}` is inside a block or a branch", loop);
  if (shared_length(path, moved.path) > own_nest(moved.path))
    throw refusal(path.back(), "the loop `{}` is one of those of the block `{}`", loop, moved.block().name);
  return path;
}

/// The reads of what `producer` writes, but for its own.
Accesses consumers_of(const Accesses& all, const Computation& producer) {
  return filtered(accesses_to(all, producer.write->buffer),
                  [&](const Access& access) { return access.block != producer.block().name; });
}

/// Replaces each load of a buffer.
class LoadReplacer : public StmtMutator {
 public:
  LoadReplacer(Buffer buffer, FunctionRef<PrimExpr(const PrimExprs&)> value)
      : buffer_(std::move(buffer)), value_(value) {}

  using StmtMutator::mutate;
  PrimExpr mutate(const PrimExpr& expr) override {
    PrimExpr result = StmtMutator::mutate(expr);
    return result && result->buffer == buffer_ ? value_(result->indices()) : result;
  }

 private:
  Buffer buffer_;
  FunctionRef<PrimExpr(const PrimExprs&)> value_;
};

/// The axes of `block` where `own` indices, which are axes or constants, are `given`. Any other axis has one value.
Substitution axes_at(const BlockStmt& block, const PrimExprs& own, const PrimExprs& given) {
  Substitution values;
  for (const BlockAxis& axis : block.axes) {
    const int position = index_of(own, axis.var);
    values[axis.var] = cast(axis.var->dtype, position < 0 ? axis.domain.min : given[position]);
  }
  return values;
}

Computation as_map(const Draft& draft, const std::string& block) {
  Computation map = Computation::regular(draft, block);
  if (!map.reduces()) return map;
  throw refusal(map.path.back(), "the block `{}` is a reduction", block);
}

/// The one element of `buffer` that `consumer` reads. Each of its indices is an axis of its own, or a constant.
PrimExprs element_read(const Computation& consumer, const Buffer& buffer) {
  PrimExprs loads;
  walk(consumer.write->value, [&](const PrimExpr& e) {
    if (e->buffer == buffer) loads.push_back(e);
  });
  const auto is_plain = [&](const PrimExpr& index) {
    return index.as_int() || (std::ranges::count(consumer.block().axes, index, &BlockAxis::var) == 1 &&
                              std::ranges::count(loads[0]->operands, index) == 1);
  };
  if (!loads.empty() && std::ranges::all_of(loads[0]->operands, is_plain) &&
      std::ranges::all_of(loads, [&](const PrimExpr& other) { return same_tree(other, loads[0]); })) {
    return loads[0]->indices();
  }
  throw refusal(consumer.path.back(), "the block `{}` does not read `{}` at one place that its axes give",
                consumer.block().name, buffer->name);
}

/// Raises an `Error` unless `consumer` can run as early as `earlier`, as far as anything but `input` goes.
void require_free_to_advance(const Draft& draft, const Accesses& all, const Computation& consumer, const Buffer& input,
                             const Path& earlier) {
  const std::string& name = consumer.block().name;
  for (const Access& own : filtered(all, [&](const Access& access) { return access.block == name; })) {
    if (own.buffer == input) continue;
    if (!draft.loops_around_allocation(own.buffer).empty())
      throw refusal(own.path.back(), "the block `{}` uses `{}`, which lasts for one iteration", name, own.buffer->name);
    for (const Access& other : accesses_to(all, own.buffer)) {
      if (other.block == name || (!own.writes && !other.writes)) continue;
      if (comes_before(draft, {other.path[0]}, {earlier[0]}) ||
          comes_before(draft, {consumer.path[0]}, {other.path[0]}))
        continue;
      throw refusal(other.path.back(), "{} {} `{}`, and the block `{}` would overtake it", other.who(),
                    other.writes ? "writes" : "reads", own.buffer->name, name);
    }
  }
}

}  // namespace

void compute_at(Draft& draft, const std::string& block, const PrimVar& loop) {
  const Computation producer = Computation::regular(draft, block);
  const Path path = destination(draft, producer, loop);
  const Accesses all = accesses_in(draft);
  const Buffer output = producer.write->buffer;
  require_intermediate(draft, all, producer);
  const Accesses reads = consumers_of(all, producer);
  if (reads.empty()) throw refusal(producer.path.back(), "nothing reads `{}`", output->name);
  for (const Access& read : reads) {
    if (!read.is_in(path.back()) || read.path.size() == path.size())
      throw refusal(read.path.back(), "{} reads `{}` outside the loop `{}`", read.who(), output->name, loop);
  }
  const Path place = concatenated(path, {reads[0].path[path.size()]});
  require_lasting_inputs(draft, all, producer, path);
  for (const Access& own : filtered(all, [&](const Access& access) { return access.block == block; })) {
    for (const Access& write : accesses_to(all, own.buffer)) {
      if (write.writes && write.block != block && !comes_before(draft, write.path, place)) {
        throw refusal(write.path.back(), "{} has not yet written `{}` where the loop `{}` first needs `{}`",
                      write.who(), own.buffer->name, loop, output->name);
      }
    }
  }
  const Stmt nest = nest_over(draft, producer.block(), producer.write->indices, box_around(draft, reads, path), path);
  const Stmt old_nest = producer.path[own_nest(producer.path)];
  draft.replace(place.back(), {nest, place.back()});
  // The old nest may be in the statement that the new one now precedes, or before it. Either way it keeps its identity.
  draft.replace(old_nest, {});
  draft.deallocate(output);
  draft.allocate_in(loop, output);
  draft.is_reordered = true;
}

void reverse_compute_at(Draft& draft, const std::string& block, const PrimVar& loop) {
  const Computation consumer = as_map(draft, block);
  const Path path = destination(draft, consumer, loop);
  const Accesses all = accesses_in(draft);
  require_sole_writer(all, consumer);
  const auto is_input = [&](const Access& write) {
    const auto is_read = [&](const Access& read) {
      return !read.writes && read.block == block && read.buffer == write.buffer;
    };
    return write.writes && write.block != block && write.is_in(path.back()) && std::ranges::any_of(all, is_read);
  };
  const auto first_write = std::ranges::find_if(all, is_input);
  if (first_write == all.end())
    throw refusal(path.back(), "the loop `{}` writes nothing that the block `{}` reads", loop, block);
  const Buffer input = first_write->buffer;
  if (!draft.loops_around_allocation(input).empty())
    throw refusal(path.back(), "`{}` is computed for its readers where they are", input->name);
  const PrimExprs element = element_read(consumer, input);
  require_free_to_advance(draft, all, consumer, input, path);

  const Accesses writes = filtered(accesses_to(all, input), [](const Access& access) { return access.writes; });
  for (const Access& write : writes) {
    if (!write.is_in(path.back()) || !comes_before(draft, write.path, consumer.path)) {
      throw refusal(write.path.back(), "{} writes `{}` outside the loop `{}`, or after the block `{}` reads it",
                    write.who(), input->name, loop, block);
    }
  }
  const std::vector<IndexRange> written = Computation::regular(draft, writes.back().block).domain();
  Analyzer analyzer;
  for (const BlockAxis& axis : consumer.block().axes)
    analyzer.bind_range(axis.var, axis.domain.min, axis.domain.extent);
  for (size_t i = 0; i < element.size(); ++i) {
    if (!analyzer.can_prove(logical_and(element[i] >= written[i].min, element[i] < written[i].min + written[i].extent)))
      throw refusal(consumer.path.back(), "the block `{}` may read more of `{}` than is written", block, input->name);
  }

  const Stmt nest = nest_over(draft, consumer.block(), element, box_around(draft, writes, path), path);
  draft.replace(writes.back().path[path.size()], {writes.back().path[path.size()], nest});
  draft.replace(consumer.path[own_nest(consumer.path)], {});
  draft.is_reordered = true;

  // Each element must be finished, and be read, in one iteration alone.
  const Accesses moved = filtered(accesses_to(accesses_in(draft), input),
                                  [&](const Access& access) { return access.writes || access.block == block; });
  const Path now = draft.path_of(loop);
  const PrimVarSet apart = loops_kept_apart(draft, moved, now, 0);
  for (const ForStmt* each : loops_in(now)) {
    if (!apart.contains(each->var))
      throw dependence_error(moved, *each).note({}, "so `{}` may be unfinished in the loop `{}`", input->name, loop);
  }
}

void compute_inline(Draft& draft, const std::string& block) {
  const Computation producer = as_map(draft, block);
  const Accesses all = accesses_in(draft);
  const Buffer output = producer.write->buffer;
  require_intermediate(draft, all, producer);
  std::set<std::string> readers;
  for (const Access& read : consumers_of(all, producer)) {
    const auto is_vector = [](const PrimExpr& index) { return index->dtype.is_vector(); };
    if (read.block.empty() || !read.path.back()->is<StoreStmt>() || std::ranges::any_of(read.indices, is_vector))
      throw refusal(read.path.back(), "`{}` is read here other than as an element that a block stores", output->name);
    require_lasting_inputs(draft, all, producer, read.path);
    readers.insert(read.block);
  }
  draft.replace(producer.path[own_nest(producer.path)], {});
  const auto value = [&](const PrimExprs& indices) {
    return substitute(producer.write->value, axes_at(producer.block(), producer.write->indices, indices));
  };
  for (const std::string& reader : readers)
    draft.rewrite_accesses(reader, [&](const Body& body) { return LoadReplacer(output, value).mutate(body); });
  draft.deallocate(output);
}

void reverse_compute_inline(Draft& draft, const std::string& block) {
  const Computation consumer = as_map(draft, block);
  const Accesses all = accesses_in(draft);
  require_sole_writer(all, consumer);
  const auto is_input = [&](const Access& write) {
    const auto is_read = [&](const Access& read) {
      return !read.writes && read.block == block && read.buffer == write.buffer;
    };
    return write.writes && std::ranges::any_of(all, is_read);
  };
  const auto last_write = std::find_if(all.rbegin(), all.rend(), is_input);
  if (last_write == all.rend()) throw refusal(consumer.path.back(), "no block writes what the block `{}` reads", block);
  const Computation producer = as_map(draft, last_write->block);
  const Buffer input = producer.write->buffer;
  require_intermediate(draft, all, producer);
  if (!draft.loops_around_allocation(input).empty())
    throw refusal(producer.path.back(), "`{}` is computed for its readers where they are", input->name);
  for (const Access& read : consumers_of(all, producer)) {
    if (read.block != block) throw refusal(read.path.back(), "{} reads `{}` too", read.who(), input->name);
  }
  const PrimExprs element = element_read(consumer, input);
  require_free_to_advance(draft, all, consumer, input, producer.path);

  const std::vector<IndexRange> written = producer.domain();
  Analyzer analyzer;
  for (const BlockAxis& axis : consumer.block().axes) {
    const int position = index_of(element, axis.var);
    const IndexRange range = position < 0 ? IndexRange{axis.domain.min, 1} : written[position];
    if (!analyzer.can_prove_equal(range.min, axis.domain.min) ||
        !analyzer.can_prove_equal(range.extent, axis.domain.extent)) {
      throw refusal(consumer.path.back(), "along `{}`, the block `{}` does not read each element of `{}` once",
                    axis.var, block, input->name);
    }
  }
  for (size_t i = 0; i < element.size(); ++i) {
    if (element[i].as_int() && !written[i].extent.is_int(1))
      throw refusal(consumer.path.back(), "the block `{}` reads only a part of `{}`", block, input->name);
  }
  draft.replace(consumer.path[own_nest(consumer.path)], {});
  const Body joined =
      LoadReplacer(input, [&](const PrimExprs&) {
        return producer.write->value;
      }).mutate(substituted(consumer.block().body, axes_at(consumer.block(), element, producer.write->indices)));
  draft.rewrite_accesses(producer.block().name, [&](const Body&) { return joined; });
  draft.deallocate(input);
}

}  // namespace relaxc::primitives
