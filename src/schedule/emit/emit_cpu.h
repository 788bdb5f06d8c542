#pragma once

#include "schedule/plan.h"
#include "target/target.h"

namespace relaxc {

/// The loops that `plan` describes. It makes no choice of its own, and is right for any valid plan.
Body emit_cpu(const KernelPlan& plan, const Target& target);

}  // namespace relaxc
