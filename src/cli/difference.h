#pragma once

#include <string>

#include "runtime/value.h"

namespace relaxc::cli {

/// How far `ours` is from `theirs`, in a line for the user.
std::string difference_text(const Value& ours, const Value& theirs);

}  // namespace relaxc::cli
