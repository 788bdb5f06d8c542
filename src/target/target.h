#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/dtype.h"

namespace relaxc {

/// An instruction that multiplies the narrow integers in each 32-bit lane of two vectors, and sums them there.
struct DotUnit {
  enum class Form : uint8_t {
    /// It adds the sum to a third vector.
    kAccumulating,
    /// It gives the sum.
    kSumming,
    /// It gives the sum of each pair of products, saturated to int16.
    kSaturating,
  };

  /// The base or the extension that has it.
  std::string_view feature;
  DType a;
  DType b;
  Form form;
  int vector_bytes;
  /// As LLVM names it.
  std::string_view intrinsic;
};

/// The machine that code is made for: all that schedules and codegen know about it.
struct Target {
  /// `host`, or a base from the table in target.cpp with any of its extensions, as in `aarch64+dotprod`. Raises an
  /// `Error` for any other name.
  static Target named(std::string_view name);
  /// The widest instruction set that this machine has, with its cache sizes.
  static Target host();

  /// As many elements as fill a vector, counting narrow ones as 32 bits, in which they are computed.
  int lanes(DType dtype) const { return vector_bytes / (dtype.bits > 32 ? 8 : 4); }
  std::string name() const;
  bool runs_here() const;
  Target without_extensions() const;
  /// The narrowest unit for these operands whose vectors hold `bytes`, or else the widest. Null if there is none.
  const DotUnit* dot_unit(DType a, DType b, bool saturates = false, int bytes = 0) const;

  std::string_view base;
  std::string_view triple;
  /// As LLVM names it.
  std::string_view cpu;
  int vector_bytes;
  int vector_registers;
  /// Whether float16 has conversion instructions.
  bool converts_float16;
  bool fuses_multiply_add;
  /// Whether a masked store costs about what a plain one does.
  bool has_cheap_masks;
  /// Whether it has AVX-512's instruction that multiplies by a power of two.
  bool scales_floats;
  /// Of one core.
  int64_t l2_bytes;
  /// How much of the last cache a program can count on.
  int64_t shared_cache_bytes = int64_t{16} << 20;
  /// How many multiply-adds must be independent to keep a core busy: two units, with a latency of four cycles.
  int chains = 8;
  /// If not 0, every panel of weights has this many columns, so that code for other targets can read it too.
  int panel_width = 0;
  /// Beyond the base, as LLVM spells them. Each adds dot units.
  std::vector<std::string> extensions = {};
};

}  // namespace relaxc
