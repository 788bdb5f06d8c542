#include "driver/load.h"

#include "llm/import.h"
#include "onnx/import.h"
#include "runtime/artifact/sections.h"
#include "script/parse.h"
#include "support/containers.h"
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
  if (!is_meant_as_language_model(path)) return load_modules(copy_file(path), path, options);
  return {with_state(import_language_model(path, {options.quantization, options.cache, options.allowed_folders}),
                     options.state)};
}

std::vector<Module> load_modules(const Bytes& content, const std::string& path, const ReadOptions& options) {
  if (is_artifact(content.view())) {
    throw Error(codes::kInvalidArgument, Span::named(path), "this is a compiled artifact, not TVMScript or ONNX")
        .help("`relaxc inspect` describes it, and `relaxc run` or `relaxc.load` runs it");
  }
  if (!options.cache.is_void())
    throw Error(codes::kInvalidArgument, Span::named(path),
                "only a language model has a cache whose dtype can be chosen");
  if (path.ends_with(".pt2")) {
    if (options.read_pytorch) return {with_state(options.read_pytorch(path), options.state)};
    throw Error(codes::kUnsupported, Span::named(path), "only PyTorch can read an exported program")
        .help("run `python -m relaxc` with the same arguments, where PyTorch is installed");
  }
  if (!is_meant_as_onnx(content, path)) {
    std::vector<Module> modules =
        parse_modules(make(Source(path, std::string(content.view()))), {.dialect = options.dialect});
    modules.back() = with_state(modules.back(), options.state);
    return modules;
  }
  const Module module = import_onnx({content, path, options.allowed_folders}, {}, options.state);
  require_well_formed(module);
  return {with_state(module, options.state)};
}

Module with_state(Module module, const std::vector<std::string>& patterns) {
  std::vector<std::string> all;
  for (auto& [name, function] : module.functions) {
    if (!function->is<FunctionNode>() || !is_public(function)) continue;
    std::vector<std::string> names =
        mapped(function->to<FunctionNode>().params, [](const Var& param) { return param->name; });
    append(all, names);
    std::erase_if(names, [&](const std::string& own) {
      return std::ranges::none_of(patterns, [&](const std::string& pattern) { return matches(own, pattern); });
    });
    if (!names.empty()) function = with_attr(function, attr::kState, names);
  }
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(all, [&](const std::string& name) { return matches(name, pattern); })) continue;
    throw Error(codes::kUndefinedName, {}, "the state `{}` is no parameter", pattern)
        .help("the parameters are: {}", join(all))
        .suggest(pattern, all);
  }
  return module;
}

}  // namespace relaxc
