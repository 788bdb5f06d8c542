// Winograd's F(m x m, 3 x 3) computes a *tile* of m x m outputs from n x n inputs, where n = m + 2, with n * n products
// for each pair of channels instead of 9 * m * m:
//
//     tile = A (G weights G' * B inputs B') A'
//
// The middle part, summed over channels, is n * n ordinary matrix products.

#include "ops/common.h"
#include "ops/expansion.h"
#include "transform/graph_rewriter.h"
#include "transform/passes.h"

namespace relaxc {
namespace {

constexpr int kTaps = 3;
/// With fewer channels, the transforms cost more than the products save.
constexpr int64_t kFewestChannels = 32;

using Matrix = std::vector<std::vector<double>>;

/// The matrices of the Toom-Cook product that evaluates at `points` and at infinity.
struct Transforms {
  explicit Transforms(const std::vector<double>& points) : n(std::ssize(points) + 1), m(n - kTaps + 1) {
    a.assign(m, std::vector<double>(n));
    for (int j = 0; j < n; ++j) {
      const bool is_finite = j < n - 1;
      // The polynomial that vanishes at the other finite points, and its value at this one.
      std::vector<double>& coefficients = b.emplace_back(n);
      coefficients[0] = 1;
      double value = 1;
      for (int other = 0; other < n - 1; ++other) {
        if (other == j) continue;
        for (int64_t k = n - 1; k >= 0; --k)
          coefficients[k] = (k > 0 ? coefficients[k - 1] : 0) - points[other] * coefficients[k];
        if (is_finite) value *= points[j] - points[other];
      }
      const auto power = [&](int k, int64_t count) { return is_finite ? std::pow(points[j], k) : k == count - 1; };
      g.emplace_back();
      for (int k = 0; k < kTaps; ++k) g.back().push_back(power(k, kTaps) / value);
      for (int k = 0; k < m; ++k) a[k][j] = power(k, m);
    }
  }

