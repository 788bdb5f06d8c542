// ONNX operators that treat elements as bits, or pack several into a word.

#include <bit>

#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

Exprs bit_cast(NodeContext& c) {
  const SmallType* from = c.small_type(0);
  const SmallType* to = find_small_type(c.get<int64_t>("to"));
  const Term x = c.term(0);
  const DType dtype = held_dtype(c.get<int64_t>("to"));
  if ((from && from->bits < 8) || (to && to->bits < 8))
    throw Error(codes::kUnsupported, {}, "types of less than 8 bits are not supported");
  c.give_small_type(to);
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

}  // namespace

std::span<const Translator> packing_translators() {
  static const Translator translators[] = {
      {"BitCast", 26, bit_cast},
      {"Pack", 29, pack},
      {"Unpack", 29, unpack},
  };
  return translators;
}

}  // namespace relaxc::onnx
