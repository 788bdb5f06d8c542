#include "ir/mutator.h"
#include "transform/passes.h"

namespace relaxc {

Module normalize(const Module& module) { return mutate_functions<Mutator>(module); }

}  // namespace relaxc
