#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace relaxc {

/// How a tensor is stored when its axes are moved, and some perhaps split in two.
struct StorageOrder {
  struct Part {
    int64_t axis;
    /// The extent of the inner part of a split axis. For any other part it is 0.
    int64_t inner = 0;

    bool operator==(const Part&) const = default;
  };

  /// From "NCHW" to "NHWC4c". Missing if `from` has splits; raises an `Error` if `to` is not a layout of its axes.
  static std::optional<StorageOrder> between(const std::string& from, const std::string& to);
  /// The layout of the stored tensor, if the original's is `plain`.
  std::string layout(const std::string& plain) const;

  bool operator==(const StorageOrder&) const = default;

  /// That of the original tensor.
  int rank() const;
  /// What `axis` is split by, or 1. An axis may be negative.
  int64_t factor(int64_t axis) const;
  bool has_splits() const { return std::ssize(parts) > rank(); }
  bool changes_nothing() const;
  /// Where the outer part of `axis` is.
  int64_t position(int64_t axis) const;
  /// For what is left of a tensor once `axes` are gone.
  StorageOrder without(const Ints& axes) const;

  /// Whether a tensor of `type` can provably be stored like this, with no padding.
  bool suits(const Type& type) const;
  /// From the original tensor to the stored one, and back.
  Expr stored(const Expr& original) const;
  Expr restored(const Expr& stored) const;

  std::vector<Part> parts;
};

}  // namespace relaxc
