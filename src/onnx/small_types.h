#pragma once

#include <string_view>

#include "frontend/term.h"

// ONNX's element types that are no dtype: floats of 8 bits, and anything narrower. A tensor of one is held as a tensor
// of codes, one to a byte. The code of an integer is its value, and that of a float is its bits.

namespace relaxc::onnx {

struct SmallType {
  enum class Kind : uint8_t {
    kSigned,
    kUnsigned,
    /// A float of which every code is a number.
    kFinite,
    /// The greatest magnitude is NaN.
    kNanOnTop,
    /// What would be -0 is NaN.
    kNanForMinusZero,
    /// The greatest exponent is that of the infinities and NaN.
    kIeee,
    /// An exponent alone, of which the greatest is NaN.
    kPowerOfTwo,
  };

  bool is_float() const { return kind != Kind::kSigned && kind != Kind::kUnsigned; }
  DType code_dtype() const { return kind == Kind::kSigned ? kInt8 : kUInt8; }

  int64_t data_type;
  int bits;
  Kind kind;
  int mantissa_bits = 0;
  int exponent_bias = 0;
};

/// Null unless the type that ONNX numbers `data_type` is small.
const SmallType* find_small_type(int64_t data_type);

/// `bytes` with each one along the last axis split into codes of that many `bits`, the lowest first.
frontend::Term unpacked(const frontend::Term& bytes, int64_t bits);
/// The entries of `table` at `codes`, in float32. Folding leaves large constant codes as they are.
frontend::Term looked_up(const std::vector<double>& table, const frontend::Term& codes);

/// The numbers that `codes` stand for: in float32, or for integers the codes themselves.
frontend::Term decoded(const frontend::Term& codes, const SmallType& type);
/// The codes of the nearest numbers, with ties to even. Outside the range of an integer type, an integer wraps and a
/// float gives 0. What is too large for a float type becomes the largest if it `saturates` or the type has nothing
/// else, and otherwise infinite or NaN. Only for powers of two, `rounding` chooses "up", "down" or "nearest".
frontend::Term encoded(const frontend::Term& x, const SmallType& type, bool saturates,
                       std::string_view rounding = "up");
/// `x`, which holds integers, kept within the range of an integer `type`.
frontend::Term saturated(const frontend::Term& x, const SmallType& type);

}  // namespace relaxc::onnx
