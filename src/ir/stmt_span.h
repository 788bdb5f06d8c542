#pragma once

#include "ir/stmt.h"

namespace relaxc {

/// A copy of `stmt` that stands at `span`.
Stmt with_span(const Stmt& stmt, const Span& span);

}  // namespace relaxc
