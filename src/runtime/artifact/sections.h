#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/codes.h"
#include "support/bytes.h"

// The outer layer of an artifact: a header, a table of tagged sections, and the sections. See docs/artifacts.md.

namespace relaxc {

inline constexpr uint32_t kArtifactVersion = 1;

struct Section {
  /// Raises an `Error` unless the content matches the checksum.
  void verify() const;

  /// Four characters.
  std::string tag;
  Bytes content;
  /// A reader that does not know the tag may skip the section. Otherwise it must refuse the file.
  bool is_optional = false;
  /// These two are set by `split_sections`.
  uint64_t offset = 0;
  uint64_t checksum = 0;
};

/// Whether `file` starts as an artifact does.
bool is_artifact(std::string_view file);

/// The pieces of a file with these sections, in order. The last section starts on a page.
std::vector<Bytes> join_sections(const std::vector<Section>& sections);

/// Checks every byte of `file` but the sections' contents, which are not touched.
std::vector<Section> split_sections(const Bytes& file);

Error damaged_artifact(std::string_view why);
/// For an artifact that uses `what`, which this release does not know.
Error newer_artifact(std::string_view what);

}  // namespace relaxc
