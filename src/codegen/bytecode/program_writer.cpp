#include "codegen/bytecode/program_writer.h"

#include <algorithm>

#include "ir/stmt_traverse.h"
#include "runtime/allocator.h"
#include "support/cancellation.h"
#include "support/containers.h"
#include "support/version.h"

namespace relaxc {
namespace {

template <class T>
int32_t add(std::vector<T>& table, T entry) {
  table.push_back(std::move(entry));
  return static_cast<int32_t>(table.size() - 1);
}

bool has_dot_product(const NamedKernel& kernel) {
  bool found = false;
  walk_exprs(kernel.func->body, [&](const PrimExpr& expr) { found |= is_dot(expr->kind); });
  return found;
}

}  // namespace

ProgramWriter::ProgramWriter(const Module& module) : module_(module) {
  program_.places.emplace_back();
  for (const auto& [name, function] : module.functions) {
    if (!function->is<ExternFuncNode>()) functions_[name] = add(program_.functions, {});
  }
}

int32_t ProgramWriter::text(const std::string& text) {
  const auto [entry, is_new] = texts_.try_emplace(text);
  return is_new ? entry->second = add(program_.texts, text) : entry->second;
}

int32_t ProgramWriter::builtin(const std::string& name) {
  return contains(program_.builtins, name) ? index_of(program_.builtins, name) : add(program_.builtins, name);
}

int32_t ProgramWriter::place(const Span& span) { return span ? add(program_.places, span) : 0; }

int32_t ProgramWriter::kernel(const std::string& name, const PrimFunc& func) {
  const Expr anonymous = edit(*func, [](PrimFuncNode& node) { node.attrs.erase(attr::kGlobalSymbol); });
  const auto [entry, is_new] = kernel_indices_.try_emplace(anonymous);
  if (!is_new) return entry->second;
  program_.kernels.push_back({name});
  return entry->second = add(kernels_, {name, func});
}

void ProgramWriter::define_counter(int32_t kernel, ProgramFunction counter) {
  counter.is_public = false;
  int32_t& index = program_.kernels[kernel].counter;
  if (index < 0) index = add(program_.functions, std::move(counter));
}

int32_t ProgramWriter::constant(Value value) { return ~add(program_.constants, std::move(value)); }

void ProgramWriter::define(ProgramFunction function) {
  const int32_t index = functions_.at(function.name);
  program_.functions[index] = std::move(function);
}

void ProgramWriter::gather_weights() {
  std::map<std::pair<const std::byte*, size_t>, size_t> offsets;
  const auto key = [](const Tensor& tensor) { return std::pair(tensor.bytes.data(), tensor.bytes.size()); };
  size_t total = 0;
  for (const Value& constant : program_.constants) {
    const auto* tensor = constant.as<Tensor>();
    if (tensor && offsets.try_emplace(key(*tensor), total).second)
      total += align_up(tensor->bytes.size(), Bytes::kAlignment);
  }
  program_.weights = Bytes::allocate(total);
  // What has been copied goes back to the system as this goes, so that the weights are never held twice.
  constexpr size_t kBytesBetweenReleases = size_t{16} << 20;
  size_t unreleased = total;
  for (Value& constant : program_.constants) {
    if (!constant.as<Tensor>()) continue;
    stop_if_asked();
    if (unreleased >= kBytesBetweenReleases) {
      release_cached_memory();
      unreleased = 0;
    }
    unreleased += constant.tensor().bytes.size();
    Tensor tensor = constant.tensor();
    const Bytes home = program_.weights.slice(offsets.at(key(tensor)), tensor.bytes.size());
    copy_stoppably(home.data(), tensor.bytes.data(), home.size());
    std::fill_n(home.data() + home.size(), align_up(home.size(), Bytes::kAlignment) - home.size(), std::byte{0});
    tensor.bytes = home;
    constant = std::move(tensor);
  }
}

Program ProgramWriter::finish(const Target& target, const Dump& dump) {
  program_.producer = strf("relaxc {}", version());
  // Code that has no use for the extensions also runs where they are missing.
  const Target needed = std::ranges::any_of(kernels_, has_dot_product) ? target : target.without_extensions();
  program_.cpu = CpuNeeds::of(needed.name());
  program_.image = compile_kernels(kernels_, needed, dump);
  gather_weights();
  return std::move(program_);
}

}  // namespace relaxc
