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
/// Takes a whole file, or else the content of the program's section. It mends checksums, to get behind them.
void artifact(std::string_view input, Depth depth);

inline const std::map<std::string, void (*)(std::string_view, Depth)> kTargets = {
    {"script", script}, {"onnx", onnx}, {"npy", npy}, {"artifact", artifact}};

}  // namespace relaxc::fuzz
