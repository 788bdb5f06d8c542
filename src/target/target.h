#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/dtype.h"

namespace relaxc {

/// The machine that code is made for: all that schedules and codegen know about it.
struct Target {
  /// `host`, or one of the names in the table in target.cpp. Raises an `Error` for any other.
  static Target named(std::string_view name);
  /// The widest instruction set that this machine has, with its cache sizes.
  static Target host();

  /// As many elements as fill a vector, counting narrow ones as 32 bits, in which they are computed.
  int lanes(DType dtype) const { return vector_bytes / (dtype.bits > 32 ? 8 : 4); }
  bool runs_here() const;

  std::string_view name;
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
};

}  // namespace relaxc
