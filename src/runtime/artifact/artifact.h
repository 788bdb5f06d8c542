#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/artifact/sections.h"
#include "runtime/program.h"

// A model as one file. It has a `Program` for each of its targets, at least one, and they all have the same `weights`.
// Of two that a machine runs, the later is the better.

namespace relaxc {

struct LoadOptions {
  /// Copies the weights into huge pages of this process, instead of using them where they are in the file.
  bool huge_pages = false;
  /// Reads all of the weights to check them. The rest is always checked.
  bool verify_weights = false;
};

/// The pieces of the file, in order. They depend on nothing but `programs`, and share their weights.
std::vector<Bytes> encode_artifact(std::span<const Program> programs);

/// Replaces the file atomically.
void save_artifact(std::span<const Program> programs, const std::string& path);

/// The programs in `file`, which must be aligned as `Bytes::allocate` aligns. Their weights share `file`'s memory.
/// Runs and loads no native code, so the artifact may be for any CPU. At most `threads` copy the weights.
std::vector<Program> decode_artifact(const Bytes& file, const LoadOptions& options = {}, int threads = 1);

}  // namespace relaxc
