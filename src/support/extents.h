#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace relaxc {

/// A concrete shape. The usual ranks need no allocation.
class Extents {
 public:
  Extents() = default;
  Extents(std::span<const int64_t> extents) {
    for (const int64_t extent : extents) push_back(extent);
  }
  Extents(std::initializer_list<int64_t> extents) : Extents(std::span(extents.begin(), extents.size())) {}
  Extents(const std::vector<int64_t>& extents) : Extents(std::span(extents)) {}

  void push_back(int64_t extent) {
    if (size_ < kInline) {
      inline_[size_] = extent;
    } else {
      if (size_ == kInline) spilled_.assign(inline_.begin(), inline_.end());
      spilled_.push_back(extent);
    }
    ++size_;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* begin() const { return size_ <= kInline ? inline_.data() : spilled_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t operator[](size_t axis) const { return begin()[axis]; }
  bool operator==(const Extents& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  /// The number of elements. Throws `Error` if an extent is negative or the product is absurdly large.
  int64_t volume() const;

 private:
  static constexpr size_t kInline = 6;

  size_t size_ = 0;
  std::array<int64_t, kInline> inline_{};
  std::vector<int64_t> spilled_;
};

std::string to_string(const Extents& extents);

}  // namespace relaxc
