// The parts of the runtime that its C API does not show.

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <set>

#include "runtime/artifact/artifact.h"
#include "runtime/cpu_quota.h"
#include "runtime/executable.h"
#include "runtime/verify.h"
#include "support/file.h"
#include "support/function_ref.h"
#include "target/target.h"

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

Program stored_program() { return decode_artifact(stored_artifact()).front(); }

Bytes joined(const std::vector<Bytes>& pieces) {
  std::string file;
  for (const Bytes& piece : pieces) file += piece.view();
  return Bytes::copy_of(file);
}

std::string refusal_of(const std::vector<Section>& sections) {
  try {
    decode_artifact(joined(join_sections(sections)));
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

/// Of the stored program, and a copy of it that `change` has had.
std::vector<Section> sections_with_alternative(FunctionRef<void(Program&)> change) {
  std::vector<Program> programs(2, stored_program());
  programs[1].cpu = CpuNeeds::of("aarch64+dotprod");
  change(programs[1]);
  return split_sections(joined(encode_artifact(programs)));
}

TEST(Artifact, FurtherTargetsLeaveTheRestAsAnEarlierReaderKnowsIt) {
  std::vector<Section> sections = sections_with_alternative([](Program&) {});
  ASSERT_EQ(sections[3].tag, "ALTS");
  EXPECT_TRUE(sections[3].is_optional);
  sections.erase(sections.begin() + 3);
  EXPECT_EQ(joined(join_sections(sections)).view(), joined(encode_artifact(std::vector{stored_program()})).view());
}

TEST(Artifact, FurtherTargetsAreCheckedLikeTheFirst) {
  std::vector<Section> sections = sections_with_alternative([](Program&) {});
  const std::string whole(sections[3].content.view());
  const auto refusal_with = [&](const std::string& alternatives) {
    sections[3].content = Bytes::copy_of(alternatives);
    return refusal_of(sections);
  };
  EXPECT_EQ(refusal_with(whole + "\x7a\x03new"), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "it has target \"aarch64+dotprod\" twice", refusal_with(whole + whole));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a message is malformed", refusal_with(whole.substr(0, whole.size() - 1)));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a field has the wrong type", refusal_with("\x08\x01"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "one of its targets is incomplete",
                      refusal_with({"\x0a\x04\x0a\x00\x12\x00", 6}));
  // Its program has one function, which is empty.
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "does not end by returning",
                      refusal_with({"\x0a\x08\x0a\x00\x12\x02\x0a\x00\x1a\x00", 10}));

  EXPECT_PRED_FORMAT2(testing::IsSubstring, "twice",
                      refusal_of(sections_with_alternative([](Program& other) { other.cpu = stored_program().cpu; })));
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring, "a constant lies outside the weights",
      refusal_of(sections_with_alternative([](Program& other) {
        other.constants.emplace_back(Tensor{kUInt8, {}, {std::ssize(other.weights) + 1}, other.weights});
      })));
}

TEST(Artifact, ATargetWithAFeatureThatIsNotKnownIsPassedOver) {
  std::vector<Program> programs(3);
  for (Program& program : programs) program.cpu = CpuNeeds::of(Target::host().base);
  programs[2].cpu.features.emplace_back("teleport");
  EXPECT_EQ(choose_program(programs), &programs[1]);
}

TEST(Artifact, TheStoredOneUsesEveryOpcodeOfVersion1) {
  std::set<Opcode> opcodes;
  const Program program = stored_program();
  for (const ProgramFunction& function : program.functions) {
    for (const Instruction& instruction : function.code) opcodes.insert(instruction.opcode);
  }
  EXPECT_EQ(opcodes.size(), 23U);
}

TEST(Artifact, BytecodeThatPointsOutsideItsTablesIsRefused) {
  Program program = stored_program();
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
