// ONNX operators that count positions, or choose and place elements by them.

#include "frontend/checks.h"
#include "onnx/translators.h"
#include "ops/common.h"
#include "ops/ordering.h"

namespace relaxc::onnx {
namespace {

Exprs range(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const DType dtype = c.term(0).dtype();
  // It asks for no more precision than there is.
  c.ignore("stash_type");
  const Exprs inputs = {c.term(0).reshape({}), c.term(1).reshape({}), c.term(2).reshape({})};
  if (dtype.is_integer() &&
      std::ranges::all_of(inputs, [&](const Expr& x) { return graph.elements_of(x).has_value(); })) {
    const Exprs bounds = mapped(inputs, [&](const Expr& x) { return make_prim_value(graph.integers_of(x)[0]); });
    return {c.op("arange", bounds, {{"dtype", dtype}})};
  }
  const auto wide = [&](size_t i) { return Term(graph, inputs[i]).astype(dtype.is_integer() ? kInt64 : kFloat64); };
  const Term step = checked_nonzero(wide(2), "delta");
  // Floats are counted in float64, where a step that falls short of the limit is not rounded up to it.
  const Term count = dtype.is_integer() ? (wide(0) - wide(1)).with("floor_divide", step).op("negative")
                                        : ((wide(1) - wide(0)) / step).op("ceil");
  return {(Term::iota(graph, count.with("maximum", 0.0).as_extent(), step.dtype()) * step + wide(0)).astype(dtype)};
}

/// Pads one axis by looking up each element. What a negative width removes is gone before anything is copied.
Term padded_axis(const Term& x, int axis, const Term& before, const Term& after, std::string_view mode,
                 const Term& fill) {
  const Term extent = Term::scalar(x.graph(), x.extent(axis));
  const Term positions = Term::iota(x.graph(), (before + extent + after).as_extent());
  if (mode == "constant") {
    const Term index = positions - before;
    const Term is_inside = index.with("greater_equal", 0.0).with("logical_and", index.with("less", extent));
    // One more element, so that even an empty axis has one to look up.
    Ints widths(size_t{2} * x.rank(), 0);
    widths[2 * axis + 1] = 1;
    const Term source = x.extent(axis).as_int() > 0 ? x : x.op("nn.pad", {{"pad_width", widths}});
    return source.call("take", {index}, {{"axis", axis}, {"mode", "clip"}})
        .where(is_inside.along(axis, x.rank()), fill);
  }
  const Term kept = extent + before.with("minimum", 0.0) + after.with("minimum", 0.0);
  Term index = positions - before.with("maximum", 0.0);
  if (mode == "edge") index = index.with("minimum", kept - 1.0).with("maximum", 0.0);
  if (mode == "wrap") index = index.with("floor_mod", kept);
  if (mode == "reflect") {
    const Term period = (kept * 2.0 - 2.0).with("maximum", 1.0);
    index = index.with("floor_mod", period);
    index = index.with("minimum", period - index);
  }
  return x.call("take", {index - before.with("minimum", 0.0)}, {{"axis", axis}});
}

/// A row of the widths before each axis, and a row of those after.
Term pad_widths(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const int rank = c.term(0).rank();
  const Term pads = c.opset() < 11 ? Term(graph, constant_vector(kInt64, c.get<Ints>("pads"))) : c.term(1);
  if (!c.has_input(3)) return pads.reshape({2, rank});
  const Term axes(graph, graph.vector_of(graph.axes_of(graph.integers_of(c.input(3)), rank)));
  const Term is_meant = axes.along(0, 2).with("equal", Term::iota(graph, rank));
  return pads.reshape({2, axes.extent(0), 1}).where(is_meant, 0.0).reduce("sum", {1}, false);
}

Exprs pad(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  Term x = c.term(0);
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (c.holds_strings(0) && mode == "constant" && !c.has_input(2))
    throw Error(codes::kUnsupported, {}, "strings can be padded only with a value that is given");
  const Term fill = c.has_input(2) ? c.term(2).reshape({}) : x.like(c.opset() < 11 ? c.get("value", 0.0) : 0);
  const Term widths = pad_widths(c);
  const std::optional<PrimExprs> known = graph.elements_of(widths);
  const auto adds = [&](const PrimExpr& width) { return graph.analyzer().can_prove(width >= 0); };
  if (mode == "constant" && known && std::ranges::all_of(*known, adds))
    return {x.pad(subrange(*known, 0, x.rank()), subrange(*known, x.rank()), fill)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (known && (*known)[axis].is_int(0) && (*known)[x.rank() + axis].is_int(0)) continue;
    const Term both = widths.slice(1, axis, axis + 1).reshape({2});
    x = padded_axis(x, axis, both.slice(0, 0, 1), both.slice(0, 1, 2), mode, fill);
  }
  return {x};
}

Exprs center_crop_pad(NodeContext& c) {
  Term x = c.term(0);
  const Ints axes = c.get("axes", axes_from(0, x.rank()));
  const PrimExprs sizes = c.graph().extents_in(c.input(1));
  if (sizes.size() != axes.size()) throw Error(codes::kInvalidModel, {}, "`shape` must have an extent for each axis");
  const PrimExprs none(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_of(axes[i], x.rank());
    const PrimExpr cut = floordiv(maximum(x.extent(axis) - sizes[i], 0), 2);
    const PrimExpr added = maximum(sizes[i] - x.extent(axis), 0);
    x = x.slice(axis, cut, cut + minimum(sizes[i], x.extent(axis)))
            .pad(replaced(none, axis, floordiv(added, 2)), replaced(none, axis, ceildiv(added, 2)), x.like(0));
  }
  return {x};
}

Exprs trilu(NodeContext& c) {
  const Expr diagonal = c.has_input(1) ? Expr(c.term(1).reshape({})) : make_prim_value(0);
  return {c.term(0).call(c.flag("upper", true) ? "triu" : "tril", {diagonal})};
}

Translator running(std::string_view op_type, int64_t since, std::string_view name) {
  return {
      op_type, since, [name](NodeContext& c) -> Exprs {
        GraphBuilder& graph = c.graph();
        const Term x = c.term(0);
        const PrimExpr axis = graph.axes_of(graph.integers_of(c.term(1).reshape({})), x.rank())[0];
        const auto ordered = [&](const Term& t) { return c.flag("reverse") ? t.op("flip", {{"axis", 1}}) : t; };
        const Attrs attrs = {{"axis", 1}, {"exclusive", c.flag("exclusive")}};
        return {ordered(ordered(x.reshape(around_axis(graph, x.shape(), axis))).op(name, attrs)).reshape(x.shape())};
      }};
}

Exprs tile(NodeContext& c) {
  Term x = c.term(0);
  const PrimExprs repeats = c.graph().extents_in(c.input(1));
  if (std::ssize(repeats) != x.rank())
    throw Error(codes::kInvalidModel, {}, "`repeats` must have a count for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis].is_int(1)) continue;
    const Term copies = x.op("expand_dims", {{"axis", Ints{axis}}});
    x = copies.broadcast_to(replaced(copies.shape(), axis, repeats[axis]))
            .reshape(replaced(x.shape(), axis, x.extent(axis) * repeats[axis]));
  }
  return {x};
}

Translator scatter(std::string_view op_type, int64_t since, std::string_view name) {
  return {
      op_type, since, [name](NodeContext& c) -> Exprs {
        const std::string reduction = c.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
        const auto scattered = [&](const Term& data, const Term& updates, const std::string& how) {
          Attrs attrs = {{"reduction", how}};
          if (name == "scatter_elements") attrs.set("axis", c.get<int64_t>("axis", 0));
          return data.call(name, {c.input(1), updates}, attrs);
        };
        const DType dtype = c.term(0).dtype();
        if (reduction == "add" || reduction == "mul")
          return {scattered(c.term(0).widened(), c.term(2).widened(), reduction).astype(dtype)};
        if (reduction != "mean") return {scattered(c.term(0), c.term(2), reduction == "none" ? "update" : reduction)};
        const DType wide = dtype.is_float() ? kFloat64 : (dtype == kUInt64 ? dtype : kInt64);
        const auto ones = [&](size_t i) { return Term::scalar(c.graph(), 1, wide).broadcast_to(c.term(i).shape()); };
        const Term sum = scattered(c.term(0).astype(wide), c.term(2).astype(wide), "add");
        return {
            sum.with(dtype.is_float() ? "divide" : "floor_divide", scattered(ones(0), ones(2), "add")).astype(dtype)};
      }};
}

Exprs unique(NodeContext& c) {
  const Term x = c.term(0);
  const Expr yes = make_prim_value(prim_bool(true));
  Exprs args = {x, make_prim_value(prim_bool(c.flag("sorted", true))), yes, yes, yes};
  Form values{x.dtype(), PrimExprs(1)};
  PrimExpr count = product(x.shape());
  if (const std::optional<int64_t> given = c.find<int64_t>("axis")) {
    const int axis = axis_of(*given, x.rank());
    args.push_back(make_prim_value(axis));
    values.shape = replaced(x.shape(), axis, {});
    count = x.extent(axis);
  }
  const Form counts{kInt64, PrimExprs(1)};
  return c.graph().unpack(call_op("unique", args), {values, counts, {kInt64, {count}}, counts});
}

/// How often each row of `grams` occurs in each row of `tokens`, with its items that `distance` apart.
Term occurrences(const Term& tokens, const Term& grams, int64_t distance) {
  GraphBuilder& graph = tokens.graph();
  const PrimExpr size = grams.extent(1);
  const Term starts = Term::iota(graph, maximum(tokens.extent(1) - (size - 1) * distance, 0)).along(0, 3);
  const Term windows = tokens.take(starts + Term::iota(graph, size) * static_cast<double>(distance), 1);
  return windows.with("equal", grams).astype(kFloat32).reduce("prod", {3}, false).reduce("sum", {1}, false);
}

Exprs tf_idf_vectorizer(NodeContext& c) {
  static constexpr int64_t kMostSkips = 1000;
  GraphBuilder& graph = c.graph();
  const Term tokens = (c.term(0).rank() == 1 ? c.term(0).unsqueeze(0) : c.term(0)).astype(kInt64);
  const Term pool(graph, constant_vector(kInt64, c.get<Ints>("pool_int64s")));
  const Ints bounds = concatenated(c.get<Ints>("ngram_counts"), {*pool.extent(0).as_int()});
  const auto places = c.get<Ints>("ngram_indexes");
  const auto skips = c.get<int64_t>("max_skip_count");
  const int64_t shortest = c.positive("min_gram_length");
  const int64_t longest = c.positive("max_gram_length");
  if (places.empty() || bounds.size() < 2 || skips > kMostSkips)
    throw Error(codes::kUnsupported, {}, "there must be an n-gram, and at most {} skips", kMostSkips);
  Exprs parts;
  for (int64_t size = 1; size < std::ssize(bounds); ++size) {
    const Term items = pool.slice(0, bounds[size - 1], bounds[size]);
    const Term grams = items.reshape({floordiv(items.extent(0), size), size});
    Term counts = Term::scalar(graph, 0, kFloat32).broadcast_to({tokens.extent(0), grams.extent(0)});
    for (int64_t skip = 0; skip <= (size == 1 ? 0 : skips) && size >= shortest && size <= longest; ++skip)
      counts = counts + occurrences(tokens, grams, skip + 1);
    parts.push_back(counts);
  }
  const Term counts = concatenation(graph, parts, 1);
  const Term targets = Term(graph, constant_vector(kInt64, places)).broadcast_to(counts.shape());
  const auto placed = [&](const Term& values) {
    return counts.like(0)
        .broadcast_to({tokens.extent(0), std::ranges::max(places) + 1})
        .call("scatter_elements", {targets, values}, {{"axis", 1}, {"reduction", "add"}});
  };
  const std::string mode = c.choice("mode", {"TF", "IDF", "TFIDF"});
  // The weights are in the order of the pool, not of the result.
  const auto weights = c.get<std::vector<double>>("weights", {});
  if (!weights.empty() && weights.size() != places.size())
    throw Error(codes::kInvalidModel, {}, "`weights` must be as long as `ngram_indexes`");
  const Term hits = mode == "IDF" ? counts.with("minimum", 1.0) : counts;
  Term y = placed(mode == "TF" || weights.empty() ? hits : hits * constant_vector(kFloat32, weights));
  // N-grams that share a place count as one.
  if (mode == "IDF") y = y / placed(hits).with("maximum", 1.0);
  return {c.term(0).rank() == 1 ? y.flat() : y};
}

Exprs top_k(NodeContext& c) {
  // A sorted result suits both values.
  c.ignore("sorted");
  const Term x = c.term(0);
  const int axis = axis_of(c.get<int64_t>("axis", -1), x.rank());
  const PrimExpr count = c.opset() < 10 ? PrimExpr(c.get<int64_t>("k")) : c.term(1).as_extent();
  c.graph().require_equal(count, minimum(count, x.extent(axis)));
  // Positions are found before rounding makes ties.
  const Term wide = x.widened();
  KernelBuilder k;
  const Buffer values = k.scratch("values", wide.dtype(), replaced(x.shape(), axis, count));
  const Buffer positions = k.scratch("positions", kInt64, values->shape);
  write_sorted(k, k.read("x", wide), axis, c.flag("largest", true), values, positions);
  const Exprs best = c.graph().run(k, "top_k", {values, positions});
  return {c.graph().astype(best[0], x.dtype()), best[1]};
}

Exprs one_hot(NodeContext& c) {
  const int rank = c.term(0).rank() + 1;
  const int axis = axis_of(c.get<int64_t>("axis", -1), rank);
  const PrimExpr depth = c.term(1).as_extent();
  Term index = c.term(0).astype(kInt64).op("expand_dims", {{"axis", Ints{axis}}});
  if (c.opset() >= 11) index = index.where(index.with("greater_equal", 0.0), index + Term::scalar(c.graph(), depth));
  const Term values = c.term(2).reshape({2});
  const Term is_hot = index.with("equal", Term::iota(c.graph(), depth).along(axis, rank));
  return {values.slice(0, 1, 2).where(is_hot, values.slice(0, 0, 1))};
}

Exprs hardmax(NodeContext& c) {
  const Term x = c.term(0);
  const int axis = axis_of(c.get<int64_t>("axis", c.opset() < 13 ? 1 : -1), x.rank());
  const Term rows =
      c.opset() >= 13 ? x : x.reshape(concatenated(subrange(x.shape(), 0, axis), {product(subrange(x.shape(), axis))}));
  const Term positions = Term::iota(c.graph(), rows.extent(axis)).along(axis, rows.rank());
  return {rows.op("argmax", {{"axis", axis}, {"keepdims", true}})
              .with("equal", positions)
              .astype(x.dtype())
              .reshape(x.shape())};
}

Exprs compress(NodeContext& c) {
  const Term chosen = nonzero(c.term(1));
  const std::optional<int64_t> axis = c.find<int64_t>("axis");
  const Term x = axis ? c.term(0) : c.term(0).op("flatten");
  return {x.call("take", {chosen.reshape({chosen.extent(1)})}, {{"axis", axis.value_or(0)}})};
}

Exprs eye_like(NodeContext& c) {
  const std::optional<int64_t> type = c.find<int64_t>("dtype");
  return {c.term(0).call("eye_like", {make_prim_value(c.get<int64_t>("k", 0))},
                         {{"dtype", type ? dtype_of(*type) : c.term(0).dtype()}})};
}

Exprs reverse_sequence(NodeContext& c) {
  const auto time = c.get<int64_t>("time_axis", 0);
  const Term lengths = checked_between(c.term(1), 0, c.term(0).extent(time), "sequence_lens");
  return {c.term(0).call("reverse_sequence", {lengths},
                         {{"seq_axis", time}, {"batch_axis", c.get<int64_t>("batch_axis", 1)}})};
}

int64_t block_size(NodeContext& c) {
  const auto size = c.get<int64_t>("blocksize");
  if (size > 0 && c.term(0).rank() == 4) return size;
  throw Error(codes::kInvalidModel, {}, "`blocksize` must be positive, and the data must have rank 4");
}

Exprs depth_to_space(NodeContext& c) {
  const int64_t size = block_size(c);
  const PrimExprs s = c.term(0).shape();
  const PrimExpr depth = floordiv(s[1], size * size);
  const Term blocks = c.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? c.term(0).reshape({s[0], size, size, depth, s[2], s[3]}).permute({0, 3, 4, 1, 5, 2})
                          : c.term(0).reshape({s[0], depth, size, size, s[2], s[3]}).permute({0, 1, 4, 2, 5, 3});
  return {blocks.reshape({s[0], depth, s[2] * size, s[3] * size})};
}

Exprs space_to_depth(NodeContext& c) {
  const int64_t size = block_size(c);
  const PrimExprs s = c.term(0).shape();
  const PrimExpr height = floordiv(s[2], size);
  const PrimExpr width = floordiv(s[3], size);
  const Ints order = c.choice("mode", {"DCR", "CRD"}) == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return {c.term(0)
              .reshape({s[0], s[1], height, size, width, size})
              .permute(order)
              .reshape({s[0], s[1] * size * size, height, width})};
}

}  // namespace

PrimExprs around_axis(GraphBuilder& graph, const PrimExprs& shape, const PrimExpr& axis) {
  PrimExprs parts = {1, 1, 1};
  for (size_t i = 0; i < shape.size(); ++i) {
    const PrimExprs belongs = {axis > i, eq(axis, i), axis < i};
    for (int part = 0; part < 3; ++part) parts[part] = parts[part] * select(belongs[part], shape[i], 1);
  }
  return axis.as_int() ? graph.named(parts) : graph.opaque(parts);
}

Term nonzero(const Term& x) {
  const Term found = (x.rank() == 0 ? x.reshape({1}) : x).op("nonzero");
  return {x.graph(), x.graph().cast(found, {std::max(x.rank(), 1), found.extent(1)})};
}

std::span<const Translator> indexing_translators() {
  static const Translator translators[] = {
      {"Range", 11, range},
      moving({"Pad", 2, pad}),
      {"CenterCropPad", 18, center_crop_pad},
      {"Trilu", 14, trilu},
      running("CumSum", 11, "cumsum"),
      running("CumProd", 26, "cumprod"),
      moving({"Tile", 6, tile}),
      scatter("Scatter", 9, "scatter_elements"),
      scatter("ScatterElements", 11, "scatter_elements"),
      scatter("ScatterND", 11, "scatter_nd"),
      {"TopK", 1, top_k},
      {"Unique", 11, unique},
      {"TfIdfVectorizer", 9, tf_idf_vectorizer},
      {"OneHot", 9, one_hot},
      {"Hardmax", 1, hardmax},
      {"NonZero", 9, [](NodeContext& c) -> Exprs { return {nonzero(c.term(0))}; }},
      {"Compress", 9, compress},
      {"EyeLike", 9, eye_like},
      {"ReverseSequence", 10, reverse_sequence},
      moving({"DepthToSpace", 1, depth_to_space}),
      moving({"SpaceToDepth", 1, space_to_depth}),
  };
  return translators;
}

}  // namespace relaxc::onnx
