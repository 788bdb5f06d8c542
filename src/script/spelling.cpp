#include "script/spelling.h"

#include "arith/analyzer.h"
#include "arith/build.h"
#include "script/codes.h"
#include "support/containers.h"

namespace relaxc::script {
namespace {

struct Renaming {
  std::string_view classic;
  std::string_view current;
};

constexpr Renaming kKeywords[] = {{"out_sinfo", "out_ty"}, {"sinfo_args", "ty_args"}, {"struct_info", "ty"}};
/// Names that some release gave to a parameter, which are read but never printed.
constexpr Renaming kSynonyms[] = {
    {"func_name", "py_func_name"}, {"values", "value"}, {"device_type", "dev_type"}, {"index", "dev_id"}};

using Result = Intrinsic::Result;

constexpr Intrinsic kIntrinsics[] = {
    {"likely", Result::kOfFirstOperand},

    {"q_multiply_shift", Result::kFixed, kInt32},
    {"assume", Result::kFixed, kBool},
    {"undef", Result::kFixed, kInt32},
    {"vscale", Result::kFixed, kInt32},
    {"isnullptr", Result::kFixed, kBool},
    {"address_of", Result::kFixed, kHandle},
    {"call_extern", Result::kGivenFirst},
    {"call_pure_extern", Result::kGivenFirst},
    {"call_llvm_intrin", Result::kGivenFirst},
    {"call_llvm_pure_intrin", Result::kGivenFirst},
    {"type_annotation", Result::kGivenFirst},
    {"get_active_lane_mask", Result::kGivenFirst},
    {"llvm_lookup_intrinsic_id", Result::kFixed, kUInt32},
    {"vectorlow", Result::kGivenFirst},
    {"vectorhigh", Result::kGivenFirst},
    {"vectorcombine", Result::kGivenFirst},
    {"call_packed", Result::kFixed, kInt32},
    {"call_cpacked", Result::kFixed, kInt32},
    {"call_packed_lowered", Result::kFixed, kInt32},
    {"call_cpacked_lowered", Result::kFixed, kInt32},
    {"anylist_getitem", Result::kFixed, kHandle},
    {"anylist_resetitem", Result::kFixed, kInt32},
    {"anylist_setitem_call_packed", Result::kFixed, kInt32},
    {"anylist_setitem_call_cpacked", Result::kFixed, kInt32},
    {"handle_add_byte_offset", Result::kFixed, kHandle},
    {"lookup_param", Result::kFixed, kHandle},
    {"tvm_access_ptr", Result::kFixed, kHandle},
    {"tvm_stack_alloca", Result::kFixed, kHandle},
    {"tvm_stack_make_shape", Result::kFixed, kHandle},
    {"tvm_stack_make_array", Result::kFixed, kHandle},
    {"tvm_struct_set", Result::kFixed, kInt32},
    {"tvm_tuple", Result::kFixed, kHandle},
    {"tvm_throw_last_error", Result::kFixed, kHandle},
    {"tvm_thread_allreduce", Result::kFixed, kHandle},
    {"tvm_storage_sync", Result::kFixed, kInt32},
    {"TVMBackendAllocWorkspace", Result::kFixed, kHandle},
    {"TVMBackendFreeWorkspace", Result::kFixed, kInt32},
};

constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string_view dialect_comment(Dialect dialect) {
  return dialect == Dialect::kCurrent ? "# TVMScript dialect: current" : "# TVMScript dialect: classic";
}

std::string_view classic_keyword(std::string_view keyword) {
  for (const std::span<const Renaming> table : {std::span<const Renaming>(kKeywords), {kSynonyms}}) {
    if (const auto found = std::ranges::find(table, keyword, &Renaming::current); found != table.end())
      return found->classic;
  }
  return keyword;
}

std::string_view keyword_in(Dialect dialect, std::string_view classic) {
  const auto* found = std::ranges::find(kKeywords, classic, &Renaming::classic);
  return found == std::end(kKeywords) || dialect != Dialect::kCurrent ? classic : found->current;
}

std::string attr_key_in(Dialect dialect, std::string_view key) {
  if (!key.starts_with("tir.") && !key.starts_with("tirx.")) return std::string(key);
  return (dialect == Dialect::kCurrent ? "tirx" : "tir") + std::string(key.substr(key.find('.')));
}

IndexRange range_between(const PrimExpr& start, const PrimExpr& stop) {
  for (const PrimExpr& end : {start, stop}) {
    if (end->dtype.is_integer() && !end->dtype.is_vector()) continue;
    throw Error(codes::kDTypeMismatch, {}, "a bound must be an integer, but `{}` is {}", end, end->dtype);
  }
  const DType dtype = start->dtype.bits > stop->dtype.bits ? start->dtype : stop->dtype;
  const PrimExpr first = cast(dtype, start);
  if (stop->kind == PrimKind::kAdd && same_tree(stop->operands[0], first)) return {first, stop->operands[1]};
  const PrimExpr extent = cast(dtype, stop) - first;
  return {first, extent->operands.empty() ? extent : Analyzer().simplify(extent)};
}

std::string_view exact_constructor(PrimKind kind) {
  static constexpr std::string_view kArithmetic[] = {"Add",      "Sub",      "Mul", "Div", "Mod",
                                                     "FloorDiv", "FloorMod", "Min", "Max"};
  if (kind >= PrimKind::kEq && kind <= PrimKind::kNot) return prim_op(kind).name;
  const size_t position = static_cast<size_t>(kind) - static_cast<size_t>(PrimKind::kAdd);
  return position < std::size(kArithmetic) ? kArithmetic[position] : "";
}

bool classic_resize_rounds_down(const CallNode& call) {
  const auto says = [&](std::string_view name, std::string_view value) {
    const auto* text = call.attrs.contains(name) ? call.attrs[name].as<std::string>() : nullptr;
    return text && *text == value;
  };
  if (!says("method", "nearest_neighbor") || !says("coordinate_transformation_mode", "asymmetric") ||
      !says("rounding_method", "round")) {
    return false;
  }
  const PrimExprs from = extents_of(call.args[0]->type).value_or(PrimExprs());
  const PrimExprs to = extents_of(call.type).value_or(PrimExprs());
  return !from.empty() && std::ranges::equal(from, to, [](const PrimExpr& a, const PrimExpr& b) {
    return same_tree(a, b) || (a.as_int() > 0 && b.as_int() && *b.as_int() % *a.as_int() == 0);
  });
}

std::span<const Intrinsic> intrinsics() { return kIntrinsics; }

std::string to_base64(std::string_view bytes) {
  std::string text;
  text.reserve((bytes.size() + 2) / 3 * 4);
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - i);
    uint32_t group = 0;
    for (size_t j = 0; j < count; ++j) group |= uint32_t{static_cast<unsigned char>(bytes[i + j])} << (16 - 8 * j);
    for (size_t j = 0; j < 4; ++j) text += j <= count ? kBase64[(group >> (18 - 6 * j)) & 63] : '=';
  }
  return text;
}

std::string from_base64(std::string_view text) {
  std::array<int8_t, 256> digits;
  digits.fill(-1);
  for (size_t i = 0; i < kBase64.size(); ++i) digits[static_cast<unsigned char>(kBase64[i])] = static_cast<int8_t>(i);
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  uint32_t group = 0;
  int bits = 0;
  for (const char c : text.substr(0, text.find('='))) {
    const int8_t digit = digits[static_cast<unsigned char>(c)];
    if (digit < 0) throw Error(codes::kInvalidArgument, {}, "the data of this constant is not base64");
    group = group << 6 | static_cast<uint32_t>(digit);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(group >> bits);
  }
  return bytes;
}

}  // namespace relaxc::script
