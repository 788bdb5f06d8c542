#pragma once

#include <memory>

#include "script/meta/evaluator.h"

namespace relaxc::script {

/// The first `def` in `source` as a macro that any script can expand. A hygienic one sees the names of `host`.
Value host_macro(const Ref<Source>& source, std::shared_ptr<const Host> host, bool is_hygienic);

}  // namespace relaxc::script
