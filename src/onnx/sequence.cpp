// ONNX operators on sequences and optional values.

#include "frontend/sequence.h"

#include "frontend/repeat.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

/// A longer sequence is made by a loop.
constexpr int64_t kLongestListed = 4096;

Sequence sequence_input(NodeContext& c, size_t i) { return {c.graph(), c.value(i)}; }

/// Input `i` counted from the front, where it is at most `last`.
PrimExpr position(NodeContext& c, size_t i, const PrimExpr& length, const PrimExpr& last) {
  GraphBuilder& graph = c.graph();
  const PrimExpr given = graph.integers_of(c.term(i).reshape({}))[0];
  const PrimExpr index = graph.analyzer().simplify(select(given < 0, given + length, given));
  if (graph.analyzer().can_prove(logical_not(is_within(index, last + 1))))
    throw Error(codes::kIndexOutOfRange, {}, "position {} is out of range for a sequence of {}", given, length);
  graph.require_equal(index, minimum(index, last));
  return graph.named({index})[0];
}

/// For each of `width` sequences, the items that `make` gives for the indices below `length`.
Exprs generated(GraphBuilder& graph, const PrimExpr& length, size_t width, FunctionRef<Exprs(const PrimExpr&)> make) {
  if (const std::optional<int64_t> known = length.as_int(); known && *known <= kLongestListed) {
    std::vector<Exprs> columns(width);
    for (int64_t i = 0; i < *known; ++i) {
      const Exprs items = make(i);
      for (size_t k = 0; k < width; ++k) columns[k].push_back(items[k]);
    }
    return mapped(columns, [&](const Exprs& items) -> Expr { return Sequence::of(graph, items); });
  }
  const Exprs parts = repeat(graph, length, {}, [&](const PrimExpr& i, const Exprs&) {
    Step step;
    for (const Expr& item : make(i)) {
      const auto [elements, shapes] = Sequence::of(graph, {item}).pack();
      append(step.pieces, Exprs{elements, shapes});
    }
    return step;
  });
  Exprs sequences;
  for (size_t k = 0; k < width; ++k) sequences.push_back(Sequence::packed(graph, parts[2 * k], parts[2 * k + 1]));
  return sequences;
}

Exprs split_to_sequence(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0);
  const int axis = axis_of(c.get<int64_t>("axis", 0), x.rank());
  const PrimExpr extent = x.extent(axis);
  // ONNX ignores `keepdims` beside `split`, but PyTorch exports `unbind` with a scalar 1, for which ONNX Runtime heeds
  // it.
  const bool is_unbind = !c.has_input(1) || (c.term(1).rank() == 0 && graph.is_filled_with(c.input(1), 1));
  const bool keeps_axis = c.flag("keepdims", true) || !is_unbind;
  if (!extent.as_int() && (!c.has_input(1) || graph.is_filled_with(c.input(1), 1))) {
    const Term stack = x.moved(axis, 0);
    const bool has_sizes = c.has_input(1) && c.term(1).rank() > 0;
    const Term checked(graph, has_sizes ? graph.cast(stack, replaced(stack.shape(), 0, c.term(1).extent(0))) : stack);
    return {Sequence::stacked(graph, keeps_axis ? checked.unsqueeze(axis + 1) : checked)};
  }
  if (c.has_input(1) && c.term(1).rank() > 0) {
    const Term sizes = c.term(1).astype(kInt64).flat();
    graph.require_equal(sizes.op("sum").as_extent(), extent);
    return generated(graph, sizes.extent(0), 1, [&](const PrimExpr& i) -> Exprs {
      const PrimExpr begin = i.is_int(0) ? i : sizes.slice(0, 0, i).op("sum").as_extent();
      return {x.slice(axis, begin, begin + sizes.at(0, i).as_extent())};
    });
  }
  const PrimExpr size = c.has_input(1) ? c.term(1).as_extent() : PrimExpr(1);
  if (size.is_int(0)) throw Error(codes::kInvalidModel, {}, "`split` must be positive");
  return generated(graph, graph.named({ceildiv(extent, size)})[0], 1, [&](const PrimExpr& i) -> Exprs {
    if (size.is_int(1)) return {keeps_axis ? x.slice(axis, i, i + 1) : x.at(axis, i)};
    return {x.slice(axis, i * size, minimum((i + 1) * size, extent))};
  });
}

