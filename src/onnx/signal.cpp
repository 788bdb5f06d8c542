// ONNX operators on signals. Angles are worked out in float64.

#include <numbers>

#include "frontend/checks.h"
#include "frontend/fourier.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

DType output_dtype(NodeContext& c) { return dtype_of(c.get<int64_t>("output_datatype", 1)); }

/// The sum of `weights[k] * cos(k * angle)` over one turn.
Exprs cosine_window(NodeContext& c, const std::vector<double>& weights) {
  const PrimExpr size = c.term(0).as_extent();
  const Term period = Term::scalar(c.graph(), c.flag("periodic", true) ? size : size - 1, kFloat64);
  const Term angle = Term::iota(c.graph(), size, kFloat64) * kTurn / period;
  Term sum = angle.like(weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) sum = sum + (angle * static_cast<double>(k)).op("cos") * weights[k];
  return {sum.astype(output_dtype(c))};
}

Exprs hamming_window(NodeContext& c) {
  if (c.opset() < 29) return cosine_window(c, {25.0 / 46, -21.0 / 46});
  return cosine_window(c, {c.get("alpha", 0.54), -c.get("beta", 0.46)});
}

/// `fourier_transform` of `x`, which is [before, after, samples, 1 or 2 parts].
Term transformed(const Term& x, const PrimExpr& length, const PrimExpr& bins, bool is_inverse) {
  const std::optional<int64_t> parts = x.extent(3).as_int();
  if (parts != 1 && parts != 2)
    throw Error(parts ? codes::kInvalidModel : codes::kUnknownShape, {}, "the last extent of a signal must be 1 or 2");
  const Term signals = x.reshape({x.extent(0) * x.extent(1), x.extent(2), x.extent(3)});
  const Term terms = fourier_transform(signals, length, bins, is_inverse);
  return terms.reshape({x.extent(0), x.extent(1), terms.extent(1), 2});
}

Exprs dft(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term given = c.term(0);
  const PrimExprs outer = subrange(given.shape(), 0, axis_of(-1, given.rank()));
  PrimExpr axis = c.opset() < 20 ? c.get<int64_t>("axis", 1) : -2;
  if (c.has_input(2)) axis = graph.integers_of(c.term(2).reshape({}))[0];
  axis = graph.axes_of({graph.analyzer().simplify(select(axis < 0, axis + 1, axis))}, given.rank() - 1)[0];
  const PrimExprs parts = around_axis(graph, outer, axis);
  const bool is_inverse = c.flag("inverse");
  const bool is_one_sided = c.flag("onesided");
  const bool is_half_given = is_inverse && is_one_sided;
  const PrimExpr natural = is_half_given ? maximum(parts[1] - 1, 0) * 2 : parts[1];
  const PrimExpr length =
      c.has_input(1) ? checked_positive(c.term(1), "dft_length").as_extent() : graph.named({natural})[0];
  const PrimExpr half = floordiv(length, 2) + 1;

  Term x = given.widened().reshape(concatenated(parts, {given.extent(-1)})).permute({0, 2, 1, 3});
  x = x.slice(2, 0, minimum(parts[1], is_half_given ? half : length));
  if (is_half_given) {
    // A term stands for its mirror image too, unless it is that image.
    const Term twice = Term::iota(graph, x.extent(2)).along(2, 4) * 2.0;
    x = x.where(twice.with("equal", 0.0).with("logical_or", twice.with("equal", Term::scalar(graph, length))), x * 2.0);
  }
  Term y = transformed(x, length, is_one_sided && !is_inverse ? half : length, is_inverse);
  if (is_half_given) y = y.slice(3, 0, 1);
  if (is_inverse) y = y / Term::scalar(graph, length, y.dtype());
  const PrimExprs shape = graph.named(graph.per_axis({axis}, {y.extent(2)}, outer));
  return {y.astype(given.dtype()).permute({0, 2, 1, 3}).reshape(concatenated(shape, {y.extent(3)}))};
}

Exprs stft(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const Term signal = c.term(0).rank() == 2 ? c.term(0).unsqueeze(2) : c.term(0);
  const PrimExpr step = c.term(1).as_extent();
  if (step.is_int(0)) throw Error(codes::kInvalidModel, {}, "`frame_step` must be positive");
  const PrimExpr window = c.has_input(2) ? c.term(2).extent(0) : signal.extent(1);
  const PrimExpr length = c.has_input(3) ? c.term(3).as_extent() : window;
  graph.require_equal(length, minimum(maximum(length, 1), signal.extent(1)));
  const Term starts = Term::iota(graph, floordiv(signal.extent(1) - length, step) + 1) * Term::scalar(graph, step);
  Term frames = signal.take(starts.along(0, 2) + Term::iota(graph, length), 1).astype(kFloat64);
  if (c.has_input(2)) frames = frames * c.term(2).astype(kFloat64).reshape({length, 1});
  const PrimExpr bins = c.flag("onesided", true) ? floordiv(length, 2) + 1 : length;
  return {transformed(frames, length, bins, false).astype(signal.dtype())};
}

Exprs mel_weight_matrix(NodeContext& c) {
  GraphBuilder& graph = c.graph();
  const auto real = [&](size_t i) { return c.term(i).reshape({}).astype(kFloat64); };
  // The factor that makes these mels would cancel.
  const auto pitch = [&](size_t i) { return (real(i) / 700.0 + 1.0).op("log"); };
  const PrimExpr bands = c.term(0).as_extent();
  const Term pitches = Term::iota(graph, bands + 2, kFloat64) * (pitch(4) - pitch(3)) / (real(0) + 2.0) + pitch(3);
  const Term corners = ((pitches.op("exp") - 1.0) * 700.0 * (real(1) + 1.0) / real(2)).op("floor");
  const Term low = corners.slice(0, 0, bands);
  const Term peak = corners.slice(0, 1, bands + 1);
  const Term high = corners.slice(0, 2, bands + 2);
  const Term bin = Term::iota(graph, floordiv(c.term(1).as_extent(), 2) + 1, kFloat64).along(0, 2);
  const Term slope = ((bin - low) / (peak - low)).where(bin.with("less", peak), (high - bin) / (high - peak));
  return {slope.with("maximum", 0.0).where(bin.with("not_equal", peak), 1.0).astype(output_dtype(c))};
}

}  // namespace

std::span<const Translator> signal_translators() {
  static const Translator translators[] = {
      {"HannWindow", 17, [](NodeContext& c) { return cosine_window(c, {0.5, -0.5}); }},
      {"BlackmanWindow", 17, [](NodeContext& c) { return cosine_window(c, {0.42, -0.5, 0.08}); }},
      {"HammingWindow", 17, hamming_window},
      {"DFT", 17, dft},
      {"STFT", 17, stft},
      {"MelWeightMatrix", 17, mel_weight_matrix},
  };
  return translators;
}

}  // namespace relaxc::onnx
