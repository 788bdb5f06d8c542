#include "driver/load.h"

#include "onnx/import.h"
#include "runtime/artifact/sections.h"
#include "script/parse.h"
#include "support/file.h"
#include "transform/pass.h"

namespace relaxc {

bool is_meant_as_artifact(const Bytes& content, const std::string& path) {
  return path.ends_with(".rlx") || is_artifact(content.view());
}

bool is_meant_as_onnx(const Bytes& content, const std::string& path) {
  // A model starts with the tag of its `ir_version`, a control character that no script starts with.
  return path.ends_with(".onnx") || content.view().starts_with('\x08');
}

std::vector<Module> load_modules(const std::string& path, const ReadOptions& options) {
  return load_modules(copy_file(path), path, options);
}

std::vector<Module> load_modules(const Bytes& content, const std::string& path, const ReadOptions& options) {
  if (is_artifact(content.view())) {
    throw Error(codes::kInvalidArgument, Span::named(path), "this is a compiled artifact, not TVMScript or ONNX")
        .help("`relaxc inspect` describes it, and `relaxc run` or `relaxc.load` runs it");
  }
  if (!is_meant_as_onnx(content, path)) {
    return parse_modules(make(Source(path, std::string(content.view()))), {.dialect = options.dialect});
  }
  Module module = import_onnx({content, path, options.allowed_folders});
  require_well_formed(module);
  return {std::move(module)};
}

}  // namespace relaxc
