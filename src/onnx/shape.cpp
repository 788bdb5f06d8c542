// ONNX operators that make constants, ask about shapes, or move elements.

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Exprs constant(NodeContext& c) {
  if (const auto value = c.find<int64_t>("value_int")) return {make_constant(Tensor::scalar({kInt64, *value}))};
  if (const auto value = c.find<double>("value_float"))
    return {make_constant(Tensor::scalar(Scalar::of(kFloat32, *value)))};
  if (const auto values = c.find<Ints>("value_ints")) return {constant_vector(kInt64, *values)};
  if (const auto values = c.find<std::vector<double>>("value_floats")) return {constant_vector(kFloat32, *values)};
  if (const std::optional<Term> value = c.find_constant("value")) return {*value};
  c.give_strings();
  if (const auto value = c.find<std::string>("value_string")) return {c.codes_of({*value}).reshape({})};
  if (const auto values = c.find<std::vector<std::string>>("value_strings")) return {c.codes_of(*values)};
  c.require_all_read();
  throw Error(codes::kInvalidModel, {}, "the attribute `value` is missing");
}

Exprs constant_of_shape(NodeContext& c) {
  const std::optional<Term> given = c.find_constant("value");
  const Term value = given ? given->reshape({}) : Term::scalar(c.graph(), 0, kFloat32);
  return {c.op("broadcast_to", {value, make_shape(c.graph().extents_in(c.input(0)))})};
}

/// Of the first input, whatever its elements are.
const PrimExprs& input_shape(NodeContext& c) {
  c.small_type(0);
  c.holds_strings(0);
  return shape_of(c.input(0));
}

Exprs shape(NodeContext& c) {
  const PrimExprs& all = input_shape(c);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    return *slice_bound(all.size(), c.opset() < 15 ? fallback : c.get(name, fallback), 1).as_int();
  };
  const int64_t start = bound("start", 0);
  return {c.graph().vector_of(subrange(all, start, std::max(start, bound("end", std::ssize(all)))))};
}

Exprs size(NodeContext& c) { return {c.graph().reshape(c.graph().vector_of({product(input_shape(c))}), {})}; }

/// `target`, with the extent that is -1 worked out.
PrimExprs completed(Analyzer& analyzer, const PrimExprs& target, const PrimExpr& volume) {
  const auto is_free = [&](const PrimExpr& extent) { return analyzer.simplify(eq(extent, -1)); };
  const PrimExpr given =
      product(mapped(target, [&](const PrimExpr& extent) { return select(is_free(extent), 1, extent); }));
  return mapped(target, [&](const PrimExpr& extent) {
    return analyzer.simplify(if_then_else(is_free(extent), floordiv(volume, given), extent));
  });
}

Exprs reshape(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  Analyzer& analyzer = graph.analyzer();
  const PrimExprs& from = shape_of(c.input(0));
  const PrimExpr volume = product(from);
  PrimExprs target = graph.integers_of(c.input(1));
  if (std::ranges::count(target, -1, &PrimExpr::as_int) > 1)
    throw Error(codes::kInvalidModel, {}, "the shape has -1 twice");
  const size_t copyable = c.opset() >= 14 && c.flag("allowzero") ? 0 : std::min(from.size(), target.size());
  for (size_t i = 0; i < copyable; ++i) {
    if (target[i].is_int(0)) target[i] = from[i];
  }
  if (product(target).is_int(0) && std::ranges::count(target, -1, &PrimExpr::as_int) > 0) {
    throw Error(codes::kShapeMismatch, {}, "an extent of -1 cannot be worked out beside one of 0");
  }
  // A symbol may turn out to be 0, and then copies an extent. If the shape as written always has as many elements as
  // the input, that can only happen to an input that is empty, so the plain shape is kept.
  PrimExprs shape = completed(analyzer, target, volume);
  if (!analyzer.can_prove_equal(product(shape), volume)) {
    for (size_t i = 0; i < copyable; ++i) target[i] = select(eq(target[i], 0), from[i], target[i]);
    shape = completed(analyzer, analyzer.simplify(target), volume);
  }
  return {graph.reshape(c.input(0), graph.named(shape))};
}

