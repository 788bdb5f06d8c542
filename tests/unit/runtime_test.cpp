// The parts of the runtime that its C API does not show.

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <set>

#include "runtime/artifact/artifact.h"
#include "runtime/cpu_quota.h"
#include "runtime/verify.h"
#include "support/file.h"

namespace relaxc {
namespace {

std::optional<int64_t> quota_with(const std::map<std::string, std::string>& files) {
  const std::string root = strf("{}relaxc-quota-{}", testing::TempDir(), getpid());
  for (const auto& [name, content] : files) {
    const std::filesystem::path path = root + (name == "groups" ? "/proc/self/cgroup" : "/sys/fs/cgroup/" + name);
    std::filesystem::create_directories(path.parent_path());
    write_file(path, content);
  }
  const std::optional<int64_t> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOnTheWayUpInEitherVersionOfControlGroups) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"groups", "0::/\n"}, {"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_with({{"groups", "0::/\n"}, {"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(quota_with({{"groups", "0::/a/b/c\n"}, {"a/cpu.max", "300 100"}, {"a/b/c/cpu.max", "800 100"}}), 3);
  EXPECT_EQ(quota_with({{"groups", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n0::/\n"},
                        {"cpu/cpu.cfs_quota_us", "50000\n"},
                        {"cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
  EXPECT_EQ(quota_with({{"groups", "1:cpu:/\n"}, {"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}),
            std::nullopt);
}

Bytes stored_artifact() { return read_file(RELAXC_SOURCE_DIR "/tests/artifacts/version1.rlx"); }

std::string refusal_of(const std::vector<Section>& sections) {
  std::string file;
  for (const Bytes& piece : join_sections(sections)) file += piece.view();
  try {
    decode_artifact(Bytes::copy_of(file));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Artifact, WhatALaterReleaseAddsIsSkippedOnlyIfItMayBe) {
  std::vector<Section> sections = split_sections(stored_artifact());
  sections[1].content = Bytes::copy_of(std::string(sections[1].content.view()) + "\x7a\x03new");  // Field 15.
  sections.insert(sections.begin(), {"NOTE", Bytes::copy_of("text"), true});
  EXPECT_EQ(refusal_of(sections), "");
  sections[0].is_optional = false;
  EXPECT_TRUE(refusal_of(sections).starts_with("error[incompatible-artifact]: the artifact uses section \"NOTE\""));
  sections.erase(sections.begin(), sections.begin() + 2);
  EXPECT_TRUE(refusal_of(sections).ends_with("it has no section \"INFO\""));
}

TEST(Artifact, TheStoredOneUsesEveryOpcodeOfVersion1) {
  std::set<Opcode> opcodes;
  for (const ProgramFunction& function : decode_artifact(stored_artifact()).functions) {
    for (const Instruction& instruction : function.code) opcodes.insert(instruction.opcode);
  }
  EXPECT_EQ(opcodes.size(), 23U);
}

TEST(Artifact, BytecodeThatPointsOutsideItsTablesIsRefused) {
  Program program = decode_artifact(stored_artifact());
  const auto expect_refused = [&](auto& field, auto wrong) {
    const auto right = std::exchange(field, wrong);
    EXPECT_THROW(verify_bytecode(program), Error);
    field = right;
  };
  for (ProgramFunction& function : program.functions) {
    expect_refused(function.register_count, 1 << 30);
    expect_refused(function.code.back().opcode, Opcode::kMove);
    for (Instruction& instruction : function.code) {
      for (int32_t& operand : instruction.operands) expect_refused(operand, -1'000'000);
      expect_refused(instruction.place, -1);
      const Opcode opcode = instruction.opcode;
      if (opcode <= Opcode::kLaunch) expect_refused(instruction.result, 1'000'000);
      if (opcode >= Opcode::kFunction && opcode <= Opcode::kJumpUnless && opcode != Opcode::kCallValue)
        expect_refused(instruction.index, 1'000'000);
      if (opcode == Opcode::kBuiltin && program.builtins[instruction.index] == "reshape")
        expect_refused(instruction.operands, std::vector<int32_t>{0});
    }
  }
  expect_refused(program.builtins[0], std::string("teleport"));
  verify_bytecode(program);
}

}  // namespace
}  // namespace relaxc
