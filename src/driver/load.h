#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "script/dialect.h"

namespace relaxc {

struct ReadOptions {
  Dialect dialect = Dialect::kAuto;
  /// Further folders into which symbolic links may lead a model's external data.
  std::vector<std::string> allowed_folders;
};

/// The modules in a TVMScript or ONNX file, checked. There is at least one, and the last is the one to compile. They do
/// not depend on the file afterwards.
std::vector<Module> load_modules(const std::string& path, const ReadOptions& options = {});
/// The same for a file that has been read. The modules may share `content`.
std::vector<Module> load_modules(const Bytes& content, const std::string& path, const ReadOptions& options = {});

/// Whether the file is to be taken for an artifact, by its name or by how it starts.
bool is_meant_as_artifact(const Bytes& content, const std::string& path);
/// The same for ONNX. What is neither is taken for TVMScript.
bool is_meant_as_onnx(const Bytes& content, const std::string& path);

}  // namespace relaxc
