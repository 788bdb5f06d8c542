#include <numeric>

#include "arith/analyzer.h"
#include "ir/op.h"
#include "ops/loop_context.h"
#include "ops/registry.h"
#include "transform/graph_pattern.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

using P = GraphPattern;

/// `x / sqrt(mean(x * x) + epsilon) * scale`, in its usual spellings.
struct RmsNorm {
  P x = P::anything();
  P scale = P::anything();
  P epsilon = P::any_number();
  P mean = P::call("mean", {P::call("square", {x}) | P::call("power", {x, 2}) | x * x});
  P variance = mean + epsilon;
  P root = P::call("sqrt", {variance});
  P normalized = x / root | x * (1 / root | P::call("rsqrt", {variance}));
  /// A model in 16 bits often normalises in float32, and casts that back before the scale.
  P rounded = P::call("astype", {normalized});
  P whole = (normalized | P::call("astype", {rounded})) * scale;
};

struct LayerNorm {
  P x = P::anything();
  P shift = P::anything();
  P mean = P::call("mean", {x});
  RmsNorm centred{x - mean};
  P whole = centred.whole + shift;
};

/// Softmax and what is made of its parts.
struct Softmax {
  P x = P::anything();
  P peak = P::call("max", {x});
  P shifted = x - peak;
  P weights = P::call("exp", {shifted});
  P sum = P::call("sum", {weights});
  /// As written, it loses the logarithm of a sum that rounds to 1.
  P logarithm = shifted - P::call("log", {sum});
  P values = P::anything();
  P mixture = P::call("matmul", {weights, values});
  P whole = logarithm | (weights | mixture.with_uses(1)) / sum;
};

/// The axes that `reduction` reduces and keeps, each from 0, in order. None if it does not keep them.
Ints kept_axes(const CallNode& reduction) {
  const auto* type = reduction.type->as<TensorType>();
  if (!type || !reduction.attrs.flag("keepdims") || reduction.attrs["axis"].is_none()) return {};
  Ints axes = AttrTraits<Ints>::read(reduction.attrs["axis"]);
  for (int64_t& axis : axes) axis += axis < 0 ? type->rank : 0;
  std::ranges::sort(axes);
  return axes;
}

bool has_shape(const Expr& expr, const PrimExprs& shape) {
  return as_known_tensor(expr) && Analyzer().can_prove_equal(known_extents(expr), shape);
}

/// The attributes of a norm that gives `value`. It must be over the last axes, for which the scale has one element
/// each.
std::optional<Attrs> norm_attrs(const RmsNorm& norm, const Captures& found, const Expr& value) {
  const PrimExprs shape = known_extents(value);
  const size_t count = known_extents(found[norm.scale]).size();
  if (count == 0 || count > shape.size() || !as_known_tensor(value)->dtype.is_float()) return std::nullopt;
  if (const Expr rounded = found[norm.rounded]; rounded && (accumulator_dtype(dtype_of(rounded)) != dtype_of(value) ||
                                                            dtype_of(found[norm.x]) != dtype_of(value)))
    return std::nullopt;
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), shape.size() - count);
  if (kept_axes(found.call(norm.mean)) != axes || !has_shape(found[norm.x], shape) ||
      !has_shape(found[norm.scale], {shape.end() - std::ssize(axes), shape.end()}))
    return std::nullopt;
  return Attrs{{"axes", axes}, {"epsilon", found.number(norm.epsilon)}};
}

Expr recognize_rms_norm(const Graph& graph, const Expr& value) {
  static const RmsNorm norm;
  return Captures::find(graph, norm.whole, value, [&](const Captures& found) {
    const std::optional<Attrs> attrs = norm_attrs(norm, found, value);
    return attrs ? call_op("nn.rms_norm", {found[norm.x], found[norm.scale]}, *attrs) : Expr();
  });
}

Expr recognize_layer_norm(const Graph& graph, const Expr& value) {
  static const LayerNorm norm;
  return Captures::find(graph, norm.whole, value, [&](const Captures& found) {
    const std::optional<Attrs> attrs = norm_attrs(norm.centred, found, value);
    const Expr scale = found[norm.centred.scale];
    const bool fits = attrs && kept_axes(found.call(norm.mean)) == kept_axes(found.call(norm.centred.mean)) &&
                      has_shape(found[norm.shift], known_extents(scale));
    return fits ? call_op("nn.layer_norm", {found[norm.x], scale, found[norm.shift]}, *attrs) : Expr();
  });
}

Expr recognize_softmax(const Graph& graph, const Expr& value) {
  static const Softmax pattern;
  return Captures::find(graph, pattern.whole, value, [&](const Captures& found) -> Expr {
    const Ints axes = kept_axes(found.call(pattern.sum));
    if (axes.size() != 1 || axes != kept_axes(found.call(pattern.peak))) return {};
    const Expr x = found[pattern.x];
    const Expr softmax = call_op(found[pattern.logarithm] ? "nn.log_softmax" : "nn.softmax", {x}, {{"axis", axes[0]}});
    if (!found[pattern.mixture]) return softmax;
    const int rank = x->type->to<TensorType>().rank;
    const bool is_by_rows = axes[0] == rank - 1 && rank >= 2 && known_extents(found[pattern.values]).size() >= 2;
    return is_by_rows ? call_op("matmul", {softmax, found[pattern.values]}, found.call(pattern.mixture).attrs) : Expr();
  });
}

Expr recognize_outer_norm(const Graph& graph, const Expr& value) {
  const Expr layer_norm = recognize_layer_norm(graph, value);
  return layer_norm ? layer_norm : recognize_softmax(graph, value);
}

}  // namespace

Module recognize_norms(const Module& module) {
  // Layer norm first, since it contains an RMS norm.
  return rewrite_graphs(rewrite_graphs(module, recognize_outer_norm), recognize_rms_norm);
}

}  // namespace relaxc
