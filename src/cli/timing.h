#pragma once

#include <string>
#include <vector>

#include "support/function_ref.h"

namespace relaxc::cli {

/// How long `action` takes.
double seconds_for(FunctionRef<void()> action);

std::string duration_text(double seconds);

/// How long each of some calls took. There must be one before anything is asked.
struct Timings {
  /// Times `call`, and adds that.
  double measure(FunctionRef<void()> call) { return seconds.emplace_back(seconds_for(call)); }
  double median() const;
  /// "median 2.10 ms, fastest 2.05 ms, over 470 calls on 2 threads".
  std::string summary(int threads) const;

  std::vector<double> seconds;
};

}  // namespace relaxc::cli
