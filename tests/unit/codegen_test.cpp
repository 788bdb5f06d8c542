#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>

#include "driver/compile.h"
#include "driver/load.h"

namespace relaxc {
namespace {

Bytes image_for(std::string_view target) {
  const Module block = load_modules(RELAXC_SOURCE_DIR "/examples/transformer_block.py").back();
  return compile_programs(block, {.passes = {.target = Target::named(target)}}).front().image;
}

TEST(CodegenTest, MakesASharedObjectForEachArchitecture) {
  for (const auto& [target, machine] : {std::pair("aarch64", EM_AARCH64), std::pair("x86-64-v4", EM_X86_64)}) {
    const Bytes image = image_for(target);
    Elf64_Ehdr header;
    ASSERT_GE(image.size(), sizeof header);
    std::memcpy(&header, image.data(), sizeof header);
    EXPECT_EQ(header.e_type, ET_DYN);
    EXPECT_EQ(header.e_machine, machine);
  }
}

TEST(CodegenTest, TheSameInputGivesTheSameCode) {
  EXPECT_TRUE(image_for("x86-64-v3").view() == image_for("x86-64-v3").view());
}

}  // namespace
}  // namespace relaxc
