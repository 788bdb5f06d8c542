#include "fuzz/targets.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "codegen/signature.h"
#include "driver/compile.h"
#include "driver/load.h"
#include "driver/npy.h"
#include "runtime/artifact/schema.h"
#include "script/parse.h"
#include "script/print.h"

namespace relaxc::fuzz {
namespace {

void allow_refusal(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    RELAXC_ASSERT(std::strlen(error.what()) > 0);
  }
}

void forbid_refusal(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    throw InternalError(strf("what relaxc wrote, it refuses to read: {}", error.what()));
  }
}

Bytes joined(const std::vector<Bytes>& pieces) {
  std::string file;
  for (const Bytes& piece : pieces) file += piece.view();
  return Bytes::copy_of(file);
}

/// Language models are read only from files.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "relaxc-fuzz-XXXXXX") {
    const char* made = mkdtemp(path_.data());
    RELAXC_ASSERT(made);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  /// Gives the path of the file. Unlike `write_file`, it does not wait for the disk.
  std::string add(const std::string& name, std::string_view content) const {
    std::string file = strf("{}/{}", path_, name);
    const bool is_written = (std::ofstream(file, std::ios::binary) << content << std::flush).good();
    RELAXC_ASSERT(is_written);
    return file;
  }

 private:
  std::string path_;
};

/// What comes before the first null byte, and what comes after it.
std::pair<std::string_view, std::string_view> cut_at_null(std::string_view input) {
  const size_t at = std::min(input.find('\0'), input.size());
  return {input.substr(0, at), input.substr(std::min(at + 1, input.size()))};
}

std::string with_header_length(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  const auto [header, elements] = cut_at_null(input);
  const Bytes length = Bytes::allocate(kUInt64.size());
  Scalar::from_bits(kUInt64, header.size()).store(length.data());
  return std::string(length.view()).append(header).append(elements);
}

void read_model(std::string_view input, Depth depth, FunctionRef<std::vector<Module>()> load) {
  allow_refusal([&] {
    const Module module = load().back();
    const std::string text = print_script(module, {.with_constants = true});
    forbid_refusal([&] { parse_module(make(Source("printed.py", text)), {.check = false}); });
    if (depth != Depth::kCompile && XXH3_64bits(input.data(), input.size()) % 16 != 0) return;
    const std::vector<Program> programs = compile_programs(module);
    forbid_refusal([&] { decode_artifact(joined(encode_artifact(programs))); });
  });
}

/// Even a tiny decoder takes so long to print and compile that the readers would hardly be tried.
void read_language_model(std::string_view input, Depth depth, const std::string& path) {
  const auto load = [&] { return load_modules(path); };
  if (depth == Depth::kCompile || XXH3_64bits(input.data(), input.size()) % 1024 == 0)
    return read_model(input, Depth::kCompile, load);
  allow_refusal([&] { load(); });
}

Bytes with_header_checksum(std::string_view input) {
  const Bytes file = Bytes::copy_of(input);
  const size_t table_end = input.size() < 16 ? 0 : 24 + 32 * Scalar::load(kUInt32, &input[12]).integer;
  if (table_end > 0 && table_end + 8 <= input.size())
    Scalar::from_bits(kUInt64, XXH3_64bits(input.data(), table_end)).store(file.data() + table_end);
  return file;
}

Bytes with_messages(std::string_view program, std::string_view alternatives) {
  return joined(join_sections({{schema::kInfoSection, {}},
                               {schema::kProgramSection, Bytes::copy_of(program)},
                               {schema::kCodeSection, {}},
                               {schema::kAlternativesSection, Bytes::copy_of(alternatives), true},
                               {schema::kWeightsSection, Bytes::copy_of(std::string(256, 'w'))}}));
}

void read_artifact(const Bytes& file) {
  allow_refusal([&] {
    const std::vector<Program> programs = decode_artifact(file);
    forbid_refusal([&] { decode_artifact(joined(encode_artifact(programs))); });
    for (const Program& program : programs) {
      for (const ProgramFunction& function : program.functions) types_of(function.params);
    }
  });
}

}  // namespace

void script(std::string_view input, Depth depth) {
  read_model(input, depth, [&] { return load_modules(Bytes::copy_of(input), "input.py"); });
}

void onnx(std::string_view input, Depth depth) {
  read_model(input, depth, [&] { return load_modules(Bytes::copy_of(input), "no-such-folder/input.onnx"); });
}

void gguf(std::string_view input, Depth depth) {
  const ScratchFolder folder;
  read_language_model(input, depth, folder.add("input.gguf", input));
}

void safetensors(std::string_view input, Depth depth) {
  const ScratchFolder folder;
  const auto [config, tensors] = cut_at_null(input);
  folder.add("config.json", config);
  folder.add("model.safetensors", with_header_length(tensors));
  read_language_model(input, depth, folder.path());
}

void npy(std::string_view input, Depth /*depth*/) {
  allow_refusal([&] {
    const Tensor array = decode_npy(Bytes::copy_of(input));
    forbid_refusal([&] {
      const Tensor again = decode_npy(Bytes::copy_of(encode_npy(array)));
      RELAXC_ASSERT(again.dtype == array.dtype && again.shape == array.shape &&
                    again.bytes.view() == array.bytes.view());
    });
  });
}

void artifact(std::string_view input, Depth /*depth*/) {
  if (is_artifact(input)) {
    read_artifact(with_header_checksum(input));
  } else {
    read_artifact(with_messages(input, ""));
    read_artifact(with_messages("", input));
  }
}

}  // namespace relaxc::fuzz
