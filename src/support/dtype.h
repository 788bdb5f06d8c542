#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace relaxc {

/// The type of a scalar, a vector or a tensor's elements. Void also stands for "unknown".
struct DType {
  enum class Kind : uint8_t { kVoid, kBool, kInt, kUInt, kFloat, kBFloat, kHandle };

  Kind kind = Kind::kVoid;
  uint8_t bits = 0;
  uint16_t lanes = 1;

  /// Reads `float32`, `int8x16`, `bool`, `handle`, `void` or the empty string.
  static std::optional<DType> parse(std::string_view text);
  static constexpr DType integer(int bits) { return {Kind::kInt, static_cast<uint8_t>(bits)}; }
  static constexpr DType unsigned_integer(int bits) { return {Kind::kUInt, static_cast<uint8_t>(bits)}; }

  constexpr bool is_void() const { return kind == Kind::kVoid; }
  constexpr bool is_bool() const { return kind == Kind::kBool; }
  constexpr bool is_signed() const { return kind == Kind::kInt; }
  constexpr bool is_unsigned() const { return kind == Kind::kUInt; }
  /// Signed or unsigned, but not bool.
  constexpr bool is_integer() const { return is_signed() || is_unsigned(); }
  /// Includes bfloat16.
  constexpr bool is_float() const { return kind == Kind::kFloat || kind == Kind::kBFloat; }
  constexpr bool is_handle() const { return kind == Kind::kHandle; }
  constexpr bool is_vector() const { return lanes > 1; }

  constexpr DType element() const { return {kind, bits}; }
  constexpr DType with_lanes(int count) const { return {kind, bits, static_cast<uint16_t>(count)}; }
  /// Bytes in memory. A bool takes one.
  constexpr size_t size() const { return static_cast<size_t>((bits + 7) / 8) * lanes; }

  constexpr bool operator==(const DType&) const = default;
};

inline constexpr DType kVoid{};
inline constexpr DType kBool{DType::Kind::kBool, 8};
inline constexpr DType kInt8 = DType::integer(8);
inline constexpr DType kInt16 = DType::integer(16);
inline constexpr DType kInt32 = DType::integer(32);
inline constexpr DType kInt64 = DType::integer(64);
inline constexpr DType kUInt8 = DType::unsigned_integer(8);
inline constexpr DType kUInt16 = DType::unsigned_integer(16);
inline constexpr DType kUInt32 = DType::unsigned_integer(32);
inline constexpr DType kUInt64 = DType::unsigned_integer(64);
inline constexpr DType kFloat16{DType::Kind::kFloat, 16};
inline constexpr DType kBFloat16{DType::Kind::kBFloat, 16};
inline constexpr DType kFloat32{DType::Kind::kFloat, 32};
inline constexpr DType kFloat64{DType::Kind::kFloat, 64};
inline constexpr DType kHandle{DType::Kind::kHandle, 64};

std::string to_string(DType dtype);

/// Whether values of `dtype` can be computed with. Others, such as `int4`, can only be written and checked.
bool is_computable(DType dtype);

}  // namespace relaxc
