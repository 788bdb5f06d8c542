#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "arith/analyzer.h"

namespace relaxc {

/// Memory that is cut into *slots* of symbolic size. Tensors whose lifetimes do not overlap share a slot.
class Arena {
 public:
  /// Numbers a new *tenant*, which has a slot of at least `bytes` until it is released.
  size_t take(const PrimExpr& bytes, Analyzer& analyzer);
  void release(size_t tenant);
  /// Whether a further size would make the offsets too deeply nested.
  bool is_crowded() const;
  /// Where each tenant starts, and last the total.
  PrimExprs offsets() const;

 private:
  struct Size {
    PrimExpr bytes;
    /// With one large value for every symbol. It decides between sizes that no proof could order, such as those of an
    /// image before and after a stride.
    double typical;
    /// Whether it is known to be at least as large as another, by that one's position in `sizes_`.
    std::unordered_map<size_t, bool> covers;
  };

  /// The positions of the sizes whose maximum it has, the typically largest first.
  using Slot = std::vector<size_t>;

  struct Tenant {
    size_t size;
    size_t slot;
  };

  size_t position_of(const PrimExpr& bytes);
  double room_in(size_t slot) const { return sizes_[slots_[slot].front()].typical; }
  size_t slot_for(size_t size);
  size_t new_slot(size_t size);
  bool covers(size_t size, size_t other, Analyzer& analyzer);
  void make_room(Slot& slot, size_t size, Analyzer& analyzer);

  std::vector<Size> sizes_;
  std::vector<Slot> slots_;
  /// How many slots are alike. An offset has a term for each kind.
  std::map<Slot, int> kinds_;
  std::vector<size_t> free_;
  std::vector<Tenant> tenants_;
  /// The living tenants whose slots are larger than they.
  std::vector<size_t> loose_;
};

}  // namespace relaxc