Exprs flatten(NodeContext& c) {
  const PrimExprs& from = shape_of(c.input(0));
  const auto given = c.get<int64_t>("axis", 1);
  const size_t axis = given == std::ssize(from) ? from.size() : axis_of(given, rank_of(c.input(0)));
  return {c.graph().reshape(c.input(0), {product(subrange(from, 0, axis)), product(subrange(from, axis))})};
}

/// `x` without its extents of 1. There is a branch for each rank that this may leave.
Expr without_ones(const Term& x) {
  GraphBuilder& graph = x.graph();
  PrimExprs candidates = x.shape();
  std::erase_if(candidates, [](const PrimExpr& extent) { return extent.is_int(1); });
  // Where each would be in the result. One that goes is overwritten by the next, or lies beyond the end.
  PrimExprs positions = {0};
  for (const PrimExpr& extent : candidates)
    positions.push_back(graph.analyzer().simplify(positions.back() + select(eq(extent, 1), 0, 1)));
  const auto from = [&](const auto& self, size_t rank) -> Exprs {
    const auto reshaped = [&]() -> Exprs {
      PrimExprs shape(rank, 1);
      for (size_t axis = 0; axis < candidates.size(); ++axis) {
        for (size_t i = 0; i < rank && i <= axis; ++i)
          shape[i] = select(eq(positions[axis], i), candidates[axis], shape[i]);
      }
      return {x.reshape(rank == candidates.size() ? candidates : graph.opaque(shape))};
    };
    if (graph.analyzer().can_prove(positions.back() >= rank)) return reshaped();
    return graph.branch(eq(positions.back(), rank),
                        [&](bool holds) { return holds ? reshaped() : self(self, rank - 1); });
  };
  return from(from, candidates.size())[0];
}

Exprs squeeze(NodeContext& c) {
  const Expr& x = c.input(0);
  GraphBuilder& graph = c.graph();
  const PrimExprs given = graph.axes_of(c.moved_integers("axes", 1, 13).value_or(PrimExprs()), rank_of(x));
  const std::optional<Extents> known = constant_extents(given);
  if (!known) {
    const Expr checked = graph.cast(x, graph.named(graph.per_axis(given, PrimExprs(given.size(), 1), shape_of(x))));
    return {graph.reshape(checked, graph.without(shape_of(x), given))};
  }
  const std::optional<Ints> axes = given.empty() ? std::nullopt : std::optional(Ints(known->begin(), known->end()));
  if (!axes && !constant_extents(shape_of(x))) return {without_ones(c.term(0))};
  for (const int64_t axis : axes.value_or(Ints())) {
    const PrimExpr& extent = shape_of(x)[axis_of(axis, rank_of(x))];
    if (extent.as_int().value_or(1) != 1)
      throw Error(codes::kShapeMismatch, {}, "axis {} has extent {}, not 1", axis, extent);
  }
  return {c.op("squeeze", {x}, {{"axis", axes}})};
}

Exprs unsqueeze(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0);
  const std::optional<PrimExprs> axes = c.moved_integers("axes", 1, 13);
  if (!axes) throw Error(codes::kInvalidModel, {}, "`axes` is missing");
  if (const std::optional<Extents> known = constant_extents(*axes))
    return {x.op("expand_dims", {{"axis", Ints(known->begin(), known->end())}})};
  return {x.reshape(graph.with_ones(x.shape(), graph.axes_of(*axes, x.rank() + static_cast<int>(axes->size()))))};
}

Exprs expand(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const PrimExprs& from = shape_of(c.input(0));
  const PrimExprs given = graph.extents_in(c.input(1));
  PrimExprs target = concatenated(PrimExprs(from.size() - std::min(from.size(), given.size()), 1), given);
  for (size_t back = 1; back <= from.size(); ++back) {
    const PrimExpr& own = from[from.size() - back];
    PrimExpr& extent = target[target.size() - back];
    extent = graph.analyzer().simplify(select(eq(extent, 1), own, extent));
    if (own.as_int().value_or(1) == 1 || extent.as_int()) continue;
    graph.require_equal(extent, own);
    extent = own;
  }
  return {c.term(0).broadcast_to(graph.named(target))};
}

