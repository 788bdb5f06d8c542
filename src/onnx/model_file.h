#pragma once

#include <string>
#include <vector>

#include "onnx/external_data.h"

namespace relaxc::onnx {

/// All that an import depends on. Once this is made, no file is read again.
struct ModelFile {
  /// `name` is what diagnostics call the model, and external data is looked for beside it. It may be a label such as
  /// "<bytes>". `ExternalData` explains `allowed_folders`.
  ModelFile(Bytes bytes, std::string name, const std::vector<std::string>& allowed_folders = {});

  Bytes content;
  std::string path;
  Model model;
  ExternalData external_data;
};

}  // namespace relaxc::onnx
