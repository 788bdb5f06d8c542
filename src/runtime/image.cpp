#include "runtime/image.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "support/codes.h"
#include "support/file.h"

namespace relaxc {
namespace {

/// `number` as steps of a path that go nowhere.
std::string idle_steps(uint64_t number) {
  std::string steps;
  for (; number != 0; number /= 2) steps += number % 2 == 0 ? "./" : ".//";
  return steps;
}

/// A path to `descriptor` that no other image has had. The loader knows libraries by path, and would otherwise answer
/// with an earlier image whose descriptor had the same number; holding descriptors open instead would limit how many
/// images a process can have. So the path spells a serial number, and the address of the counter, since the process
/// may hold other copies of this code that count for themselves.
std::string unique_path(int descriptor) {
  static std::atomic<uint64_t> next_serial{1};
  return strf("/proc/self/{}fd/{}{}", idle_steps(reinterpret_cast<uintptr_t>(&next_serial)), idle_steps(next_serial++),
              descriptor);
}

}  // namespace

Image::Image(const Bytes& shared_object) {
  if (shared_object.size() == 0) return;
  // Kernels may call libm, which the host program need not have made visible.
  [[maybe_unused]] static const void* const libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL);

  const Descriptor file(memfd_create("relaxc-kernels", MFD_CLOEXEC));
  const std::string_view content = shared_object.view();
  const bool is_written = file.get() >= 0 && file.write_all({&content, 1});
  const int cause = errno;
  if (is_written) handle_ = dlopen(unique_path(file.get()).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_) return;
  throw Error(codes::kIo, {}, "cannot load the compiled code: {}",
              is_written ? dlerror() : std::generic_category().message(cause));
}

Image::~Image() {
  if (handle_) dlclose(handle_);
}

KernelFunction Image::kernel(size_t index) const {
  void* const address = handle_ ? dlsym(handle_, symbol_of(index).c_str()) : nullptr;
  if (!address) throw Error(codes::kIo, {}, "the compiled code lacks kernel {}", index);
  return reinterpret_cast<KernelFunction>(address);
}

}  // namespace relaxc
