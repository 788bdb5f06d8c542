#pragma once

#include <map>
#include <string>
#include <string_view>

// What the fuzzers call with each input, and the tests with those that once went wrong. An input may be refused with
// an `Error`, which these catch. Any other exception is a bug, and so is whatever a sanitizer reports.

namespace relaxc::fuzz {

/// How far to take a module that has been read. Compiling costs as much as reading a hundred.
enum class Depth { kSometimesCompile, kCompile };

/// These two also print what they have read, and read that back.
void script(std::string_view input, Depth depth);
void onnx(std::string_view input, Depth depth);
void npy(std::string_view input, Depth depth);
/// These two go on to build the decoder, and now and then treat it as `script` does.
void gguf(std::string_view input, Depth depth);
/// Takes config.json, a null byte, and model.safetensors. That may instead start with its header, with a null byte
/// after it, so that the header's length can change.
void safetensors(std::string_view input, Depth depth);
/// Takes a whole file, or else the content of the program's section. It mends checksums, to get behind them.
void artifact(std::string_view input, Depth depth);

inline const std::map<std::string, void (*)(std::string_view, Depth)> kTargets = {
    {"script", script},     {"onnx", onnx}, {"npy", npy},
    {"artifact", artifact}, {"gguf", gguf}, {"safetensors", safetensors}};

}  // namespace relaxc::fuzz
