#pragma once

#include <string>
#include <vector>

#include "runtime/artifact/sections.h"
#include "runtime/program.h"

// A `Program` as one file.

namespace relaxc {

struct LoadOptions {
  /// Copies the weights into huge pages of this process, instead of using them where they are in the file.
  bool huge_pages = false;
  /// Reads all of the weights to check them. The rest is always checked.
  bool verify_weights = false;
};

/// The pieces of the file, in order. They depend on nothing but `program`, and share its weights.
std::vector<Bytes> encode_artifact(const Program& program);

/// Replaces the file atomically.
void save_artifact(const Program& program, const std::string& path);

/// The program in `file`, which must be aligned as `Bytes::allocate` aligns. Its weights share `file`'s memory.
/// Runs and loads no native code, so the artifact may be for any CPU.
Program decode_artifact(const Bytes& file, const LoadOptions& options = {});

}  // namespace relaxc
