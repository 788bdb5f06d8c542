#include "runtime/read_ahead.h"

namespace relaxc {
namespace {

/// A kernel with fewer is unlikely to be shared among threads.
constexpr size_t kFewestBytes = 64 << 10;

std::span<const std::byte> largest_constant(const Program& program, const Instruction& call) {
  std::span<const std::byte> largest;
  for (const int32_t operand : call.operands) {
    const auto* tensor = operand < 0 ? program.constants[~operand].as<Tensor>() : nullptr;
    if (tensor && tensor->bytes.size() > largest.size()) largest = {tensor->bytes.data(), tensor->bytes.size()};
  }
  return largest;
}

}  // namespace

std::vector<std::span<const std::byte>> upcoming_weights(const Program& program, const ProgramFunction& function) {
  std::vector<std::span<const std::byte>> upcoming;
  for (size_t at = 0; at < function.code.size(); ++at) {
    if (function.code[at].opcode != Opcode::kCall) continue;
    const std::span<const std::byte> weights = largest_constant(program, function.code[at]);
    if (weights.size() >= kFewestBytes) upcoming.resize(at, weights);
  }
  return upcoming;
}

}  // namespace relaxc
