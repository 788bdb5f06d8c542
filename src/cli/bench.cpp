#include <algorithm>
#include <numeric>
#include <ostream>

#include "cli/call.h"

namespace relaxc::cli {
namespace {

constexpr double kSecondsToMeasure = 1;
constexpr size_t kFewestCalls = 5;
constexpr size_t kMostCalls = 100'000;

std::string duration_text(double seconds) {
  if (seconds < 1e-3) return strf("{:.1f} µs", seconds * 1e6);
  return seconds < 1 ? strf("{:.2f} ms", seconds * 1e3) : strf("{:.2f} s", seconds);
}

void print_profile(const Profile& profile, const Program& program, size_t calls, double total, std::ostream& out) {
  std::vector<size_t> order(profile.kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return profile.kernels[i].seconds; });
  const auto print_row = [&](double seconds, const std::string& launches, const std::string& name) {
    out << strf("{:>11} {:5.1f}% {:>8}  {}\n", duration_text(seconds / static_cast<double>(calls)),
                100 * seconds / total, launches, name);
  };
  out << strf("\n{:>11} {:>6} {:>8}  kernel\n", "per call", "share", "launches");
  double elsewhere = total;
  for (const size_t i : order) {
    const auto [seconds, launches] = profile.kernels[i];
    if (launches > 0) print_row(seconds, std::to_string(launches / calls), program.kernel_names[i]);
    elsewhere -= seconds;
  }
  print_row(elsewhere, "", "(outside kernels)");
}

}  // namespace

int BenchCommand::run(const Console& console) const {
  const PreparedCall call(*this, console);
  const Value result = call();
  if (!output.empty()) call.save(result, output);

  Profile profile;
  std::vector<double> times;
  double total = 0;
  while (times.size() < kFewestCalls || (total < kSecondsToMeasure && times.size() < kMostCalls)) {
    total += times.emplace_back(seconds_for([&] { call(profiles ? &profile : nullptr); }));
  }
  std::ranges::sort(times);
  console.out << strf("compiled in {}\n{}: median {}, fastest {}, over {} on {}\n", duration_text(call.compile_seconds),
                      call.function->name, duration_text(times[times.size() / 2]), duration_text(times.front()),
                      counted(times.size(), "call"), counted(call.executable->threads(), "thread"));
  if (profiles) print_profile(profile, call.executable->program(), times.size(), total, console.out);
  return kSuccess;
}

}  // namespace relaxc::cli
