#pragma once

#include <span>

#include "ir/op.h"

// Each family is one table, in the file of its name.

namespace relaxc {

using OpFamily = std::span<const OpDef>;

OpFamily binary_ops();
OpFamily call_ops();
OpFamily memory_ops();
OpFamily normalization_ops();

}  // namespace relaxc
