#pragma once

#include <string>

#include "runtime/kernel_abi.h"
#include "support/bytes.h"

namespace relaxc {

/// Generated code, loaded from the bytes of a shared object. Nothing is written to disk.
class Image {
 public:
  /// An empty `shared_object` has no kernels.
  explicit Image(const Bytes& shared_object);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();

  KernelFunction kernel(size_t index) const;

  /// The symbol under which kernel `index` is exported. Names from a model never reach the linker.
  static std::string symbol_of(size_t index) { return "relaxc_kernel_" + std::to_string(index); }

 private:
  void* handle_ = nullptr;
};

}  // namespace relaxc
