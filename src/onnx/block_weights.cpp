// ONNX Runtime's operators on weights that are quantised in blocks. The weights stay packed.

#include "frontend/checks.h"
#include "onnx/quantized.h"
#include "onnx/translators.h"
#include "ops/common.h"

namespace relaxc::onnx {
namespace {

int64_t bits_of(NodeContext& c) {
  const auto bits = c.get<int64_t>("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  throw Error(codes::kUnsupportedAttribute, {}, "`bits` must be 2, 4 or 8, but is {}", bits);
}

Term bytes_in(NodeContext& c, size_t i) {
  if (c.term(i).dtype() == kUInt8) return c.term(i);
  throw Error(codes::kDTypeMismatch, {}, "input {} must hold uint8, but is {}", i, c.input(i)->type);
}

/// The first `count` zero points in each row of `bytes`. They are few, so unlike `unpacked` this folds.
Term unpacked_zeros(const Term& bytes, int64_t bits, const PrimExpr& count) {
  if (bits == 8) return bytes;
  const int last = axis_of(-1, bytes.rank());
  const Term shifts = Term::iota(bytes.graph(), 8 / bits, kUInt8) * static_cast<double>(bits);
  const Term all = bytes.unsqueeze(last + 1).with("right_shift", shifts).with("bitwise_and", (1 << bits) - 1.0);
  bytes.graph().require_equal(bytes.extent(last), ceildiv(count, 8 / bits));
  return all.reshape(replaced(bytes.shape(), last, bytes.extent(last) * (8 / bits))).slice(last, 0, count);
}

/// `x`, whose rows must have `length` elements, with zeros after them up to `padded`.
Term padded_rows(const Term& x, const PrimExpr& length, const PrimExpr& padded) {
  const int last = axis_of(-1, x.rank());
  const PrimExprs none(x.rank(), 0);
  return Term(x.graph(), x.graph().cast(x, replaced(x.shape(), last, length)))
      .pad(none, replaced(none, last, padded - length), x.like(0));
}

/// `x` rounded to 8 bits in each block of a row.
Term rounded_in_blocks(const Term& x, int64_t block) {
  GraphBuilder& graph = x.graph();
  const Exprs parts = graph.tuple_op("builtin.quantize_blocks", {x}, {{"block_size", block}});
  const Term codes(graph, parts[0]);
  return dequantize(codes, {graph, parts[1]}, codes.like(0), {-1, block});
}

/// The weights of a MatMulNBits, as [columns, whole blocks].
Term n_bit_weights(NodeContext& c, const PrimExpr& columns, const PrimExpr& depth, int64_t block) {
  const int64_t bits = bits_of(c);
  if (block % (8 / bits) != 0) throw Error(codes::kInvalidModel, {}, "a block of {} does not fill whole bytes", block);
  const PrimExpr blocks = ceildiv(depth, block);
  const auto in_rows = [&](std::string_view name, const Term& given, const PrimExpr& length) {
    if (c.graph().analyzer().can_prove_different(product(given.shape()), columns * length)) {
      throw Error(codes::kInvalidModel, {}, "`{}` has the shape {}, but N, K and `block_size` ask for {} rows of {}",
                  name, tuple_text(given.shape()), columns, length);
    }
    return given.reshape({columns, length});
  };
  const Term codes = unpacked(in_rows("B", bytes_in(c, 1), blocks * (block / (8 / bits))), bits);
  const Term scales = in_rows("scales", c.term(2), blocks);
  Term zeros = codes.like(1 << (bits - 1));
  if (c.has_input(3)) {
    zeros = c.term(3).dtype().is_float()
                ? in_rows("zero_points", c.term(3), blocks)
                : unpacked_zeros(in_rows("zero_points", bytes_in(c, 3), ceildiv(blocks, 8 / bits)), bits, blocks);
  }
  if (!c.has_input(4)) return dequantize(codes, scales, zeros, {1, block});
  // Each row of the weights names its own block.
  const Term named = checked_between(c.term(4).flat(), 0, blocks - 1, "g_idx");
  const Term groups =
      padded_rows(named, named.extent(0).is_int(*depth.as_int()) ? depth : blocks * block, blocks * block);
  return dequantize(codes, scales.take(groups, 1), zeros.rank() == 0 ? zeros : zeros.take(groups, 1), {1, 1});
}

Term n_bit_product(NodeContext& c) {
  constexpr int64_t kAccuracyOfInt8 = 4;
  const bool allows_int8 = c.get<int64_t>("accuracy_level", 0) == kAccuracyOfInt8;
  const PrimExpr columns = c.positive("N");
  const PrimExpr depth = c.positive("K");
  const int64_t block = c.positive("block_size");
  const Term x = padded_rows(c.term(0).widened(), depth, ceildiv(depth, block) * block);
  if (product(c.term(1).shape()).is_int(0)) {
    // Empty weights stand for a projection that is left out.
    c.ignore("bits");
    for (const size_t i : {2, 3, 4}) c.ignore_input(i);
    return x.like(0).broadcast_to(replaced(x.shape(), x.rank() - 1, columns));
  }
  const Term weights = n_bit_weights(c, columns, depth, block).permute({1, 0});
  return (allows_int8 && !c.has_input(4) ? rounded_in_blocks(x, block) : x).matmul(weights);
}

Exprs matmul_n_bits(NodeContext& c) {
  c.require<int64_t>("weight_prepacked", 0);
  const Term y = n_bit_product(c);
  return {(c.has_input(5) ? y + c.term(5).widened() : y).astype(c.term(0).dtype())};
}

/// What the codes of bitsandbytes stand for, as shares of a block's largest magnitude.
std::vector<double> bnb4_table(int64_t quant_type) {
  if (quant_type == 1) {
    // NF4: quantiles of the normal distribution.
    return {-1,         -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
            0.07958030, 0.16093020,  0.24611230,  0.33791524,  0.44070983,  0.56261700,  0.72295684,   1};
  }
  if (quant_type != 0) throw Error(codes::kInvalidModel, {}, "`quant_type` must be 0 or 1, but is {}", quant_type);
  // FP4, whose top bit is the sign.
  std::vector<double> table;
  for (const double sign : {1, -1}) {
    for (const double twelfths : {0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) table.push_back(sign * twelfths / 12);
  }
  return table;
}

Exprs matmul_bnb4(NodeContext& c) {
  // It is about gradients.
  c.ignore("training_mode");
  const PrimExpr columns = c.positive("N");
  const int64_t depth = c.positive("K");
  const int64_t block = c.positive("block_size");
  const std::vector<double> table = bnb4_table(c.get<int64_t>("quant_type"));
  // The first code of a byte is the high one, and blocks run on from one row into the next.
  const Term bytes = bytes_in(c, 1).with("left_shift", 4.0).with("bitwise_or", c.term(1).with("right_shift", 4.0));
  const bool is_by_rows = depth % block == 0 && depth % 2 == 0;
  const PrimExprs rows = is_by_rows ? PrimExprs{columns} : PrimExprs{};
  const PrimExpr length = is_by_rows ? PrimExpr(depth) : columns * depth;
  const int last = static_cast<int>(rows.size());
  const Term codes = unpacked(bytes.reshape(concatenated(rows, {ceildiv(length, 2)})), 4).slice(last, 0, length);
  const Term shares = looked_up(table, codes);
  const Term largest = c.term(2).reshape(concatenated(rows, {ceildiv(length, block)}));
  const Term weights = dequantize(shares, largest, shares.like(0), {last, block}).reshape({columns, depth});
  const Term y = c.term(0).widened().matmul(c.flag("transB", true) ? weights.permute({1, 0}) : weights);
  return {y.astype(c.term(0).dtype())};
}

/// The whole table of a GatherBlockQuantized. Plain bytes hold codes packed along the last axis.
Term dequantized_table(NodeContext& c) {
  const bool is_packed = !c.small_type(0);
  const int64_t bits = is_packed ? bits_of(c) : 0;
  c.ignore("bits");
  const Term codes = is_packed ? unpacked(bytes_in(c, 0), bits) : numbers_in(c, 0);
  const Term scales = c.term(2);
  const int axis = axis_of(c.get<int64_t>("quantize_axis", 1), codes.rank());
  Term zeros = codes.like(is_packed ? 1 << (bits - 1) : 0);
  if (c.has_input(3)) zeros = is_packed ? unpacked_zeros(bytes_in(c, 3), bits, scales.extent(-1)) : numbers_in(c, 3);
  auto block = c.get<int64_t>("block_size", 128);
  // One block may span the axis.
  if (block == 0) block = std::max<int64_t>(codes.extent(axis).as_int().value_or(kBeyondAnyExtent), 1);
  return dequantize(codes, scales, zeros, {axis, block}, scales.dtype());
}

Exprs gather_block_quantized(NodeContext& c) {
  const Term table = dequantized_table(c);
  const int axis = axis_of(c.get<int64_t>("gather_axis", 0), table.rank());
  if (!c.term(1).dtype().is_integer())
    throw Error(codes::kDTypeMismatch, {}, "`indices` must hold integers, but holds {}", c.term(1).dtype());
  // An index out of range gives zeros.
  const Term indices = c.term(1).astype(kInt64);
  const Term count = Term::scalar(c.graph(), table.extent(axis));
  const Term is_inside =
      indices.with("less", count).with("logical_and", indices.with("greater_equal", count.op("negative")));
  const Term rows = table.take(indices.where(is_inside, 0.0), axis);
  return {rows.where(is_inside.along(axis, rows.rank()), 0.0)};
}

}  // namespace

std::span<const Translator> block_weight_translators() {
  static const Translator translators[] = {
      {"MatMulNBits", 1, matmul_n_bits, kMicrosoft},
      {"MatMulBnb4", 1, matmul_bnb4, kMicrosoft},
      {"GatherBlockQuantized", 1, gather_block_quantized, kMicrosoft},
  };
  return translators;
}

}  // namespace relaxc::onnx
