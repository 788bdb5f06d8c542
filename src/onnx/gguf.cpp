// DequantizePacked, on the blocks of GGUF files. One kernel, which folds if the bytes are constant, sorts each block's
// fields into packed codes, scales and offsets. Those are then weights like any others.

#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

PrimExpr bit_field(const PrimExpr& word, const PrimExpr& lowest, int bits) {
  return binary(PrimKind::kBitAnd, binary(PrimKind::kShiftRight, word, cast(word->dtype, lowest)), (1 << bits) - 1);
}

PrimExpr real(const PrimExpr& x) { return cast(kFloat32, x); }

/// The bytes of one block. Integers are read as int32, and floats as float32.
struct Block {
  PrimExpr byte(const PrimExpr& at) const { return cast(kInt32, bytes[{index, at}]); }
  /// A signed byte, plus 128.
  PrimExpr biased_byte(const PrimExpr& at) const { return binary(PrimKind::kBitXor, byte(at), 128); }
  PrimExpr pair(int at) const { return byte(at) + byte(at + 1) * 256; }
  PrimExpr half(int at) const { return real(reinterpret(kFloat16, cast(kUInt16, pair(at)))); }
  PrimExpr single(int at) const {
    return reinterpret(kFloat32, binary(PrimKind::kBitOr, pair(at), binary(PrimKind::kShiftLeft, pair(at + 2), 16)));
  }
  /// Field `i` of those from `start` on. They fill the lowest `bits` of a run of `width` bytes, then the next bits of
  /// the same bytes, and so on to the next run.
  PrimExpr field(int start, int bits, int width, const PrimExpr& i) const {
    const PrimExpr layer = floordiv(i, width);
    const PrimExpr at = start + floordiv(layer, 8 / bits) * width + floormod(i, width);
    return bit_field(byte(at), floormod(layer, 8 / bits) * bits, bits);
  }

  const Array& bytes;
  PrimExpr index;
};

using Reader = PrimExpr (*)(const Block&, const PrimExpr&);

/// Element `i` is `(code(i) - zero) * scale(i / group) + offset(i / group)`, or has `table[code(i)]` in the brackets.
struct Format {
  std::string_view name;
  int elements;
  int bytes;
  /// 1, 2, 4 or 8, and enough for a code.
  int bits;
  int group;
  int zero;
  Reader code;
  Reader scale;
  Reader offset = nullptr;
  std::vector<double> table = {};
};

template <int kAt>
PrimExpr half_at(const Block& b, const PrimExpr& /*group*/) {
  return b.half(kAt);
}

template <int kStart, int kBits, int kWidth>
PrimExpr fields(const Block& b, const PrimExpr& i) {
  return b.field(kStart, kBits, kWidth, i);
}

template <int kStart>
PrimExpr signed_bytes(const Block& b, const PrimExpr& i) {
  return b.biased_byte(kStart + i);
}

/// The scales (0) or the offsets (1) of Q4_K and Q5_K: a half, times 6 bits for each group.
template <int kWhich>
PrimExpr six_bit_factor(const Block& b, const PrimExpr& group) {
  const PrimExpr first = b.byte(4 + 4 * kWhich + floormod(group, 4));
  const PrimExpr split = bit_field(b.byte(12 + floormod(group, 4)), 4 * kWhich, 4) + bit_field(first, 6, 2) * 16;
  const PrimExpr factor = b.half(2 * kWhich) * real(select(group < 4, bit_field(first, 0, 6), split));
  return kWhich == 0 ? factor : -factor;
}

/// A byte of TQ1_0 is a fraction, whose digits in base 3 are codes. There are runs of 32, 16 and 4 bytes.
PrimExpr ternary_digit(const Block& b, const PrimExpr& i) {
  const PrimExpr at = select(i < 160, floormod(i, 32), select(i < 240, 32 + floormod(i, 16), 48 + floormod(i, 4)));
  const PrimExpr place = select(i < 160, floordiv(i, 32), select(i < 240, floordiv(i, 16) - 10, floordiv(i, 4) - 60));
  PrimExpr fraction = b.byte(at);
  for (int before = 0; before < 4; ++before) fraction = fraction * cast(kInt32, select(place > before, 3, 1));
  return bit_field(bit_field(fraction, 0, 8) * 3, 8, 2);
}

