#include "transform/storage_order.h"

#include <cctype>
#include <charconv>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/codes.h"
#include "ops/registry.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// Indices for `tensor`, or for its other form. They are int32 where no axis of either can outgrow that.
Expr moved_by(const Expr& tensor, int rank, FunctionRef<PrimExprs(const PrimExprs&)> map) {
  const std::optional<int64_t> count = product(extents_of(tensor->type).value_or(PrimExprs{INT64_MAX})).as_int();
  PrimExprs indices;
  for (int axis = 0; axis < rank; ++axis)
    indices.push_back(prim_var(strf("i{}", axis), count.value_or(INT64_MAX) <= INT32_MAX ? kInt32 : kInt64));
  IndexMap index_map;
  index_map.inputs = indices;
  index_map.outputs = map(indices);
  return call_op("layout_transform", {tensor}, {{"index_map", make(std::move(index_map))}});
}

}  // namespace

std::optional<StorageOrder> StorageOrder::between(const std::string& from, const std::string& to) {
  if (!std::ranges::all_of(from, [](unsigned char letter) { return std::isupper(letter); })) return std::nullopt;
  StorageOrder order;
  std::string letters;
  bool is_valid = true;
  const char* const end = to.data() + to.size();
  for (const char* next = to.data(); is_valid && next != end; next += next != end) {
    int32_t inner = 0;
    next = std::from_chars(next, end, inner).ptr;
    const auto letter = static_cast<unsigned char>(next == end ? ' ' : *next);
    order.parts.push_back({index_of(from, std::toupper(letter)), inner});
    is_valid =
        order.parts.back().axis >= 0 && (std::islower(letter) ? inner > 0 : inner == 0) && !contains(letters, letter);
    letters += static_cast<char>(letter);
  }
  if (is_valid && order.rank() == std::ssize(from)) return order;
  throw Error(codes::kInvalidArgument, {}, "\"{}\" is not a layout of the axes {}", to, from);
}

std::string StorageOrder::layout(const std::string& plain) const {
  std::string text;
  for (const Part& part : parts) {
    if (part.inner > 0) text += std::to_string(part.inner);
    text += static_cast<char>(part.inner > 0 ? std::tolower(plain[part.axis]) : plain[part.axis]);
  }
  return text;
}

int StorageOrder::rank() const { return static_cast<int>(std::ranges::count(parts, 0, &Part::inner)); }

int64_t StorageOrder::factor(int64_t axis) const {
  for (const Part& part : parts) {
    if (part.inner > 0 && part.axis == (axis + rank()) % rank()) return part.inner;
  }
  return 1;
}

bool StorageOrder::changes_nothing() const { return !has_splits() && std::ranges::is_sorted(parts, {}, &Part::axis); }

int64_t StorageOrder::position(int64_t axis) const { return index_of(parts, Part{(axis + rank()) % rank()}); }

StorageOrder StorageOrder::without(const Ints& axes) const {
  StorageOrder rest;
  for (const Part& part : parts) {
    if (!contains(axes, part.axis))
      rest.parts.push_back(
          {part.axis - std::ranges::count_if(axes, [&](int64_t gone) { return gone < part.axis; }), part.inner});
  }
  return rest;
}

bool StorageOrder::suits(const Type& type) const {
  if (!type->is<TensorType>() || type->to<TensorType>().rank != rank()) return false;
  const std::optional<PrimExprs> shape = extents_of(type);
  return std::ranges::all_of(parts, [&](const Part& part) {
    return part.inner == 0 || (shape && Analyzer().can_prove_equal(floormod((*shape)[part.axis], part.inner), 0));
  });
}

Expr StorageOrder::stored(const Expr& original) const {
  if (changes_nothing()) return original;
  if (!has_splits())
    return call_op("permute_dims", {original}, {{"axes", mapped(parts, [](const Part& part) { return part.axis; })}});
  return moved_by(original, rank(), [&](const PrimExprs& i) {
    return mapped(parts, [&](const Part& part) {
      const PrimExpr by = prim_const(i[0]->dtype, factor(part.axis));
      return part.inner > 0 ? floormod(i[part.axis], by) : floordiv(i[part.axis], by);
    });
  });
}

Expr StorageOrder::restored(const Expr& stored) const {
  if (changes_nothing()) return stored;
  Ints positions;
  for (int axis = 0; axis < rank(); ++axis) positions.push_back(position(axis));
  if (!has_splits()) return call_op("permute_dims", {stored}, {{"axes", positions}});
  return moved_by(stored, static_cast<int>(parts.size()), [&](const PrimExprs& i) {
    PrimExprs original = mapped(positions, [&](int64_t at) { return i[at]; });
    for (size_t k = 0; k < parts.size(); ++k) {
      if (parts[k].inner > 0)
        original[parts[k].axis] = original[parts[k].axis] * prim_const(i[k]->dtype, parts[k].inner) + i[k];
    }
    return original;
  });
}

}  // namespace relaxc
