// A load whose lanes lie at constant offsets from one place, such as every third element, is made of a few contiguous
// *windows* and shuffles. That is several times as fast as a gather.

#include <llvm/IR/Constants.h>

#include <set>

#include "arith/analyzer.h"
#include "arith/build.h"
#include "codegen/llvm/emitter.h"
#include "support/containers.h"

namespace relaxc {
namespace {

using llvm::Value;

/// The first elements of windows of `size` that cover `offsets`. They lie between the least and the greatest offset,
/// if those are far enough apart.
Ints windows_within(const std::set<int64_t>& offsets, int64_t size) {
  Ints windows;
  for (const int64_t offset : offsets) {
    if (windows.empty() || offset >= windows.back() + size)
      windows.push_back(std::max(std::min(offset, *offsets.rbegin() - size + 1), *offsets.begin()));
  }
  return windows;
}

/// The same with windows that start at multiples of `size`, where offset 0 is `phase` past one.
Ints aligned_windows(const std::set<int64_t>& offsets, int64_t size, int64_t phase) {
  Ints windows;
  for (const int64_t offset : offsets) {
    const int64_t first = floor_quotient(offset + phase, size) * size - phase;
    if (windows.empty() || windows.back() != first) windows.push_back(first);
  }
  return windows;
}

}  // namespace

Value* ExprEmitter::load_pattern(const PrimExpr& load) {
  const Buffer& buffer = load->buffer;
  const int lanes = load->dtype.lanes;
  if (buffer->shape.size() != 1 || !buffer->strides.empty() || buffer->dtype.is_vector() || lanes == 1) return nullptr;
  const PrimExpr& index = load->operands[0];
  const PrimExprs& parts = index->operands;
  const bool is_ramp = index->kind == PrimKind::kRamp && !parts[1].is_int(1);
  const bool is_sum = index->kind == PrimKind::kAdd && parts[0]->kind == PrimKind::kBroadcast;
  const auto varies = [](const PrimExpr& e) { return e.is_var() || e->buffer || e->kind == PrimKind::kCheck; };
  if (!(is_ramp || is_sum) || index->dtype.element() != kInt64 || any_node(parts[1], varies)) return nullptr;
  const PrimExpr& base = is_ramp ? parts[0] : parts[0]->operands[0];
  const auto* constant = llvm::dyn_cast<llvm::Constant>(emit(is_ramp ? ramp(0, parts[1], lanes) : parts[1]));
  Ints offsets;
  for (int lane = 0; constant && lane < lanes; ++lane) {
    constexpr int64_t kFar = int64_t{1} << 48;
    const auto* offset = llvm::dyn_cast_or_null<llvm::ConstantInt>(constant->getAggregateElement(lane));
    if (!offset || offset->getValue().abs().uge(kFar)) return nullptr;
    offsets.push_back(offset->getSExtValue());
  }
  const std::set<int64_t> distinct(offsets.begin(), offsets.end());
  const bool is_masked = load->mask() || active_lanes_;
  if (!constant || (is_masked && distinct.size() < offsets.size())) return nullptr;

  // Whole vectors of the buffer are in range, and LLVM can share them between loads or keep them in registers.
  Ints windows = windows_within(distinct, lanes);
  bool are_whole = !is_masked && *distinct.rbegin() - *distinct.begin() + 1 >= lanes;
  Analyzer analyzer;
  const std::optional<int64_t> phase = analyzer.simplify(floormod(base, lanes)).as_int();
  if (phase && !is_masked && analyzer.can_prove_divisible(cast(kInt64, buffer->shape[0]), lanes)) {
    const Ints aligned = aligned_windows(distinct, lanes, *phase);
    are_whole |= aligned.size() <= windows.size();
    if (aligned.size() <= windows.size()) windows = aligned;
  }
  if (std::ssize(windows) > std::max(lanes / 2, 2)) return nullptr;

  Value* const address = locate(buffer, {base}, {}).base;
  Value* const mask = is_masked ? active(load->mask() ? emit(load->mask()) : nullptr, lanes)
                                : llvm::Constant::getAllOnesValue(register_type(kBool.with_lanes(lanes)));
  llvm::Type* const type = memory_type(load->dtype);
  llvm::Constant* const zero = llvm::Constant::getNullValue(type);
  Value* result = zero;
  for (const int64_t first : windows) {
    // Which lane wants each element of the window, and what each lane holds afterwards.
    std::vector<int> wanted_by(lanes, lanes);
    std::vector<int> picks;
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t position = offsets[lane] - first;
      const bool is_here = position >= 0 && position < lanes;
      if (is_here) wanted_by[position] = lane;
      picks.push_back(is_here ? lanes + static_cast<int>(position) : lane);
    }
    Value* const start = ir.CreateGEP(memory_type(buffer->dtype), address, ir.getInt64(first));
    Value* const needed = ir.CreateShuffleVector(mask, llvm::Constant::getNullValue(mask->getType()), wanted_by);
    Value* const window = are_whole ? static_cast<Value*>(ir.CreateAlignedLoad(type, start, llvm::Align(1)))
                                    : ir.CreateMaskedLoad(type, start, llvm::Align(1), needed, zero);
    result = ir.CreateShuffleVector(result, window, picks);
  }
  return result;
}

}  // namespace relaxc
