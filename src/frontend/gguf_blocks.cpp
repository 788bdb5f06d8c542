// One kernel, which folds if the bytes are constant, sorts each block's fields into packed codes, scales and offsets.
// Those are then weights like any others.

#include "frontend/gguf_blocks.h"

#include "frontend/codes.h"
#include "ops/common.h"
#include "ops/planes.h"

namespace relaxc::frontend {
namespace {

PrimExpr bit_field(const PrimExpr& word, const PrimExpr& lowest, int bits) {
  return binary(PrimKind::kBitAnd, binary(PrimKind::kShiftRight, word, cast(word->dtype, lowest)), (1 << bits) - 1);
}

PrimExpr real(const PrimExpr& x) { return cast(kFloat32, x); }

/// The bytes of one block. Integers are read as int32.
struct Block {
  PrimExpr byte(const PrimExpr& at) const { return cast(kInt32, bytes[{index, at}]); }
  /// A signed byte, plus 128.
  PrimExpr biased_byte(const PrimExpr& at) const { return binary(PrimKind::kBitXor, byte(at), 128); }
  PrimExpr pair(int at) const { return byte(at) + byte(at + 1) * 256; }
  PrimExpr half(int at) const { return reinterpret(kFloat16, cast(kUInt16, pair(at))); }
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

/// A float for each group of a block, or else one for the block, times a small integer for each group.
struct Factor {
  Reader real = nullptr;
  Reader multiple = nullptr;
};

/// Element `i` is `(code(i) - zero) * scale(i / group) + offset(i / group)`, or has `table[code(i)]` in the brackets.
struct Layout {
  BlockFormat format;
  /// Enough for a code, and neither 3 nor 7.
  int bits;
  int group;
  int zero;
  Reader code;
  Factor scale;
  Factor offset = {};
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

/// What Q4_K and Q5_K multiply their scale (0) or their offset (1) by in each group.
template <int kWhich>
PrimExpr six_bit_multiple(const Block& b, const PrimExpr& group) {
  const PrimExpr first = b.byte(4 + 4 * kWhich + floormod(group, 4));
  const PrimExpr split = bit_field(b.byte(12 + floormod(group, 4)), 4 * kWhich, 4) + bit_field(first, 6, 2) * 16;
  return select(group < 4, bit_field(first, 0, 6), split) * (kWhich == 0 ? 1 : -1);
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

std::span<const Layout> all_layouts() {
  using B = const Block&;
  using I = const PrimExpr&;
  static const std::vector<double> nonlinear = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                1,    13,   25,  38,  53,  69,  89,  113};
  // The 4-bit floats, doubled so that their scales, which are halved, cannot overflow.
  static const std::vector<double> doubled = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  static const Layout layouts[] = {
      {{"q1_0", 41, 128, 18}, 1, 128, 0, fields<2, 1, 1>, {half_at<0>}, {}, {-1, 1}},
      {{"q2_0", 42, 64, 18}, 2, 64, 1, fields<2, 2, 1>, {half_at<0>}},
      {{"q4_0", 2, 32, 18}, 4, 32, 8, fields<2, 4, 16>, {half_at<0>}},
      {{"q4_1", 3, 32, 20}, 4, 32, 0, fields<4, 4, 16>, {half_at<0>}, {half_at<2>}},
      {{"q5_0", 6, 32, 22},
       5,
       32,
       16,
       [](B b, I i) { return b.field(6, 4, 16, i) + b.field(2, 1, 1, i) * 16; },
       {half_at<0>}},
      {{"q5_1", 7, 32, 24},
       5,
       32,
       0,
       [](B b, I i) { return b.field(8, 4, 16, i) + b.field(4, 1, 1, i) * 16; },
       {half_at<0>},
       {half_at<2>}},
      {{"q8_0", 8, 32, 34}, 8, 32, 128, signed_bytes<2>, {half_at<0>}},
      {{"q8_1", 9, 32, 36}, 8, 32, 128, signed_bytes<4>, {half_at<0>}},
      {{"q2_k", 10, 256, 84},
       2,
       16,
       0,
       fields<16, 2, 32>,
       {half_at<80>, [](B b, I g) { return bit_field(b.byte(g), 0, 4); }},
       {half_at<82>, [](B b, I g) { return 0 - bit_field(b.byte(g), 4, 4); }}},
      {{"q3_k", 11, 256, 110},
       4,
       16,
       4,
       [](B b, I i) { return b.field(32, 2, 32, i) + b.field(0, 1, 32, i) * 4; },
       {half_at<108>, [](B b, I g) { return b.field(96, 4, 8, g) + b.field(104, 2, 4, g) * 16 - 32; }}},
      {{"q4_k", 12, 256, 144},
       4,
       32,
       0,
       fields<16, 4, 32>,
       {half_at<0>, six_bit_multiple<0>},
       {half_at<2>, six_bit_multiple<1>}},
      {{"q5_k", 13, 256, 176},
       5,
       32,
       0,
       [](B b, I i) { return b.field(48, 4, 32, i) + b.field(16, 1, 32, i) * 16; },
       {half_at<0>, six_bit_multiple<0>},
       {half_at<2>, six_bit_multiple<1>}},
      {{"q6_k", 14, 256, 210},
       6,
       16,
       32,
       [](B b, I i) { return b.field(0, 4, 64, i) + b.field(128, 2, 32, i) * 16; },
       {half_at<208>, [](B b, I g) { return b.biased_byte(192 + g) - 128; }}},
      {{"q8_k", 15, 256, 292}, 8, 256, 128, signed_bytes<4>, {[](B b, I) { return b.single(0); }}},
      {{"iq4_nl", 20, 32, 18}, 4, 32, 0, fields<2, 4, 16>, {half_at<0>}, {}, nonlinear},
      {{"iq4_xs", 23, 256, 136},
       4,
       32,
       0,
       fields<8, 4, 16>,
       {half_at<0>, [](B b, I g) { return b.field(4, 4, 1, g) + b.field(2, 2, 1, g) * 16 - 32; }},
       {},
       nonlinear},
      {{"tq1_0", 34, 256, 54}, 2, 256, 1, ternary_digit, {half_at<52>}},
      {{"tq2_0", 35, 256, 66}, 2, 256, 1, fields<0, 2, 32>, {half_at<64>}},
      {{"mxfp4", 39, 32, 17},
       4,
       32,
       0,
       fields<1, 4, 16>,
       {[](B b, I) { return power_of_two(b.byte(0) - 128); }},
       {},
       doubled},
      {{"nvfp4", 40, 64, 36}, 4, 16, 0, fields<4, 4, 8>, {nvfp4_scale}, {}, doubled},
  };
  return layouts;
}

bool has_planes(const Layout& layout) { return 8 % layout.bits != 0; }

/// The planes of the codes, and then the parts of the scales and of the offsets, each with a row for each row of
/// `blocks`.
Exprs sorted_fields(const Layout& layout, const Term& blocks) {
  KernelBuilder k;
  const Array bytes = k.read("blocks", blocks);
  const int elements = layout.format.elements;
  std::vector<Buffer> results;
  const auto add = [&](const std::string& name, int count, FunctionRef<PrimExpr(const Block&, const PrimExpr&)> read) {
    results.push_back(
        k.compute(name, {blocks.extent(0), count}, [&](Indices i) { return read({bytes, i[0]}, i[1]); }).buffer());
  };
  const auto add_plane = [&](int lowest, int bits) {
    const int count = 8 / bits;
    add("codes", elements / count, [&](const Block& b, const PrimExpr& i) {
      PrimExpr byte = prim_const(kInt32, 0);
      for (int place = 0; place < count; ++place)
        byte = byte + bit_field(layout.code(b, i * count + place), lowest, bits) * (1 << (place * bits));
      return cast(kUInt8, byte);
    });
  };
  add_plane(0, has_planes(layout) ? 4 : layout.bits);
  if (has_planes(layout)) add_plane(4, layout.bits - 4);
  for (const Factor& factor : {layout.scale, layout.offset}) {
    const int groups = elements / layout.group;
    if (factor.real)
      add("factors", factor.multiple ? 1 : groups,
          [&](const Block& b, const PrimExpr& g) { return factor.real(b, g); });
    if (factor.multiple)
      add("multiples", groups, [&](const Block& b, const PrimExpr& g) { return cast(kInt8, factor.multiple(b, g)); });
  }
  return blocks.graph().run(k, "sort_blocks", results);
}

Term in_blocks(const Term& codes, const Term& scales, int zero, int block) {
  return codes.call("dequantize", {scales, codes.like(zero)}, {{"block_size", block}});
}

}  // namespace

std::span<const BlockFormat> block_formats() {
  static const auto formats = mapped(all_layouts(), [](const Layout& layout) { return layout.format; });
  return formats;
}

Term decoded_blocks(const BlockFormat& format, const Term& bytes, const PrimExprs& shape) {
  GraphBuilder& graph = bytes.graph();
  const Layout& layout = all_layouts()[&format - block_formats().data()];
  const int last = static_cast<int>(shape.size()) - 1;
  const int64_t length = shape[last].as_int().value_or(0);
  if (length % format.elements != 0) {
    throw Error(codes::kInvalidModel, {}, "the length of a row must be a multiple of {}, but is {}", format.elements,
                length);
  }
  const Term blocks = bytes.reshape({product(replaced(shape, last, length / format.elements)), format.bytes});
  if (blocks.extent(0).is_int(0)) return Term::scalar(graph, 0, kFloat32).broadcast_to(shape);

  const Exprs parts = sorted_fields(layout, blocks);
  auto part = parts.begin();
  const auto next = [&] {
    const Term fields(graph, *part++);
    return fields.reshape(replaced(shape, last, fields.extent(1) * (length / format.elements)));
  };
  const auto next_factor = [&](const Factor& factor) {
    const Term real = next();
    return factor.multiple ? in_blocks(next(), real, 0, format.elements / layout.group) : real;
  };
  Term codes = next();
  if (has_planes(layout)) {
    codes = Term::of(graph, joined_planes(codes, next(), layout.bits));
  } else if (layout.bits < 8) {
    codes = codes.op("unpack_bits", {{"bits", layout.bits}});
  }
  if (!layout.table.empty()) codes = Term(graph, constant_vector(kFloat32, layout.table)).take(codes.astype(kInt32), 0);
  Term y = in_blocks(codes, next_factor(layout.scale), layout.zero, layout.group);
  if (!layout.offset.real) return y;
  const Term offsets = next_factor(layout.offset);
  return (y.reshape(concatenated(offsets.shape(), {layout.group})) + offsets.widened().unsqueeze(last + 1))
      .reshape(shape);
}

}  // namespace relaxc::frontend
