#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "cli/call.h"
#include "cli/timing.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/printable.h"

namespace relaxc::cli {
namespace {

constexpr double kSecondsToMeasure = 1;
constexpr size_t kFewestCalls = 5;
constexpr size_t kMostCalls = 100'000;

/// What one kernel does in a call.
struct KernelCost {
  int32_t kernel = 0;
  /// Of its first launch.
  int32_t place = 0;
  int64_t launches = 0;
  double operations = 0;
  double bytes = 0;
  double seconds = 0;
};

/// `work` is one call with its work measured, and `timings` holds `calls` calls that took `total` seconds.
void print_profile(const Program& program, const Profile& work, const Profile& timings, size_t calls, double total,
                   std::ostream& out) {
  std::vector<KernelCost> costs(program.kernels.size());
  for (const Profile::Launch& launch : reversed(work.launches)) {
    KernelCost& cost = costs[launch.kernel];
    cost.kernel = launch.kernel;
    cost.place = launch.place;
    ++cost.launches;
    cost.operations += static_cast<double>(launch.operations);
    cost.bytes += static_cast<double>(launch.bytes);
  }
  for (const Profile::Launch& launch : timings.launches) {
    costs[launch.kernel].seconds += launch.seconds / static_cast<double>(calls);
  }
  std::erase_if(costs, [](const KernelCost& cost) { return cost.launches == 0; });
  std::ranges::sort(costs, std::greater(), &KernelCost::seconds);

  const double per_call = total / static_cast<double>(calls);
  const auto time_text = [&](double seconds) {
    return strf("{:>11} {:5.1f}%", duration_text(seconds), 100 * seconds / per_call);
  };
  out << strf("\n{:>11} {:>6} {:>8} {:>8} {:>7}  kernel, and where it is first used\n", "per call", "share", "launches",
              "GFLOP/s", "GB/s");
  double elsewhere = per_call;
  for (const KernelCost& cost : costs) {
    out << strf("{} {:8} {:8.1f} {:7.1f}  {}  {}\n", time_text(cost.seconds), cost.launches,
                cost.operations / cost.seconds / 1e9, cost.bytes / cost.seconds / 1e9,
                printable(program.kernels[cost.kernel].name), printable(to_string(program.places[cost.place])));
    elsewhere -= cost.seconds;
  }
  out << strf("{} {:25}  (outside kernels)\n", time_text(elsewhere), "");
}

/// The last call in `timings`, in the Trace Event format that Chrome and Perfetto read.
std::string trace_of(const Program& program, const Profile& work, const Profile& timings) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  const size_t count = std::min(work.launches.size(), timings.launches.size());
  const std::span last = std::span(timings.launches).last(count);
  for (size_t i = 0; i < count; ++i) {
    events.push_back({{"name", program.kernels[last[i].kernel].name},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"ts", (last[i].start - last[0].start) * 1e6},
                      {"dur", last[i].seconds * 1e6},
                      {"args",
                       {{"place", to_string(program.places[last[i].place])},
                        {"operations", work.launches[i].operations},
                        {"bytes", work.launches[i].bytes}}}});
  }
  return Json{{"traceEvents", events}}.dump(1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

int BenchCommand::run(const Console& console) const {
  const PreparedCall call(*this, console);
  const Value result = call();
  if (!output.empty()) call.save(result, output);

  const bool records = profiles || !trace.empty();
  Profile work{.measures_work = true};
  if (records) call(&work);
  Profile timings;
  Timings times;
  double total = 0;
  while (times.seconds.size() < kFewestCalls || (total < kSecondsToMeasure && times.seconds.size() < kMostCalls)) {
    total += times.measure([&] { call(records ? &timings : nullptr); });
  }
  console.out << strf("{} in {}\n{}: {}\n", call.is_from_artifact ? "loaded" : "compiled",
                      duration_text(call.preparing_seconds), printable(call.function->name),
                      times.summary(call.executable->threads()));
  const Program& program = call.executable->program();
  if (profiles) print_profile(program, work, timings, times.seconds.size(), total, console.out);
  if (!trace.empty()) write_file(trace, trace_of(program, work, timings));
  return kSuccess;
}

}  // namespace relaxc::cli
