#include "runtime/cpu_quota.h"

#include <fstream>

namespace relaxc {
namespace {

std::optional<int64_t> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional((quota - 1) / period + 1) : std::nullopt;
}

}  // namespace

std::optional<int64_t> cpu_quota(const std::string& root) {
  std::optional<int64_t> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see the host's path, yet have its own group at the top. Walking up finds that too.
    for (size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      const std::optional<int64_t> quota = quota_in(mount + path.substr(0, end));
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace relaxc
