#include "onnx/external_data.h"

#include <charconv>
#include <filesystem>

#include "onnx/codes.h"
#include "onnx/tensor_reader.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/function_ref.h"

namespace relaxc::onnx {
namespace {

namespace fs = std::filesystem;
using Visit = FunctionRef<void(const StoredTensor&)>;

void for_each_tensor(const Graph& graph, Visit visit);

void for_each_tensor(const std::vector<Attribute>& attributes, Visit visit) {
  for (const Attribute& attribute : attributes) {
    visit(attribute.tensor);
    if (attribute.graph) for_each_tensor(*attribute.graph, visit);
  }
}

void for_each_tensor(const Graph& graph, Visit visit) {
  for (const StoredTensor& tensor : graph.initializers) visit(tensor);
  for (const Node& node : graph.nodes) for_each_tensor(node.attributes, visit);
}

size_t external_number(const StoredTensor& stored, const std::string& key, size_t fallback) {
  const std::string* text = find_in(stored.external_data, key);
  if (!text) return fallback;
  size_t number = 0;
  const auto [end, fault] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (fault == std::errc() && end == text->data() + text->size()) return number;
  throw Error(codes::kInvalidModel, {}, "the external data of '{}' has the {} '{}'", stored.name, key, *text);
}

/// `path` from the root, with no link in it.
fs::path resolved(const fs::path& path, std::string_view kind) {
  std::error_code problem;
  fs::path real = fs::canonical(path, problem);
  if (problem) throw Error(codes::kIo, Span::named(path.string()), "cannot open the {}: {}", kind, problem.message());
  return real;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

class Reader {
 public:
  Reader(const std::string& model_path, const std::vector<std::string>& allowed_folders) : model_path_(model_path) {
    for (const std::string& folder : allowed_folders) folders_.push_back(resolved(folder, "folder"));
    std::error_code absent;
    has_folder_ = fs::is_regular_file(model_path_, absent);
    if (!has_folder_) return;
    // A file in memory, which has only a name in /proc, is in neither of these.
    for (fs::path folder :
         {fs::canonical(beside_model("."), absent), fs::canonical(model_path_, absent).parent_path()}) {
      if (!folder.empty()) folders_.push_back(std::move(folder));
    }
  }

  Bytes read(const StoredTensor& stored) {
    const fs::path path = path_of(stored);
    try {
      return read(stored, path);
    } catch (const Error& error) {
      if (error.code() != codes::kIo) throw;
      // It was opened by the name that its links lead to, which the user may never have seen.
      throw Error(codes::kIo, Span::named(path.string()), "{}", error.diagnostics()[0].message);
    }
  }

 private:
  Bytes read(const StoredTensor& stored, const fs::path& path) {
    const size_t size = Tensor::size_in_bytes(held_dtype(stored.data_type), stored_shape(stored));
    if (!file_ || path != open_path_) {
      file_.emplace(target_of(stored, path));
      open_path_ = path;
    }
    const size_t offset = external_number(stored, "offset", 0);
    const size_t length = external_number(stored, "length", size);
    if (offset > file_->size() || length > file_->size() - offset) {
      throw Error(codes::kInvalidModel, {}, "{} is truncated: it has {} bytes, but '{}' takes {} from offset {}",
                  path.string(), file_->size(), stored.name, length, offset);
    }
    return file_->copy(offset, length);
  }

  fs::path beside_model(const fs::path& location) const { return fs::path(model_path_).replace_filename(location); }

  fs::path path_of(const StoredTensor& stored) const {
    const std::string* given = find_in(stored.external_data, "location");
    const fs::path location = given ? *given : "";
    if (location.empty() || location.is_absolute() || contains(location, "..")) {
      throw Error(codes::kInvalidModel, {}, "the external data of '{}' must be in the model's folder, but is at '{}'",
                  stored.name, location.string());
    }
    if (!has_folder_) {
      throw Error(codes::kIo, {}, "the tensor '{}' is in the external file '{}', but the model has no folder",
                  stored.name, location.string())
          .help("give the model by its path");
    }
    return beside_model(location);
  }

  std::string target_of(const StoredTensor& stored, const fs::path& path) const {
    const fs::path target = resolved(path, "file");
    if (std::ranges::any_of(folders_, [&](const fs::path& folder) { return is_within(target, folder); })) return target;
    throw Error(codes::kInvalidModel, {},
                "the external data of '{}' must be in the model's folder, but a link leads from '{}' to '{}'",
                stored.name, path.string(), target.string())
        .help("if you expect that, name its folder with `--allow-links-into`, or `allow_links_into` in Python");
  }

  fs::path model_path_;
  bool has_folder_ = false;
  std::vector<fs::path> folders_;
  /// Only the last stays open, since a model may have a file for each tensor.
  std::optional<RegularFile> file_;
  fs::path open_path_;
};

}  // namespace

ExternalData::ExternalData(const Model& model, const std::string& path,
                           const std::vector<std::string>& allowed_folders) {
  Reader reader(path, allowed_folders);
  const auto add = [&](const StoredTensor& stored) {
    if (!stored.is_external || elements_.contains(key_of(stored))) return;
    try {
      elements_.emplace(key_of(stored), reader.read(stored));
    } catch (const Error& error) {
      if (error.code() == codes::kOutOfMemory) throw;
      elements_.emplace(key_of(stored), error);
    }
  };
  for_each_tensor(model.graph, add);
  for (const LocalFunction& function : model.functions) {
    for_each_tensor(function.defaults, add);
    for_each_tensor(function.body, add);
  }
}

Bytes ExternalData::elements_of(const StoredTensor& stored) const {
  const std::variant<Bytes, Error>& elements = elements_.at(key_of(stored));
  if (const auto* error = std::get_if<Error>(&elements)) throw Error(*error);
  return std::get<Bytes>(elements);
}

std::vector<Bytes> ExternalData::all() const {
  return mapped(elements_, [](const auto& entry) {
    const auto* bytes = std::get_if<Bytes>(&entry.second);
    return bytes ? *bytes : Bytes();
  });
}

}  // namespace relaxc::onnx
