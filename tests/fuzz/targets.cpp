#include "fuzz/targets.h"

#include <cstring>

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

void read_model(std::string_view input, const std::string& name, Depth depth) {
  allow_refusal([&] {
    const Module module = load_modules(Bytes::copy_of(input), name).back();
    const std::string text = print_script(module, {.with_constants = true});
    forbid_refusal([&] { parse_module(make(Source("printed.py", text)), {.check = false}); });
    if (depth != Depth::kCompile && XXH3_64bits(input.data(), input.size()) % 16 != 0) return;
    const std::vector<Program> programs = compile_programs(module);
    forbid_refusal([&] { decode_artifact(joined(encode_artifact(programs))); });
  });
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

void script(std::string_view input, Depth depth) { read_model(input, "input.py", depth); }

void onnx(std::string_view input, Depth depth) { read_model(input, "no-such-folder/input.onnx", depth); }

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