/// `begin:end:step` along `axis`. Symbolic bounds are clamped here, where more is known about them than in the
/// operator's type rule.
Expr slice_axis(NodeContext& c, const Expr& x, int axis, PrimExpr begin, PrimExpr end, const PrimExpr& step) {
  Analyzer& analyzer = c.graph().analyzer();
  const PrimExpr& extent = shape_of(x)[axis];
  // To ONNX Runtime the largest integers mean "to the end" in either direction, where ONNX would take nothing.
  if (step.as_int().value_or(0) < 0 && (end.is_int(INT32_MAX) || end.as_int() >= kBeyondAnyExtent))
    end = -kBeyondAnyExtent;
  if (step.is_int(1) && begin.is_int(0) && analyzer.can_prove(slice_bound(extent, end, step) >= extent)) return x;
  const bool is_clamped = step.as_int() > 0 && !(begin.as_int() && end.as_int());
  if (is_clamped) {
    begin = analyzer.simplify(slice_bound(extent, begin, step));
    const PrimExprs bounds = c.graph().named({begin, maximum(slice_bound(extent, end, step), begin)});
    begin = bounds[0];
    end = bounds[1];
  } else if (!begin.is_int(-1)) {
    // Going backwards from before the start takes the first element, where Python takes none.
    begin = clamped(begin, -kBeyondAnyExtent, kBeyondAnyExtent);
    if (!begin.is_int(kBeyondAnyExtent)) begin = analyzer.simplify(select(step < 0, maximum(begin, 0 - extent), begin));
  }
  return c.op("strided_slice", {x, tuple_of({axis}), tuple_of({begin}), tuple_of({end}), tuple_of({step})},
              {{"assume_inbound", is_clamped}});
}

/// A Slice along axes that only run time tells.
Expr slice_anywhere(NodeContext& c, const PrimExprs& axes) {
  GraphBuilder& graph = c.graph();
  const Term x = c.term(0);
  const Term extents(graph, graph.vector_of(x.shape()));
  const auto filled = [&](double value) { return extents.like(value).broadcast_to({x.rank()}); };
  const auto per_axis = [&](size_t i, const Term& others) {
    return c.has_input(i) ? others.call("scatter_elements", {graph.vector_of(axes), c.term(i).astype(kInt64)}) : others;
  };
  const Term begins = per_axis(1, filled(0)).with("maximum", extents.op("negative"));
  return x.call("dynamic_strided_slice", {begins, per_axis(2, extents), per_axis(4, filled(1))});
}

/// One of the lists of a Slice. They have one length, so it is enough that one of them has a constant one. If none
/// has, as when a bound is itself a slice of a vector, it is checked to be 1.
std::optional<PrimExprs> slice_list(NodeContext& c, std::string_view name, size_t i) {
  if (!c.has_input(i) || constant_extents(c.term(i).shape())) return c.moved_integers(name, i, 10);
  PrimExprs shape = {1};
  for (size_t other = 1; other <= 4; ++other) {
    if (c.has_input(other) && constant_extents(c.term(other).shape())) shape = c.term(other).shape();
  }
  return c.graph().integers_of(c.graph().cast(c.input(i), shape));
}

