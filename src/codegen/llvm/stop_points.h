#pragma once

#include <cstdint>
#include <unordered_map>

#include "ir/stmt.h"

// Where a kernel asks whether its call has been cancelled. A loop that may be long counts its work in steps, about one
// for each node of its expressions, and the kernel asks when enough have gone by. An innermost loop is left as it is,
// and run in stretches:
//
//   for row in range(rows):
//     steps_left -= min(n, stretch) * steps of body
//     for first in range(0, n, stretch):
//       if first > 0: ask
//       for i in range(first, min(first + stretch, n)): body
//     steps_left -= the row's other steps
//     if steps_left < 0: ask, and start counting again
//
// On short rows even that would show. So an inner loop that only makes one pass over memory is a single stretch.

namespace relaxc {

/// Tens of microseconds of vector arithmetic, or tens of milliseconds of cache misses.
inline constexpr int64_t kStepsBetweenStops = int64_t{1} << 22;

struct StopPoint {
  static constexpr int64_t kWholeLoop = INT64_MAX;

  /// Of one iteration, without those that loops inside count for themselves.
  int64_t steps;
  /// How many iterations run together. If it is 1, each is counted.
  int64_t stretch;
};

/// By loop. One that is surely short has none, and is counted by the loop around it.
using StopPoints = std::unordered_map<const StmtNode*, StopPoint>;

StopPoints plan_stop_points(const Body& body);

}  // namespace relaxc
