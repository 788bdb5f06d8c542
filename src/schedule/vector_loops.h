#pragma once

#include <optional>
#include <vector>

#include "analysis/stages/stage.h"

namespace relaxc {

/// A loop as one from 0 whose body is only stores, each masked by the conditions that were around it.
struct StoreLoop {
  Axis axis;
  std::vector<StoreStmt> stores;
};

/// Missing unless the body of `nest` is scalar code that can be written so.
std::optional<StoreLoop> as_store_loop(const ForStmt& nest);

}  // namespace relaxc
