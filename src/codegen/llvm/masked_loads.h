#pragma once

#include "target/target.h"

namespace llvm {
class Module;
}

namespace relaxc {

/// Keeps LLVM's backend from reading the lanes that a mask leaves out. For a module that has been optimised.
void protect_masked_loads(llvm::Module& module, const Target& target);

}  // namespace relaxc
