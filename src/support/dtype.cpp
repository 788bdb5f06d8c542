#include "support/dtype.h"

#include <charconv>

#include "support/error.h"

namespace relaxc {
namespace {

struct KindName {
  std::string_view name;
  DType::Kind kind;
  /// The width that the bare name stands for.
  int bits;
  bool has_width;
};

constexpr KindName kKindNames[] = {
    {"void", DType::Kind::kVoid, 0, false},      {"bool", DType::Kind::kBool, 8, false},
    {"int", DType::Kind::kInt, 32, true},        {"uint", DType::Kind::kUInt, 32, true},
    {"float", DType::Kind::kFloat, 32, true},    {"bfloat", DType::Kind::kBFloat, 16, true},
    {"handle", DType::Kind::kHandle, 64, false},
};

/// Consumes a leading number, if there is one.
void read_number(std::string_view& text, int& number) {
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status == std::errc()) text.remove_prefix(end - text.data());
}

bool has_valid_width(DType::Kind kind, int bits) {
  if (kind == DType::Kind::kFloat) return bits == 16 || bits == 32 || bits == 64;
  if (kind == DType::Kind::kBFloat) return bits == 16;
  return bits >= 1 && bits <= 64;
}

}  // namespace

std::optional<DType> DType::parse(std::string_view text) {
  if (text.empty()) return kVoid;
  for (const KindName& entry : kKindNames) {
    if (!text.starts_with(entry.name)) continue;
    text.remove_prefix(entry.name.size());
    int bits = entry.bits;
    int lanes = 1;
    if (entry.has_width) read_number(text, bits);
    if (text.size() > 1 && text.front() == 'x') {
      text.remove_prefix(1);
      read_number(text, lanes);
    }
    if (!text.empty() || lanes < 1 || lanes > INT16_MAX) return std::nullopt;
    if (entry.has_width && !has_valid_width(entry.kind, bits)) return std::nullopt;
    if (entry.kind == Kind::kUInt && bits == 1) return kBool.with_lanes(lanes);
    return DType{entry.kind, static_cast<uint8_t>(bits)}.with_lanes(lanes);
  }
  return std::nullopt;
}

std::string to_string(DType dtype) {
  for (const KindName& entry : kKindNames) {
    if (entry.kind != dtype.kind) continue;
    std::string text(entry.name);
    if (entry.has_width) text += std::to_string(dtype.bits);
    if (dtype.is_vector()) text += "x" + std::to_string(dtype.lanes);
    return text;
  }
  RELAXC_UNREACHABLE();
}

bool is_computable(DType dtype) {
  return !dtype.is_handle() && (dtype.bits == 8 || dtype.bits == 16 || dtype.bits == 32 || dtype.bits == 64);
}

}  // namespace relaxc
