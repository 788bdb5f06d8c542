// libFuzzer's entry. It runs the target that RELAXC_FUZZ names.

#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "fuzz/targets.h"

namespace {

const std::string& target_name() {
  static const std::string name = std::getenv("RELAXC_FUZZ") ? std::getenv("RELAXC_FUZZ") : "script";
  return name;
}

constexpr std::string_view kNumbers[] = {"0",     "1",      "2",         "-1",    "-2",  "65",   "2**31", "2**47",
                                         "2**62", "-2**63", "(2**63-1)", "1e999", "0.5", "None", "True",  "()"};
constexpr std::string_view kDTypes[] = {"bool",    "int4",     "int8",    "int32",     "int64",  "uint8", "uint64",
                                        "float16", "bfloat16", "float64", "float32x4", "handle", "void"};

/// Puts an awkward number or dtype, or another of the script's words, in the place of a word. Unlike a change to its
/// bytes, that mostly leaves it Python, and so gets past the parser.
std::string with_one_word_changed(std::string script, std::minstd_rand& random) {
  const auto is_in_word = [&](size_t i) {
    return std::isalnum(static_cast<unsigned char>(script[i])) || script[i] == '_';
  };
  std::vector<std::string_view> words;
  for (size_t start = 0, end = 0; start < script.size(); start = ++end) {
    while (is_in_word(end)) ++end;
    if (end > start) words.push_back(std::string_view(script).substr(start, end - start));
  }
  if (words.empty()) return script;
  const auto any_of = [&](const auto& choices) { return std::string_view(choices[random() % std::size(choices)]); };
  const auto is_number = [](std::string_view word) { return std::isdigit(static_cast<unsigned char>(word[0])) != 0; };
  const auto is_dtype = [](std::string_view word) { return word.starts_with("float") || word.starts_with("int"); };
  std::string_view old = any_of(words);
  for (int tries = 0; tries < 3 && !is_number(old) && !is_dtype(old); ++tries) old = any_of(words);
  const std::string chosen(is_number(old) ? any_of(kNumbers) : (is_dtype(old) ? any_of(kDTypes) : any_of(words)));
  return script.replace(old.data() - script.data(), old.size(), chosen);
}

/// Changes what looks like a small field, or an int64 element, of an ONNX or GGUF file. The lengths around it stay
/// right.
std::string with_one_number_changed(std::string model, std::minstd_rand& random) {
  constexpr int64_t kElements[] = {0, 1, 2, -1, -2, 65, INT32_MAX, int64_t{1} << 47, INT64_MAX, INT64_MIN};
  for (int tries = 0; tries < 64 && model.size() > 8; ++tries) {
    char* const at = &model[random() % (model.size() - 8)];
    if (at[0] > 0 && at[0] % 8 == 0 && at[1] >= 0 && at[1] < 32) {
      at[1] = static_cast<char>(random() % 12);
      break;
    }
    if (at[0] != 0 && std::string_view(at + 1, 7).find_first_not_of('\0') == std::string_view::npos) {
      std::memcpy(at, &kElements[random() % std::size(kElements)], sizeof(int64_t));
      break;
    }
  }
  return model;
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  const bool is_script = target_name() == "script";
  const bool is_own =
      target_name() == "gguf" ? random() % 4 == 0 : (is_script || target_name() == "onnx") && random() % 8 != 0;
  if (!is_own) return LLVMFuzzerMutate(data, size, capacity);
  char* const text = reinterpret_cast<char*>(data);
  return (is_script ? with_one_word_changed : with_one_number_changed)({text, size}, random).copy(text, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace relaxc::fuzz;
  kTargets.at(target_name())({reinterpret_cast<const char*>(data), size}, Depth::kSometimesCompile);
  return 0;
}
