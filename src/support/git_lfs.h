#pragma once

#include <string_view>

#include "support/error.h"

namespace relaxc {

/// A clone that was made without Git LFS has a few lines of text in place of each large file. If `content` is those,
/// the error says so.
inline Error with_lfs_hint(Error error, std::string_view content) {
  if (content.starts_with("version https://git-lfs")) error.help("it is a Git LFS pointer; run `git lfs pull`");
  return error;
}

}  // namespace relaxc
