#include "transform/arena.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "arith/build.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// How many free slots are weighed for one tensor, and how many that are taken. It keeps planning linear.
constexpr size_t kMaxCandidates = 32;
constexpr size_t kMaxDepth = 64;
/// Large, since it is with large extents that a wrong choice wastes much.
constexpr double kTypicalExtent = 1024;

/// Roughly, and with no overflow.
double typical_value(const PrimExpr& e) {
  const auto operand = [&](size_t i) { return typical_value(e->operands[i]); };
  if (const std::optional<int64_t> known = e.as_int()) return static_cast<double>(*known);
  switch (e->kind) {
    case PrimKind::kAdd: return operand(0) + operand(1);
    case PrimKind::kSub: return operand(0) - operand(1);
    case PrimKind::kMul: return operand(0) * operand(1);
    case PrimKind::kFloorDiv: return std::floor(operand(0) / std::max(operand(1), 1.0));
    case PrimKind::kMin: return std::min(operand(0), operand(1));
    case PrimKind::kMax: return std::max(operand(0), operand(1));
    case PrimKind::kSelect: return std::max(operand(1), operand(2));
    default: return kTypicalExtent;
  }
}

auto latest(const std::vector<size_t>& candidates) {
  return candidates | std::views::reverse | std::views::take(kMaxCandidates);
}

size_t taken_from(std::vector<size_t>& candidates, size_t chosen) {
  std::erase(candidates, chosen);
  return chosen;
}

}  // namespace

size_t Arena::take(const PrimExpr& bytes, Analyzer& analyzer) {
  const size_t size = position_of(bytes);
  const size_t slot = slot_for(size);
  make_room(slots_[slot], size, analyzer);
  if (room_in(slot) > sizes_[size].typical) loose_.push_back(tenants_.size());
  tenants_.push_back({size, slot});
  return tenants_.size() - 1;
}

void Arena::release(size_t tenant) {
  free_.push_back(tenants_[tenant].slot);
  std::erase(loose_, tenant);
}

size_t Arena::slot_for(size_t size) {
  const double wanted = sizes_[size].typical;
  const auto growth = [&](size_t slot) { return std::max(wanted - room_in(slot), 0.0); };
  // Best is a slot of just this size, then the smallest that is larger, then the one that must grow least.
  auto free = latest(free_);
  const auto best = std::ranges::min_element(
      free, {}, [&](size_t slot) { return std::tuple(growth(slot), slots_[slot].front() != size, room_in(slot)); });
  // A small tensor that sits in a large slot can have had one of its own all along, as no offset is fixed yet.
  const auto cost_of_moving = [&](size_t tenant) {
    return std::max(sizes_[tenants_[tenant].size].typical, 0.0) + growth(tenants_[tenant].slot);
  };
  auto loose = latest(loose_);
  const auto mover = std::ranges::min_element(loose, {}, cost_of_moving);
  if (mover != loose.end() && cost_of_moving(*mover) < (free.empty() ? wanted : growth(*best))) {
    Tenant& tenant = tenants_[taken_from(loose_, *mover)];
    return std::exchange(tenant.slot, new_slot(tenant.size));
  }
  return free.empty() ? new_slot(size) : taken_from(free_, *best);
}

size_t Arena::new_slot(size_t size) {
  ++kinds_[slots_.emplace_back(Slot{size})];
  return slots_.size() - 1;
}

size_t Arena::position_of(const PrimExpr& bytes) {
  const auto known = std::ranges::find_if(sizes_, [&](const Size& size) { return same_tree(size.bytes, bytes); });
  if (known != sizes_.end()) return known - sizes_.begin();
  sizes_.push_back({bytes, typical_value(bytes)});
  return sizes_.size() - 1;
}

/// Layers repeat their sizes, and a proof that fails takes long.
bool Arena::covers(size_t size, size_t other, Analyzer& analyzer) {
  if (sizes_[size].typical < sizes_[other].typical) return false;
  const auto [known, is_new] = sizes_[size].covers.emplace(other, true);
  if (is_new) known->second = analyzer.can_prove(sizes_[size].bytes >= sizes_[other].bytes);
  return known->second;
}

void Arena::make_room(Slot& slot, size_t size, Analyzer& analyzer) {
  if (contains(slot, size) || std::ranges::any_of(slot, [&](size_t own) { return covers(own, size, analyzer); }))
    return;
  if (--kinds_[slot] == 0) kinds_.erase(slot);
  std::erase_if(slot, [&](size_t own) { return covers(size, own, analyzer); });
  const auto is_smaller = [&](size_t own) { return sizes_[own].typical < sizes_[size].typical; };
  slot.insert(std::ranges::find_if(slot, is_smaller), size);
  ++kinds_[slot];
}

bool Arena::is_crowded() const {
  return std::ranges::any_of(kinds_, [&](const auto& kind) { return kinds_.size() + kind.first.size() > kMaxDepth; });
}

PrimExprs Arena::offsets() const {
  Analyzer analyzer;
  PrimExpr plain = 0;
  Polynomial maxima;  // Simplifying these would only repeat the proofs that failed.
  PrimExprs starts = {0};
  for (const Slot& slot : slots_) {
    PrimExpr capacity = sizes_[slot.front()].bytes;
    for (size_t i = 1; i < slot.size(); ++i) capacity = maximum(capacity, sizes_[slot[i]].bytes);
    if (slot.size() == 1) {
      plain = analyzer.simplify(plain + capacity);
    } else {
      maxima = maxima + Polynomial::atom(capacity);
    }
    starts.push_back(plain + maxima.to_expr(kInt64));
  }
  return concatenated(mapped(tenants_, [&](const Tenant& tenant) { return starts[tenant.slot]; }), {starts.back()});
}

}  // namespace relaxc
