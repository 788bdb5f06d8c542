#include "ops/layout.h"

#include <cctype>
#include <charconv>

#include "ops/common.h"

namespace relaxc {

Layout::Layout(TypeContext& c, std::string_view name, std::string text, std::string_view logical)
    : text_(std::move(text)), factors_(logical.size(), 1) {
  std::string letters;
  bool is_valid = true;
  const char* const end = text_.data() + text_.size();
  for (const char* next = text_.data(); is_valid && next != end; ++next) {
    int32_t factor = 0;
    next = std::from_chars(next, end, factor).ptr;
    const auto letter = static_cast<unsigned char>(next == end ? ' ' : *next);
    const size_t axis = logical.find(static_cast<char>(std::toupper(letter)));
    const bool is_inner = std::islower(letter) != 0;
    is_valid = axis != std::string_view::npos && (is_inner ? factor > 0 : factor == 0) && !contains(letters, letter);
    if (!is_valid) break;
    letters += static_cast<char>(letter);
    parts_.push_back({axis, is_inner});
    if (is_inner) factors_[axis] = factor;
  }
  if (is_valid && std::ranges::all_of(logical, [&](char letter) { return contains(letters, letter); })) return;
  throw c.error(codes::kInvalidArgument, "`{}` of {} must be a layout of the axes {}, but is \"{}\"", name, c.op_name(),
                logical, text_);
}

Layout Layout::unsplit() const {
  Layout plain = *this;
  std::erase_if(plain.parts_, [](const Part& part) { return part.is_inner; });
  std::ranges::fill(plain.factors_, 1);
  return plain;
}

PrimExprs Layout::extents_of(TypeContext& c, size_t i) const {
  const PrimExprs stored = extents_at_rank(c, i, rank());
  PrimExprs extents(factors_.size());
  for (size_t k = 0; k < parts_.size(); ++k) {
    const int64_t factor = factors_[parts_[k].axis];
    if (parts_[k].is_inner) {
      require_equal(c, factor, stored[k],
                    strf("needs an axis of extent {{}} for the layout {}, but is given {{}}", text_));
    } else {
      extents[parts_[k].axis] = stored[k] * factor;
    }
  }
  return extents;
}

PrimExprs Layout::stored_shape(TypeContext& c, const PrimExprs& extents) const {
  return mapped(parts_, [&](const Part& part) {
    const PrimExpr factor = factors_[part.axis];
    if (!part.is_inner) return floordiv(extents[part.axis], factor);
    c.require(eq(floormod(extents[part.axis], factor), 0),
              strf("{} cannot split an extent of {{}} by {{}} for the layout {}", c.op_name(), text_),
              {extents[part.axis], factor});
    return factor;
  });
}

PrimExprs Layout::logical_extents(const PrimExprs& stored) const {
  PrimExprs extents(factors_.size(), 1);
  for (size_t k = 0; k < parts_.size(); ++k) extents[parts_[k].axis] = extents[parts_[k].axis] * stored[k];
  return extents;
}

PrimExprs Layout::stored_indices(Indices logical) const {
  return mapped(parts_, [&](const Part& part) {
    return binary(part.is_inner ? PrimKind::kFloorMod : PrimKind::kFloorDiv, logical[part.axis], factors_[part.axis]);
  });
}

PrimExprs Layout::logical_indices(Indices stored) const {
  PrimExprs logical(factors_.size(), 0);
  for (size_t k = 0; k < parts_.size(); ++k) {
    const Part& part = parts_[k];
    logical[part.axis] = logical[part.axis] + stored[k] * (part.is_inner ? 1 : factors_[part.axis]);
  }
  return logical;
}

LaidOutArray::LaidOutArray(LoopContext& c, size_t i, Layout layout)
    : layout(std::move(layout)), extents(this->layout.extents_of(c.types(), i)), array(c.input(i)) {}

LaidOutArray::LaidOutArray(LoopContext& c, const std::string& name, const Layout& like, const PrimExprs& extents,
                           FunctionRef<PrimExpr(Indices)> element)
    : layout(like.unsplit()),
      extents(c.types().analyzer().simplify(extents)),
      array(c.compute(name, layout.stored_shape(c.types(), this->extents),
                      [&](Indices stored) { return element(layout.logical_indices(stored)); })) {}

std::string logical_axes(std::string_view leading, int dimensions) {
  return strf("{}{}", leading, std::string_view("DHW").substr(3 - dimensions));
}

namespace {

Ints integers_from(TypeContext& c, std::string_view name, int64_t least) {
  Ints values = AttrTraits<Ints>::read(c.call().attrs[name]);
  if (std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= INT32_MAX; })) return values;
  throw c.error(codes::kInvalidArgument, "each of `{}` of {} must be from {} to {}, but it is {}", name, c.op_name(),
                least, INT32_MAX, tuple_text(values));
}

}  // namespace

Ints per_axis(TypeContext& c, std::string_view name, int dimensions, int64_t least) {
  Ints values = integers_from(c, name, least);
  if (values.size() == 1) values = Ints(dimensions, values[0]);
  if (std::ssize(values) == dimensions) return values;
  throw c.error(codes::kInvalidArgument, "`{}` of {} is {}, but there {}", name, c.op_name(), tuple_text(values),
                dimensions == 1 ? "is 1 spatial axis" : strf("are {} spatial axes", dimensions));
}

Window::Window(TypeContext& c, int dimensions)
    : strides(per_axis(c, "strides", dimensions, 1)), dilation(per_axis(c, "dilation", dimensions, 1)) {
  const Ints padding = integers_from(c, "padding", 0);
  if (std::ssize(padding) == int64_t{2} * dimensions) {
    before.assign(padding.begin(), padding.begin() + dimensions);
    after.assign(padding.begin() + dimensions, padding.end());
  } else {
    before = after = per_axis(c, "padding", dimensions, 0);
  }
}

Attrs Window::canonical_attrs() const {
  return {{"strides", strides}, {"dilation", dilation}, {"padding", concatenated(before, after)}};
}

PrimExprs Window::source(Indices position, Indices offset) const {
  return mapped(all_axes(static_cast<int>(strides.size())),
                [&](int axis) { return position[axis] * strides[axis] + offset[axis] * dilation[axis]; });
}

LaidOutArray Window::pad(LoopContext& c, const LaidOutArray& image, const PrimExpr& fill) const {
  if (concatenated(before, after) == Ints(2 * before.size(), 0)) return image;
  PrimExprs extents = image.extents;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    extents[kLeadingAxes + axis] = extents[kLeadingAxes + axis] + (before[axis] + after[axis]);
  }
  return {c, "padded", image.layout, extents, [&](Indices i) {
            PrimExprs source = i;
            PrimExpr is_inside = prim_bool(true);
            for (size_t axis = 0; axis < before.size(); ++axis) {
              PrimExpr& index = source[kLeadingAxes + axis];
              index = index - before[axis];
              if (before[axis] > 0) is_inside = logical_and(is_inside, index >= 0);
              if (after[axis] > 0) is_inside = logical_and(is_inside, index < image.extents[kLeadingAxes + axis]);
            }
            return if_then_else(is_inside, image[source], fill);
          }};
}

}  // namespace relaxc
