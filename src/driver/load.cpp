#include "driver/load.h"

#include "onnx/import.h"
#include "script/parse.h"
#include "support/file.h"
#include "transform/pass.h"

namespace relaxc {

std::vector<Module> load_modules(const std::string& path, Dialect dialect) {
  const Bytes content = read_file(path);
  // A model starts with the tag of its `ir_version`, a control character that no script starts with.
  if (!path.ends_with(".onnx") && !content.view().starts_with('\x08')) {
    return parse_modules(make(Source(path, std::string(content.view()))), {.dialect = dialect});
  }
  Module module = import_onnx(content, path);
  require_well_formed(module);
  return {std::move(module)};
}

}  // namespace relaxc
