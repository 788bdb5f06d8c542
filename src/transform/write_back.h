#pragma once

#include "ir/builder.h"

namespace relaxc {
namespace attr {
/// On a Relax function: the names of the parameters that are overwritten with its last results, in place where that is
/// possible and otherwise by a copy.
inline constexpr std::string_view kWrittenBack = "relaxc.written_back";
}  // namespace attr

/// The last results of `function` are the new values of the parameters `state`. This ends it with a kernel for each,
/// which takes the parameter and its new value and gives a copy of the value. No other result can then share memory
/// with state, before or after its update. `function` must have no dataflow block.
Function with_write_backs(Builder& builder, const Function& function, const Vars& state);

}  // namespace relaxc
