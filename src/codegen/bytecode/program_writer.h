#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/llvm/native.h"
#include "ir/equal.h"
#include "runtime/program.h"

namespace relaxc {

/// Collects the tables that the functions of a `Program` share. Each method returns an index into its table.
class ProgramWriter {
 public:
  /// Gives each Relax function and PrimFunc of `module` its index.
  explicit ProgramWriter(const Module& module);

  const Module& module() const { return module_; }
  int32_t function(const std::string& name) const { return functions_.at(name); }
  int32_t text(const std::string& text);
  int32_t builtin(const std::string& name);
  int32_t place(const Span& span);
  /// Equal kernels share an index.
  int32_t kernel(const std::string& name, const PrimFunc& func);
  /// As a value operand.
  int32_t constant(Value value);

  void define(ProgramFunction function);
  void define_counter(int32_t kernel, ProgramFunction counter);
  Program finish(const Target& target, const Dump& dump);

 private:
  /// Moves the constant tensors into one aligned block that the program owns, so that it shares nothing with the
  /// module and its weights lie in huge pages.
  void gather_weights();

  const Module& module_;
  Program program_;
  std::map<std::string, int32_t> functions_;
  std::unordered_map<std::string, int32_t> texts_;
  std::unordered_map<Expr, int32_t, StructuralHash, StructuralEqual> kernel_indices_;
  std::vector<NamedKernel> kernels_;
};

}  // namespace relaxc
