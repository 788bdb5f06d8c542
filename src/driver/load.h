#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "script/dialect.h"

namespace relaxc {

/// The modules in a TVMScript or ONNX file, checked. There is at least one, and the last is the one to compile.
std::vector<Module> load_modules(const std::string& path, Dialect dialect = Dialect::kAuto);

}  // namespace relaxc
