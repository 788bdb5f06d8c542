#pragma once

#include <optional>

#include "analysis/stages/stage.h"

namespace relaxc {

/// What a loop that is marked as parallel, vectorised or unrolled means to `find_stages`.
enum class Marks : uint8_t {
  /// Its author has scheduled it, so it is not taken apart.
  kHonoured,
  kIgnored,
};

/// The stages of `body`, which is `func`'s or a part of that, after `lower_to_loops`. Missing unless its loops can be
/// proved to mean that, given that no two buffers overlap.
std::optional<Stages> find_stages(const PrimFuncNode& func, const Body& body, Marks marks = Marks::kHonoured);

}  // namespace relaxc
