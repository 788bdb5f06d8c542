#pragma once

#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace relaxc {

/// The content of a file: mapped if it is a regular one, read if it is a pipe or a device. Processes share
/// the pages of a mapping until they write to them, which never changes the file.
Bytes read_file(const std::string& path);

/// Replaces a regular file atomically, so that a failure leaves the old one. Pipes and devices are written directly.
void write_file(const std::string& path, std::string_view content);
/// The same, with the content in pieces.
void write_file(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace relaxc
