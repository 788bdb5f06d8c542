// Over the terms of one output, sum (a - za)(w - zw) = sum a w - za sum (w - zw) - zw sum a. The second sum follows
// from the weights alone, and the third is seldom needed, since most weights have a zero point of 0.

#include "transform/integer_products.h"

#include <numeric>
#include <span>

#include "ops/common.h"
#include "ops/layout.h"
#include "transform/quantized.h"

namespace relaxc {
namespace {

constexpr int64_t kTopBit = 128;

DType other_byte(DType dtype) { return dtype == kInt8 ? kUInt8 : kInt8; }

bool is_zero(const Expr& expr) {
  const auto* constant = expr->as<ConstantNode>();
  return constant && std::ranges::all_of(constant->value.bytes.view(), [](char byte) { return byte == 0; });
}

class Corrector {
 public:
  Corrector(const Graph& graph, const CallNode& product, Centered data, Centered weights)
      : graph_(graph), product_(product), data_(std::move(data)), weights_(std::move(weights)), attrs_(product.attrs) {
    attrs_.set("out_dtype", kInt32);
  }

  Expr matmul() {
    const auto rank = std::ssize(known_extents(weights_.codes));
    Expr sum = multiplied(weights_.codes);
    if (!is_zero(data_.zero)) sum = less(sum, data_.zero, weight_sums(rank - 2, rank - 1));
    if (is_zero(weights_.zero)) return sum;
    return less(sum, weights_.zero, op("sum", {wide(data_.codes)}, {{"axis", Ints{-1}}, {"keepdims", true}}));
  }

  Expr convolution() {
    const PrimExprs kernel = known_extents(weights_.codes);
    const auto along_channels = [&](const Expr& x) {
      PrimExprs shape(kernel.size() - 1, 1);
      shape[0] = product(known_extents(x));
      return op("reshape", {x, make_shape(shape)});
    };
    pad_with_zero_point();
    // A group has so few weights that they may as well be wider, which spares a second convolution.
    const bool is_centered = attrs_["groups"].as_int() != 1 && !is_zero(weights_.zero);
    Expr sum = multiplied(is_centered ? op("subtract", {as(weights_.codes, kInt16), as(weights_.zero, kInt16)})
                                      : weights_.codes);
    if (!is_zero(data_.zero)) sum = less(sum, data_.zero, along_channels(weight_sums(1, std::ssize(kernel))));
    if (is_centered || is_zero(weights_.zero)) return sum;
    const Expr ones = op("ones", {make_shape(replaced(kernel, 0, 1))}, {{"dtype", kInt8}});
    return less(sum, along_channels(weights_.zero), multiplied(ones));
  }

 private:
  Expr op(std::string_view name, Exprs args, Attrs attrs = {}) const {
    return graph_.emit(call_op(name, std::move(args), std::move(attrs)));
  }
  Expr as(const Expr& x, DType dtype) const { return op("astype", {x}, {{"dtype", dtype}}); }
  Expr wide(const Expr& x) const { return as(x, kInt32); }
  Expr multiplied(const Expr& weights) const { return op(product_.op()->name, {data_.codes, weights}, attrs_); }
  Expr less(const Expr& sum, const Expr& zero, const Expr& others) const {
    return op("subtract", {sum, op("multiply", {wide(zero), others})});
  }

  /// The centred weights summed over their axes from `first` up to `end`, which stay with an extent of 1.
  Expr weight_sums(int64_t first, int64_t end) const {
    const auto* constant = weights_.codes->as<ConstantNode>();
    Ints axes(end - first);
    std::iota(axes.begin(), axes.end(), first);
    if (!constant) {
      return op("sum", {op("builtin.subtract_zero_point", {weights_.codes, weights_.zero})},
                {{"axis", axes}, {"keepdims", true}});
    }
    // Operators would make a copy of the weights in int32.
    Ints shape(constant->value.shape.begin(), constant->value.shape.end());
    int64_t terms = 1;
    for (const int64_t axis : axes) terms *= std::exchange(shape[axis], 1);
    const int64_t inner = end < std::ssize(shape) ? shape[end] : 1;
    std::vector<uint32_t> sums(Extents(shape).volume());
    const auto* weight = reinterpret_cast<const int8_t*>(constant->value.bytes.data());
    for (int64_t outer = 0; outer < std::ssize(sums); outer += inner) {
      for (int64_t term = 0; term < terms; ++term) {
        for (int64_t i = 0; i < inner; ++i) sums[outer + i] += static_cast<uint32_t>(*weight++);
      }
    }
    const Tensor result = Tensor::allocate(kInt32, shape);
    for (int64_t i = 0; i < result.size(); ++i) result.set(i, Scalar::from_bits(kInt32, sums[i]));
    return less(make_constant(result), weights_.zero, scalar_constant(kInt32, terms));
  }

