#pragma once

#include <string>
#include <vector>

#include "runtime/value.h"

namespace relaxc::cli {

/// ONNX Runtime, for `compare`. It is a Python package and is never linked, so the Python extension supplies this.
/// Whatever it cannot do is an `Error`.
class Peer {
 public:
  virtual ~Peer() = default;

  /// Finds the engine, and gives its name and version. This comes first.
  virtual std::string open() = 0;
  /// Loads the model and calls it, and gives its outputs.
  virtual Values start(const std::string& path, int threads, const std::vector<std::string>& names,
                       const Values& args) = 0;
  /// Makes that call again.
  virtual void repeat() = 0;
};

}  // namespace relaxc::cli