Exprs slice(NodeContext& c) {
  const std::optional<PrimExprs> starts = slice_list(c, "starts", 1);
  const std::optional<PrimExprs> ends = slice_list(c, "ends", 2);
  if (!starts || !ends) throw Error(codes::kInvalidModel, {}, "`starts` or `ends` is missing");
  const std::vector<int> leading = all_axes(static_cast<int>(starts->size()));
  GraphBuilder& graph = c.graph();
  Expr x = c.input(0);
  const int rank = rank_of(x);
  const PrimExprs axes =
      graph.axes_of(slice_list(c, "axes", 3).value_or(PrimExprs(leading.begin(), leading.end())), rank);
  const PrimExprs steps = c.has_input(4) ? *slice_list(c, "steps", 4) : PrimExprs(starts->size(), 1);
  if (ends->size() != starts->size() || axes.size() != starts->size() || steps.size() != starts->size()) {
    throw Error(codes::kInvalidModel, {}, "`starts`, `ends`, `axes` and `steps` must have one length");
  }
  const std::optional<Extents> known = constant_extents(axes);
  if (!known) return {slice_anywhere(c, axes)};
  for (size_t i = 0; i < axes.size(); ++i)
    x = slice_axis(c, x, static_cast<int>((*known)[i]), (*starts)[i], (*ends)[i], steps[i]);
  return {x};
}

Exprs split(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Expr& x = c.input(0);
  const int axis = axis_of(c.get<int64_t>("axis", 0), rank_of(x));
  const PrimExpr& extent = shape_of(x)[axis];
  const auto count = static_cast<int64_t>(c.output_count());
  std::optional<PrimExprs> sizes = c.moved_integers("split", 1, 13);
  const std::optional<int64_t> announced = c.opset() >= 18 ? c.find<int64_t>("num_outputs") : std::nullopt;
  if (count == 0 || announced.value_or(count) != count || (sizes && std::ssize(*sizes) != count)) {
    throw Error(codes::kInvalidModel, {}, "the number of parts is not that of the outputs, {}", count);
  }
  if (!sizes) {
    sizes = PrimExprs(count, ceildiv(extent, count));
    if (announced) sizes->back() = extent - sizes->front() * (count - 1);
  }
  if (std::ranges::any_of(*sizes, [](const PrimExpr& size) { return size.as_int().value_or(0) < 0; }))
    throw Error(codes::kInvalidModel, {}, "the parts cannot have the sizes {}", tuple_text(*sizes));
  PrimExprs bounds = {0};
  for (const PrimExpr& size : graph.named(*sizes)) bounds.push_back(graph.analyzer().simplify(bounds.back() + size));
  graph.require_equal(bounds.back(), extent);
  return mapped(all_axes(static_cast<int>(count)), [&](int i) {
    return c.op("strided_slice", {x, tuple_of({axis}), tuple_of({bounds[i]}), tuple_of({bounds[i + 1]})},
                {{"assume_inbound", true}});
  });
}

Exprs transpose(NodeContext& c) { return {c.op("permute_dims", {c.input(0)}, {{"axes", c.find<Ints>("perm")}})}; }

Exprs concat(NodeContext& c) { return {concatenation(c.graph(), c.inputs(), c.get<int64_t>("axis"))}; }

Translator gather(std::string_view op_type, int64_t since, std::string_view name, const char* attribute) {
  return {op_type, since, [=](NodeContext& c) -> Exprs {
            return {c.op(name, {c.input(0), c.input(1)}, {{attribute, c.get<int64_t>(attribute, 0)}})};
          }};
}

}  // namespace

std::span<const Translator> shape_translators() {
  static const Translator translators[] = {
      {"Constant", 1, constant},
      {"ConstantOfShape", 9, constant_of_shape},
      {"Shape", 1, shape},
      {"Size", 1, size},
      moving({"Reshape", 5, reshape}),
      moving({"Flatten", 1, flatten}),
      moving({"Squeeze", 1, squeeze}),
      moving({"Unsqueeze", 1, unsqueeze}),
      moving({"Expand", 8, expand}),
      moving({"Slice", 1, slice}),
      moving({"Split", 2, split}),
      moving({"Transpose", 1, transpose}),
      moving({"Concat", 4, concat}),
      moving(gather("Gather", 1, "take", "axis")),
      moving(gather("GatherElements", 11, "gather_elements", "axis")),
      moving(gather("GatherND", 11, "gather_nd", "batch_dims")),
  };
  return translators;
}

}  // namespace relaxc::onnx
