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

/// How the framework makes tensors and runs loops.
struct Host {
  /// `tensor` as one of the host's. `dtype` is the host's name for its dtype, or None.
  nb::object adopt(const Tensor& tensor, nb::handle dtype) const {
    // Only memory that the host allocated can grow, and so little costs nothing to copy there.
    constexpr size_t kMostCopiedBytes = 32 << 10;
    if (dtype.is_none() || tensor.bytes.size() > kMostCopiedBytes) return from_dlpack(to_plain_capsule(tensor));
    const std::vector<int64_t> shape(tensor.shape.begin(), tensor.shape.end());
    std::vector<int64_t> strides(shape.size(), 1);
    for (size_t axis = strides.size(); axis-- > 1;)
      strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
    nb::object copy = empty_strided(nb::tuple(nb::cast(shape)), nb::tuple(nb::cast(strides)), dtype);
    auto* const data = std::bit_cast<std::byte*>(nb::cast<uintptr_t>(copy.attr("data_ptr")()));
    std::copy_n(tensor.bytes.data(), tensor.bytes.size(), data);
    return copy;
  }

  nb::object empty_strided;
  nb::object from_dlpack;
  /// The address of a `ThreadPool::Fork`, or 0.
  uintptr_t fork;
};

/// Takes DLPack capsules and numbers. Gives as many results as there are `dtypes`, each with memory of its own.
nb::list call_as_guest(const Host& host, const LoadedProgram& program, const nb::list& args, const nb::list& dtypes,
                       int threads) {
  const size_t count = dtypes.size();
  const ProgramFunction& function = program.executable->entry();
  Values values;
  for (const Parameter& parameter : function.params) values.push_back(to_value(args[values.size()], parameter));
  const size_t first = values.size();
  {
    const Unlocked unlocked;
    const Team team(threads, std::bit_cast<ThreadPool::Fork>(host.fork));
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
  nb::list results;
  for (size_t i = 0; i < count; ++i) results.append(host.adopt(values[first + i].tensor(), dtypes[i]));
  return results;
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
    // Each is on a page that nothing else reads, so waiting for them one by one would take most of the time.
    for (const Sample& sample : samples_) __builtin_prefetch(sample.place);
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
  nb::class_<Host>(module, "Host").def(nb::init<nb::object, nb::object, uintptr_t>()).def("call", call_as_guest);
  nb::class_<Samples>(module, "Samples").def(nb::init<const std::vector<Tensor>&>()).def("changed", &Samples::changed);
}

}  // namespace relaxc::python
