#include "cli/timing.h"

#include <algorithm>
#include <chrono>

#include "support/text.h"

namespace relaxc::cli {

double seconds_for(FunctionRef<void()> action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return strf("{:.1f} µs", seconds * 1e6);
  return seconds < 1 ? strf("{:.2f} ms", seconds * 1e3) : strf("{:.2f} s", seconds);
}

double Timings::median() const {
  std::vector<double> sorted = seconds;
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

std::string Timings::summary(int threads) const {
  return strf("median {}, fastest {}, over {} on {}", duration_text(median()), duration_text(std::ranges::min(seconds)),
              counted(seconds.size(), "call"), counted(threads, "thread"));
}

}  // namespace relaxc::cli
