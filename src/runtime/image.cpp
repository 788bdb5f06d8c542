#include "runtime/image.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "support/codes.h"

namespace relaxc {
namespace {

/// A path to `descriptor` that no other image has had. The loader knows libraries by path, and would otherwise answer
/// with an earlier image whose descriptor had the same number; holding descriptors open instead would limit how many
/// images a process can have. So the path spells a serial number in steps that go nowhere.
std::string unique_path(int descriptor) {
  static std::atomic<uint64_t> next_serial{1};
  std::string path = "/proc/self/fd/";
  for (uint64_t serial = next_serial++; serial != 0; serial /= 2) path += serial % 2 == 0 ? "./" : ".//";
  return path + std::to_string(descriptor);
}

}  // namespace

Image::Image(const Bytes& shared_object) {
  if (shared_object.size() == 0) return;
  // Kernels may call libm, which the host program need not have made visible.
  [[maybe_unused]] static const void* const libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL);

  const int descriptor = memfd_create("relaxc-kernels", MFD_CLOEXEC);
  const bool is_written = descriptor >= 0 && write(descriptor, shared_object.data(), shared_object.size()) ==
                                                 static_cast<ssize_t>(shared_object.size());
  const int cause = errno;
  if (is_written) handle_ = dlopen(unique_path(descriptor).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (descriptor >= 0) close(descriptor);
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