  int64_t n;
  int64_t m;
  Matrix a;
  Matrix b;
  Matrix g;
};

Expr constant(const Matrix& matrix) {
  const Tensor tensor = Tensor::allocate(kFloat32, {std::ssize(matrix), std::ssize(matrix[0])});
  int64_t position = 0;
  for (const std::vector<double>& row : matrix) {
    for (const double value : row) tensor.set(position++, prim_const(kFloat32, value)->value);
  }
  return make_constant(tensor);
}

/// The cheapest way to compute an image of that size, or none if that is the direct one. A product with few rows takes
/// as long as fetching its weights, of which a larger tile has more.
std::optional<Transforms> choose(const PrimExpr& height, const PrimExpr& width, int64_t channel_pairs,
                                 const Target& target) {
  // While memory delivers one weight, a core multiplies about a vector and a quarter.
  const int64_t rows_while_fetching = target.lanes(kFloat32) * 5 / 4;
  // Points whose powers stay near 1 lose the least precision.
  const Transforms small({0, 1, -1});
  const Transforms large({0, 0.625, -0.625, 1.5, -1.5});
  const std::optional<Extents> image = constant_extents({height, width});
  if (!image) {
    // The image may be small, which costs large tiles little as long as their weights need not come from memory.
    const auto bytes = static_cast<int64_t>(kFloat32.size()) * large.n * large.n * channel_pairs;
    return bytes <= target.shared_cache_bytes ? large : small;
  }
  const auto cost = [&](int64_t m, int64_t products) {
    return products * std::max((((*image)[0] + m - 1) / m) * (((*image)[1] + m - 1) / m), rows_while_fetching);
  };
  std::optional<Transforms> best;
  for (const Transforms& each : {small, large}) {
    const int64_t to_beat = best ? cost(best->m, best->n * best->n) : cost(1, int64_t{kTaps} * kTaps) * 3 / 4;
    if (cost(each.m, each.n * each.n) < to_beat) best = each;
  }
  return best;
}

PrimExpr sum_of(int64_t count, FunctionRef<PrimExpr(int64_t)> term) {
  PrimExpr sum = term(0);
  for (int64_t k = 1; k < count; ++k) sum = sum + term(k);
  return sum;
}

/// Calls a kernel that applies `matrix` to one axis of `x` and then to another. Each pass is given the matrix, what it
/// reads, and the indices that it writes.
using Step = FunctionRef<PrimExpr(const Array& matrix, const Array& source, Indices at)>;
Expr two_passes(const Graph& graph, const std::string& name, const Expr& x, const Matrix& matrix,
                const PrimExprs& between, Step first, const PrimExprs& shape, Step second) {
  KernelBuilder k;
  const Array data = k.read("data", x);
  const Array factors = k.read("matrix", constant(matrix));
  const Array half = k.compute("half", between, [&](Indices at) { return first(factors, data, at); });
  const Array out = k.compute("out", shape, [&](Indices at) { return second(factors, half, at); });
  return graph.emit(k.call(graph.builder(), name, {out.buffer()}));
}

/// [batch, height, width, channel] to [batch, row of tiles, n, n, tile in the row, channel].
Expr transformed_inputs(const Graph& graph, const Transforms& t, const Expr& x, const Ints& padding,
                        const PrimExprs& tiles) {
  const PrimExprs image = extents_of(x->type).value();
  // Padding is a factor of zero on the nearest element, so that no access is conditional.
  const auto apply = [&](const Array& b, const PrimExpr& row, const PrimExpr& tile, int axis,
                         FunctionRef<PrimExpr(const PrimExpr&)> element) {
    return sum_of(t.n, [&](int64_t k) {
      const PrimExpr position = tile * t.m + (k - padding[axis]);
      const PrimExpr& extent = image[1 + axis];
      return select(is_within(position, extent), b[{row, k}], 0) * element(clamped(position, 0, extent - 1));
    });
  };
  return two_passes(
      graph, "winograd_input", x, t.b, {image[0], tiles[0], t.n, image[2], image[3]},
      [&](const Array& b, const Array& data, Indices at) {
        return apply(b, at[2], at[1], 0, [&](const PrimExpr& h) { return data[{at[0], h, at[3], at[4]}]; });
      },
      {image[0], tiles[0], t.n, t.n, tiles[1], image[3]},
      [&](const Array& b, const Array& half, Indices at) {
        return apply(b, at[3], at[4], 1, [&](const PrimExpr& w) { return half[{at[0], at[1], at[2], w, at[5]}]; });
      });
}

/// The products of `inputs` with the transformed `weight`, which is [output, input, 3, 3]. The transform is left in the
/// term, for the schedule to compute as it packs: the transformed weights are large, and so they are made only once.
Expr products_of(const Graph& graph, const Transforms& t, const Expr& inputs, const Expr& weight) {
  KernelBuilder k;
  const Array x = k.read("data", inputs);
  const Array w = k.read("weight", weight);
  const Array g = k.read("matrix", constant(t.g));
  const int last = x.rank() - 1;
  const auto term = [&](Indices at, Indices channel) {
    const PrimExpr transformed = sum_of(kTaps, [&](int64_t i) {
      return g[{at[2], i}] * sum_of(kTaps, [&](int64_t j) { return g[{at[3], j}] * w[{at[last], channel[0], i, j}]; });
    });
    return x[replaced(at, last, channel[0])] * transformed;
  };
  const Array out = k.reduce("product", replaced(x.shape(), last, w.shape()[0]), {w.shape()[1]}, Reducer::kSum, term);
  return graph.emit(k.call(graph.builder(), "winograd_product", {out.buffer()}));
}

/// The inverse of `transformed_inputs`, for the products.
Expr transformed_outputs(const Graph& graph, const Transforms& t, const Expr& products, const PrimExprs& image,
                         const PrimExpr& tiles_in_row) {
  const auto apply = [&](const Array& a, const PrimExpr& position,
                         FunctionRef<PrimExpr(const PrimExpr& tile, int64_t k)> element) {
    return sum_of(t.n,
                  [&](int64_t k) { return a[{floormod(position, t.m), k}] * element(floordiv(position, t.m), k); });
  };
  return two_passes(
      graph, "winograd_output", products, t.a, {image[0], image[1], t.n, tiles_in_row, image[3]},
      [&](const Array& a, const Array& data, Indices at) {
        return apply(a, at[1],
                     [&](const PrimExpr& tile, int64_t k) { return data[{at[0], tile, k, at[2], at[3], at[4]}]; });
      },
      image,
      [&](const Array& a, const Array& half, Indices at) {
        return apply(a, at[2], [&](const PrimExpr& tile, int64_t k) { return half[{at[0], at[1], k, tile, at[3]}]; });
      });
}

Expr rewrite(const Graph& graph, const Expr& value, const Target& target) {
  const CallNode* conv = graph.call(value, "nn.conv2d");
  const TensorType* result = conv ? as_known_tensor(value) : nullptr;
  const auto* weight = result ? conv->args[1]->as<ConstantNode>() : nullptr;
  if (!weight || !as_known_tensor(conv->args[0]) || result->dtype != kFloat32 || weight->value.dtype != kFloat32)
    return {};
  const Attrs suitable = {{"strides", Ints{1, 1}}, {"dilation", Ints{1, 1}}, {"groups", 1},
                          {"data_layout", "NHWC"}, {"out_layout", "NHWC"},   {"kernel_layout", "OIHW"}};
  for (const auto& [name, wanted] : suitable) {
    if (!structural_equal(conv->attrs[name], wanted)) return {};
  }
  const Extents& kernel = weight->value.shape;
  const Ints padding = AttrTraits<Ints>::read(conv->attrs["padding"]);
  // With no more padding than this, an image that has an output has an element to stand in for the padding.
  if (kernel[2] != kTaps || kernel[3] != kTaps || std::ranges::max(padding) > 1 ||
      std::min(kernel[0], kernel[1]) < kFewestChannels || !requirements_of(*conv).empty())
    return {};
  const PrimExprs image = extents_of(result).value();
  const std::optional<Transforms> t = choose(image[1], image[2], kernel[1] * kernel[0], target);
  if (!t) return {};
  const PrimExprs tiles = Analyzer().simplify({ceildiv(image[1], t->m), ceildiv(image[2], t->m)});
  const Expr inputs = transformed_inputs(graph, *t, conv->args[0], padding, tiles);
  return transformed_outputs(graph, *t, products_of(graph, *t, inputs, conv->args[1]), image, tiles[1]);
}

}  // namespace

Module apply_winograd(const Module& module, const Target& target) {
  return rewrite_graphs(module, [&](const Graph& graph, const Expr& value) { return rewrite(graph, value, target); });
}

}  // namespace relaxc
