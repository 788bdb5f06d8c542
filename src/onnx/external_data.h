#pragma once

#include <map>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "onnx/model.h"
#include "support/error.h"

namespace relaxc::onnx {

/// Copies of the elements that a model keeps in other files, wherever in the model their tensors stand.
///
/// A location must not lead out of the model's folder by its own words. By a symbolic link, it may lead only into the
/// folder where the model really is, or one of `allowed_folders`.
class ExternalData {
 public:
  ExternalData() = default;
  ExternalData(const Model& model, const std::string& path, const std::vector<std::string>& allowed_folders);

  /// Raises the `Error` that reading them met, so a tensor that cannot be read matters only if it is used.
  Bytes elements_of(const StoredTensor& stored) const;
  /// Of every tensor, with no bytes for one that could not be read.
  std::vector<Bytes> all() const;

 private:
  /// All that decides which bytes a tensor has. Tensors that agree in it share them.
  using Key = std::tuple<std::map<std::string, std::string>, int64_t, std::vector<int64_t>>;
  static Key key_of(const StoredTensor& stored) { return {stored.external_data, stored.data_type, stored.dims}; }

  std::map<Key, std::variant<Bytes, Error>> elements_;
};

}  // namespace relaxc::onnx
