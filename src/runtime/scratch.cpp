#include "runtime/scratch.h"

#include <algorithm>
#include <memory>

#include "runtime/fence.h"
#include "runtime/process_wide.h"

namespace relaxc {
namespace {

constexpr size_t kLargestKept = size_t{32} << 20;

using AllScratch = std::vector<std::weak_ptr<Scratch>>;

thread_local std::shared_ptr<Scratch> own_scratch;

}  // namespace

Scratch* Scratch::of_this_thread() noexcept { return own_scratch.get(); }

void* Scratch::push(size_t size) {
  if (!own_scratch) {
    const auto made = std::make_shared<Scratch>();
    const ProcessWide<AllScratch> all;
    std::erase_if(*all, [](const auto& other) { return other.expired(); });
    all->push_back(made);
    own_scratch = made;
  }
  Scratch& self = *own_scratch;
  std::unique_lock lock = self.depth_ == 0 ? std::unique_lock(self.in_use_) : std::unique_lock<std::mutex>();
  if (self.depth_ == self.blocks_.size()) self.blocks_.emplace_back();
  Bytes& block = self.blocks_[self.depth_];
  if (is_fencing()) {
    block = allocate_fenced(size);
  } else if (!block.data() || block.size() < size) {
    // With room to spare, so that shapes which creep up do not allocate at every call.
    block = Bytes::allocate(std::max(size, std::min(block.size() * 3 / 2, kLargestKept)));
  }
  lock.release();
  ++self.depth_;
  return block.data();
}

void Scratch::pop_to(size_t depth) {
  while (depth_ > depth) {
    if (blocks_[--depth_].size() > kLargestKept) blocks_[depth_] = {};
    if (depth_ == 0) in_use_.unlock();
  }
}

void Scratch::pop_through(const void* memory) {
  pop_to(std::ranges::find(blocks_, memory, &Bytes::data) - blocks_.begin());
}

void Scratch::release_idle() {
  const ProcessWide<AllScratch> all;
  for (const std::weak_ptr<Scratch>& each : *all) {
    const std::shared_ptr<Scratch> scratch = each.lock();
    if (!scratch || (scratch == own_scratch && scratch->depth_ > 0)) continue;
    if (const std::unique_lock lock(scratch->in_use_, std::try_to_lock); lock) scratch->blocks_.clear();
  }
}

}  // namespace relaxc
