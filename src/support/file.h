#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace relaxc {

/// Closes a file descriptor, unless that is negative.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const std::string& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return fd_; }
  /// If this returns false, `errno` says why.
  bool write_all(std::span<const std::string_view> pieces) const;

 private:
  int fd_;
};

/// A regular file, open for parts of it to be copied or mapped.
class RegularFile {
 public:
  explicit RegularFile(std::string path);

  const std::string& path() const { return path_; }
  size_t size() const { return status_.st_size; }
  /// Raises an `Error` if the file has been written to since it was opened.
  Bytes copy(size_t offset, size_t size) const;
  /// A mapping of its own, so that its pages are given back when it is done with.
  Bytes map(size_t offset, size_t size) const;

 private:
  std::string path_;
  Descriptor file_;
  struct stat status_{};
};

/// The content of a file, in memory that nothing which later happens to the file can reach.
Bytes copy_file(const std::string& path);

/// The content of a file: mapped if it is a regular one, read if it is a pipe or a device. Processes share
/// the pages of a mapping until they write to them, which never changes the file.
Bytes read_file(const std::string& path);

/// Replaces a regular file atomically, so that a failure leaves the old one. Pipes and devices are written directly.
void write_file(const std::string& path, std::string_view content);
/// The same, with the content in pieces.
void write_file(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace relaxc
