#include "ir/mutator.h"
#include "support/containers.h"
#include "transform/passes.h"
#include "transform/weights.h"

namespace relaxc {

Module bundle_model_params(const Module& module, const std::string& name) {
  return map_functions(module, [&](Builder& builder, const Function& function) {
    const std::optional<SplitParams> params = split_params(*function);
    return params ? with_bundled_weights(builder, *function, *params, name) : function;
  });
}

}  // namespace relaxc
