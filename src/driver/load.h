#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "script/dialect.h"

namespace relaxc {

/// The modules in a TVMScript or ONNX file, checked. There is at least one, and the last is the one to compile.
std::vector<Module> load_modules(const std::string& path, Dialect dialect = Dialect::kAuto);
/// The same for a file that has been read.
std::vector<Module> load_modules(const Bytes& content, const std::string& path, Dialect dialect = Dialect::kAuto);

/// Whether the file is to be taken for an artifact, by its name or by how it starts.
bool is_meant_as_artifact(const Bytes& content, const std::string& path);

}  // namespace relaxc
