// Random numbers are a pure function of a key and a position, so they fuse, vectorise and do not depend on the number
// of threads. Only what the key is made from has an effect.

#include <array>

#include "ops/common.h"
#include "ops/families.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using enum PrimKind;

/// Threefry-2x32 with 20 rounds, of Salmon and others (2011). The low half of a uint64 is its first word.
PrimExpr threefry(const PrimExpr& key, const PrimExpr& counter) {
  constexpr int kHalf = 32;
  constexpr int kRounds = 20;
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  std::vector<std::pair<PrimVar, PrimExpr>> names;
  const auto name = [&](const PrimExpr& value) -> PrimExpr {
    return names.emplace_back(prim_var("word", value->dtype), value).first;
  };
  const auto half = [&](const PrimExpr& whole, int which) {
    return name(cast(kUInt32, binary(kShiftRight, whole, which * kHalf)));
  };
  const PrimExpr keys = name(key);
  const PrimExpr count = name(counter);
  PrimExprs schedule = {half(keys, 0), half(keys, 1)};
  schedule.push_back(name(binary(kBitXor, binary(kBitXor, schedule[0], schedule[1]), 0x1BD11BDA)));
  PrimExpr low = half(count, 0) + schedule[0];
  PrimExpr high = name(half(count, 1) + schedule[1]);
  for (int round = 0; round < kRounds; ++round) {
    const int bits = kRotations[round % kRotations.size()];
    low = name(low + high);
    high =
        binary(kBitXor, binary(kBitOr, binary(kShiftLeft, high, bits), binary(kShiftRight, high, kHalf - bits)), low);
    if (const int injection = (round + 1) / 4; round % 4 == 3) {
      low = low + schedule[injection % 3];
      high = high + schedule[(injection + 1) % 3] + injection;
    }
    high = name(high);
  }
  PrimExpr result = binary(kBitOr, binary(kShiftLeft, cast(kUInt64, high), kHalf), cast(kUInt64, low));
  for (const auto& [var, value] : reversed(names)) result = let(var, value, result);
  return result;
}

Type infer_random_bits(TypeContext& c) {
  for (const size_t arg : {0, 1}) {
    if (or_else(c.tensor(arg).dtype, kUInt64) != kUInt64)
      throw c.wrong_argument(arg, codes::kDTypeMismatch, "a tensor of uint64");
  }
  return broadcast_result(c, {&c.tensor(0), &c.tensor(1)}, kUInt64);
}

}  // namespace

OpFamily random_ops() {
  static const OpDef ops[] = {
      {.name = "builtin.random_state",
       .doc = "Two uint64: the seed that the executable took when it was loaded, and how many such calls it has made.",
       .effect = Effect::kImpure,
       .infer = [](TypeContext&) -> Type { return tensor_type(PrimExprs{2}, kUInt64); }},
      {.name = "builtin.random_bits",
       .doc = "64 bits that look random, for each `key` and `counter`: Threefry-2x32. All are uint64.",
       .params = {"key", "counter"},
       .trait = Trait::kElementwise,
       .infer = infer_random_bits,
       .element = [](LoopContext& c,
                     Indices i) { return threefry(c.broadcast(c.input(0), i), c.broadcast(c.input(1), i)); }},
  };
  return ops;
}

}  // namespace relaxc
