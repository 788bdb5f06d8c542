#pragma once

#include <llvm/Analysis/LoopInfo.h>

namespace relaxc {

/// Rewrites each address in a loop of one block as a base that is made before it, plus what varies, plus a constant.
///
/// How the base was made is hidden. Strength reduction would otherwise weigh every way to regroup its terms, which
/// takes long. In a loop that branches it finds better code that way, so such a loop is left alone.
void simplify_addresses(const llvm::Loop& loop);

}  // namespace relaxc
