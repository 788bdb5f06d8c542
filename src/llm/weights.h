#pragma once

#include <map>
#include <memory>
#include <string>

#include "frontend/gguf_blocks.h"
#include "support/file.h"

namespace relaxc::llm {

/// A tensor in a file, which has not been read yet.
struct Weights {
  /// Raises an `Error` unless it is whole, and inside the file.
  void check() const;
  size_t size() const;
  Bytes read() const;
  /// `complaint` follows its name.
  Error error(Code code, const std::string& complaint) const;

  /// As the file has it.
  std::string name;
  std::shared_ptr<const RegularFile> file;
  size_t offset = 0;
  Extents shape;
  /// It is of floats or of blocks, and the other of these is void or null.
  DType dtype;
  const frontend::BlockFormat* blocks = nullptr;
  /// If not 0, each run of so many rows has those of its two halves by turns, which `read` undoes.
  int64_t interleaved = 0;
};

using WeightsByName = std::map<std::string, Weights>;

/// Raises an `Error` if two of these tensors, which are checked and of one file, share bytes.
void require_apart(const WeightsByName& tensors);

}  // namespace relaxc::llm
