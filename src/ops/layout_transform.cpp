// The operator that moves elements to where an index map says.

#include "ops/common.h"
#include "ops/families.h"

namespace relaxc {
namespace {

const Attr<Ref<IndexMap>> kIndexMap("index_map");
const Attr<AttrValue> kPadValue("pad_value", AttrValue());
const Attr<std::optional<Ints>> kSeparators("axis_separators");
const Attr<std::optional<Ints>> kInputSeparators("input_axis_separators");

/// Inclusive.
struct Reach {
  PrimExpr low;
  PrimExpr high;
};

/// The values that `index`, a part of `map`, can take over `shape`. A remainder is taken to reach all of its own.
Reach reach_of(TypeContext& c, const IndexMap& map, const PrimExprs& shape, const PrimExpr& index) {
  const auto is_varying = [&](const PrimExpr& expr) {
    return any_node(expr, [&](const PrimExpr& e) { return contains(map.inputs, e); });
  };
  if (!is_varying(index)) return {cast(kInt64, index), cast(kInt64, index)};
  if (index.is_var()) return {0, shape[index_of(map.inputs, index)] - 1};
  const PrimExprs& operands = index->operands;
  if (index->kind == PrimKind::kCast && operands[0]->dtype.is_integer()) return reach_of(c, map, shape, operands[0]);
  if (index->kind >= PrimKind::kAdd && index->kind <= PrimKind::kFloorMod) {
    Reach a = reach_of(c, map, shape, operands[0]);
    Reach b = reach_of(c, map, shape, operands[1]);
    if (index->kind == PrimKind::kAdd) return {a.low + b.low, a.high + b.high};
    if (index->kind == PrimKind::kSub) return {a.low - b.high, a.high - b.low};
    if (index->kind == PrimKind::kMul && !(is_varying(operands[0]) && is_varying(operands[1]))) {
      if (is_varying(operands[1])) std::swap(a, b);
      if (b.low.as_int().value_or(0) < 0) return {a.high * b.low, a.low * b.low};
      c.require(b.low >= 0, "the index map has the negative factor {}", {b.low}, codes::kInvalidArgument);
      return {a.low * b.low, a.high * b.low};
    }
    if (is_division(index->kind) && !is_varying(operands[1])) {
      c.require(b.low > 0, "the index map divides by {}", {b.low}, codes::kInvalidArgument);
      const bool truncates = index->kind == PrimKind::kDiv || index->kind == PrimKind::kMod;
      if (truncates) c.require(a.low >= 0, "the index map divides {} towards zero", {a.low}, codes::kInvalidArgument);
      if (index->kind == PrimKind::kFloorMod || index->kind == PrimKind::kMod) return {0, b.low - 1};
      return {floordiv(a.low, b.low), floordiv(a.high, b.low)};
    }
  }
  throw c.error(codes::kUnsupported, "layout_transform cannot tell which values `{}` takes", index)
      .help("an index map may add indices, and multiply or divide them by extents");
}

/// Null if there is none.
PrimExpr pad_value(TypeContext& c) {
  const AttrValue value = c.attr(kPadValue);
  if (const auto* expr = value.as<PrimExpr>()) return *expr;
  if (const auto* real = value.as<double>()) return prim_const(kFloat64, *real);
  if (const std::optional<int64_t> integer = value.as_int()) return *integer;
  if (value.is_none()) return {};
  throw c.error(codes::kInvalidArgument, "`pad_value` of layout_transform must be a number, but is {}", value);
}

/// Separators say nothing when there are none, and a constant to pad with is a plain number.
Expr simplify_attributes(TypeContext& c) {
  Attrs changes;
  for (const Attr<std::optional<Ints>>* separators : {&kSeparators, &kInputSeparators}) {
    if (c.attr(*separators) == Ints()) changes.set(separators->name, {});
  }
  if (const PrimExpr pad = pad_value(c); pad && pad->kind == PrimKind::kConst) {
    changes.set(kPadValue.name, pad->dtype.is_float() ? AttrValue(pad->value.real) : AttrValue(pad->value.integer));
  }
  return with_attrs(c, changes);
}

Type infer_layout_transform(TypeContext& c) {
  const Ref<IndexMap> map = c.attr(kIndexMap);
  const PrimExprs shape = extents_at_rank(c, 0, static_cast<int>(map->inputs.size()));
  const auto extent_of = [&](const PrimExpr& index) {
    const Reach reach = reach_of(c, *map, shape, index);
    c.require(logical_or(reach.low >= 0, eq(product(shape), 0)), "the index map gives the negative index {}",
              {reach.low}, codes::kIndexOutOfRange);
    return reach.high + 1;
  };
  return c.result(mapped(map->outputs, extent_of), c.tensor(0).dtype);
}

void layout_transform_loops(LoopContext& c) {
  const Array& x = c.input(0);
  const Ref<IndexMap> map = c.attr(kIndexMap);
  const Buffer out = c.output_buffer();
  if (!c.types().analyzer().can_prove_equal(product(x.shape()), product(out->shape))) {
    const PrimExpr pad = pad_value(c.types());
    c.emit("pad", out->shape, [&](Indices i) { return Body{store(out, i, pad ? pad : 0)}; });
  }
  c.emit("layout_transform", x.shape(), [&](Indices i) {
    Substitution indices;
    for (size_t axis = 0; axis < i.size(); ++axis) indices[map->inputs[axis]] = cast(map->inputs[axis]->dtype, i[axis]);
    return Body{store(out, substitute(map->outputs, indices), x[i])};
  });
}

}  // namespace

OpFamily layout_transform_ops() {
  static const OpDef ops[] = {
      {.name = "layout_transform",
       .doc = "Moves each element to where the one-to-one `index_map` sends its indices. Gaps hold `pad_value`, or 0.",
       .params = {"x", kIndexMap, kPadValue, kSeparators, kInputSeparators},
       .canonical = simplify_attributes,
       .infer = infer_layout_transform,
       .loops = layout_transform_loops},
  };
  return ops;
}

}  // namespace relaxc
