// ONNX operators that treat elements as bits, or pack several into a word.

#include <bit>

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Exprs bit_cast(NodeContext& c) {
  const Term x = c.term(0);
  const DType dtype = dtype_of(c.get<int64_t>("to"));
  if (dtype.size() != x.dtype().size())
    throw Error(codes::kDTypeMismatch, {}, "{} and {} do not have the same width", x.dtype(), dtype);
  if (!dtype.is_float() && !x.dtype().is_float()) return {x.astype(dtype)};
  KernelBuilder k;
  const Array given = k.read("x", x);
  const Array out = k.compute("bit_cast", x.shape(), [&](Indices i) { return reinterpret(dtype, given[i]); });
  return c.graph().run(k, "bit_cast", {out.buffer()});
}

Term powers(GraphBuilder& graph, int64_t radix, int64_t count) {
  Ints values = {1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return {graph, constant_vector(kInt64, values)};
}

/// Each number along the last axis as `count` digits, the lowest first, and of those the first `kept`.
Term digits_of(const Term& numbers, int64_t radix, int64_t count, const PrimExpr& kept) {
  const int last = numbers.rank() - 1;
  const Term digits = (numbers.astype(kInt64).unsqueeze(last + 1) / powers(numbers.graph(), radix, count))
                          .with("mod", static_cast<double>(radix));
  return digits.reshape(replaced(numbers.shape(), last, numbers.extent(last) * count)).slice(last, 0, kept);
}

/// The inverse. Zeros fill the last number.
Term numbers_of(const Term& digits, int64_t radix, int64_t count) {
  const int last = digits.rank() - 1;
  const PrimExprs none(digits.rank(), 0);
  const PrimExpr numbers = ceildiv(digits.extent(last), count);
  const Term rows = digits.pad(none, replaced(none, last, numbers * count - digits.extent(last)), digits.like(0))
                        .reshape(concatenated(replaced(digits.shape(), last, numbers), {count}));
  return (rows.astype(kInt64) * powers(digits.graph(), radix, count)).reduce("sum", {last + 1}, false);
}

/// Codes below `radix` make numbers in groups, and each number takes `width` bits.
struct Packing {
  explicit Packing(NodeContext& c) : axis(axis_of(c.get<int64_t>("axis", -1), c.term(0).rank())) {
    const bool has_bits = c.find<int64_t>("bits").has_value();
    radix = has_bits ? int64_t{1} << std::min<int64_t>(c.positive("bits"), 9) : c.positive("radix");
    group = has_bits ? 1 : c.positive("group_size");
    int64_t numbers = 1;
    bool fits = radix >= 2 && radix <= 256;
    for (int64_t i = 0; i < group && fits; ++i) fits = !__builtin_mul_overflow(numbers, radix, &numbers);
    if (!fits) throw Error(codes::kInvalidModel, {}, "codes must have 1 to 8 bits, and a group at most 63");
    width = std::bit_width(static_cast<uint64_t>(numbers - 1));
  }

  int axis;
  int64_t radix;
  int64_t group;
  int64_t width;
};

Exprs pack(NodeContext& c) {
  const Packing packing(c);
  const DType word = dtype_of(c.get<int64_t>("output_type", 2));
  if (word != kUInt8 && word != kUInt32) throw Error(codes::kInvalidModel, {}, "words cannot be {}", word);
  const Term numbers = numbers_of(c.term(0).moved(packing.axis, -1), packing.radix, packing.group);
  const Term bits = digits_of(numbers, 2, packing.width, numbers.extent(-1) * packing.width);
  return {numbers_of(bits, 2, word.bits).astype(word).moved(-1, packing.axis)};
}

Exprs unpack(NodeContext& c) {
  const Packing packing(c);
  const Term words = c.term(0).moved(packing.axis, -1);
  if (words.dtype() != kUInt8 && words.dtype() != kUInt32)
    throw Error(codes::kDTypeMismatch, {}, "words cannot be {}", words.dtype());
  const PrimExpr count = c.term(1).as_extent();
  const Term bits = digits_of(words, 2, words.dtype().bits, ceildiv(count, packing.group) * packing.width);
  const Term codes = digits_of(numbers_of(bits, 2, packing.width), packing.radix, packing.group, count);
  return {codes.astype(kUInt8).moved(-1, packing.axis)};
}

/// The weights become floats, when compiling if they are constant.
Exprs matmul_n_bits(NodeContext& c) {
  // It allows less precision than there is.
  c.ignore("accuracy_level");
  c.require<int64_t>("weight_prepacked", 0);
  const auto bits = c.get<int64_t>("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw Error(codes::kUnsupportedAttribute, {}, "`bits` cannot be {}", bits);
  const PrimExpr columns = c.positive("N");
  const PrimExpr depth = c.positive("K");
  const PrimExpr block = c.positive("block_size");
  const PrimExpr blocks = ceildiv(depth, block);
  const Term scales = c.term(2).widened().reshape({columns, blocks, 1});
  const auto codes = [&](size_t i, const PrimExpr& count) {
    const PrimExpr bytes = ceildiv(count, 8 / bits);
    const Term shifts = Term::iota(c.graph(), 8 / bits, kUInt8) * static_cast<double>(bits);
    const Term all =
        c.term(i).reshape({columns, bytes, 1}).with("right_shift", shifts).with("bitwise_and", (1 << bits) - 1.0);
    return all.reshape({columns, bytes * (8 / bits)}).slice(1, 0, count);
  };
  Term zeros = scales.like(1 << (bits - 1));
  if (c.has_input(3))
    zeros =
        (c.term(3).dtype().is_float() ? c.term(3) : codes(3, blocks)).astype(scales.dtype()).reshape(scales.shape());
  const Term weights =
      (codes(1, blocks * block).reshape({columns, blocks, block}).astype(scales.dtype()) - zeros) * scales;
  const Term y =
      c.term(0).widened().matmul(weights.reshape({columns, blocks * block}).slice(1, 0, depth).permute({1, 0}));
  return {(c.has_input(5) ? y + c.term(5).widened() : y).astype(c.term(0).dtype())};
}

}  // namespace

std::span<const Translator> packing_translators() {
  static const Translator translators[] = {
      {"BitCast", 26, bit_cast},
      {"Pack", 29, pack},
      {"Unpack", 29, unpack},
      {"MatMulNBits", 1, matmul_n_bits, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
