#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/module.h"
#include "script/dialect.h"
#include "transform/passes.h"

namespace relaxc {

struct ReadOptions {
  Dialect dialect = Dialect::kAuto;
  /// Further folders into which symbolic links may lead a model's external data.
  std::vector<std::string> allowed_folders = {};
  /// Names or patterns for the parameters that are to be updated in place.
  std::vector<std::string> state = {};
  /// For a language model: see `LanguageModelOptions`.
  Quantization quantization = Quantization::kNone;
  DType cache = kVoid;
  /// Reads what `torch.export.save` wrote to a path. Only Python can.
  std::function<Module(const std::string&)> read_pytorch = {};
};

/// The modules in a TVMScript or ONNX file or in a language model, checked. There is at least one, and the last is the
/// one to compile. Only a language model depends on its files afterwards.
std::vector<Module> load_modules(const std::string& path, const ReadOptions& options = {});
/// The same for a file that has been read. The modules may share `content`.
std::vector<Module> load_modules(const Bytes& content, const std::string& path, const ReadOptions& options = {});

/// `module`, in whose public functions the parameters that one of `patterns` `matches` are state. Raises an `Error` for
/// a pattern that none fits.
Module with_state(Module module, const std::vector<std::string>& patterns);

/// Whether the file is to be taken for an artifact, by its name or by how it starts.
bool is_meant_as_artifact(const Bytes& content, const std::string& path);
/// The same for ONNX. What is neither is taken for TVMScript.
bool is_meant_as_onnx(const Bytes& content, const std::string& path);

}  // namespace relaxc
