#include <ostream>

#include "cli/call.h"
#include "support/printable.h"

namespace relaxc::cli {
namespace {

constexpr int64_t kMostShown = 24;
constexpr int64_t kShownOfMore = 6;

std::string summary(const Value& value) {
  const auto* tensor = value.as<Tensor>();
  if (!tensor) return to_string(value);
  std::vector<Scalar> first;
  for (int64_t i = 0; i < std::min(tensor->size(), kShownOfMore); ++i) first.push_back(tensor->get(i));
  const std::string elements =
      first.empty() ? "[]" : (tensor->size() <= kMostShown ? to_string(*tensor) : strf("[{}, ...]", join(first)));
  return strf("{} {} {}", tensor->dtype, tensor->shape, elements);
}

}  // namespace

int RunCommand::run(const Console& console) const {
  const PreparedCall call(*this, console);
  const Value result = call();
  if (!output.empty()) call.save(result, output);
  for (const auto& [name, value] : call.named(result)) console.out << printable(name) << ": " << summary(value) << '\n';
  return kSuccess;
}

}  // namespace relaxc::cli
