#include "driver/targets.h"

#include <algorithm>
#include <tuple>

#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {

std::vector<Target> targets_named(std::string_view list) {
  std::vector<Target> targets;
  for (std::string name : split(list, ',')) {
    name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
    if (name.empty()) throw Error(codes::kInvalidArgument, {}, "a name is missing from the targets `{}`", list);
    const Target target = Target::named(name);
    const auto same = std::ranges::find(targets, target.name(), &Target::name);
    if (same == targets.end()) {
      targets.push_back(target);
    } else if (name == "host") {
      *same = target;  // It knows the size of the cache.
    }
  }
  std::ranges::sort(targets, is_more_portable, [](const Target& target) { return CpuNeeds::of(target.name()); });
  return targets;
}

bool is_more_portable(const CpuNeeds& a, const CpuNeeds& b) {
  const auto rank = [](const CpuNeeds& cpu) {
    return std::tuple(cpu.architecture != "x86-64", cpu.features.size(), cpu.name);
  };
  return rank(a) < rank(b);
}

}  // namespace relaxc
