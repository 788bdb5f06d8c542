#include "onnx/model_file.h"

namespace relaxc::onnx {

ModelFile::ModelFile(Bytes bytes, std::string name, const std::vector<std::string>& allowed_folders)
    : content(std::move(bytes)), path(std::move(name)) {
  try {
    model = read_model(content);
    external_data = ExternalData(model, path, allowed_folders);
  } catch (Error& error) {
    throw error.locate(Span::named(path));
  }
}

}  // namespace relaxc::onnx
