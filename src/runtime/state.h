#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/executable.h"

namespace relaxc {

/// Holds the state of a function from call to call: the tensors that it updates in place, and how many rows of them
/// each *sequence* has filled. A call only adds rows, and they count once it has succeeded, so one that fails changes
/// nothing.
///
/// The updated axis of a tensor grows as needed if its extent is a symbol. A symbol at the first axis counts sequences.
class State {
 public:
  /// No sequence grows beyond `limit` rows, unless that is 0.
  State(std::shared_ptr<const Executable> executable, const ProgramFunction& function, int64_t sequences,
        int64_t limit);
  State(const State& other);
  State& operator=(const State&) = delete;

  const ProgramFunction& function() const { return function_; }
  /// Those of the function that are not state.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  size_t sequences() const { return lengths_.size(); }
  std::vector<int64_t> lengths() const;

  /// Calls the function on as many sequences from `first` on as there are `counts`, and keeps so many more rows of
  /// each. There is room for the largest count in all of them. Gives the results that are not state, in a tuple unless
  /// there is one.
  Value append(std::span<const int64_t> counts, Arguments args, int64_t first = 0);
  void truncate(int64_t sequence, int64_t length);

 private:
  struct Held {
    const Parameter* parameter;
    Tensor tensor;
    /// Whether its first axis has a place for each sequence.
    bool is_batched;
  };

  /// Refuses to wait, since two calls at once are a mistake.
  std::unique_lock<std::mutex> lock() const;
  Held held_for(const Parameter& parameter);
  void require_sequences(int64_t first, int64_t count) const;
  void reserve(int64_t rows);
  /// Copies the rows that are filled.
  void copy_rows(const Held& from, const Tensor& to) const;

  std::shared_ptr<const Executable> executable_;
  const ProgramFunction& function_;
  std::vector<Parameter> parameters_;
  std::vector<Held> held_;
  std::vector<int64_t> lengths_;
  int64_t limit_;
  int64_t capacity_ = 0;
  /// Kept, so that a call does not allocate them.
  Values args_;
  mutable std::mutex in_use_;
};

}  // namespace relaxc
