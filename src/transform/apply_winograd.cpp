// Winograd's F(m x m, 3 x 3) computes a *tile* of m x m outputs from n x n inputs, where n = m + 2, with n * n products
// for each pair of channels instead of 9 * m * m:
//
//     tile = A (G weights G' * B inputs B') A'
//
// The middle part, summed over channels, is n * n ordinary matrix products.

#include "analysis/patterns.h"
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
std::optional<Transforms> choose(const PrimExpr& height, const PrimExpr& width, int64_t inputs, int64_t outputs) {
  constexpr int64_t kRowsWhileFetching = 10;
  // Networks halve their images as they double their channels, which is the best guess for an extent that is symbolic.
  constexpr int64_t kSideTimesChannels = 3584;
  const int64_t guess = std::max<int64_t>(kSideTimesChannels / std::max(inputs, outputs), 4);
  const auto cost = [&](int64_t m, int64_t products) {
    const auto tiles = [&](const PrimExpr& extent) { return (extent.as_int().value_or(guess) + m - 1) / m; };
    return products * std::max(tiles(height) * tiles(width), kRowsWhileFetching);
  };
  std::optional<Transforms> best;
  // Points whose powers stay near 1 lose the least precision.
  for (const Transforms& each : {Transforms({0, 1, -1}), Transforms({0, 0.625, -0.625, 1.5, -1.5})}) {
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
using Pass = FunctionRef<PrimExpr(const Buffer& matrix, const Buffer& source, Indices at)>;
Expr two_passes(const Graph& graph, const std::string& name, const Expr& x, const Matrix& matrix,
                const PrimExprs& between, Pass first, const PrimExprs& shape, Pass second) {
  const Exprs args = {x, constant(matrix)};
  const std::vector<Buffer> inputs = {buffer_for("data", args[0]), buffer_for("matrix", args[1])};
  const Buffer half = make_buffer("half", kFloat32, between);
  const Buffer out = make_buffer("out", kFloat32, shape);
  const auto nest = [&](const Buffer& source, const Buffer& target, Pass pass) {
    return spatial_nest(target->name, target->shape,
                        [&](Indices at) { return Body{store(target, at, pass(inputs[1], source, at))}; });
  };
  Kernel kernel = make_kernel(inputs, {out}, rooted({half}, {nest(inputs[0], half, first), nest(half, out, second)}));
  kernel.func =
      with_attr(kernel.func, attr::kOpPattern, static_cast<int64_t>(OpPattern::kOutEWiseFusable))->as<PrimFuncNode>();
  return graph.emit(call_kernel(graph.builder(), name, kernel, args, tensor_type(shape, kFloat32)));
}

/// [batch, height, width, channel] to [batch, row of tiles, n, n, tile in the row, channel].
Expr transformed_inputs(const Graph& graph, const Transforms& t, const Expr& x, const Ints& padding,
                        const PrimExprs& tiles) {
  const PrimExprs image = extents_of(x->type).value();
  // Padding is a factor of zero on the nearest element, so that no access is conditional.
  const auto apply = [&](const Buffer& b, const PrimExpr& row, const PrimExpr& tile, int axis,
                         FunctionRef<PrimExpr(const PrimExpr&)> element) {
    return sum_of(t.n, [&](int64_t k) {
      const PrimExpr position = tile * t.m + (k - padding[axis]);
      const PrimExpr& extent = image[1 + axis];
      return select(is_within(position, extent), load(b, {row, k}), 0) * element(clamped(position, 0, extent - 1));
    });
  };
  return two_passes(
      graph, "winograd_input", x, t.b, {image[0], tiles[0], t.n, image[2], image[3]},
      [&](const Buffer& b, const Buffer& data, Indices at) {
        return apply(b, at[2], at[1], 0, [&](const PrimExpr& h) { return load(data, {at[0], h, at[3], at[4]}); });
      },
      {image[0], tiles[0], t.n, t.n, tiles[1], image[3]},
      [&](const Buffer& b, const Buffer& half, Indices at) {
        return apply(b, at[3], at[4], 1,
                     [&](const PrimExpr& w) { return load(half, {at[0], at[1], at[2], w, at[5]}); });
      });
}

/// The products of `inputs` with the transformed `weight`, which is [output, input, 3, 3]. The transform is left in the
/// term, for the schedule to compute as it packs: the transformed weights are large, and so they are made only once.
Expr products_of(const Graph& graph, const Transforms& t, const Expr& inputs, const Expr& weight) {
  const Exprs args = {inputs, weight, constant(t.g)};
  const Buffer x = buffer_for("data", args[0]);
  const Buffer w = buffer_for("weight", args[1]);
  const Buffer g = buffer_for("matrix", args[2]);
  const int last = static_cast<int>(x->shape.size()) - 1;
  const Buffer out = make_buffer("out", kFloat32, replaced(x->shape, last, w->shape[0]));
  const Stmt nest = spatial_nest("product", out->shape, [&](Indices at) {
    const PrimVar channel = prim_var("channel");
    const PrimExpr transformed = sum_of(kTaps, [&](int64_t i) {
      return load(g, {at[2], i}) *
             sum_of(kTaps, [&](int64_t j) { return load(g, {at[3], j}) * load(w, {at[last], channel, i, j}); });
    });
    const PrimExpr sum = load(out, at) + load(x, replaced(at, last, channel)) * transformed;
    return Body{store(out, at, prim_const(kFloat32, 0)), loop(channel, w->shape[1], {store(out, at, sum)})};
  });
  return graph.emit(run_kernel(graph.builder(), "winograd_product", {x, w, g}, args, {out}, {nest}));
}

/// The inverse of `transformed_inputs`, for the products.
Expr transformed_outputs(const Graph& graph, const Transforms& t, const Expr& products, const PrimExprs& image,
                         const PrimExpr& tiles_in_row) {
  const auto apply = [&](const Buffer& a, const PrimExpr& position,
                         FunctionRef<PrimExpr(const PrimExpr& tile, int64_t k)> element) {
    return sum_of(
        t.n, [&](int64_t k) { return load(a, {floormod(position, t.m), k}) * element(floordiv(position, t.m), k); });
  };
  return two_passes(
      graph, "winograd_output", products, t.a, {image[0], image[1], t.n, tiles_in_row, image[3]},
      [&](const Buffer& a, const Buffer& data, Indices at) {
        return apply(a, at[1], [&](const PrimExpr& tile, int64_t k) {
          return load(data, {at[0], tile, k, at[2], at[3], at[4]});
        });
      },
      image,
      [&](const Buffer& a, const Buffer& half, Indices at) {
        return apply(a, at[2],
                     [&](const PrimExpr& tile, int64_t k) { return load(half, {at[0], at[1], k, tile, at[3]}); });
      });
}

Expr rewrite(const Graph& graph, const Expr& value) {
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
  const std::optional<Transforms> t = choose(image[1], image[2], kernel[1], kernel[0]);
  if (!t) return {};
  const PrimExprs tiles = Analyzer().simplify({ceildiv(image[1], t->m), ceildiv(image[2], t->m)});
  const Expr inputs = transformed_inputs(graph, *t, conv->args[0], padding, tiles);
  return transformed_outputs(graph, *t, products_of(graph, *t, inputs, conv->args[1]), image, tiles[1]);
}

}  // namespace

Module apply_winograd(const Module& module) { return rewrite_graphs(module, rewrite); }

}  // namespace relaxc
