#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/program.h"

namespace relaxc {

/// Gives programs one block of weights, in which what several of them have lies once.
///
/// Two constants of one program stay apart even if they are equal, since a registered function may write to one.
class SharedWeights {
 public:
  explicit SharedWeights(Program first);

  const std::vector<Program>& programs() const { return programs_; }
  /// Keeps only the weights that are new, so the memory that is held does not grow with the number of programs.
  void add(Program program);
  /// The programs, in the order in which they came.
  std::vector<Program> finish() &&;

 private:
  std::vector<Program> programs_;
  /// By content. Each has as many copies as any one program needs.
  std::unordered_map<std::string_view, std::vector<Bytes>> stored_;
  /// Those that are not among the first program's weights, in the order in which they came.
  std::vector<Bytes> additions_;
};

}  // namespace relaxc