Exprs concat_from_sequence(NodeContext& c) {
  const Sequence sequence = sequence_input(c, 0);
  const bool stacks = c.flag("new_axis");
  const auto given = c.get<int64_t>("axis");
  const auto part = [&](const Expr& item) {
    const Term x(c.graph(), item);
    return stacks ? x.unsqueeze(axis_of(given, x.rank() + 1)) : x;
  };
  if (const std::optional<Exprs> items = sequence.listed()) {
    if (items->empty()) throw Error(codes::kInvalidModel, {}, "the sequence is empty");
    return {concatenation(c.graph(), mapped(*items, [&](const Expr& item) -> Expr { return part(item); }), given)};
  }
  const Term joined(c.graph(), repeat(c.graph(), sequence.length(), {}, [&](const PrimExpr& i, const Exprs&) {
                      const Term x = part(sequence.at(i));
                      return Step{{}, {x.moved(axis_of(given, x.rank()), 0)}};
                    })[0]);
  return {joined.moved(0, axis_of(given, joined.rank()))};
}

Exprs sequence_at(NodeContext& c) {
  const Sequence sequence = sequence_input(c, 0);
  return {sequence.at(position(c, 1, sequence.length(), sequence.length() - 1))};
}

Exprs sequence_insert(NodeContext& c) {
  const Sequence sequence = sequence_input(c, 0);
  const PrimExpr length = sequence.length();
  const PrimExpr index = c.has_input(2) ? position(c, 2, length, length) : length;
  return {sequence.spliced(index, index, {c.input(1)})};
}

Exprs sequence_erase(NodeContext& c) {
  const Sequence sequence = sequence_input(c, 0);
  const PrimExpr length = sequence.length();
  if (length.is_int(0)) throw Error(codes::kInvalidModel, {}, "the sequence is empty");
  const PrimExpr index = c.has_input(1) ? position(c, 1, length, length - 1) : length - 1;
  return {sequence.spliced(index, index + 1, {})};
}

Exprs sequence_empty(NodeContext& c) {
  // The first item tells.
  c.ignore("dtype");
  return {Sequence::of(c.graph(), {})};
}

Exprs sequence_map(NodeContext& c) {
  const Graph& body = c.subgraph("body");
  const PrimExpr length = sequence_input(c, 0).length();
  for (size_t k = 1; k < c.input_count(); ++k) {
    if (!is_tensor(c.value(k))) c.graph().require_equal(sequence_input(c, k).length(), length);
  }
  return generated(c.graph(), length, body.outputs.size(), [&](const PrimExpr& i) {
    Exprs args;
    for (size_t k = 0; k < c.input_count(); ++k)
      args.push_back(is_tensor(c.value(k)) ? c.value(k) : Expr(sequence_input(c, k).at(i)));
    Exprs items = c.run(body, args);
    if (!std::ranges::all_of(items, is_tensor)) throw Error(codes::kInvalidModel, {}, "the body must give tensors");
    return items;
  });
}

/// An optional value is the value itself, or an input that is left out.
Exprs optional(NodeContext& c) {
  c.ignore("type");
  return {c.has_input(0) ? c.value(0) : Expr()};
}

}  // namespace

std::span<const Translator> sequence_translators() {
  using C = NodeContext;
  static const Translator translators[] = {
      with_control_flow("SplitToSequence", 11, split_to_sequence),
      with_control_flow("ConcatFromSequence", 11, concat_from_sequence),
      with_control_flow("SequenceMap", 17, sequence_map),
      {"SequenceAt", 11, sequence_at},
      {"SequenceInsert", 11, sequence_insert},
      {"SequenceErase", 11, sequence_erase},
      {"SequenceEmpty", 11, sequence_empty},
      {"SequenceConstruct", 11, [](C& c) -> Exprs { return {Sequence::of(c.graph(), c.inputs())}; }},
      {"SequenceLength", 11, [](C& c) -> Exprs { return {Term::scalar(c.graph(), sequence_input(c, 0).length())}; }},
      {"Optional", 15, optional},
      {"OptionalGetElement", 15, [](C& c) -> Exprs { return {c.value(0)}; }},
      {"OptionalHasElement", 15,
       [](C& c) -> Exprs { return {Term::scalar(c.graph(), c.has_input(0) ? 1 : 0, kBool)}; }},
  };
  return translators;
}

}  // namespace relaxc::onnx