PrimExpr power_of_two(const PrimExpr& exponent) {
  return real(reinterpret(kFloat64, binary(PrimKind::kShiftLeft, cast(kInt64, exponent) + 1023, 52)));
}

/// Half of an unsigned float8e4m3fn, of which NaN counts as 0.
PrimExpr nvfp4_scale(const Block& b, const PrimExpr& group) {
  const PrimExpr code = b.byte(group);
  const PrimExpr exponent = bit_field(code, 3, 4);
  const PrimExpr significand = bit_field(code, 0, 3) + minimum(exponent, 1) * 8;
  return select(eq(code, 127), 0, real(significand) * power_of_two(maximum(exponent, 1) - 11));
}

const Format& format_named(NodeContext& c) {
  using B = const Block&;
  using I = const PrimExpr&;
  static const std::vector<double> nonlinear = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                1,    13,   25,  38,  53,  69,  89,  113};
  // The 4-bit floats, doubled so that their scales, which are halved, cannot overflow.
  static const std::vector<double> doubled = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  static const Format formats[] = {
      {"q1_0", 128, 18, 1, 128, 0, fields<2, 1, 1>, half_at<0>, nullptr, {-1, 1}},
      {"q2_0", 64, 18, 2, 64, 1, fields<2, 2, 1>, half_at<0>},
      {"q4_0", 32, 18, 4, 32, 8, fields<2, 4, 16>, half_at<0>},
      {"q4_1", 32, 20, 4, 32, 0, fields<4, 4, 16>, half_at<0>, half_at<2>},
      {"q5_0", 32, 22, 8, 32, 16, [](B b, I i) { return b.field(6, 4, 16, i) + b.field(2, 1, 1, i) * 16; }, half_at<0>},
      {"q5_1", 32, 24, 8, 32, 0, [](B b, I i) { return b.field(8, 4, 16, i) + b.field(4, 1, 1, i) * 16; }, half_at<0>,
       half_at<2>},
      {"q8_0", 32, 34, 8, 32, 128, signed_bytes<2>, half_at<0>},
      {"q8_1", 32, 36, 8, 32, 128, signed_bytes<4>, half_at<0>},
      {"q2_k", 256, 84, 2, 16, 0, fields<16, 2, 32>,
       [](B b, I g) { return b.half(80) * real(bit_field(b.byte(g), 0, 4)); },
       [](B b, I g) { return -b.half(82) * real(bit_field(b.byte(g), 4, 4)); }},
      {"q3_k", 256, 110, 4, 16, 4, [](B b, I i) { return b.field(32, 2, 32, i) + b.field(0, 1, 32, i) * 4; },
       [](B b, I g) { return b.half(108) * real(b.field(96, 4, 8, g) + b.field(104, 2, 4, g) * 16 - 32); }},
      {"q4_k", 256, 144, 4, 32, 0, fields<16, 4, 32>, six_bit_factor<0>, six_bit_factor<1>},
      {"q5_k", 256, 176, 8, 32, 0, [](B b, I i) { return b.field(48, 4, 32, i) + b.field(16, 1, 32, i) * 16; },
       six_bit_factor<0>, six_bit_factor<1>},
      {"q6_k", 256, 210, 8, 16, 32, [](B b, I i) { return b.field(0, 4, 64, i) + b.field(128, 2, 32, i) * 16; },
       [](B b, I g) { return b.half(208) * real(b.biased_byte(192 + g) - 128); }},
      {"q8_k", 256, 292, 8, 256, 128, signed_bytes<4>, [](B b, I) { return b.single(0); }},
      {"iq4_nl", 32, 18, 4, 32, 0, fields<2, 4, 16>, half_at<0>, nullptr, nonlinear},
      {"iq4_xs", 256, 136, 4, 32, 0, fields<8, 4, 16>,
       [](B b, I g) { return b.half(0) * real(b.field(4, 4, 1, g) + b.field(2, 2, 1, g) * 16 - 32); }, nullptr,
       nonlinear},
      {"tq1_0", 256, 54, 2, 256, 1, ternary_digit, half_at<52>},
      {"tq2_0", 256, 66, 2, 256, 1, fields<0, 2, 32>, half_at<64>},
      {"mxfp4", 32, 17, 4, 32, 0, fields<1, 4, 16>, [](B b, I) { return power_of_two(b.byte(0) - 128); }, nullptr,
       doubled},
      {"nvfp4", 64, 36, 4, 16, 0, fields<4, 4, 8>, nvfp4_scale, nullptr, doubled},
  };
  const auto names = mapped(formats, [](const Format& format) { return strf("gguf:{}", format.name); });
  if (c.get<std::string>("format").empty()) throw Error(codes::kInvalidModel, {}, "`format` is empty");
  return formats[std::ranges::find(names, c.choice("format", names)) - names.begin()];
}

