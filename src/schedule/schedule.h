#pragma once

#include "ir/module.h"
#include "target/target.h"

namespace relaxc {

/// Gives each PrimFunc tiled, vector and parallel loops for `target`, from what its loops do and never from its name.
///
/// Where a schedule wants a constant operand in another layout, the call gets a packing kernel before it, which
/// constant folding then runs once. Functions marked `tir.is_scheduled` are left alone.
Module schedule_kernels(const Module& module, const Target& target);

}  // namespace relaxc
