// What compiled code needs in order to run inside another framework: on its threads, and beside its weights.

#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>

#include "interrupts.h"
#include "runtime/allocator.h"
#include "runtime/thread_pool.h"
#include "support/containers.h"
#include "tensors.h"

namespace relaxc::python {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return a.bytes.data() < b.bytes.data() + b.bytes.size() && b.bytes.data() < a.bytes.data() + a.bytes.size();
}

/// Takes DLPack capsules and numbers. Gives capsules for the first `count` results, each with memory of its own.
nb::list call_as_guest(const LoadedProgram& program, const nb::list& args, size_t count, int threads, uintptr_t fork) {
  const ProgramFunction& function = program.executable->entry();
  Values values;
  for (const Parameter& parameter : function.params) values.push_back(to_value(args[values.size()], parameter));
  const size_t first = values.size();
  {
    const Unlocked unlocked;
    const Team team(threads, std::bit_cast<ThreadPool::Fork>(fork));
    const Value results = program.executable->call(function, values);
    for (size_t i = 0; i < count; ++i) {
      Tensor result = results.tuple().at(i).tensor();
      const auto shares = [&](const Value& other) { return overlap(result, other.tensor()); };
      if (result.bytes.is_read_only() || std::ranges::any_of(values, shares)) {
        const Tensor shared = std::exchange(result, allocate_tensor(result.dtype, result.shape));
        std::copy_n(shared.bytes.data(), shared.bytes.size(), result.bytes.data());
      }
      values.emplace_back(std::move(result));
    }
  }
  nb::list capsules;
  for (size_t i = first; i < values.size(); ++i) capsules.append(to_plain_capsule(values[i].tensor()));
  return capsules;
}

/// Remembers a few words of some tensors, which is enough to notice a write to the whole of one.
class Samples {
 public:
  explicit Samples(const std::vector<Tensor>& tensors) : tensors_(tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Bytes& bytes = tensors[i].bytes;
      const size_t size = std::min(bytes.size(), sizeof(Sample::seen));
      for (const size_t offset : {size_t{0}, bytes.size() - size}) {
        Sample& sample = samples_.emplace_back(Sample{i, bytes.data() + offset, size, {}});
        std::copy_n(sample.place, size, sample.seen.begin());
      }
    }
  }

  /// The positions of those that are seen to have changed.
  std::vector<size_t> changed() const {
    std::vector<size_t> found;
    for (const Sample& sample : samples_) {
      if (!std::equal(sample.place, sample.place + sample.size, sample.seen.begin())) found.push_back(sample.tensor);
    }
    return found;
  }

 private:
  struct Sample {
    size_t tensor;
    const std::byte* place;
    size_t size;
    std::array<std::byte, 32> seen;
  };

  std::vector<Tensor> tensors_;
  std::vector<Sample> samples_;
};

}  // namespace

void bind_guest(nb::module_& module) {
  module.def("call_as_guest", call_as_guest);
  nb::class_<Samples>(module, "Samples").def(nb::init<const std::vector<Tensor>&>()).def("changed", &Samples::changed);
}

}  // namespace relaxc::python
