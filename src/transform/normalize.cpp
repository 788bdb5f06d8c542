#include "ir/canonical.h"
#include "ir/mutator.h"
#include "transform/passes.h"

namespace relaxc {

Module normalize(const Module& module) {
  return rewrite_values(module, [](Builder&, const Expr& value) { return untyped_unless_canonical(value); });
}

}  // namespace relaxc
