// Replays the inputs with which the fuzzers have found bugs.

#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/targets.h"
#include "support/file.h"

namespace relaxc {
namespace {

TEST(Fuzzing, WhatWasFoundStaysFixed) {
  size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(RELAXC_SOURCE_DIR "/tests/fuzz/found")) {
    const std::string name = file.path().filename();  // The target, a dot, and what went wrong.
    const auto target = fuzz::kTargets.at(name.substr(0, name.find('.')));
    EXPECT_NO_THROW(target(read_file(file.path()).view(), fuzz::Depth::kCompile)) << name;
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace relaxc
