#include "driver/shared_weights.h"

#include <map>
#include <utility>

#include "support/cancellation.h"
#include "support/containers.h"
#include "support/function_ref.h"

namespace relaxc {
namespace {

/// Asks `home_for` once for each piece of memory in which the program has constants, and points them to the answer.
void move_constants(Program& program, FunctionRef<Bytes(const Bytes&)> home_for) {
  std::map<std::pair<const std::byte*, size_t>, Bytes> homes;
  for (Value& constant : program.constants) {
    if (!constant.as<Tensor>()) continue;
    stop_if_asked();
    Tensor tensor = constant.tensor();
    const auto [home, is_new] = homes.try_emplace({tensor.bytes.data(), tensor.bytes.size()});
    if (is_new) home->second = home_for(tensor.bytes);
    tensor.bytes = home->second;
    constant = std::move(tensor);
  }
}

size_t padded_size(const Bytes& bytes) { return align_up(bytes.size(), Bytes::kAlignment); }

}  // namespace

SharedWeights::SharedWeights(Program first) {
  move_constants(first, [&](const Bytes& elements) { return stored_[elements.view()].emplace_back(elements); });
  programs_.push_back(std::move(first));
}

void SharedWeights::add(Program program) {
  std::map<const std::vector<Bytes>*, size_t> copies_taken;
  move_constants(program, [&](const Bytes& elements) {
    const auto new_copy = [&] { return additions_.emplace_back(Bytes::copy_of(elements.view())); };
    std::vector<Bytes>* copies = find_in(stored_, elements.view());
    if (!copies) {
      const Bytes copy = new_copy();
      copies = &(stored_[copy.view()] = {copy});
    }
    const size_t next = copies_taken[copies]++;
    if (next == copies->size()) copies->push_back(new_copy());
    return (*copies)[next];
  });
  program.weights = programs_.front().weights;
  programs_.push_back(std::move(program));
}

std::vector<Program> SharedWeights::finish() && {
  if (additions_.empty()) return std::move(programs_);
  const Bytes first = programs_.front().weights;
  size_t total = padded_size(first);
  for (const Bytes& addition : additions_) total += padded_size(addition);
  const Bytes weights = Bytes::allocate(total);

  size_t end = 0;
  const auto place = [&](const Bytes& piece) {
    copy_stoppably(weights.data() + end, piece.data(), piece.size());
    std::fill_n(weights.data() + end + piece.size(), padded_size(piece) - piece.size(), std::byte{0});
    return std::exchange(end, end + padded_size(piece));
  };
  place(first);
  std::map<const std::byte*, size_t> offsets;
  for (const Bytes& addition : additions_) offsets[addition.data()] = place(addition);

  for (Program& program : programs_) {
    move_constants(program, [&](const Bytes& elements) {
      const bool is_in_first = elements.shares_owner_with(first);
      return weights.slice(
          is_in_first ? static_cast<size_t>(elements.data() - first.data()) : offsets.at(elements.data()),
          elements.size());
    });
    program.weights = weights;
  }
  return std::move(programs_);
}

}  // namespace relaxc
