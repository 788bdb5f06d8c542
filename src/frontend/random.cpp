#include "frontend/random.h"

#include <cmath>
#include <numbers>

#include "ops/common.h"

namespace relaxc::frontend {
namespace {

constexpr int kBits = 64;

Term mixed(const Term& key, const Term& counter) { return key.with("builtin.random_bits", counter); }

/// A flat tensor with 64 bits for each element of `shape`.
Term random_bits(GraphBuilder& graph, const PrimExprs& shape, std::optional<int64_t> seed) {
  const auto number = [&](const PrimExpr& value) { return Term::scalar(graph, value).astype(kUInt64); };
  const GraphBuilder::Draw draw = graph.next_draw();
  const Term state(graph, draw.state);
  Term key = mixed(seed ? number(*seed) : mixed(state.at(0, 0), number(draw.number)), state.at(0, 1));
  for (const PrimExpr& step : draw.steps) key = mixed(key, number(step));
  return mixed(key, Term::iota(graph, graph.named({product(shape)})[0]).astype(kUInt64));
}

/// The `count` bits of `bits` from `first` up, as a fraction.
Term fraction_in(const Term& bits, int first, int count, DType dtype) {
  const Term field = bits.with("left_shift", kBits - 1.0 * (first + count)).with("right_shift", kBits - 1.0 * count);
  return field.astype(count < 32 ? kInt32 : kInt64).astype(dtype) * std::ldexp(1.0, -count);
}

}  // namespace

Term random_uniform(GraphBuilder& graph, const PrimExprs& shape, DType dtype, std::optional<int64_t> seed) {
  const Term bits = random_bits(graph, shape, seed);
  return (dtype == kFloat64 ? fraction_in(bits, 0, 53, kFloat64) : fraction_in(bits, 0, 24, kFloat32)).reshape(shape);
}

Term random_normal(GraphBuilder& graph, const PrimExprs& shape, DType dtype, std::optional<int64_t> seed) {
  // By Box and Muller's method. The tails end at 6.6.
  const Term bits = random_bits(graph, shape, seed);
  const DType real = dtype == kFloat64 ? kFloat64 : kFloat32;
  const Term radius = ((fraction_in(bits, 0, 31, real) + std::ldexp(1.0, -32)).op("log") * -2.0).op("sqrt");
  return (radius * (fraction_in(bits, 32, 31, real) * (2 * std::numbers::pi)).op("cos")).reshape(shape);
}

}  // namespace relaxc::frontend
