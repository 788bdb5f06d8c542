#pragma once

#include <llvm/IR/Module.h>

namespace relaxc {

/// Leaves the back end less to do, in an optimised module. Most of the time to compile is spent there.
void prepare_for_back_end(llvm::Module& module);

}  // namespace relaxc
