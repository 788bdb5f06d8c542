// Operators that carry a running total along an axis.

#include "ops/common.h"
#include "ops/families.h"
#include "ops/gradient.h"
#include "ops/procedure.h"

namespace relaxc {
namespace {

const Attr<std::optional<int64_t>> kAxis("axis");
const Attr<DType> kDType("dtype", kVoid);
const Attr<bool> kExclusive("exclusive", false);
const Attr<DType> kSampleDType("dtype", kInt64);

/// A running total cannot be added up in blocks, so it gets more digits instead.
DType running_dtype(DType dtype) { return dtype.is_float() ? kFloat64 : (dtype.is_bool() ? kInt64 : dtype); }

Type infer_scan(TypeContext& c) {
  const TensorType& x = c.tensor(0);
  const DType dtype = or_else(c.attr(kDType), x.dtype);
  const std::optional<int64_t> axis = c.attr(kAxis);
  if (!axis) return is_ranked(x) ? c.result({product(c.extents(x))}, dtype) : c.result_of_rank(1, dtype);
  if (is_ranked(x)) c.axis(*axis, x.rank);
  return c.result_like(x, dtype);
}

template <PrimKind Combine>
void scan_loops(LoopContext& c) {
  const Buffer out = c.output_buffer();
  const int axis = c.types().axis(c.attr(kAxis).value_or(0), static_cast<int>(out->shape.size()));
  const DType dtype = running_dtype(out->dtype);
  // The totals of the last axes advance together: enough that memory is read in long runs. Threads share the others.
  constexpr int64_t kLongRun = 64;
  size_t first = out->shape.size();
  while (first > axis + size_t{1} && product(subrange(out->shape, first)).as_int().value_or(0) < kLongRun) --first;
  const PrimExprs inner = subrange(out->shape, first);
  c.emit("scan", without_axes(subrange(out->shape, 0, first), {axis}), [&](Indices outer) {
    Procedure p;
    const Buffer totals = p.array("totals", dtype, inner);
    p.repeat(inner, [&](Indices rest) { p.set(totals, rest, prim_const(dtype, Combine == PrimKind::kMul ? 1 : 0)); });
    p.repeat(concatenated({out->shape[axis]}, inner), [&](Indices own) {
      const PrimExprs rest = subrange(own, 1);
      const PrimExprs i = concatenated(merge_axes(outer, {own[0]}, {axis}), rest);
      const PrimExpr term = cast(out->dtype, c.attr(kAxis) ? c.input(0)[i] : same_position(c, i));
      if (c.attr(kExclusive)) p.set(out, i, load(totals, rest));
      p.set(totals, rest, binary(Combine, load(totals, rest), cast(dtype, term)));
      if (!c.attr(kExclusive)) p.set(out, i, load(totals, rest));
    });
    return p.finish();
  });
}

Type infer_multinomial(TypeContext& c) {
  c.float_tensor(0);
  c.float_tensor(1);
  c.integer_tensor(2);
  const PrimExprs samples = extents_at_rank(c, 1, 2);
  const PrimExprs rows = extents_at_rank(c, 2, 2);
  c.require(extents_at_rank(c, 0, 2)[1] > 0, "multinomial_from_uniform has no outcome to choose");
  require_equal(c, samples[0], rows[0], "is given {} samples, but {} rows to draw them from");
  require_equal(c, 1, samples[1], "needs {} column of samples, but is given {}");
  require_equal(c, 1, rows[1], "needs {} column of rows, but is given {}");
  return c.result({samples[0], 1}, c.attr(kSampleDType));
}

void multinomial_loops(LoopContext& c) {
  const Array& chances = c.input(0);
  const Buffer out = c.output_buffer();
  c.emit("multinomial", out->shape, [&](Indices i) {
    Procedure p;
    const PrimExpr row = p.let("row", c.checked_index(c.input(2)[i], chances.shape()[0], 2));
    const Buffer total = p.variable("total", prim_const(running_dtype(chances.dtype()), 0));
    const Buffer passed = p.variable("passed", 0);
    p.repeat(chances.shape()[1] - 1, [&](const PrimExpr& outcome) {
      p.set(total, value_of(total) + chances[{row, outcome}]);
      p.set(passed, value_of(passed) + select(value_of(total) <= c.input(1)[i], 1, 0));
    });
    p.set(out, i, value_of(passed));
    return p.finish();
  });
}

Exprs cumsum_gradient(GradientContext& g) {
  const Attrs along = {{"axis", g.call().attrs["axis"].as_int().value_or(0)}};
  Attrs backwards = along;
  backwards.set("exclusive", g.call().attrs["exclusive"]);
  backwards.set("dtype", g.call().args[0]->type->to<TensorType>().dtype);
  return {g.dy().op("flip", along).op("cumsum", backwards).op("flip", along).reshape(g.shape())};
}

}  // namespace

OpFamily scan_ops() {
  static const OpDef ops[] = {
      {.name = "cumsum",
       .doc =
           "The running sum along `axis`, or of the flattened tensor. With `exclusive`, of the elements before each.",
       .params = {"data", kAxis, kDType, kExclusive},
       .infer = infer_scan,
       .loops = scan_loops<PrimKind::kAdd>,
       .gradient = cumsum_gradient},
      {.name = "cumprod",
       .doc = "As `cumsum`, but the running product.",
       .params = {"data", kAxis, kDType, kExclusive},
       .infer = infer_scan,
       .loops = scan_loops<PrimKind::kMul>},
      {.name = "multinomial_from_uniform",
       .doc = "For each sample, the first position in its row of `prob` at which the running sum is above it.",
       .params = {"prob", "uniform_sample", "sample_indices", kSampleDType},
       .infer = infer_multinomial,
       .loops = multinomial_loops},
  };
  return ops;
}

}  // namespace relaxc
