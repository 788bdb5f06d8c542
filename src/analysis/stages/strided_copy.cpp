#include "analysis/stages/strided_copy.h"

#include <cstring>

#include "analysis/lower_to_loops.h"
#include "analysis/stages/find_stages.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// One is copied in about a nanosecond, and a kernel, which may serve many layers, compiles in ten milliseconds.
constexpr int64_t kMostElements = 1 << 19;
/// No sum of so many such steps overflows.
constexpr int64_t kLargestStep = int64_t{1} << 40;

constexpr size_t kTarget = 0;
constexpr size_t kSource = 1;

bool is_small_and_dense(const PrimParam& param) {
  const Buffer& buffer = param.buffer;
  if (!buffer || !buffer->strides.empty() || buffer->elem_offset || buffer->dtype.is_vector()) return false;
  if (!is_computable(buffer->dtype)) return false;
  const std::optional<Extents> shape = constant_extents(buffer->shape);
  return shape && shape->volume() <= kMostElements;
}

/// A number that is at least 0 exactly where `condition` holds, or null.
PrimExpr margin_of(const PrimExpr& condition) {
  if (!is_comparison(condition->kind) || condition->operands[0]->dtype != kInt64) return {};
  const PrimExpr excess = condition->operands[0] - condition->operands[1];
  switch (condition->kind) {
    case PrimKind::kGe: return excess;
    case PrimKind::kGt: return excess - 1;
    case PrimKind::kLe: return 0 - excess;
    case PrimKind::kLt: return -1 - excess;
    default: return {};
  }
}

}  // namespace

std::optional<StridedCopy> StridedCopy::of(const PrimFunc& func) {
  const std::vector<PrimParam>& params = func->params;
  if (params.size() != 2 || !std::ranges::all_of(params, is_small_and_dense)) return std::nullopt;
  const PrimFunc loops = lower_to_loops(func);
  const std::optional<Stages> found = find_stages(*loops, loops->body);
  if (!found || found->stages.size() != 1 || !found->checks.empty()) return std::nullopt;
  const Stage& stage = found->stages.front();
  const std::optional<Extents> extents = constant_extents(extents_of(stage.axes));
  if (stage.reduction || stage.output != params[1].buffer || !extents || extents->empty()) return std::nullopt;
  const auto [conditions, value] = split_guard(stage.value, Scalar{stage.output->dtype});
  if (value->buffer != params[0].buffer || value->mask() || value->dtype != stage.output->dtype) return std::nullopt;

  Analyzer analyzer;
  for (const Axis& axis : stage.axes) analyzer.bind_range(axis.var, 0, axis.extent);
  const PrimExprs positions = {flat_offset(stage.output, stage.indices), flat_offset(value->buffer, value->indices())};
  StridedCopy copy;
  copy.params_ = params;
  copy.extents_.assign(extents->begin(), extents->end());
  for (const PrimExpr& number : concatenated(positions, mapped(conditions, margin_of))) {
    if (!number) return std::nullopt;
    PrimExprs parts;
    PrimExpr rest = analyzer.simplify(number);
    for (const Axis& axis : stage.axes) {
      const std::optional<Analyzer::Linear> line = analyzer.as_linear(rest, axis.var);
      if (!line) return std::nullopt;
      parts.push_back(line->stride);
      rest = line->base;
    }
    const auto is_modest = [](const PrimExpr& part) {
      const int64_t known = part.as_int().value_or(kLargestStep);
      return known > -kLargestStep && known < kLargestStep;
    };
    if (!is_modest(rest) || !std::ranges::all_of(parts, is_modest)) return std::nullopt;
    const auto integer = [](const PrimExpr& part) { return part->value.integer; };
    copy.numbers_.push_back({integer(rest), mapped(parts, integer)});
  }
  return copy;
}

template <class Element>
void StridedCopy::copy(const Tensor& source, const Tensor& target, size_t axis, std::vector<int64_t> at) const {
  const int64_t extent = extents_[axis];
  if (axis + 1 < extents_.size()) {
    for (int64_t i = 0; i < extent; ++i) {
      copy<Element>(source, target, axis + 1, at);
      for (size_t n = 0; n < at.size(); ++n) at[n] += numbers_[n].steps[axis];
    }
    return;
  }
  // Of this row, the elements from `first` up to `end` are not padding.
  int64_t first = 0;
  int64_t end = extent;
  for (size_t n = kSource + 1; n < at.size(); ++n) {
    const int64_t step = numbers_[n].steps[axis];
    if (step > 0) first = std::max(first, -floor_quotient(at[n], step));
    if (step < 0) end = std::min(end, floor_quotient(at[n], -step) + 1);
    if (step == 0 && at[n] < 0) end = 0;
  }
  const std::byte* const from = source.bytes.data();
  std::byte* const to = target.bytes.data();
  const auto place = [&](size_t n) {
    return [start = at[n], step = numbers_[n].steps[axis]](int64_t i) { return (start + i * step) * sizeof(Element); };
  };
  const auto read = place(kSource);
  const auto written = place(kTarget);
  for (int64_t i = 0; i < extent; ++i) {
    Element element{};
    if (i >= first && i < end) std::memcpy(&element, from + read(i), sizeof element);
    std::memcpy(to + written(i), &element, sizeof element);
  }
}

void StridedCopy::run(const std::vector<Tensor>& args) const {
  const auto fits = [](const Tensor& arg, const PrimParam& param) {
    return arg.dtype == param.buffer->dtype && arg.shape == constant_extents(param.buffer->shape);
  };
  if (!std::ranges::equal(args, params_, fits))
    throw Error(codes::kShapeMismatch, {}, "the arguments of a copy do not fit its buffers");
  const Tensor& source = args[0];
  const Tensor& target = args[1];
  const std::vector<int64_t> starts = mapped(numbers_, [](const Linear& number) { return number.start; });
  switch (target.dtype.size()) {
    case 1: return copy<uint8_t>(source, target, 0, starts);
    case 2: return copy<uint16_t>(source, target, 0, starts);
    case 4: return copy<uint32_t>(source, target, 0, starts);
    case 8: return copy<uint64_t>(source, target, 0, starts);
    default: RELAXC_UNREACHABLE();
  }
}

}  // namespace relaxc