  /// Padding stands for a real 0. Bytes wrap, so adding the zero point after padding with 0 leaves the rest as it was.
  void pad_with_zero_point() {
    const Ints padding = AttrTraits<Ints>::read(attrs_["padding"]);
    if (is_zero(data_.zero) || std::ranges::max(padding) == 0) return;
    const size_t dimensions = padding.size() / 2;
    Ints widths(size_t{2} * kLeadingAxes, 0);
    for (size_t axis = 0; axis < dimensions; ++axis) append(widths, Ints{padding[axis], padding[dimensions + axis]});
    data_.codes =
        op("add", {op("nn.pad", {op("subtract", {data_.codes, data_.zero})}, {{"pad_width", widths}}), data_.zero});
    attrs_.set("padding", Ints(padding.size(), 0));
  }

  const Graph& graph_;
  const CallNode& product_;
  Centered data_;
  Centered weights_;
  Attrs attrs_;
};

}  // namespace

bool is_in_bytes(const Centered& x) {
  const TensorType* codes = as_known_tensor(x.codes);
  const TensorType* zero = as_known_tensor(x.zero);
  return codes && zero && (codes->dtype == kInt8 || codes->dtype == kUInt8) && zero->dtype == codes->dtype;
}

Expr unflipped(const Graph& graph, const Expr& codes) {
  const CallNode* cast = graph.call(codes, "astype");
  const CallNode* flip = cast ? graph.call(cast->args[0], "bitwise_xor") : nullptr;
  const bool is_flip = flip && dtype_of(codes).bits == 8 && dtype_of(codes).is_integer() &&
                       dtype_of(flip) == other_byte(dtype_of(codes)) &&
                       std::abs(as_scalar(flip->args[1], 0).value_or(0)) == kTopBit;
  return is_flip ? flip->args[0] : Expr();
}

Expr flipped(const Graph& graph, const Expr& codes) {
  const DType dtype = dtype_of(codes);
  if (const auto* constant = codes->as<ConstantNode>()) {
    Tensor result = constant->value.clone();
    result.dtype = other_byte(dtype);
    for (std::byte& byte : std::span(result.bytes.data(), result.bytes.size())) byte ^= std::byte{kTopBit};
    return make_constant(result);
  }
  if (Expr source = unflipped(graph, codes)) return source;
  return graph.emit(call_op("astype", {call_op("bitwise_xor", {codes, scalar_constant(dtype, kTopBit)})},
                            {{"dtype", other_byte(dtype)}}));
}

Centered with_dtype(const Graph& graph, const Centered& x, DType dtype) {
  return dtype_of(x.codes) == dtype ? x : Centered{flipped(graph, x.codes), flipped(graph, x.zero)};
}

bool is_same_in_sum(const CallNode& product, const Expr& parameter, bool is_of_weights) {
  const PrimExprs shape = known_extents(parameter);
  const auto is_one = [&](size_t back) { return back >= shape.size() || shape[shape.size() - 1 - back].is_int(1); };
  if (product.is_op("matmul")) return is_one(is_of_weights ? 1 : 0);
  for (size_t back = 0; back + 1 < known_extents(&product).size(); ++back) {
    if (!is_one(back)) return false;
  }
  return true;
}

Expr integer_product(const Graph& graph, const CallNode& product, const Centered& data, const Centered& weights,
                     DType data_dtype) {
  const bool is_matmul = product.is_op("matmul");
  if (!is_in_bytes(data) || !is_in_bytes(weights) || known_extents(weights.codes).size() < 2 ||
      known_extents(data.codes).size() < 2 || !is_same_in_sum(product, data.zero, false) ||
      !is_same_in_sum(product, weights.zero, true) || !(is_matmul || is_plain_convolution(product)))
    return {};
  Corrector corrector(graph, product, with_dtype(graph, data, data_dtype), with_dtype(graph, weights, kInt8));
  return is_matmul ? corrector.matmul() : corrector.convolution();
}

}  // namespace relaxc
