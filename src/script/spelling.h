#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/module.h"
#include "script/dialect.h"

// The facts of spelling that the parser and the printer must agree on.

namespace relaxc::script {

/// The comment by which a text names its dialect.
std::string_view dialect_comment(Dialect dialect);

/// Keywords that a release renamed, such as `out_sinfo`. Others come back as they are.
std::string_view classic_keyword(std::string_view keyword);
std::string_view keyword_in(Dialect dialect, std::string_view classic);

/// `tir.noalias` or `tirx.noalias`.
std::string attr_key_in(Dialect dialect, std::string_view key);

/// What `start:stop` and `range(start, stop)` mean. Both ends are promoted, and the extent is simplified, except that
/// from `start` to `start + e` it is exactly `e`.
IndexRange range_between(const PrimExpr& start, const PrimExpr& stop);

/// The capitalised constructor of an operation, which neither folds nor promotes: "Add". Empty if it has none, in
/// which case its named function does not fold.
std::string_view exact_constructor(PrimKind kind);

/// Whether `call`, which is typed, is a resize whose `rounding_method="round"` means rounding down in the classic
/// dialect: to the nearest neighbour, with asymmetric coordinates and constant whole scales.
bool classic_resize_rounds_down(const CallNode& call);
/// The `rounding_method` that means "round" even then.
inline constexpr std::string_view kAlwaysRound = "round_half_even";

/// A function of `T` that builds an opaque call.
struct Intrinsic {
  enum class Result : uint8_t { kFixed, kGivenFirst, kOfFirstOperand };

  std::string_view name;
  Result result;
  DType dtype = {};
};
std::span<const Intrinsic> intrinsics();

/// The opaque call by which one PrimFunc calls another, whose name is its first operand.
inline constexpr std::string_view kCallGlobal = "call_global";

std::string to_base64(std::string_view bytes);
/// Raises an `Error` unless `text` is base64.
std::string from_base64(std::string_view text);

}  // namespace relaxc::script
