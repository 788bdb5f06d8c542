#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/loop_context.h"

// What convolutions, pools and resizes share. Each is defined over *logical* axes, such as batch, channel, height and
// width, and a layout says how a tensor stores those.

namespace relaxc {

/// "NHWC", or "NCHW4c", where a small letter with a factor is the inner part of a split axis.
class Layout {
 public:
  /// `logical` has a letter for each logical axis. Raises an error, naming the parameter `name`, unless `text` has
  /// those.
  Layout(TypeContext& c, std::string_view name, std::string text, std::string_view logical);

  int rank() const { return static_cast<int>(parts_.size()); }
  /// The same order, but with no split.
  Layout unsplit() const;

  /// The logical extents of argument `i`, which is in this layout.
  PrimExprs extents_of(TypeContext& c, size_t i) const;
  /// The stored shape for logical extents, which each split must divide.
  PrimExprs stored_shape(TypeContext& c, const PrimExprs& extents) const;
  PrimExprs logical_extents(const PrimExprs& stored) const;
  PrimExprs stored_indices(Indices logical) const;
  PrimExprs logical_indices(Indices stored) const;

 private:
  struct Part {
    size_t axis;
    bool is_inner;
  };

  std::string text_;
  std::vector<Part> parts_;
  /// For each logical axis; 1 if it is not split.
  Ints factors_;
};

/// An array that is read by logical indices.
struct LaidOutArray {
  /// Argument `i`.
  LaidOutArray(LoopContext& c, size_t i, Layout layout);
  /// A new stage with the logical `extents`, stored in the order of `like`.
  LaidOutArray(LoopContext& c, const std::string& name, const Layout& like, const PrimExprs& extents,
               FunctionRef<PrimExpr(Indices)> element);

  PrimExpr operator[](Indices logical) const { return array[layout.stored_indices(logical)]; }

  Layout layout;
  PrimExprs extents;
  Array array;
};

/// The logical axes before the spatial ones: batch and channel.
inline constexpr int kLeadingAxes = 2;

/// `leading`, and then the letters of that many spatial axes: "NCHW".
std::string logical_axes(std::string_view leading, int dimensions);

/// The values of a list with one for each of `dimensions` axes, or a single one for all. None may be below `least`.
Ints per_axis(TypeContext& c, std::string_view name, int dimensions, int64_t least);

/// How a window moves over the spatial axes: the attributes `strides`, `padding` and `dilation`.
struct Window {
  Window(TypeContext& c, int dimensions);

  /// The attributes, with a value for every axis and side.
  Attrs canonical_attrs() const;
  /// The distance from the first element of a window of `size` to just past its last.
  PrimExpr span(int axis, const PrimExpr& size) const { return (size - 1) * dilation[axis] + 1; }
  /// In a padded image, the spatial indices of the element `offset` of the window at `position`.
  PrimExprs source(Indices position, Indices offset) const;
  /// `image` as a new stage, with `fill` before it and after it. `image` itself if nothing is to be added.
  LaidOutArray pad(LoopContext& c, const LaidOutArray& image, const PrimExpr& fill) const;

  Ints strides;
  Ints dilation;
  Ints before;
  Ints after;
};

}  // namespace relaxc
