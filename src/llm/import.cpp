#include "llm/import.h"

#include <filesystem>

#include "llm/decoder.h"
#include "llm/genai.h"

namespace relaxc {

bool is_meant_as_language_model(const std::string& path) {
  std::error_code absent;
  if (path.ends_with(".gguf") || std::filesystem::is_directory(path, absent)) return true;
  return std::filesystem::is_regular_file(path, absent) && read_file(path).view().starts_with("GGUF");
}

Module import_language_model(const std::string& path, const LanguageModelOptions& options) {
  if (options.cache != kVoid && options.cache != kFloat16 && options.cache != kFloat32)
    throw Error(codes::kInvalidArgument, {}, "a cache is float16 or float32, not {}", options.cache);
  std::error_code absent;
  try {
    if (!std::filesystem::is_directory(path, absent)) return llm::build_decoder(llm::read_gguf(path), options);
    if (std::filesystem::exists(path + "/genai_config.json", absent)) return llm::import_genai(path, options);
    if (std::filesystem::exists(path + "/config.json", absent))
      return llm::build_decoder(llm::read_hugging_face(path), options);
    throw Error(codes::kInvalidModel, {},
                "this folder holds no language model, since it has neither config.json nor genai_config.json");
  } catch (Error& error) {
    throw error.locate(Span::named(path));
  }
}

}  // namespace relaxc