/// The packed codes, the scales and any offsets, each with a row for each row of `blocks`.
Exprs sorted_fields(const Format& format, const Term& blocks) {
  KernelBuilder k;
  const Array bytes = k.read("blocks", blocks);
  const int count = 8 / format.bits;
  const Array codes = k.compute("codes", {blocks.extent(0), format.elements / count}, [&](Indices i) {
    PrimExpr byte = format.code({bytes, i[0]}, i[1] * count);
    for (int place = 1; place < count; ++place)
      byte = byte + format.code({bytes, i[0]}, i[1] * count + place) * (1 << (place * format.bits));
    return cast(kUInt8, byte);
  });
  std::vector<Buffer> results = {codes.buffer()};
  for (const Reader reader : {format.scale, format.offset}) {
    if (!reader) continue;
    const PrimExprs shape = {blocks.extent(0), format.elements / format.group};
    results.push_back(k.compute("factors", shape, [&](Indices i) { return reader({bytes, i[0]}, i[1]); }).buffer());
  }
  return blocks.graph().run(k, "sort_blocks", results);
}

Exprs dequantize_packed(NodeContext& c) {
  const Format& format = format_named(c);
  const auto extents = c.get<Ints>("shape");
  if (extents.empty() || std::ranges::min(extents) < 0 || extents.back() % format.elements != 0) {
    throw Error(codes::kInvalidModel, {},
                "`shape` must end in a multiple of {}, and have no negative extent, but is {}", format.elements,
                tuple_text(extents));
  }
  if (c.term(0).dtype() != kUInt8)
    throw Error(codes::kDTypeMismatch, {}, "the blocks must be uint8, but are {}", c.term(0).dtype());
  const DType dtype = dtype_of(c.get<int64_t>("output_dtype", 1));
  if (!dtype.is_float()) throw Error(codes::kDTypeMismatch, {}, "`output_dtype` must be a float, but is {}", dtype);
  const PrimExprs shape(extents.begin(), extents.end());
  const int last = static_cast<int>(shape.size()) - 1;
  const int64_t count = Extents(extents).volume() / format.elements;
  const Term blocks = c.term(0).reshape({count, format.bytes});
  if (count == 0) return {Term::scalar(c.graph(), 0, dtype).broadcast_to(shape)};

  const Exprs parts = sorted_fields(format, blocks);
  const auto part = [&](size_t i, int elements_in_each) {
    return Term(c.graph(), parts[i]).reshape(replaced(shape, last, extents.back() / elements_in_each));
  };
  Term codes = unpacked(part(0, 8 / format.bits), format.bits);
  if (!format.table.empty()) codes = looked_up(format.table, codes);
  Term y = dequantize(codes, part(1, format.group), codes.like(format.zero), {last, format.group});
  if (format.offset) {
    const Term offsets = part(2, format.group);
    y = (y.reshape(concatenated(offsets.shape(), {format.group})) + offsets.unsqueeze(last + 1)).reshape(shape);
  }
  return {y.astype(dtype)};
}

}  // namespace

std::span<const Translator> gguf_translators() {
  static const Translator translators[] = {{"DequantizePacked", 29, dequantize_packed}};
  return translators;
}

}  // namespace relaxc::onnx
